package aliases

import (
	"slices"
	"strings"
	"testing"

	"salt/state/linefile"
)

func FuzzParse(f *testing.F) {
	f.Add("# note: a\nroot: ann,\n\tbob # both\n\n  stray\nteam:")
	f.Fuzz(func(t *testing.T, text string) {
		var kept []string
		for _, e := range parse(linefile.Split(text)) {
			kept = append(kept, e.lines...)
			if strings.HasPrefix(e.lines[0], "#") && e.name != "" {
				t.Errorf("the comment %q is an alias", e.lines[0])
			}
		}
		if !slices.Equal(kept, linefile.Split(text)) {
			t.Errorf("%q became %q", text, kept)
		}
	})
}
