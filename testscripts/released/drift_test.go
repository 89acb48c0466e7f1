package released

import (
	"path/filepath"
	"strings"
	"testing"

	"salt/testscripts/conformance"
	"salt/testscripts/rig"
)

func TestDriftJoinsAStoreThatTheReleaseStillOpens(t *testing.T) {
	old, current := buildRelease(t), conformance.Binary(t)
	master := rig.NewMaster(t, "drift_interval", 3600)
	rig.Write(t, filepath.Join(master.Dir, "states/top.sls"), "base: {'*': [web]}")
	rig.Write(t, filepath.Join(master.Dir, "states/web.sls"), "edited: test.succeed_with_changes")
	minion := rig.NewMinion(t, "web1", []int{master.Port})
	minion.Use(old)
	minion.Start()
	for _, step := range []struct{ binary, line, want string }{
		{old, "web1 state.apply", "Succeeded: 1"},
		{current, "run drift.report", "unknown"},
		{current, "run drift.check web1", "drifted"},
		{old, "web1 state.apply", "Succeeded: 1"},
		{current, "run drift.report", "drifted"},
	} {
		master.Kill()
		master.Use(step.binary)
		master.Start().AwaitMinions(1)
		if out, err := master.Salt(strings.Fields(step.line)...); !strings.Contains(out, step.want) {
			t.Fatalf("%s gave %s: %v", step.line, out, err)
		}
	}
}
