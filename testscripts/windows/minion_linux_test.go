package windows

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"salt/state/value"
	"salt/testscripts/rig"
)

const (
	program = `C:\Program Files\Salt Project\Salt\salt.exe`
	conf    = "ProgramData/Salt Project/Salt/conf"
	daemon  = "minion --service"
	// sleeper is a command that starts a second program, which lasts.
	sleeper = `"` + program + `" call --local test.sleep 987`
)

// fleet is a master with two Linux minions and the Windows minion "win".
type fleet struct {
	*rig.Daemon
	wine wine
}

func TestAWindowsMinion(t *testing.T) {
	if !isolate(t) {
		return
	}
	f := fleet{rig.NewMaster(t).Start(), bootWine(t)}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(f.wine.read("ProgramData/Salt Project/Salt/var/log/salt/minion"))
		}
	})
	states := filepath.Join(f.Dir, "states")
	run(t, "testdata", []string{"STATES=" + states}, "sh", "-ec", `cp -r states/. "$STATES"
wixl -a x64 -o "$STATES/greeter.msi" greeter.wxs
cd "$STATES"; zip -qr bundle.zip tree
openssl req -x509 -newkey rsa:2048 -nodes -keyout /dev/null -subj /CN=example -out root.pem 2>/dev/null`)
	run(t, "", nil, "cp", os.Getenv(programVariable), filepath.Join(states, "salt.exe"))
	source, _ := filepath.Abs("../../.ci/salt-minion.wxs")
	run(t, states, nil, "wixl", "-a", "x64", "-D", "Version=0.0.1", "-D", "Program=salt.exe",
		"-o", f.wine.path("minion.msi"), source)
	f.wine.must("wine", "msiexec", "/i", `C:\minion.msi`, "/qn", fmt.Sprint("MASTER=127.0.0.1:", f.Port), "MINION_ID=win")
	rig.NewMinion(t, "linux1", []int{f.Port}).Start()
	rig.NewMinion(t, "linux2", []int{f.Port}).Start()
	f.AwaitMinions(3)

	t.Run("takes a batch with Linux minions", f.batch)
	t.Run("has what its reference says", f.reference)
	t.Run("applies states once", f.states)
	t.Run("runs commands", f.commands)
	t.Run("keeps retcodes apart", f.retcodes)
	t.Run("runs a scheduled job", f.schedule)
	t.Run("fires beacons", f.beacons)
	t.Run("refuses what others could change", f.privileges)
	t.Run("leaves no process of a job that is killed", f.killJob)
	t.Run("reports a job that a crash or a stop cut short", f.interruptions)
	t.Run("upgrades itself", f.upgrade)
	t.Run("is uninstalled", f.uninstall)
}

// call returns the Windows minion's answer, whether or not the job failed.
func (f fleet) call(t *testing.T, args ...string) value.Value {
	t.Helper()
	out, failure := f.Salt(append([]string{"win", "--out=json", "--static", "-t", "60"}, args...)...)
	answer, err := value.ParseJSON([]byte(out))
	if err != nil {
		t.Errorf("%v: %v: %s", args, failure, out)
	}
	byMinion, _ := answer.(*value.Dict)
	return byMinion.Get("win")
}

func expect(t *testing.T, got, want value.Value) {
	t.Helper()
	if !value.Equal(got, want) {
		t.Errorf("got %s, want %s", value.Repr(got), value.Repr(want))
	}
}

func mentions(t *testing.T, got value.Value, want string) {
	t.Helper()
	if !strings.Contains(value.Str(got), want) {
		t.Errorf("got %s, want it to hold %q", value.Repr(got), want)
	}
}

func (f fleet) batch(t *testing.T) {
	out, err := f.Salt("*", "-b", "2", "--out=txt", "grains.get", "kernel")
	expect(t, err, nil)
	for _, line := range []string{"win: Windows", "linux1: Linux", "linux2: Linux"} {
		mentions(t, out, line)
	}
	mentions(t, f.call(t, "iptables.version"), "only on Linux")
}

// apply returns how many states reported changes.
func (f fleet) apply(t *testing.T, args ...string) (changed int) {
	t.Helper()
	answer := f.call(t, append([]string{"state.apply"}, args...)...)
	results, _ := answer.(*value.Dict)
	if results.Len() == 0 {
		t.Fatal(value.Repr(answer))
	}
	for id, item := range results.All() {
		result := item.(*value.Dict)
		if result.Get("result") == false {
			t.Errorf("%s: %s", id, result.Text("comment"))
		}
		if value.Truthy(result.Get("changes")) || result.Get("result") == nil {
			changed++
		}
	}
	return changed
}

func (f fleet) states(t *testing.T) {
	const all = 11
	expect(t, f.apply(t, "machine", "test=True"), all)
	expect(t, f.apply(t, "machine"), all)
	expect(t, f.apply(t, "machine"), 0)
	expect(t, f.wine.read("app/app.conf"), "one\r\nWindows\r\n")
	expect(t, f.wine.read("app/unpacked/tree/sub/b.txt"), "b\n")
	expect(t, f.wine.read("Program Files/Greeter/greeting.txt"), "a\n")
	mentions(t, f.wine.read("windows/system32/drivers/etc/hosts"), "db.example")
	mentions(t, f.wine.must("wine", "reg", "query", `HKLM\SOFTWARE\Example\App`), "0x1f90")
	mentions(t, f.wine.must("wine", "sc", "query", "Spooler"), "RUNNING")
	expect(t, f.call(t, "pkg.version", "greeter"), "1.2.3")

	// Another spelling of a managed file is that file, and is not cleaned away.
	if err := os.Rename(f.wine.path("app/tree/a.txt"), f.wine.path("app/tree/A.TXT")); err != nil {
		t.Fatal(err)
	}
	expect(t, f.apply(t, "machine"), 0)

	expect(t, f.apply(t, "undo"), 5)
	expect(t, f.apply(t, "undo"), 0)
	expect(t, f.wine.read("Program Files/Greeter/greeting.txt"), "")
}

func (f fleet) commands(t *testing.T) {
	expect(t, f.call(t, "cmd.run", `echo "a b"&& echo %GREETING%`, `env={"greeting": "café"}`), "\"a b\"\r\ncafé")
	script, _ := f.call(t, "cmd.script", "salt://arguments.bat", `args=["a & b", "%OS%"]`).(*value.Dict)
	expect(t, script.Get("stdout"), `["a & b"] ["%OS%"]`)
	expect(t, script.Get("retcode"), 3)
	mentions(t, f.call(t, "cmd.run", sleeper, "timeout=2"), "Timed out")
	rig.Await(t, "the end of what timed out", func() bool { return len(processes("test.sleep 987")) == 0 })
	mentions(t, f.wine.must("wine", "cmd", "/c", strings.TrimSuffix(program, ".exe")+"-call.bat", "--local", "grains.get",
		"os"), "Windows")
	out, _ := f.wine.try("wine", program, "master")
	mentions(t, out, "run on Unix alone")
}

func (f fleet) retcodes(t *testing.T) {
	var jobs sync.WaitGroup
	for code := range 8 {
		jobs.Go(func() {
			out, _ := f.Salt("win", "--out=json", "-b", "1", "-t", "60", "cmd.run", fmt.Sprint("exit ", code))
			answer, _ := value.ParseJSON([]byte(out))
			retcode, _ := value.Traverse(answer, "retcode", ":")
			expect(t, retcode, code)
		})
	}
	jobs.Wait()
}

// schedule adds the job through salt-call, which reaches the service over its pipe.
func (f fleet) schedule(t *testing.T) {
	f.wine.must("wine", program, "call", "schedule.add", "tick", "function=cmd.run", `job_args=['echo tick>> C:\ticks.txt']`,
		"seconds=1")
	rig.Await(t, "two runs", func() bool { return strings.Count(f.wine.read("ticks.txt"), "tick") >= 2 })
	mentions(t, f.call(t, "schedule.delete", "tick"), "Deleted")
}

func (f fleet) beacons(t *testing.T) {
	for name, settings := range map[string]string{
		"diskusage": `[{'c:\': 0%}, interval: 1]`, "memusage": "[percent: 0%, interval: 1]",
		"ps": "[processes: {salt.exe: running}, interval: 1]",
	} {
		mentions(t, f.call(t, "beacons.add", name, settings), "Added")
		_, err := f.Salt("run", "state.event", "salt/beacon/win/"+name+"/*", "count=1", "quiet=True")
		expect(t, err, nil)
		f.call(t, "beacons.delete", name)
	}
}

// privileges relies on Wine showing a file's mode as its access list.
func (f fleet) privileges(t *testing.T) {
	for name, complaint := range map[string]string{"": "writable", "minion": "writable", "pki/minion/minion.pem": "readable"} {
		path := f.wine.path(filepath.Join(conf, name))
		info, err := os.Stat(path)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, os.Chmod(path, info.Mode()|map[string]os.FileMode{"writable": 0o007, "readable": 0o004}[complaint]), nil)
		out, _ := f.wine.try("wine", program, "minion", "--check-config")
		mentions(t, out, complaint)
		expect(t, os.Chmod(path, info.Mode()), nil)
	}
	f.wine.must("wine", program, "minion", "--check-config")
	out, _ := f.wine.try("wine", program, "minion")
	mentions(t, out, "already running")
}

func (f fleet) startSleeper(t *testing.T) (jid string) {
	t.Helper()
	out, err := f.Salt("win", "--async", "cmd.run", sleeper)
	if err != nil {
		t.Fatal(err)
	}
	rig.Await(t, "cmd.exe and its child", func() bool { return len(processes("test.sleep 987")) >= 2 })
	words := strings.Fields(out)
	return words[len(words)-1]
}

func (f fleet) awaitInterruption(t *testing.T, jid string) {
	t.Helper()
	rig.Await(t, "the end of the job's processes", func() bool { return len(processes("test.sleep 987")) == 0 })
	rig.Await(t, "the status interrupted", func() bool {
		return strings.Contains(value.Repr(f.Ask("jobs.statuses", jid)), "interrupted")
	})
}

func (f fleet) killJob(t *testing.T) {
	jid := f.startSleeper(t)
	f.call(t, "saltutil.kill_job", jid)
	f.awaitInterruption(t, jid)
}

func (f fleet) interruptions(t *testing.T) {
	crash := func() { expect(t, syscall.Kill(processes(daemon)[0], syscall.SIGKILL), nil) }
	stop := func() { f.wine.must("wine", "sc", "stop", "salt-minion") }
	for _, end := range []func(){crash, stop} {
		jid := f.startSleeper(t)
		end()
		rig.Await(t, "the end of the service", func() bool { return len(processes(daemon)) == 0 })
		// Wine has no recovery actions.
		rig.Await(t, "a new start", func() bool {
			_, _ = f.wine.try("wine", "sc", "start", "salt-minion")
			return len(processes(daemon)) > 0
		})
		f.awaitInterruption(t, jid)
		f.AwaitMinions(3)
	}
}

func (f fleet) upgrade(t *testing.T) {
	binary, err := os.ReadFile(filepath.Join(f.Dir, "states/salt.exe"))
	expect(t, err, nil)
	rig.Write(t, filepath.Join(f.Dir, "states/salt.exe"), string(binary)+"a later release")
	rig.Write(t, filepath.Join(f.Dir, "states/upgrade.sls"), `
binary: {file.managed: [name: '`+program+`', source: 'salt://salt.exe']}
salt-minion: {service.running: [watch: [binary]]}`)
	before := processes(daemon)
	expect(t, f.apply(t, "upgrade"), 2)
	rig.Await(t, "another process", func() bool { now := processes(daemon); return len(now) == 1 && !slices.Equal(now, before) })
	f.AwaitMinions(3)
	expect(t, f.apply(t, "upgrade"), 0)
}

func (f fleet) uninstall(t *testing.T) {
	f.wine.must("wine", "msiexec", "/x", `C:\minion.msi`, "/qn")
	rig.Await(t, "the end of the service", func() bool { return len(processes(daemon)) == 0 })
	mentions(t, f.wine.read(conf+"/pki/minion/minion.pem"), "PRIVATE KEY")
}
