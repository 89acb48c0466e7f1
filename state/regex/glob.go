package regex

import (
	"strings"
	"unicode/utf8"
)

// IsGlob reports whether pattern has a wildcard.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// Glob is fnmatch.fnmatchcase: * and ? also match a slash, and a backslash is
// an ordinary character. It takes at most len(pattern) × len(text) steps.
func Glob(pattern, text string) bool {
	var retryPattern, retryText string
	starred := false
	for {
		if rest, ok := strings.CutPrefix(pattern, "*"); ok {
			if rest == "" {
				return true
			}
			text = skipTo(rest, text)
			pattern, retryPattern, retryText, starred = rest, rest, text, true
			continue
		}
		if text == "" {
			return pattern == ""
		}
		c, size := firstRune(text)
		if rest, ok := globStep(pattern, c); ok {
			pattern, text = rest, text[size:]
			continue
		}
		if !starred {
			return false
		}
		_, size = firstRune(retryText)
		retryText = skipTo(retryPattern, retryText[size:])
		pattern, text = retryPattern, retryText
	}
}

// skipTo drops the start of text where pattern, which follows a star, cannot begin.
func skipTo(pattern, text string) string {
	if first := pattern[0]; first >= utf8.RuneSelf || first == '*' || first == '?' || first == '[' {
		return text
	}
	if at := strings.IndexByte(text, pattern[0]); at >= 0 {
		return text[at:]
	}
	return ""
}

func firstRune(s string) (rune, int) {
	c, size := utf8.DecodeRuneInString(s)
	if c == utf8.RuneError && size == 1 {
		c = strayByte + rune(s[0])
	}
	return c, size
}

// globStep matches c against the pattern's first element, and returns the rest of the pattern.
func globStep(pattern string, c rune) (string, bool) {
	if pattern == "" {
		return "", false
	}
	if pattern[0] == '[' {
		body, negated := strings.CutPrefix(pattern[1:], "!")
		// The first member may be a bracket.
		if end := strings.IndexByte(body[min(1, len(body)):], ']'); end >= 0 {
			return body[end+2:], inGlobSet(body[:end+1], c) != negated
		}
	}
	want, size := firstRune(pattern)
	return pattern[size:], want == '?' || want == c
}

func inGlobSet(set string, c rune) bool {
	for set != "" {
		low, size := firstRune(set)
		high := low
		if set = set[size:]; len(set) > 1 && set[0] == '-' {
			high, size = firstRune(set[1:])
			set = set[1+size:]
		}
		if low <= c && c <= high {
			return true
		}
	}
	return false
}

// GlobOrFull reports whether pattern matches all of text as a glob or as a regular expression,
// which is how Salt reads its lists of allowed and denied names. It need not be valid as both.
func GlobOrFull(pattern, text string) bool {
	if Glob(pattern, text) {
		return true
	}
	compiled, err := Compile(pattern, 0)
	if err != nil {
		return false
	}
	match, _ := compiled.FullMatch(text)
	return match != nil
}
