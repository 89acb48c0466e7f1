package regex

import (
	"strconv"
	"strings"
	"unicode"
)

const asciiWord = `[0-9A-Z_a-z]`

func controlEscape(c rune) (rune, bool) {
	if i := strings.IndexRune(`abfnrtv\`, c); i >= 0 {
		return rune("\a\b\f\n\r\t\v\\"[i]), true
	}
	return 0, false
}

// escape translates what follows a backslash outside a class.
func (t *translator) escape() error {
	switch ascii := t.flags&ASCII != 0; {
	case t.take("A"):
		t.emitMark(`\A`)
	case t.take("Z"), t.take("z"):
		t.emitMark(`\z`)
	case ascii && t.take("b"):
		t.emitMark(strings.ReplaceAll(`(?:(?<=W)(?!W)|(?<!W)(?=W))`, "W", asciiWord))
	case ascii && t.take("B"):
		t.emitMark(strings.ReplaceAll(`(?:(?<=W)(?=W)|(?<!W)(?!W))`, "W", asciiWord))
	case t.take("b"):
		t.emitMark(`\b`)
	case t.take("B"):
		t.emitMark(`\B`)
	default:
		start := t.at
		octal := t.takeWhile("01234567", 3)
		if t.at = start; len(octal) < 3 && t.more() && t.in[t.at] != '0' && isDigit(t.in[t.at]) {
			number, _ := strconv.Atoi(t.takeWhile("0123456789", 2))
			return t.backReference(number)
		}
		c, set, err := t.escapedMember()
		if set != "" {
			t.emitAtom("[" + set + "]")
		} else {
			t.emitAtom(literal(c))
		}
		return err
	}
	return nil
}

// escapedMember reads an escape that stands for one character, or for a set given as the inside of a class.
func (t *translator) escapedMember() (c rune, set string, err error) {
	if !t.more() {
		return 0, "", t.fault("bad escape (end of pattern)")
	}
	if octal := t.takeWhile("01234567", 3); octal != "" {
		code, err := strconv.ParseUint(octal, 8, 8)
		if err != nil {
			return 0, "", t.fault(`octal escape value \%s outside of range 0-0o377`, octal)
		}
		return rune(code), "", nil
	}
	c = t.next()
	if control, ok := controlEscape(c); ok {
		return control, "", nil
	}
	switch c {
	case 'd', 'D', 's', 'S', 'w', 'W':
		if t.flags&ASCII != 0 {
			return 0, asciiSet(c), nil
		}
		return 0, `\` + string(c), nil
	case 'x', 'u', 'U':
		length := 2 << strings.IndexRune("xuU", c)
		digits := t.takeWhile("0123456789abcdefABCDEF", length)
		code, _ := strconv.ParseUint(digits, 16, 32)
		if len(digits) < length || code > unicode.MaxRune {
			return 0, "", t.fault(`incomplete escape \%c%s`, c, digits)
		}
		return rune(code), "", nil
	case 'N':
		return 0, "", t.fault(`\N{name} is not supported; write the character or \uXXXX`)
	}
	if isLetter(c) || isDigit(c) {
		return 0, "", t.fault(`bad escape \%c`, c)
	}
	return c, "", nil
}

func asciiSet(c rune) string {
	const last = "\U0010FFFF"
	switch c {
	case 'd':
		return `0-9`
	case 'D':
		return `\u0000-\u002F\u003A-` + last
	case 's':
		return `\u0009-\u000D\u0020`
	case 'S':
		return `\u0000-\u0008\u000E-\u001F\u0021-` + last
	case 'w':
		return `0-9A-Z_a-z`
	}
	// Leaves out the two letters beyond ASCII that fold to k and s, and the dotted and dotless i.
	return `\u0000-\u002F\u003A-\u0040\u005B-\u005E\u0060\u007B-\u012F\u0132-\u017E\u0180-\u2129\u212B-` + last
}

func (t *translator) class() error {
	var out strings.Builder
	out.WriteByte('[')
	if t.take("^") {
		out.WriteByte('^')
	}
	for first := true; first || !t.take("]"); first = false {
		low, set, err := t.classMember()
		if err != nil {
			return err
		}
		if t.at+1 >= len(t.in) || t.in[t.at+1] == ']' || !t.take("-") {
			if set == "" {
				set = literal(low)
			}
			out.WriteString(set)
			continue
		}
		high, highSet, err := t.classMember()
		if err != nil {
			return err
		}
		if set != "" || highSet != "" || high < low {
			return t.fault("bad character range")
		}
		out.WriteString(literal(low) + "-" + literal(high))
	}
	t.emitAtom(out.String() + "]")
	return nil
}

func (t *translator) classMember() (c rune, set string, err error) {
	if !t.more() {
		return 0, "", t.fault("unterminated character set")
	}
	if t.take(`\`) {
		return t.escapedMember()
	}
	return t.next(), "", nil
}
