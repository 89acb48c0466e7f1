package file

import (
	"index/suffixarray"
	"slices"
	"strings"
	"unicode"
)

// finder returns where a part stands in a text; limit, if not negative, is enough places.
type finder func(part string, limit int) []int

// newFinder indexes the text if it will be asked about many parts, each of which would else take a scan.
func newFinder(text string, parts int) finder {
	const few = 16
	if parts > few {
		index := suffixarray.New([]byte(text))
		return func(part string, limit int) []int { return index.Lookup([]byte(part), limit) }
	}
	return func(part string, limit int) (places []int) {
		for from := 0; len(places) != limit; {
			i := strings.Index(text[from:], part)
			if i < 0 {
				break
			}
			places, from = append(places, from+i), from+i+1
		}
		return places
	}
}

// exactly returns a test of whether text holds a chunk, whatever their line ends.
func exactly(text string, chunks int) func(chunk string) bool {
	find := newFinder(joinLines(linesOf(text), "\n"), chunks)
	return func(chunk string) bool {
		wanted := strings.Join(linesOf(chunk), "\n")
		return wanted == "" || len(find(wanted, 1)) > 0
	}
}

// loosely returns a test of whether some run of whole lines of text is a chunk,
// if white space between the chunk's words is ignored.
func loosely(text string, chunks int) func(chunk string) bool {
	var squeezed strings.Builder
	starts := map[int]int{} // from where a line starts without white space, to where it starts in text
	offset := 0
	for line := range strings.Lines(text) {
		starts[squeezed.Len()], offset = offset, offset+len(line)
		for word := range strings.FieldsSeq(line) {
			squeezed.WriteString(word)
		}
	}
	find := newFinder(squeezed.String(), chunks)
	return func(chunk string) bool {
		words := strings.Fields(chunk)
		return len(words) == 0 || slices.ContainsFunc(find(strings.Join(words, ""), -1), func(at int) bool {
			start, isLine := starts[at]
			return isLine && startsWithLines(text[start:], words)
		})
	}
}

// startsWithLines reports whether text starts with the words, and the last of them ends a line.
func startsWithLines(text string, words []string) bool {
	for _, word := range words {
		rest, matched := strings.CutPrefix(strings.TrimLeftFunc(text, unicode.IsSpace), word)
		if !matched {
			return false
		}
		text = rest
	}
	rest, _, _ := strings.Cut(text, "\n")
	return strings.TrimSpace(rest) == ""
}
