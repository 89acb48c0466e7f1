package acl

import (
	"testing"
)

func FuzzLists(f *testing.F) {
	f.Add("# file: a\\040b\n# owner: root\n# flags: s-t\nuser::rwx\ndefault:group:staff:r-x\n\n# file: c\nother::---\n")
	f.Fuzz(func(t *testing.T, out string) {
		for _, l := range parseLists(out) {
			l.describe()
			for _, e := range l.entries {
				if _, found := l.find(e.subject); !found || l.path == "" {
					t.Errorf("%+v is not found in the list of %q", e, l.path)
				}
			}
		}
	})
}
