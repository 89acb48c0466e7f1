package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"salt/state/value"
	"salt/testscripts/rig"
)

// deployment logs each step on each minion. No step requires another, so all are tried whatever fails.
// Its gate never passes on m3, so a batch that comes so far is reverted.
const deployment = `{% macro log(step) %}echo {{ step }} $MINION >> {{ pillar.log }}; sleep 0.1{% endmacro %}
one:
  salt.function: [name: cmd.shell, tgt: m0, arg: ['{{ log("one") }}']]
beside:
  salt.function: [name: cmd.shell, tgt: 'm[45]', arg: ['{{ log("beside") }}'], parallel: True]
here:
  cmd.run: [name: '{{ log("here") }}']
gated:
  salt.function:
    - name: cmd.shell
    - tgt: 'm[0-3]'
    - arg: ['{{ log("gated") }}']
    - batch: 2
    - batch_check: [cmd.shell, 'test $MINION != m3']
    - batch_check_timeout: 1
    - batch_revert: [cmd.shell, '{{ log("revert") }}']
last:
  salt.function: [name: cmd.shell, tgt: '*', arg: ['{{ log("last") }}']]
`

const steps = 5

func (f *fleet) orchestrate(n int) batch {
	b, master := batch{log: filepath.Join(f.logs, fmt.Sprint("o", n))}, f.masters[n%len(f.masters)]
	b.output, b.err = master.Salt("run", "--show-jid", "--out=json", "state.orchestrate", "deployment", "pillar={log: "+b.log+"}")
	if b.jid = regexp.MustCompile(`\d{20}`).FindString(b.output); b.jid == "" {
		time.Sleep(50 * time.Millisecond)
	}
	return b
}

func (f *fleet) judgeOrchestration(b batch, seen map[value.Value]int) {
	t, master := f.t, f.masters[0]
	if b.err != nil && strings.Contains(b.err.Error(), "deadline exceeded") {
		t.Errorf("salt-run never ended: %v", b.err)
	}
	log, _ := os.ReadFile(b.log)
	done := map[string]bool{}
	for line := range strings.Lines(string(log)) {
		if done[line] {
			t.Fatalf("orchestration %s did a step twice on a minion:\n%s", b.jid, log)
		}
		done[line] = true
	}
	if len(log) == 0 {
		return
	}
	// One that has begun a step has a stored plan, and so must come to its end.
	rig.Await(t, "the end of orchestration "+b.jid, func() bool {
		return master.Ask("jobs.statuses", b.jid).(*value.Dict).Get("master") != "sent"
	})
	listed := value.Listify(master.Ask("jobs.steps", b.jid))
	for _, step := range listed {
		status := step.(*value.Dict).Text("status")
		if seen["step "+status]++; status == "pending" || status == "running" {
			t.Errorf("orchestration %s left a step %s: %s", b.jid, status, value.Repr(listed))
		}
	}
	if printed := strings.Count(b.output, `"__run_num__"`); len(listed) != steps || printed != steps {
		t.Errorf("orchestration %s has %d steps, and salt-run printed %d: %v", b.jid, len(listed), printed, b.err)
	}
	if b.err != nil && strings.Contains(b.err.Error(), "went away") {
		seen["orchestration taken up"]++
	}
	if strings.Contains(string(log), "revert") {
		seen["step reverted"]++
	}
}

func TestAnotherMasterFinishesTheOrchestration(t *testing.T) {
	f := start(t, 2, rig.StartPostgres(t))
	log, gate := filepath.Join(f.logs, "ran"), filepath.Join(f.logs, "go")
	// The other master has no such file, so it can only go by the stored plan.
	rig.Write(t, filepath.Join(f.masters[0].Dir, "states/held.sls"), fmt.Sprintf(`
roll:
  salt.function:
    - {name: cmd.shell, tgt: '*', arg: ['echo $MINION >> %[1]s'], timeout: 60}
    - {batch: 1, batch_check: file.file_exists %[2]s, batch_check_timeout: 120}
after:
  cmd.run: [name: echo after >> %[1]s, require: [roll]]
`, log, gate))
	out, err := f.masters[0].Salt("run", "--async", "state.orchestrate", "held")
	if err != nil {
		t.Fatal(err)
	}
	rig.Await(t, "the first minion ran the job", func() bool { _, err := os.Stat(log); return err == nil })
	f.masters[0].Kill()
	rig.Write(t, gate, "")
	watched, err := f.masters[1].Salt("run", "jobs.watch", regexp.MustCompile(`\d{20}`).FindString(out))
	ran, _ := os.ReadFile(log)
	if err != nil || len(strings.Fields(string(ran))) != minions+1 || !strings.Contains(watched, "Succeeded: 2") {
		t.Fatalf("it ran on %q: %v\n%s", ran, err, watched)
	}
}
