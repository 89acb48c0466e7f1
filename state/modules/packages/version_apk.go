package packages

import (
	"cmp"
	"slices"
	"strings"
)

// apkToken is a part of a version: 1.2.3a_rc1~hash-r4 has numbers, a letter, a suffix, a hash and a revision.
type apkToken struct {
	// rank orders tokens of different kinds. The end of a version has rank 0.
	rank int
	text string
}

func apkTokens(version string) (tokens []apkToken) {
	const revision, hash, firstLateSuffix, suffixNumber, letter, number = 1, 2, 3, 10, 11, 12
	suffixes := []string{"alpha", "beta", "pre", "rc", "cvs", "svn", "git", "hg", "p"}
	const earlySuffixes = 4
	for version != "" {
		token := apkToken{rank: number}
		switch first := version[0]; {
		case isLetter(first):
			token, version = apkToken{letter, version[:1]}, version[1:]
		case first == '_':
			var word string
			word, version = span(version[1:], isLetter)
			token.rank = slices.Index(suffixes, word) - earlySuffixes
			if token.rank >= 0 {
				token.rank += firstLateSuffix
			}
		case first == '~':
			token.rank = hash
			token.text, version = span(version[1:], func(c byte) bool { return c != '-' })
		case first == '-':
			token.rank = revision
			token.text, version = span(strings.TrimPrefix(version[1:], "r"), isDigit)
		case isDigit(first) && len(tokens) > 0:
			token.rank = suffixNumber
			token.text, version = span(version, isDigit)
		case isDigit(first):
			token.text, version = span(version, isDigit)
		default:
			token.text, version = span(version[1:], isDigit)
		}
		tokens = append(tokens, token)
	}
	return append(tokens, apkToken{})
}

// compareApk orders versions as apk does.
func compareApk(a, b string) int {
	tokensA, tokensB := apkTokens(a), apkTokens(b)
	for i := range min(len(tokensA), len(tokensB)) {
		x, y := tokensA[i], tokensB[i]
		order := compareNumbers(x.text, y.text)
		// After a dot, a leading zero makes a fraction of a number.
		afterDot := i > 0 && x.rank == tokensA[0].rank
		if afterDot && (strings.HasPrefix(x.text, "0") || strings.HasPrefix(y.text, "0")) {
			order = strings.Compare(x.text, y.text)
		}
		if order = cmp.Or(cmp.Compare(x.rank, y.rank), order); order != 0 {
			return order
		}
	}
	return 0
}
