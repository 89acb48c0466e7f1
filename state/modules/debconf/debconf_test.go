package debconf

import (
	"strings"
	"testing"
)

// An answer reads the same from a file of selections as from debconf's database, or it would never settle.
func FuzzSelection(f *testing.F) {
	f.Add(" app\tapp/motd  string  two  blanks\tand a tab ")
	f.Add("app app/name string")
	f.Fuzz(func(t *testing.T, line string) {
		a := parseSelection(line)
		if a.check() != nil {
			return
		}
		stored := parseStanzas("Name: q\nValue: " + a.text + "\n")[0]["Value"]
		if !strings.HasSuffix(strings.TrimSpace(line), stored) || parseSelection(a.String()) != a {
			t.Errorf("%q reads as %q, and is stored as %q", line, a, stored)
		}
	})
}
