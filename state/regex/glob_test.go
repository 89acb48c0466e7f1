package regex

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestGlobAgreesWithARegularExpression(t *testing.T) {
	translate := strings.NewReplacer("*", ".*", "?", ".")
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`([abé*?]|\[ab\]){0,6}`).Draw(t, "pattern")
		text := rapid.StringMatching(`[abcé]{0,8}`).Draw(t, "text")
		if want := regexp.MustCompile("^" + translate.Replace(pattern) + "$").MatchString(text); Glob(pattern, text) != want {
			t.Fatalf("Glob(%q, %q) is not %v", pattern, text, want)
		}
	})
}
