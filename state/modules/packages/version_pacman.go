package packages

import (
	"cmp"
	"strings"
)

// comparePacman orders versions as vercmp does.
func comparePacman(a, b string) int {
	return compareEditions(a, b, comparePacmanPart)
}

// comparePacmanPart differs from rpm's order in that letters at the end mark a pre-release, and separators count.
func comparePacmanPart(a, b string) int {
	isSeparator := func(c byte) bool { return !isDigit(c) && !isLetter(c) }
	for a != "" && b != "" {
		var gapA, gapB string
		gapA, a = span(a, isSeparator)
		gapB, b = span(b, isSeparator)
		if a == "" || b == "" {
			break
		}
		if len(gapA) != len(gapB) {
			return cmp.Compare(len(gapA), len(gapB))
		}
		if isDigit(a[0]) != isDigit(b[0]) {
			return cmp.Compare(b[0], a[0]) // a digit comes before a letter in ASCII, and is the newer
		}
		kind, compare := isLetter, strings.Compare
		if isDigit(a[0]) {
			kind, compare = isDigit, compareNumbers
		}
		var segmentA, segmentB string
		segmentA, a = span(a, kind)
		segmentB, b = span(b, kind)
		if order := compare(segmentA, segmentB); order != 0 {
			return order
		}
	}
	weight := func(rest string) int {
		switch {
		case rest == "":
			return 0
		case isLetter(rest[0]):
			return -1
		}
		return 1
	}
	return cmp.Compare(weight(a), weight(b))
}
