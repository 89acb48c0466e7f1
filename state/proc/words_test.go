package proc

import (
	"slices"
	"strings"
	"testing"
)

func FuzzSplit(f *testing.F) {
	f.Add(`a "b c" 'd"e' f\ g "h\"i" ''`)
	f.Add(`TOKEN='x y' run "unclosed`)
	f.Fuzz(func(t *testing.T, line string) {
		if program := Program(line); strings.Contains(program, "=") {
			t.Errorf("the log would show %q", program)
		}
		words, err := Split(line)
		if err != nil {
			return
		}
		if again, err := Split(Quote(words...)); err != nil || !slices.Equal(again, words) {
			t.Errorf("%q was quoted as %s, which reads as %q, %v", words, Quote(words...), again, err)
		}
	})
}
