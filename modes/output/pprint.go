package output

import (
	"strings"
	"unicode"

	"salt/state/value"
)

const pageWidth = 80

// pprint is Python's pprint.pformat.
func pprint(data value.Value, step int) string {
	p := prettyPrinter{step: step}
	p.print(sortedDeeply(data, 0), 0, 0, 0)
	return p.String()
}

func sortedDeeply(v value.Value, depth int) value.Value {
	if depth > value.MaxDepth {
		return "..."
	}
	if d, ok := v.(*value.Dict); ok {
		sorted := value.NewDict()
		for _, key := range d.SortedKeys() {
			sorted.Set(key, sortedDeeply(d.Get(key), depth+1))
		}
		return sorted
	}
	items, ok := value.Items(v)
	if !ok {
		return v
	}
	sorted := make([]value.Value, len(items))
	for i, item := range items {
		sorted[i] = sortedDeeply(item, depth+1)
	}
	if _, ok := v.(value.Tuple); ok {
		return value.Tuple(sorted)
	}
	return value.NewList(sorted...)
}

type prettyPrinter struct {
	strings.Builder
	step int
}

// print writes v, which starts in column indent and is followed on its last line by reserved characters.
func (p *prettyPrinter) print(v value.Value, indent, reserved, depth int) {
	flat := value.Repr(v)
	if width(flat) <= pageWidth-indent-reserved {
		p.WriteString(flat)
		return
	}
	switch v := v.(type) {
	case *value.Dict:
		p.container("{", "}", v.Len(), indent, reserved, func(i, indent, reserved int) {
			key, item := v.At(i)
			label := value.Repr(key) + ": "
			p.WriteString(label)
			p.print(item, indent+width(label), reserved, depth+1)
		})
	case *value.List, value.Tuple:
		items, start, end := value.Listify(v), flat[:1], flat[len(flat)-1:]
		if end == ")" && len(items) == 1 {
			end = ",)"
		}
		p.container(start, end, len(items), indent, reserved, func(i, indent, reserved int) {
			p.print(items[i], indent, reserved, depth+1)
		})
	case string:
		if depth > 0 {
			p.WriteString(strings.Join(wrapLiteral(v, pageWidth-indent, reserved), "\n"+spaces(indent)))
		} else if pieces := wrapLiteral(v, pageWidth-1, 1); len(pieces) > 1 {
			p.WriteString("(" + strings.Join(pieces, "\n ") + ")")
		} else {
			p.WriteString(flat)
		}
	default:
		p.WriteString(flat)
	}
}

func (p *prettyPrinter) container(start, end string, n, indent, reserved int, item func(i, indent, reserved int)) {
	p.WriteString(start + spaces(p.step-1))
	indent += p.step
	for i := range n {
		if i == n-1 {
			item(i, indent, reserved+len(end))
			break
		}
		item(i, indent, 1)
		p.WriteString(",\n" + spaces(indent))
	}
	p.WriteString(end)
}

// wrapLiteral splits text into adjacent string literals, after each line and between words.
func wrapLiteral(text string, room, reserved int) []string {
	var pieces []string
	current := ""
	for rest := text; rest != ""; {
		word := leadingWord(rest)
		rest = rest[len(word):]
		if rest == "" {
			room -= reserved
		}
		if current != "" && width(value.Repr(current+word)) > room {
			pieces, current = append(pieces, value.Repr(current)), ""
		}
		if current += word; rest == "" || strings.HasSuffix(word, "\n") {
			pieces, current = append(pieces, value.Repr(current)), ""
		}
	}
	if len(pieces) == 0 {
		return []string{"''"}
	}
	return pieces
}

// leadingWord returns text's first word with the space that follows it, up to a line's end.
func leadingWord(text string) string {
	inSpace := false
	for i, r := range text {
		if r == '\n' {
			return text[:i+1]
		}
		if inSpace && !unicode.IsSpace(r) {
			return text[:i]
		}
		inSpace = unicode.IsSpace(r)
	}
	return text
}
