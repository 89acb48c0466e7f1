package ini

import (
	"testing"

	"salt/state/value"
)

// Setting an option is always possible in a file that can be saved, and leaves every other as it was.
func FuzzSet(f *testing.F) {
	f.Add("\ufefftop=1\r\n[s]\r\n; note\r\na = 1\r\n  more\r\njunk\r\n[t]\r\n[s]\r\nk=2")
	f.Add("[s]\n#  k = 1\n   workgroup = home\n")
	f.Fuzz(func(t *testing.T, text string) {
		d := parse(text, "=")
		if d.check() != nil {
			return
		}
		d.set("s", "k", "v")
		if err := d.check(); err != nil {
			t.Errorf("%q became %q: %v", text, d, err)
		}
	})
}

func TestWhatWouldNotReadBackIsRefused(t *testing.T) {
	for _, wanted := range []*value.Dict{
		value.NewDict("#k", "v"), value.NewDict(";k", "v"), value.NewDict("[k", "v]"), value.NewDict("k ", "v"),
		value.NewDict("", "v"), value.NewDict("k", "v\n  # remark"), value.NewDict("k", "v\n  [t]"),
		value.NewDict("a]\n[b", value.NewDict()), value.NewDict("deep", value.NewDict("k", "v\n  more")),
	} {
		d := parse("[deep]\n    a = 1\n", "=")
		if d.update(wanted); d.check() == nil {
			t.Errorf("%s is written as %q", value.Repr(wanted), d)
		}
	}
}
