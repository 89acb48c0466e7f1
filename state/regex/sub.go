package regex

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"salt/state/value"
)

// Sub is re.subn: it replaces at most count matches (all, if 0) by a template
// in which \1 and \g<name> stand for groups, and says how many it replaced.
func (p *Pattern) Sub(template, text string, count int) (string, int, error) {
	pieces, err := p.parseTemplate(template)
	if err != nil {
		return "", 0, err
	}
	return p.SubFunc(func(m *Match) (string, error) { return m.expand(pieces) }, text, count)
}

// SubFunc is Sub with a function in place of the template.
func (p *Pattern) SubFunc(replace func(*Match) (string, error), text string, count int) (string, int, error) {
	var out strings.Builder
	last, done := 0, 0
	if count < 0 {
		return text, 0, nil
	}
	for m, err := range p.All(text) {
		if err != nil {
			return "", 0, err
		}
		replacement, err := replace(m)
		if err != nil {
			return "", 0, err
		}
		out.WriteString(text[last:m.Start()])
		out.WriteString(replacement)
		if out.Len() > len(text)+value.MaxText {
			return "", 0, value.ErrTooLarge
		}
		if last, done = m.End(), done+1; done == count {
			break
		}
	}
	if done == 0 {
		return text, 0, nil
	}
	out.WriteString(text[last:])
	return out.String(), done, nil
}

// Expand fills a template from the match.
func (m *Match) Expand(template string) (string, error) {
	pieces, err := m.pattern.parseTemplate(template)
	if err != nil {
		return "", err
	}
	return m.expand(pieces)
}

// piece is literal text, then a group unless that is -1.
type piece struct {
	literal string
	group   int
}

func (m *Match) expand(pieces []piece) (string, error) {
	if len(pieces) == 1 {
		return pieces[0].literal, nil
	}
	var out strings.Builder
	for _, p := range pieces {
		out.WriteString(p.literal)
		out.WriteString(m.Text(p.group))
		if out.Len() > value.MaxText {
			return "", value.ErrTooLarge
		}
	}
	return out.String(), nil
}

func (p *Pattern) parseTemplate(template string) ([]piece, error) {
	var pieces []piece
	var literal strings.Builder
	for rest := template; ; {
		before, after, found := strings.Cut(rest, `\`)
		literal.WriteString(before)
		if !found {
			return append(pieces, piece{literal.String(), -1}), nil
		}
		escape, length, err := p.templateEscape(after)
		if err == nil && escape.group > p.groups {
			err = fmt.Errorf("invalid group reference %d", escape.group)
		}
		if err != nil {
			return nil, fmt.Errorf("invalid replacement: %w at position %d", err, len(template)-len(after)-1)
		}
		literal.WriteString(escape.literal)
		if escape.group >= 0 {
			pieces = append(pieces, piece{literal.String(), escape.group})
			literal.Reset()
		}
		rest = after[length:]
	}
}

// templateEscape reads what follows a backslash, and says how many bytes that took.
func (p *Pattern) templateEscape(s string) (piece, int, error) {
	if s == "" {
		return piece{}, 0, errors.New("bad escape (end of pattern)")
	}
	c := rune(s[0])
	switch octal := leading(s, "01234567", 3); {
	case c == 'g':
		name, _, closed := strings.Cut(strings.TrimPrefix(s, "g<"), ">")
		if !closed || !strings.HasPrefix(s, "g<") {
			return piece{}, 0, errors.New(`\g must be followed by <name>`)
		}
		group, err := strconv.Atoi(name)
		if err != nil {
			group = numberOf(p.names, name)
		}
		if group < 0 {
			return piece{}, 0, fmt.Errorf("unknown group name '%s'", name)
		}
		return piece{"", group}, len(name) + 3, nil
	case c == '0' || len(octal) == 3:
		code, err := strconv.ParseUint(octal, 8, 8)
		if err != nil {
			return piece{}, 0, fmt.Errorf(`octal escape value \%s outside of range 0-0o377`, octal)
		}
		return piece{string(rune(code)), -1}, len(octal), nil
	case isDigit(c):
		digits := leading(s, "0123456789", 2)
		group, _ := strconv.Atoi(digits)
		return piece{"", group}, len(digits), nil
	}
	if control, ok := controlEscape(c); ok {
		return piece{string(control), -1}, 1, nil
	}
	if isLetter(c) {
		return piece{}, 0, fmt.Errorf(`bad escape \%c`, c)
	}
	return piece{`\` + s[:1], -1}, 1, nil
}

// leading returns the longest start of s, of at most limit bytes, that is made of set.
func leading(s, set string, limit int) string {
	s = s[:min(len(s), limit)]
	return s[:len(s)-len(strings.TrimLeft(s, set))]
}
