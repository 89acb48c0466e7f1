package localfs

import (
	"testing"
)

func FuzzMode(f *testing.F) {
	f.Add("644")
	f.Add("'0o4755'")
	f.Fuzz(func(t *testing.T, text string) {
		var mode, again Mode
		if mode.Bind(text) != nil || !mode.Given() {
			return
		}
		if err := again.Bind(mode.String()); err != nil || again != mode || ModeOf(mode.FileMode()) != mode {
			t.Errorf("%q is %v, which reads as %v, %v", text, mode, again, err)
		}
	})
}
