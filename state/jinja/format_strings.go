package jinja

import (
	"strconv"
	"strings"

	"salt/state/value"
)

// percentFormatter fills a printf-style format.
type percentFormatter struct {
	rest    string
	operand Value
	args    []Value
}

// percentFormat is Python's format % operand.
func percentFormat(format string, operand Value) string {
	p := percentFormatter{rest: format, operand: operand, args: []Value{operand}}
	if tuple, ok := operand.(value.Tuple); ok {
		p.args = tuple
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(p.rest, "%")
		if out.WriteString(before); !found {
			break
		}
		p.rest = after
		out.WriteString(p.directive())
		checkText(out.Len(), 1)
	}
	switch operand.(type) {
	case *value.Dict, *value.List:
	default:
		if len(p.args) > 0 {
			fail("not all arguments converted during string formatting")
		}
	}
	return out.String()
}

func (p *percentFormatter) accept(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *percentFormatter) next() Value {
	if len(p.args) == 0 {
		fail("not enough arguments for format string")
	}
	v := p.args[0]
	p.args = p.args[1:]
	return v
}

func (p *percentFormatter) number() (n int) {
	if !p.accept("*") {
		n, p.rest = cutNumber(p.rest)
		return max(n, 0)
	}
	n, ok := smallInt(p.next())
	if !ok {
		fail("'*' in a format needs an integer")
	}
	checkText(max(n, -n), 1)
	return n
}

func (p *percentFormatter) directive() string {
	if p.accept("%") {
		return "%"
	}
	if p.accept("(") {
		var key string
		key, p.rest, _ = strings.Cut(p.rest, ")")
		d, _ := p.operand.(*value.Dict)
		v, found := d.Lookup(key)
		if !found {
			fail("the format needs a dict with the key '%s'", key)
		}
		p.args = []Value{v}
	}
	rest := strings.TrimLeft(p.rest, "-+ #0")
	flags := p.rest[:len(p.rest)-len(rest)]
	p.rest = rest
	s := spec{width: p.number(), precision: -1, alternate: strings.Contains(flags, "#")}
	if p.accept(".") {
		s.precision = max(p.number(), 0)
	}
	if p.rest = strings.TrimLeft(p.rest, "hlL"); p.rest == "" {
		fail("incomplete format")
	}
	s.verb, p.rest = p.rest[0], p.rest[1:]
	if strings.Contains(flags, "+") {
		s.sign = '+'
	} else if strings.Contains(flags, " ") {
		s.sign = ' '
	}
	if strings.Contains(flags, "-") || s.width < 0 {
		s.align, s.width = '<', max(s.width, -s.width)
	} else if strings.Contains(flags, "0") && strings.IndexByte("srac", s.verb) < 0 {
		s.align, s.fill = '=', "0"
	}
	return s.percent(p.next())
}

func (s spec) percent(v Value) string {
	f, isNumber := value.Float(v)
	n, isInteger := bigInt(v)
	text, isText := v.(string)
	switch verbIn := func(set string) bool { return strings.IndexByte(set, s.verb) >= 0 }; {
	case verbIn("sra"):
		return s.text(convert(v, s.verb), '>')
	case !verbIn("cdiuoxXeEfFgG"):
		fail("unsupported format character '%c'; write %%%% for a percent sign", s.verb)
	case isText && s.verb == 'c':
		return s.text(text, '>')
	case isNumber && verbIn("eEfFgG"):
		return s.float(f)
	case isInteger:
		return s.integer(n)
	case isNumber && verbIn("diu"):
		n, _ = bigInt(truncate(f))
		return s.integer(n)
	}
	requireDefined(v)
	fail("%%%c needs a number, not %s", s.verb, value.TypeName(v))
	return ""
}

// braceFormatter fills a str.format template.
type braceFormatter struct {
	render   *render
	args     []Value
	keywords *value.Dict
	next     int
}

func (b *braceFormatter) format(text string, depth int) string {
	if depth > 2 {
		fail("a format's fields are nested too deep")
	}
	var out strings.Builder
	for {
		i := strings.IndexAny(text, "{}")
		if i < 0 {
			return out.String() + text
		}
		out.WriteString(text[:i])
		if text = text[i:]; len(text) > 1 && text[1] == text[0] {
			out.WriteByte(text[0])
			text = text[2:]
			continue
		}
		end := closingBrace(text)
		out.WriteString(b.field(text[1:end], depth))
		checkText(out.Len(), 1)
		text = text[end+1:]
	}
}

func closingBrace(text string) int {
	open := 0
	for i := 0; i < len(text) && text[0] == '{'; i++ {
		switch text[i] {
		case '{':
			open++
		case '}':
			if open--; open == 0 {
				return i
			}
		}
	}
	fail("single '%c' in a format string; double it to keep it", text[0])
	return 0
}

// cutBefore splits text at the first of chars, which stays with the rest.
func cutBefore(text, chars string) (head, rest string) {
	if i := strings.IndexAny(text, chars); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

func fieldKey(name string) Value {
	if n, err := strconv.ParseUint(name, 10, 31); err == nil {
		return int(n)
	}
	return name
}

func (b *braceFormatter) field(text string, depth int) string {
	name, rest := cutBefore(text, ".[!:")
	v := b.argument(name)
	for rest != "" && rest[0] != ':' {
		switch mark := rest[0]; {
		case mark == '.':
			name, rest = cutBefore(rest[1:], ".[!:")
			v = b.render.attribute(v, name)
		case mark == '[' && strings.Contains(rest, "]"):
			name, rest, _ = strings.Cut(rest[1:], "]")
			v = b.render.item(v, fieldKey(name))
		case mark == '!' && len(rest) > 1:
			v, rest = convert(v, rest[1]), rest[2:]
		default:
			fail("invalid field '{%s}' in a format string", text)
		}
	}
	return formatValue(v, b.format(strings.TrimPrefix(rest, ":"), depth+1))
}

func (b *braceFormatter) argument(name string) Value {
	index, positional := fieldKey(name).(int)
	if name == "" {
		index, positional = b.next, true
		b.next++
	}
	if positional && index < len(b.args) {
		return b.args[index]
	} else if positional {
		fail("the format needs at least %d argument(s), but has %d", index+1, len(b.args))
	}
	v, found := b.keywords.Lookup(name)
	if !found {
		fail("the format needs the argument '%s'", name)
	}
	return v
}
