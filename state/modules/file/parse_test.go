package file

import (
	"strings"
	"testing"

	"salt/state/localfs"
)

func FuzzSizesAndAges(f *testing.F) {
	for _, seed := range []string{"10MiB", "+2k", "-1w3d", "1.5 GB", "+"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var size byteSize
		if err := size.Bind(text); err == nil && size < 0 {
			t.Errorf("%q is %d bytes", text, size)
		}
		for _, parse := range []func(string) (criterion, error){sizeCriterion, ageCriterion} {
			if meets, err := parse(text); (meets == nil) == (err == nil) {
				t.Errorf("%q is both or neither of a test and an error: %v", text, err)
			}
		}
	})
}

// What an edit has added is found the next time.
func FuzzEditsSettle(f *testing.F) {
	f.Add("a\r\n# <\r\nold\r\n# >\r\nb", "x = 1\n  y")
	f.Add("", "x\u00a0")
	f.Fuzz(func(t *testing.T, text, content string) {
		if !loosely(localfs.Terminated(text)+content, 1)(content) {
			t.Errorf("%q is not found at the end of %q", content, text)
		}
		if strings.ContainsAny(content, "<>\r") || !strings.Contains(text, "\n") && strings.Contains(text, "\r") {
			return
		}
		b := block{Start: "<", End: ">", Content: content, Append: true}
		once, err := b.apply(t.Context(), text)
		if err != nil {
			return
		}
		if twice, err := b.apply(t.Context(), once); err != nil || twice != once {
			t.Errorf("%q became %q, then %q, %v", text, once, twice, err)
		}
	})
}
