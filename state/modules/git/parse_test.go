package git

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"salt/state/value"
)

func FuzzReports(f *testing.F) {
	f.Add(" * [new tag]  v1 -> v1\n + 1a2b...3c4d main -> origin/main  (forced update)\n")
	f.Add("R  new\x00old\x00?? a b\x00")
	f.Add("1a2b\trefs/heads/main\n")
	f.Fuzz(func(t *testing.T, out string) {
		report := parseFetch(out)
		names := slices.Concat(
			value.Texts(report.Dict("updated branches").Keys()), value.Texts(value.Listify(report.Get("new tags"))),
			slices.Collect(maps.Keys(parseRefs(out))), slices.Concat(slices.Collect(maps.Values(parseStatus(out)))...),
		)
		for _, name := range names {
			if name == "" || !strings.Contains(out, name) {
				t.Errorf("%q is not in the report", name)
			}
		}
	})
}
