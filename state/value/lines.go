package value

import (
	"iter"
	"strings"
	"unicode/utf8"
)

// Lines is Python's str.splitlines.
func Lines(text string, keepEnds bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := text; rest != ""; {
			end, next := strings.IndexFunc(rest, endsLine), len(rest)
			if end < 0 {
				end = next
			} else if strings.HasPrefix(rest[end:], "\r\n") {
				next = end + 2
			} else {
				_, size := utf8.DecodeRuneInString(rest[end:])
				next = end + size
			}
			if keepEnds {
				end = next
			}
			if !yield(rest[:end]) {
				return
			}
			rest = rest[next:]
		}
	}
}

func endsLine(r rune) bool {
	return r >= '\n' && r <= '\r' || r >= 0x1c && r <= 0x1e || r == 0x85 || r == 0x2028 || r == 0x2029
}
