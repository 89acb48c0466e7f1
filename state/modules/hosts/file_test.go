package hosts

import (
	"slices"
	"testing"

	"salt/state/linefile"
)

// Adding a name keeps every other.
func FuzzAdd(f *testing.F) {
	f.Add("# note\n127.0.0.1 localhost a # mine\n192.0.2.1\n192.0.2.1\tb\n")
	f.Fuzz(func(t *testing.T, text string) {
		before := file(linefile.Split(text))
		after := slices.Clone(before).add("192.0.2.1", "web")
		for _, line := range append(before, "192.0.2.1 web") {
			e := parse(line)
			if slices.ContainsFunc(e.names, func(name string) bool { return !after.has(e.address, name) }) {
				t.Errorf("%q is not in %q", line, after)
			}
		}
		if after.remove("192.0.2.1", "web").has("192.0.2.1", "web") {
			t.Errorf("it cannot be removed from %q", after)
		}
	})
}
