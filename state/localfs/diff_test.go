package localfs

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// patched applies a unified diff.
func patched(before, diff string) string {
	old, next := Lines(before), 0
	var out strings.Builder
	for _, line := range Lines(strings.TrimPrefix(diff, "--- \n+++ \n")) {
		switch line[0] {
		case '@':
			var start int
			_, _ = fmt.Sscanf(line, "@@ -%d", &start)
			for ; next < start-1; next++ {
				out.WriteString(old[next])
			}
		case '+':
			out.WriteString(line[1:])
		case ' ':
			out.WriteString(old[next])
			next++
		default:
			next++
		}
	}
	return out.String() + strings.Join(old[next:], "")
}

func TestADiffOfAnySizeLeadsFromOneTextToTheOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.SampledFrom([]int{30, maxMatched + 30}).Draw(t, "lines")
		distinct, every := rapid.IntRange(1, 2*count).Draw(t, "distinct"), rapid.IntRange(2, 40).Draw(t, "every")
		var before, after strings.Builder
		for i := range count {
			fmt.Fprintln(&before, i%distinct)
			if i%every != 0 {
				fmt.Fprintln(&after, i%distinct)
			} else if i%3 == 0 {
				fmt.Fprintln(&after, "new", i)
			}
		}
		if diff := Diff(before.String(), after.String()); patched(before.String(), diff) != after.String() {
			t.Fatal(diff)
		}
	})
}
