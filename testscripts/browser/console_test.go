package browser

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"salt/state/value"
	"salt/testscripts/conformance"
	"salt/testscripts/rig"
)

var pictures = flag.String("pictures", "",
	"a folder in which to save pictures of the console; docs/console.png is its fleet.png")

func TestMain(m *testing.M) { conformance.Main(m) }

const site = `motd:
  file.managed:
    - name: {{ opts.root_dir }}/motd
    - contents: {{ pillar.get('text', 'welcome') }}
`

type fleet struct {
	*Page
	master  *rig.Daemon
	minions map[string]*rig.Daemon
	url     string
}

// startFleet has ada, who may do anything, and bob, who may ping web1.
func startFleet(t *testing.T, settings ...value.Value) fleet {
	f, port := fleet{Page: Start(t), minions: map[string]*rig.Daemon{}}, rig.FreePort(t)
	f.master = rig.NewMaster(t, append(settings, rig.APISettings(t, port,
		"ada", value.NewList(".*", "@runner", "@wheel"),
		"bob", value.NewList(value.NewDict("web1", value.NewList("test.ping"))))...)...)
	rig.Write(t, filepath.Join(f.master.Dir, "states/top.sls"), "base:\n  '*': [site]\n")
	rig.Write(t, filepath.Join(f.master.Dir, "states/site.sls"), site)
	f.url = f.master.Start().StartAPI(port) + "/ui/"
	for _, id := range []string{"web1", "web2", "db1"} {
		f.minions[id] = rig.NewMinion(t, id, []int{f.master.Port}, "grains", value.NewDict("role", id[:len(id)-1])).Start()
	}
	f.master.AwaitMinions(len(f.minions))
	return f
}

func (f fleet) salt(args ...string) string {
	f.t.Helper()
	out, err := f.master.Salt(args...)
	if err != nil {
		f.t.Fatal(out, err)
	}
	return out
}

func (p *Page) picture(name string) {
	if *pictures == "" {
		return
	}
	png, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
	p.must(err)
	rig.Write(p.t, filepath.Join(*pictures, name+".png"), string(png))
}

func TestDriftIsFoundPlannedAndMended(t *testing.T) {
	t.Run("alone", func(t *testing.T) { findPlanAndMend(t, startFleet(t)) })
	t.Run("on PostgreSQL", func(t *testing.T) {
		findPlanAndMend(t, startFleet(t, "cluster_postgres", rig.StartPostgres(t).URL()))
	})
}

func findPlanAndMend(t *testing.T, f fleet) {
	const hostile = `<img src=x onerror="document.title='run'">`
	f.salt("*", "state.apply")
	for _, id := range []string{"web1", "web2"} {
		rig.Write(t, filepath.Join(f.minions[id].Dir, "motd"), hostile+"\n")
	}
	f.Open(f.url)
	f.LogIn("ada", rig.Password)
	f.See("3 minions", "3 connected", "3 clean")
	f.Press("Check for drift")
	f.Press("See the job")
	f.See("runner.drift.check", "Its jobs", "state.apply", "3/3", "Result", "motd")
	f.Press("Fleet")
	f.See("1 clean", "2 drifted", "web1", "web2", "db1", "What differs", "motd 2 minions")
	f.Type("target", "G@role:web\r")
	f.See("2 minions", "0 clean")

	f.Press("Run on the target")
	f.See("2 minions web1 web2")
	f.Press("Dry run")
	f.See("What would change", "1 would change of 1 state", "-"+hostile, "+welcome")
	f.Await(`!document.querySelector("main img")`)
	f.Type("batch", "1")
	f.Type("batch_check", "test.ping")
	f.Await(`(box => (box.focus(), true))(document.getElementsByName("batch_pause")[0])`)
	f.Do(chromedp.KeyEvent(" "))
	f.picture("run")
	f.Press("Run…")
	f.See("Run this on 2 minions?")
	f.Press("Run")
	f.See("paused", "waits for approval", "1 healthy", "1 pending")
	f.picture("job")
	f.Press("Approve")
	f.See("state.apply succeeded", "2 healthy")

	f.Open(f.url + "#/fleet/web2")
	f.See("Last full highstate", "clean", "History", "state.apply by ada", "-"+hostile, "state.apply by", "Grains")
	f.picture("minion")
}

func TestJobsAreGroupedStoppedAndResumed(t *testing.T) {
	f := startFleet(t)
	release := filepath.Join(t.TempDir(), "release")
	f.salt("*", "-b", "1", "--async", "cmd.run",
		fmt.Sprintf("until [ -e %s ]; do sleep .1; done; [ $MINION != web2 ] && echo fine", release))
	f.Open(f.url + "#/jobs?show=active")
	f.LogIn("ada", rig.Password)
	f.Press("cmd.run")
	f.Press("Stop")
	f.See("Stop this batch?")
	f.Press("Stop")
	f.See("This batch was stopped.")
	rig.Write(t, release, "")
	f.See("2 pending", "1 succeeded")
	f.Press("Resume")
	f.See("cmd.run failed", "failed 1 minion web2", "succeeded 2 minions db1 web1 fine")

	rig.Write(t, filepath.Join(f.master.Dir, "states/deploy.sls"),
		"everywhere:\n  salt.state:\n    - tgt: '*'\n    - highstate: True\n")
	f.salt("run", "state.orchestrate", "deploy")
	f.Press("Jobs")
	f.See("runner.state.orchestrate", "cmd.run")
	f.picture("jobs")
	f.Press("Orchestrations")
	f.Press("runner.state.orchestrate")
	f.See("Steps", "everywhere salt.state changed", "Its jobs", "3/3", "1 changed of 1 state")
	f.picture("orchestration")
}

func TestKeysAndEvents(t *testing.T) {
	page, port := Start(t), rig.FreePort(t)
	settings := append(rig.APISettings(t, port, "ada", value.NewList("@wheel")), "auto_accept", false)
	master := rig.NewMaster(t, settings...).Start()
	page.Open(master.StartAPI(port) + "/ui#/keys")
	page.LogIn("ada", rig.Password)
	page.See("No key is pending.")
	page.Lacks("Fleet", "Run")
	rig.NewMinion(t, "new1", []int{master.Port}).Start()
	page.See("new1")
	listed, _ := master.Salt("key", "-f", "new1", "--out=yaml")
	words := strings.Fields(listed)
	page.See(words[len(words)-1])
	page.Press("Accept")
	page.See("Accept the key of new1?")
	page.Press("Accept")
	page.See("0 pending", "1 accepted")
	rig.NewMinion(t, "new2", []int{master.Port}).Start()
	page.Press("Reject")
	page.See("Reject the key of new2?")
	page.Press("Reject")
	page.See("1 rejected")

	page.Press("Events")
	page.See("Listening")
	master.Ask("event.send", "deploy/done", "{release: 41}")
	page.See("deploy/done")
	page.Await(`[...document.querySelectorAll("summary")].find(line => line.innerText.includes("deploy/done")).click() ?? true`)
	page.See(`"release": 41`)
}

func TestItOffersWhatTheUserMayDoAndSaysWhatHasGone(t *testing.T) {
	f := startFleet(t)
	others := strings.Fields(f.salt("*", "--async", "test.echo", "private"))
	f.Open(f.url + "#/fleet")
	f.LogIn("bob", "wrong")
	f.See("Authentication failed")
	f.LogIn("bob", rig.Password)
	f.See("1 connected", "web1")
	f.Lacks("web2", "db1", "Keys", "drift")
	f.Open(f.url + "#/fleet/db1")
	f.See("There is no minion")
	f.Open(f.url + "#/jobs/" + others[len(others)-1])
	f.See("not permitted")
	f.Lacks("private")
	f.Open(f.url + "#/run?target=web1&fun=test.ping")
	f.Press("Run…")
	f.See("Run this on 1 minion?")
	f.Press("Run")
	f.See("test.ping succeeded", "true")
	f.Press("Jobs")
	f.See("test.ping")
	f.Lacks("test.echo")

	f.master.Kill()
	f.See("The master is away.")
	f.master.Start()
	f.Await(`document.getElementById("outage").hidden`)
	f.Await(`fetch("../logout", {method: "POST"})`)
	f.See("Your session has ended.")
	f.LogIn("bob", rig.Password)
	f.See("Jobs", "test.ping")
}

func TestTheDemoHasAConsoleThatFitsAPhone(t *testing.T) {
	page := Start(t)
	demo := exec.Command(conformance.Binary(t), "demo", "--keep")
	demo.Stderr = os.Stderr
	out, _ := demo.StdoutPipe()
	if err := demo.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = demo.Process.Signal(os.Interrupt)
		_ = demo.Wait()
	})
	var url, password string
	for lines := bufio.NewScanner(out); password == "" && lines.Scan(); {
		if line := strings.TrimSpace(lines.Text()); strings.HasPrefix(line, "http://") {
			url = line
		} else if rest, found := strings.CutPrefix(line, "password: "); found {
			password = rest
		}
	}
	page.Do(chromedp.EmulateViewport(1200, 690))
	page.Open(url + "#/fleet?grains=zone")
	page.LogIn("demo", password)
	page.See("8 minions", "4 clean", "3 drifted", "1 failed", "sshd-config 2 minions")
	page.picture("fleet")

	dark := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}
	page.Do(chromedp.EmulateViewport(375, 760))
	_, err := chromedp.Call(page.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: dark})
	page.must(err)
	for view, text := range map[string]string{
		"fleet": "What differs", "fleet/web2": "History", "jobs": "drift.check",
		"run": "How to roll it out", "keys": "new1", "events": "Listening",
	} {
		page.Open(url + "#/" + view)
		page.See(text)
		page.Await(`document.documentElement.scrollWidth <= 375`)
		page.picture("phone-" + filepath.Base(view))
	}
}
