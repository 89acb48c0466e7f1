package yaml

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// The escapes of a double-quoted scalar, and what each stands for.
const (
	escapeLetters = "0abtnvfre\"\\N_LP /\t"
	escapedRunes  = "\x00\a\b\t\n\v\f\r\x1b\"\\\u0085\u00a0\u2028\u2029 /\t"
)

func isFlowIndicator(c byte) bool { return c == ',' || c == '[' || c == ']' || c == '{' || c == '}' }

// appendFolded writes what a run of line breaks means inside a scalar: one is a space, and more lose the first.
func appendFolded(out []byte, breaks int) []byte {
	if breaks == 1 {
		return append(out, ' ')
	}
	return appendBreaks(out, breaks-1)
}

func appendBreaks(out []byte, n int) []byte {
	for range n {
		out = append(out, '\n')
	}
	return out
}

// skipGap passes over white space inside a scalar and counts its line breaks. No tab may indent a line before minColumn.
func (s *scanner) skipGap(minColumn int) (breaks int) {
	for {
		switch c := s.at(0); {
		case c == '\n':
			s.takeBreak()
			breaks++
		case c == '\t' && breaks > 0 && s.column() < minColumn:
			fail(s.line, "found a tab character that violates indentation; indent with spaces")
		case isBlank(c):
			s.pos++
		default:
			return breaks
		}
	}
}

func (s *scanner) scanPlain() token {
	t := token{kind: plainScalar, line: s.line, text: s.scanPlainLine()}
	var joined []byte
	for {
		breaks := s.skipGap(s.indent + 1)
		if breaks == 0 {
			break
		}
		s.keyAllowed = true
		if s.at(0) == '#' || !s.inFlow() && s.column() <= s.indent || s.atDocumentMark() {
			break
		}
		more := s.scanPlainLine()
		if more == "" {
			break
		}
		if s.keyAllowed = false; joined == nil {
			joined = append(joined, t.text...)
		}
		joined = append(appendFolded(joined, breaks), more...)
	}
	if joined != nil {
		t.text = string(joined)
	}
	return t
}

// scanPlainLine takes as much of a plain scalar as stands on this line, without trailing blanks.
func (s *scanner) scanPlainLine() string {
	start, end, flow := s.pos, s.pos, s.inFlow()
	for ; s.pos < len(s.text); s.pos++ {
		c := s.text[s.pos]
		if isBlank(c) {
			continue
		}
		if c == '\n' || c == '#' && end < s.pos || c == ':' && endsWord(s.at(1)) || flow && isFlowIndicator(c) {
			break
		}
		if flow && c == ':' && (isFlowIndicator(s.at(1)) || s.at(1) == '?') {
			fail(s.line, "found unexpected ':'; put a space after it, or quote the value")
		}
		end = s.pos + 1
	}
	s.pos = end
	return s.text[start:end]
}

func (s *scanner) scanQuoted(quote byte) token {
	t := token{kind: quotedScalar, line: s.line}
	s.pos++
	rest := s.text[s.pos:]
	if n := strings.IndexByte(rest, quote); n >= 0 && s.at(n+1) != '\'' && !strings.ContainsAny(rest[:n], "\\\n") {
		t.text = rest[:n]
		s.pos += n + 1
		return t
	}
	var out []byte
	for {
		switch c := s.at(0); {
		case c == 0 || s.atDocumentMark():
			fail(t.line, "the quote (%c) that opens here is never closed", quote)
		case c == '\'' && quote == '\'' && s.at(1) == '\'':
			out = append(out, '\'')
			s.pos += 2
		case c == quote:
			s.pos++
			t.text = string(out)
			return t
		case c == '\\' && quote == '"':
			out = s.appendEscape(out)
		case endsWord(c):
			start := s.pos
			if breaks := s.skipGap(0); breaks > 0 {
				out = appendFolded(out, breaks)
			} else {
				out = append(out, s.text[start:s.pos]...)
			}
		default:
			out = append(out, c)
			s.pos++
		}
	}
}

func (s *scanner) appendEscape(out []byte) []byte {
	s.pos++
	letter := s.at(0)
	if letter == '\n' {
		return appendBreaks(out, s.skipGap(0)-1)
	}
	if i := strings.IndexByte(escapeLetters, letter); i >= 0 {
		s.pos++
		return utf8.AppendRune(out, []rune(escapedRunes)[i])
	}
	kind := strings.IndexByte("xuU", letter)
	if kind < 0 {
		r, _ := utf8.DecodeRuneInString(s.text[s.pos:])
		fail(s.line, `found unknown escape character '\%c'; double the backslash, or use single quotes`, r)
	}
	width := 2 << kind
	digits := s.text[s.pos+1 : min(s.pos+1+width, len(s.text))]
	code, err := strconv.ParseUint(digits, 16, 31)
	if err != nil || len(digits) < width || !utf8.ValidRune(rune(code)) {
		fail(s.line, `'\%c' must be followed by %d hexadecimal digits that name a character; double the backslash, or use single quotes`, letter, width)
	}
	s.pos += 1 + width
	return utf8.AppendRune(out, rune(code))
}

func (s *scanner) scanBlock(folded bool) token {
	t := token{kind: quotedScalar, line: s.line}
	chomping, indent := s.scanBlockHeader()
	empty := s.skipBlockBreaks(&indent)
	var out []byte
	ended, wasIndented := false, false // of the previous line
	for s.column() == indent && s.at(0) != 0 {
		indented := isBlank(s.at(0))
		if ended && folded && !wasIndented && !indented {
			out = appendFolded(out, 1+empty)
		} else if ended {
			out = appendBreaks(out, 1+empty)
		} else {
			out = appendBreaks(out, empty)
		}
		start := s.pos
		s.skipToBreak()
		out = append(out, s.text[start:s.pos]...)
		if ended, wasIndented = s.at(0) == '\n', indented; ended {
			s.takeBreak()
		}
		empty = s.skipBlockBreaks(&indent)
	}
	if ended && chomping != '-' {
		out = append(out, '\n')
	}
	if chomping == '+' {
		out = appendBreaks(out, empty)
	}
	t.text = string(out)
	return t
}

// scanBlockHeader returns the chomping sign, and the content's column if the header states it.
func (s *scanner) scanBlockHeader() (chomping byte, indent int) {
	for s.pos++; ; s.pos++ {
		if c := s.at(0); chomping == 0 && (c == '+' || c == '-') {
			chomping = c
		} else if indent == 0 && c >= '1' && c <= '9' {
			indent = max(s.indent, 0) + int(c-'0')
		} else {
			break
		}
	}
	for isBlank(s.at(0)) {
		s.pos++
	}
	if s.at(0) == '#' {
		s.skipToBreak()
	}
	if s.at(0) == '\n' {
		s.takeBreak()
	} else if s.at(0) != 0 {
		fail(s.line, "text after '|' or '>' must start on the next line; quote a value that starts with one")
	}
	return chomping, indent
}

// skipBlockBreaks passes over indentation and counts empty lines. It settles an indent that is still 0.
func (s *scanner) skipBlockBreaks(indent *int) (breaks int) {
	deepest := 0
	indenting := func() bool { return *indent == 0 || s.column() < *indent }
	for {
		for indenting() && s.at(0) == ' ' {
			s.pos++
		}
		deepest = max(deepest, s.column())
		if indenting() && s.at(0) == '\t' {
			fail(s.line, "found a tab character where an indentation space is expected; indent with spaces")
		}
		if s.at(0) != '\n' {
			break
		}
		s.takeBreak()
		breaks++
	}
	if *indent == 0 {
		*indent = max(deepest, s.indent+1, 1)
	}
	return breaks
}
