package rsync

import (
	"strings"
	"testing"
)

func FuzzReport(f *testing.F) {
	f.Add("sending\nsalt:send >f+++++++++ a b\nsalt:del. *deleting   c\nsent 1 bytes  received 2 bytes\n")
	f.Fuzz(func(t *testing.T, out string) {
		changed := parseReport(out).Changes.Len() > 0
		if changed && !strings.Contains(out, mark) || !changed && strings.Contains("\n"+out, "\n"+mark) {
			t.Errorf("%q has changes: %v", out, changed)
		}
	})
}
