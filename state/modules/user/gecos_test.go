package user

import (
	"strings"
	"testing"
)

func FuzzGecos(f *testing.F) {
	f.Add("Ann Lee,12,,555,a,b")
	f.Fuzz(func(t *testing.T, text string) {
		if g := parseGecos(text); g.check() != nil || g.String() != strings.TrimRight(text, ",") {
			t.Errorf("%q reads as %q", text, g)
		}
	})
}
