package linefile

import (
	"slices"
	"strings"
	"testing"
)

// An edit that changes no line would write the file as it was.
func FuzzRejoin(f *testing.F) {
	f.Add("\uFEFFa\r\nb\r\n")
	f.Add("a\nb\r\n\nc")
	f.Fuzz(func(t *testing.T, text string) {
		lines := Split(text)
		if slices.ContainsFunc(lines, func(line string) bool { return strings.HasSuffix(line, "\r") }) {
			return
		}
		if again := Split(rejoin(text, lines)); !slices.Equal(again, lines) {
			t.Errorf("%q became %q", lines, again)
		}
	})
}
