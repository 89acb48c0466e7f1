package syntax

import (
	"math/big"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"salt/state/value"
)

// scanToken takes one word, literal or operator.
func (l *lexer) scanToken() token {
	rest := l.rest()
	t := token{line: l.line}
	r, _ := utf8.DecodeRuneInString(rest)
	switch {
	case r == '"' || r == '\'':
		t.kind, t.text = stringLiteral, l.scanString(rest)
		return t
	case r >= '0' && r <= '9':
		t.kind, t.text = scanNumber(rest, l.text[l.pos-1] == '.')
	case r == '_' || unicode.IsLetter(r):
		t.kind, t.text = word, rest[:len(rest)-len(strings.TrimLeftFunc(rest, isWordRune))]
	default:
		t.kind, t.text = operator, l.scanOperator(rest, r)
	}
	l.pos += len(t.text)
	return t
}

func isWordRune(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

func (l *lexer) scanOperator(rest string, r rune) string {
	switch pair := rest[:min(2, len(rest))]; pair {
	case "//", "**", "==", "!=", "<=", ">=":
		return pair
	}
	last := len(l.brackets) - 1
	if i := strings.IndexRune("([{", r); i >= 0 {
		l.brackets = append(l.brackets, ")]}"[i])
	} else if !strings.ContainsRune(")]}", r) {
		if !strings.ContainsRune("+-*/%~<>=.:|,;", r) {
			fail(l.line, "unexpected character %q", r)
		}
	} else if last < 0 {
		fail(l.line, "unexpected '%c'", r)
	} else if l.brackets[last] != byte(r) {
		fail(l.line, "unexpected '%c', expected '%c'", r, l.brackets[last])
	} else {
		l.brackets = l.brackets[:last]
	}
	return rest[:1]
}

// scanNumber takes a number. After a dot, as in "rows.0.1", it can only be an index.
func scanNumber(text string, afterDot bool) (kind, string) {
	digitsFrom := func(i int, set string) int {
		for i < len(text) && (strings.IndexByte(set, text[i]) >= 0 ||
			text[i] == '_' && i+1 < len(text) && strings.IndexByte(set, text[i+1]) >= 0) {
			i++
		}
		return i
	}
	const decimal = "0123456789"
	if len(text) > 2 && text[0] == '0' {
		if base := strings.IndexByte("box", text[1]|0x20); base >= 0 {
			if end := digitsFrom(2, [...]string{"01", "01234567", decimal + "abcdefABCDEF"}[base]); end > 2 {
				return integerLiteral, text[:end]
			}
		}
	}
	whole := digitsFrom(0, decimal)
	end := whole
	if !afterDot {
		if strings.HasPrefix(text[end:], ".") && !strings.HasPrefix(text[end:], "._") && digitsFrom(end+1, decimal) > end+1 {
			end = digitsFrom(end+1, decimal)
		}
		if digits := end + 1; digits < len(text) && text[end]|0x20 == 'e' {
			if text[digits] == '+' || text[digits] == '-' {
				digits++
			}
			if stop := digitsFrom(digits, decimal); stop > digits {
				end = stop
			}
		}
	}
	if end > whole {
		return floatLiteral, text[:end]
	}
	return integerLiteral, text[:end]
}

func number(t token) value.Value {
	text := strings.ReplaceAll(t.text, "_", "")
	if t.kind == floatLiteral {
		f, _ := strconv.ParseFloat(text, 64) // out of range is infinity
		return f
	}
	if rest := strings.TrimLeft(text, "0"); len(rest) < len(text) && rest != "" && rest[0] <= '9' {
		fail(t.line, "a number cannot start with 0; write '%s' in quotes, or %s", text, rest)
	}
	if len(text) > 4300 {
		fail(t.line, "this number has more than 4300 digits")
	}
	n, _ := new(big.Int).SetString(text, 0)
	return value.Integer(n)
}

// scanString takes a quoted string and applies Python's escapes.
func (l *lexer) scanString(rest string) string {
	end := 1
	for ; end < len(rest) && rest[end] != rest[0]; end++ {
		if rest[end] == '\\' {
			end++
		}
	}
	if end >= len(rest) {
		fail(l.line, "the quote (%c) that opens here is never closed", rest[0])
	}
	text := strings.ReplaceAll(rest[1:end], "\n", l.Newline)
	if strings.Contains(text, `\`) {
		text = unescape(text, l.line)
	}
	l.moveTo(l.pos + end + 1)
	return text
}

func unescape(text string, line int) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, `\`)
		if out.WriteString(before); !found {
			return out.String()
		}
		letter := after[0]
		text = after[1:]
		if i := strings.IndexByte(`\'"abfnrtv`, letter); i >= 0 {
			out.WriteByte("\\'\"\a\b\f\n\r\t\v"[i])
		} else if i := strings.IndexByte("xuU", letter); i >= 0 {
			width := 2 << i
			code, err := strconv.ParseUint(text[:min(width, len(text))], 16, 31)
			if err != nil || len(text) < width || code > unicode.MaxRune {
				fail(line, `'\%c' must be followed by %d hexadecimal digits; double the backslash to keep it`, letter, width)
			}
			out.WriteRune(rune(code))
			text = text[width:]
		} else if head := after[:min(3, len(after))]; letter >= '0' && letter <= '7' {
			digits := head[:len(head)-len(strings.TrimLeft(head, "01234567"))]
			code, _ := strconv.ParseUint(digits, 8, 16)
			out.WriteRune(rune(code))
			text = after[len(digits):]
		} else if letter == 'N' && strings.HasPrefix(text, "{") {
			fail(line, `'\N{name}' is not supported; write the character itself, or use '\u'`)
		} else if letter != '\n' {
			out.WriteByte('\\')
			out.WriteByte(letter)
		}
	}
}
