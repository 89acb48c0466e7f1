package swarm

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"salt/state/value"
	"salt/testscripts/browser"
	"salt/testscripts/rig"
)

// BenchmarkConsole times the reports, and each page from its loading afresh until it shows its data.
// Three minions in ten have drifted.
func BenchmarkConsole(b *testing.B) {
	page, port := browser.Start(b), rig.FreePort(b)
	s := start(b, 1, rig.APISettings(b, port, "ada", value.NewList(".*", "@runner", "@wheel"))...)
	master := s.masters[0]
	url := master.StartAPI(port) + "/ui/#/"
	s.grow(*size)
	s.highstate()
	for n := range s.n * 3 / 10 {
		rig.Write(b, filepath.Join(s.dir, fmt.Sprintf("m%06d/site/7", n)), "edited\n")
	}
	drifted := func(count int, args ...string) func() {
		return func() {
			out, _ := master.Salt(append([]string{"run", "--out=json"}, args...)...)
			if strings.Count(out, `"drifted"`) != count {
				b.Fatalf("%q gave %.500s", args, out)
			}
		}
	}
	s.report("drift.check", timed(drifted(1, "drift.check", "*", "by=state")))
	s.settle()
	s.report("drift.report", median(drifted(s.n*3/10, "drift.report")))
	s.report("drift.report by=state", median(drifted(1, "drift.report", "by=state")))
	s.report("jobs.changes", median(func() { s.all(`"changed"`, 20, "run", "jobs.changes", "m000001", "--out=json") }))

	jid := regexp.MustCompile(`\d{20}`).FindString(value.Repr(master.Ask("jobs.list_jobs_filter", "1", "function=state.apply")))
	page.Open(url)
	page.LogIn("ada", rig.Password)
	page.See("What differs")
	for _, view := range [][3]string{
		{"fleet", "fleet", "What differs"}, {"fleet by a grain", "fleet?target=G@kernel:Linux", "What differs"},
		{"minion", "fleet/m000001", "History"}, {"jobs", "jobs", "drift.check"}, {"job", "jobs/" + jid, "would change"},
		{"run", "run?target=*", "m000001"}, {"keys", "keys?show=accepted", "m000001"},
	} {
		var loads, waits []time.Duration
		for range 5 {
			page.Open(url + view[1])
			page.See(view[2])
			loaded, waited := page.Timing()
			loads, waits = append(loads, loaded.Round(time.Millisecond)), append(waits, waited.Round(time.Millisecond))
		}
		fmt.Printf("console, %-17s %d minions: median %v, of which the master %v; the first time %v and %v\n", view[0]+",", s.n,
			slices.Sorted(slices.Values(loads))[2], slices.Sorted(slices.Values(waits))[2], loads[0], waits[0])
	}
	fmt.Println("  master:", s.footprint())
}
