package regex

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const maxNesting = 200

// translator rewrites Python's syntax as the engine's. It spells out every
// literal and class, so nothing that only the engine's dialect knows gets through.
type translator struct {
	in     []rune
	at     int
	out    []byte
	flags  Flags
	groups int
	names  []GroupName
	open   []openGroup
	// atom is where the thing that a quantifier would repeat starts in out, or -1.
	atom     int
	repeated bool
}

type openGroup struct {
	start  int
	number int // 0 unless it captures
	flags  Flags
}

func (t *translator) fault(format string, args ...any) error {
	return fmt.Errorf("%s at position %d", fmt.Sprintf(format, args...), max(t.at-1, 0))
}

func (t *translator) more() bool { return t.at < len(t.in) }

func (t *translator) next() rune {
	t.at++
	return t.in[t.at-1]
}

func (t *translator) take(ascii string) bool {
	end := t.at + len(ascii)
	if end > len(t.in) || string(t.in[t.at:end]) != ascii {
		return false
	}
	t.at = end
	return true
}

func (t *translator) takeWhile(set string, limit int) string {
	start := t.at
	for t.more() && t.at-start < limit && strings.ContainsRune(set, t.in[t.at]) {
		t.at++
	}
	return string(t.in[start:t.at])
}

func (t *translator) takeUntil(end rune) (string, bool) {
	length := slices.Index(t.in[t.at:], end)
	if length < 0 {
		t.at = len(t.in)
		return "", false
	}
	t.at += length + 1
	return string(t.in[t.at-length-1 : t.at-1]), true
}

func (t *translator) emitAtom(text string) {
	t.atom, t.repeated = len(t.out), false
	t.out = append(t.out, text...)
}

// emitMark writes something that cannot be repeated.
func (t *translator) emitMark(text string) {
	t.emitAtom(text)
	t.atom = -1
}

func (t *translator) translate() error {
	for t.atom = -1; t.more(); {
		var err error
		switch c := t.next(); {
		case t.flags&Verbose != 0 && strings.ContainsRune(" \t\n\r\v\f", c):
		case t.flags&Verbose != 0 && c == '#':
			t.takeUntil('\n')
		case c == '\\':
			err = t.escape()
		case c == '[':
			err = t.class()
		case c == '(':
			err = t.openGroup()
		case c == ')':
			err = t.closeGroup()
		case c == '*' || c == '+' || c == '?':
			err = t.quantify(string(c))
		case c == '{':
			err = t.braces()
		case c == '|' || c == '^' || c == '$':
			t.emitMark(string(c))
		case c == '.':
			t.emitAtom(".")
		default:
			t.emitAtom(literal(c))
		}
		if err != nil {
			return err
		}
	}
	if len(t.open) > 0 {
		return t.fault("missing ), unterminated subpattern")
	}
	return nil
}

func literal(c rune) string {
	if isLetter(c) || isDigit(c) || c > 0xFFFF {
		return string(c)
	}
	return fmt.Sprintf(`\u%04X`, c)
}

func isLetter(c rune) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isDigit(c rune) bool  { return '0' <= c && c <= '9' }

func (t *translator) braces() error {
	start := t.at
	low := t.takeWhile("0123456789", 20)
	high, ranged := low, t.take(",")
	if ranged {
		high = t.takeWhile("0123456789", 20)
	}
	if low == "" && !ranged || !t.take("}") {
		t.at = start
		t.emitAtom(literal('{'))
		return nil
	}
	least, lowErr := strconv.ParseInt("0"+low, 10, 31)
	most, highErr := strconv.ParseInt("0"+high, 10, 31)
	switch {
	case lowErr != nil || highErr != nil:
		return t.fault("the repetition number is too large")
	case high == "":
		return t.quantify(fmt.Sprintf("{%d,}", least))
	case most < least:
		return t.fault("min repeat greater than max repeat")
	}
	return t.quantify(fmt.Sprintf("{%d,%d}", least, most))
}

func (t *translator) quantify(quantifier string) error {
	if t.atom < 0 {
		return t.fault("nothing to repeat")
	}
	if t.repeated {
		return t.fault("multiple repeat")
	}
	t.out, t.repeated = append(t.out, quantifier...), true
	if t.take("?") {
		t.out = append(t.out, '?')
	} else if t.take("+") {
		t.out = append(slices.Insert(t.out, t.atom, []byte("(?>")...), ')')
	}
	return nil
}

func (t *translator) push(opening string, number int) error {
	if len(t.open) >= maxNesting {
		return t.fault("groups are nested more than %d deep", maxNesting)
	}
	t.open = append(t.open, openGroup{start: len(t.out), number: number, flags: t.flags})
	t.emitMark(opening)
	return nil
}

func (t *translator) closeGroup() error {
	if len(t.open) == 0 {
		return t.fault("unbalanced parenthesis")
	}
	group := t.open[len(t.open)-1]
	t.open = t.open[:len(t.open)-1]
	t.emitAtom(")")
	t.atom, t.flags = group.start, group.flags
	return nil
}

func (t *translator) openGroup() error {
	if !t.take("?") {
		t.groups++
		return t.push("(", t.groups)
	}
	for _, kind := range []string{":", "=", "!", "<=", "<!", ">"} {
		if t.take(kind) {
			return t.push("(?"+kind, 0)
		}
	}
	switch {
	case t.take("#"):
		if _, ok := t.takeUntil(')'); !ok {
			return t.fault("missing ), unterminated comment")
		}
		return nil
	case t.take("P<"):
		name, _ := t.takeUntil('>')
		if !isIdentifier(name) {
			return t.fault("bad group name '%s'", name)
		}
		if numberOf(t.names, name) >= 0 {
			return t.fault("redefinition of group name '%s'", name)
		}
		t.groups++
		t.names = append(t.names, GroupName{name, t.groups})
		return t.push("(", t.groups)
	case t.take("P="):
		name, _ := t.takeUntil(')')
		if numberOf(t.names, name) < 0 {
			return t.fault("unknown group name '%s'", name)
		}
		return t.backReference(numberOf(t.names, name))
	case t.take("("):
		name, _ := t.takeUntil(')')
		number, err := strconv.Atoi(name)
		if err != nil {
			number = numberOf(t.names, name)
		}
		if number <= 0 {
			return t.fault("unknown group name '%s'", name)
		}
		return t.push(fmt.Sprintf("(?(%d)", number), 0)
	}
	return t.inlineFlags()
}

func isIdentifier(name string) bool {
	for i, c := range name {
		if c != '_' && !unicode.IsLetter(c) && (i == 0 || !unicode.IsDigit(c)) {
			return false
		}
	}
	return name != ""
}

// inlineFlags lets global flags stand anywhere, as Python did up to 3.10, which Salt ships.
func (t *translator) inlineFlags() error {
	on, off := t.takeWhile("aiLmsux", 16), ""
	if t.take("-") {
		off = t.takeWhile("imsx", 16)
	}
	if on != "" && off == "" && t.take(")") {
		t.flags |= flagLetters(on)
		for i := range t.open {
			t.open[i].flags |= flagLetters(on)
		}
		return nil
	}
	if on+off == "" || !t.take(":") {
		return t.fault("unknown extension")
	}
	opening := "(?" + engineLetters(on)
	if engineLetters(off) != "" {
		opening += "-" + engineLetters(off)
	}
	err := t.push(opening+":", 0)
	if t.flags = t.flags&^flagLetters(off) | flagLetters(on); strings.Contains(on, "u") {
		t.flags &^= ASCII
	}
	return err
}

func flagLetters(letters string) (flags Flags) {
	for _, letter := range letters {
		flag, _ := flagNamed(string(letter))
		flags |= flag
	}
	return flags
}

func engineLetters(letters string) string {
	return strings.Map(func(c rune) rune {
		if strings.ContainsRune("ims", c) {
			return c
		}
		return -1
	}, letters)
}

func (t *translator) backReference(number int) error {
	if number > t.groups {
		return t.fault("invalid group reference %d", number)
	}
	if slices.ContainsFunc(t.open, func(g openGroup) bool { return g.number == number }) {
		return t.fault("cannot refer to an open group")
	}
	t.emitAtom(fmt.Sprintf(`\k<%d>`, number))
	return nil
}
