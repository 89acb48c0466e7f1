package released

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"salt/testscripts/conformance"
	"salt/testscripts/rig"
)

const lastRelease = "c3a0951"

func TestMain(m *testing.M) { conformance.Main(m) }

func buildRelease(t *testing.T) string {
	if exec.Command("git", "cat-file", "-e", lastRelease).Run() != nil {
		t.Skip("this test needs a clone that has the commit", lastRelease)
	}
	dir := t.TempDir()
	build := exec.Command("sh", "-ec", `git -C ../.. archive "$1" | tar -x -C "$2"; cd "$2"
		CGO_ENABLED=0 go build -trimpath -tags urfave_cli_no_docs -o salt .`, "build", lastRelease, dir)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return filepath.Join(dir, "salt")
}

func TestEitherEndMayBeUpgradedFirst(t *testing.T) {
	old, current := buildRelease(t), conformance.Binary(t)
	for name, oldMaster := range map[string]bool{"the minion first": true, "the master first": false} {
		t.Run(name, func(t *testing.T) {
			master, out := rig.NewMaster(t), t.TempDir()
			minion := rig.NewMinion(t, "web1", []int{master.Port})
			behind := minion
			if oldMaster {
				behind = master
			}
			behind.Use(old)
			for name, text := range map[string]string{
				"pillar/top.sls": "base: {'*': [web]}",
				"pillar/web.sls": "port: 80",
				"states/top.sls": "base: {'*': [web]}",
				"states/web.sls": out + "/conf: {file.managed: [source: 'salt://conf', template: jinja]}\n" +
					out + "/site: {file.recurse: [source: 'salt://site']}",
				"states/site/index": "hello",
			} {
				rig.Write(t, filepath.Join(master.Dir, name), text)
			}
			master.Start()
			minion.Start()
			for _, stage := range []string{"mixed", "upgraded"} {
				master.AwaitMinions(1)
				rig.Write(t, filepath.Join(master.Dir, "states/conf"), stage+" {{ pillar.port }}")
				for _, line := range []string{"test.ping", "-b 1 state.apply", "mine.send test.ping", "event.send app/tag"} {
					if _, err := master.Salt(strings.Fields("web1 " + line)...); err != nil {
						t.Fatal(stage, err)
					}
				}
				checkGates(t, master, oldMaster && stage == "mixed", current)
				conf, _ := os.ReadFile(filepath.Join(out, "conf"))
				index, _ := os.ReadFile(filepath.Join(out, "site/index"))
				if got := strings.TrimSpace(string(conf)) + " " + string(index); got != stage+" 80 hello" {
					t.Fatalf("%s: got %q", stage, got)
				}
				behind.Kill()
				behind.Use(current)
				behind.Start()
				rig.Await(t, "an answer", func() bool { _, err := master.Salt("web1", "test.ping"); return err == nil })
			}
		})
	}
}

// checkGates runs today's command line. A master that would pass over its gates must refuse them, and any minion will do.
func checkGates(t *testing.T, master *rig.Daemon, oldMaster bool, current string) {
	command := exec.Command(current, "-c", master.Dir, "-b", "1", "web1", "test.ping",
		"--batch-check", "test.false", "--batch-check-timeout", "1", "--batch-revert", "test.true")
	out, _ := command.CombinedOutput()
	want := "The batch was reverted"
	if oldMaster {
		want = `"job.rollout" is unknown`
	}
	if !strings.Contains(string(out), want) {
		t.Fatalf("a batch with gates gave: %s", out)
	}
}
