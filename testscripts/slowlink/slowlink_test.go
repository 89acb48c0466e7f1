package slowlink

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"salt/testscripts/conformance"
	"salt/testscripts/rig"
)

const roundTrip = 100 * time.Millisecond

func TestMain(m *testing.M) { conformance.Main(m) }

// writeTree writes 20 SLS, 100 templates and a folder of 100 files, which go to out.
func writeTree(b *testing.B, states, out string) {
	write := func(name, text string) { rig.Write(b, filepath.Join(states, name), text) }
	top, filler := "base:\n  '*':\n", strings.Repeat("# a setting that is left at its default\n", 25)
	for app := range 20 {
		top += fmt.Sprintf("    - app%d\n", app)
		sls := ""
		for n := range 5 {
			name := fmt.Sprintf("app%d/files/%d.conf", app, n)
			write(name, name+" of {{ grains.id }}\n"+filler)
			sls += fmt.Sprintf("%s/%s:\n  file.managed: [source: 'salt://%[2]s', template: jinja, makedirs: True]\n", out, name)
		}
		if app == 0 {
			sls += out + "/site:\n  file.recurse: [source: 'salt://site']\n"
		}
		write(fmt.Sprintf("app%d/init.sls", app), sls)
	}
	for n := range 100 {
		write(fmt.Sprintf("site/%d.html", n), fmt.Sprint(n, filler))
	}
	write("top.sls", top)
}

func BenchmarkSlowLink(b *testing.B) {
	fmt.Println("| other files in the tree | first run | nothing to change | one template edited |\n| --- | --- | --- | --- |")
	for _, others := range []int{0, 100_000} {
		master := rig.NewMaster(b)
		states := filepath.Join(master.Dir, "states")
		writeTree(b, states, b.TempDir())
		for n := range others {
			rig.Write(b, filepath.Join(states, fmt.Sprintf("bulk/%d/%d", n%400, n)), fmt.Sprint(n))
		}
		relay := rig.NewRelay(b, master.Start().Port)
		relay.Delay(roundTrip / 2)
		rig.NewMinion(b, "web1", []int{relay.Port}).Start()
		master.AwaitMinions(1)
		highstate := func(changed string) time.Duration {
			began := time.Now()
			out, err := master.Salt("web1", "state.apply")
			if err != nil || !strings.Contains(out, "Succeeded: 101"+changed+"\n") {
				b.Fatal(err, out[max(0, len(out)-500):])
			}
			return time.Since(began).Round(10 * time.Millisecond)
		}
		first := highstate(" (changed=101)")
		var again []time.Duration
		for range 5 {
			again = append(again, highstate(""))
		}
		slices.Sort(again)
		rig.Write(b, filepath.Join(states, "app7/files/1.conf"), "edited\n")
		fmt.Printf("| %d | %v | %v | %v |\n", others, first, again[2], highstate(" (changed=1)"))
	}
}
