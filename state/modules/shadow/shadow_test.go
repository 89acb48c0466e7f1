package shadow

import (
	"strings"
	"testing"
)

func FuzzEntry(f *testing.F) {
	f.Add("ann:!$1$salt$hash:19000:0::7:::")
	f.Add("ann:$5$rounds=1000$s$h")
	f.Fuzz(func(t *testing.T, line string) {
		for _, e := range parseEntries([]string{line}) {
			if !strings.HasPrefix(line+":", e.Name+":"+e.Hash+":") {
				t.Errorf("%q reads as %+v", line, e)
			}
			salt := strings.TrimPrefix(e.Hash, "$5$")
			if hashed, err := Crypt(e.Name, "rounds=1000$"+salt, "sha256"); err == nil && !Matches(e.Name, hashed) {
				t.Errorf("%q does not match its own hash %q", e.Name, hashed)
			}
		}
	})
}
