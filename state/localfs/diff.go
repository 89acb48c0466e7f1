package localfs

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pmezard/go-difflib/difflib"
	"github.com/rogpeppe/go-internal/diff"
)

const (
	// MaxDiff is the size of the largest file whose changes are shown.
	MaxDiff = 8 << 20
	// Sniff is how much of a file IsText looks at.
	Sniff = 512
	// maxMatched is the most lines of a file that get Python's diff, whose time grows by the square or worse.
	maxMatched = 1000
)

// IsText guesses from its start whether a file is text.
func IsText[T string | []byte](data T) bool {
	head := string(data[:min(len(data), Sniff)])
	if strings.ContainsRune(head, 0) {
		return false
	}
	for cut := range utf8.UTFMax { // the last character may be incomplete
		if cut <= len(head) && (cut == 0 || len(head) == Sniff) && utf8.ValidString(head[:len(head)-cut]) {
			return true
		}
	}
	odd := 0
	for _, b := range []byte(head) {
		if b > '~' || b < ' ' && !strings.ContainsRune("\n\r\t\f\b", rune(b)) {
			odd++
		}
	}
	return odd*10 <= len(head)*3
}

// Lines splits text after each newline.
func Lines(text string) []string { return slices.Collect(strings.Lines(text)) }

// LineEnd returns the line end that a text uses.
func LineEnd(text string) string {
	if i := strings.IndexByte(text, '\n'); i > 0 && text[i-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}

// Terminated returns text with a line end after its last line.
func Terminated(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + LineEnd(text)
}

// Diff describes a change of content as a unified diff, or in a few words if that would not help.
func Diff(before, after string) string {
	switch wasText, isText := IsText(before), IsText(after); {
	case before == after:
		return ""
	case !wasText && !isText:
		return "Replace binary file"
	case !wasText:
		return "Replace binary file with text file"
	case !isText:
		return "Replace text file with binary file"
	case max(len(before), len(after)) > MaxDiff:
		return "Replace large file"
	}
	var out strings.Builder
	out.WriteString("--- \n+++ \n")
	if max(strings.Count(before, "\n"), strings.Count(after, "\n")) > maxMatched {
		writeAnchored(&out, before, after)
		return out.String()
	}
	a, b := Lines(before), Lines(after)
	for _, hunk := range difflib.NewMatcher(a, b).GetGroupedOpCodes(3) {
		first, last := hunk[0], hunk[len(hunk)-1]
		fmt.Fprintf(&out, "@@ -%s +%s @@\n", span(first.I1, last.I2), span(first.J1, last.J2))
		for _, op := range hunk {
			if op.Tag == 'e' {
				writeLines(&out, ' ', a[op.I1:op.I2])
			} else {
				writeLines(&out, '-', a[op.I1:op.I2])
				writeLines(&out, '+', b[op.J1:op.J2])
			}
		}
	}
	return out.String()
}

// writeAnchored matches only around the lines that each side has once, which takes time by n log n.
func writeAnchored(out *strings.Builder, before, after string) {
	const header = 3
	lines := Lines(string(diff.Diff("a", []byte(before), "b", []byte(after))))
	for _, line := range lines[header:] {
		writeLines(out, line[0], []string{line[1:]})
	}
}

func span(start, end int) string {
	switch end - start {
	case 0:
		return fmt.Sprintf("%d,0", start)
	case 1:
		return fmt.Sprint(end)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}

func writeLines(out *strings.Builder, mark byte, lines []string) {
	for _, line := range lines {
		out.WriteByte(mark)
		if utf8.ValidString(line) {
			out.WriteString(line)
		} else {
			for _, latin1 := range []byte(line) {
				out.WriteRune(rune(latin1))
			}
		}
		if !strings.HasSuffix(line, "\n") {
			out.WriteString("\n\\ No newline at end of file\n")
		}
	}
}
