package pip

import (
	"testing"
)

func FuzzRequirement(f *testing.F) {
	f.Add("a[x] (>= 1!2.0rc1, ~=2.1, !=2.*); os_name=='x'", "1!2.1.post3.dev4+local")
	f.Add("git+https://example.com/a#egg=b&c", "v1-2")
	f.Fuzz(func(t *testing.T, text, installed string) {
		parseRequirement(text).allows(installed)
		a, b := parseVersion(text), parseVersion(installed)
		if a.compare(a) != 0 || a.compare(b) != -b.compare(a) {
			t.Fatalf("%v and %v are in no order", a, b)
		}
	})
}
