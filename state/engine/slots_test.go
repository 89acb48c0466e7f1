package engine

import (
	"slices"
	"strings"
	"testing"

	"salt/state/value"
)

func FuzzSlotArguments(f *testing.F) {
	f.Add(`a, "b, c", key='d\'e', [1, (2)]).path ~ suffix`)
	f.Add(`\(x, ="y\z")`)
	f.Fuzz(func(t *testing.T, text string) {
		args, _, rest, closed := parseSlotArguments(text)
		if !closed {
			return
		}
		if !strings.HasSuffix(text, ")"+rest) {
			t.Fatalf("%q does not end in %q", text, rest)
		}
		var quoted strings.Builder
		for _, arg := range value.Texts(args) {
			quoted.WriteString(`"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(arg) + `",`)
		}
		if again, _, _, _ := parseSlotArguments(quoted.String() + ")"); !slices.Equal(again, args) {
			t.Fatalf("%q gave %q, which read again as %q", text, args, again)
		}
	})
}
