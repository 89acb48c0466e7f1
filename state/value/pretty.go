package value

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const pageWidth = 80

// Pretty is Python's pprint.pformat, indenting by step.
func Pretty(data Value, step int) string {
	// A value that is too large to print is too large to sort, if its parts are shared.
	if flat := Repr(data); len(flat) > MaxText/16 {
		return flat
	}
	p := prettyPrinter{step: step}
	p.print(sortedDeeply(data, nil), 0, 0, 0)
	return p.String()
}

func sortedDeeply(v Value, open []Value) Value {
	if _, isTuple := v.(Tuple); len(open) > MaxDepth || !isTuple && slices.Contains(open, v) {
		return "..."
	}
	if d, ok := v.(*Dict); ok {
		sorted := NewDict()
		for _, key := range d.SortedKeys() {
			sorted.Set(key, sortedDeeply(d.Get(key), append(open, v)))
		}
		return sorted
	}
	items, ok := Items(v)
	if !ok {
		return v
	}
	sorted := make([]Value, len(items))
	for i, item := range items {
		sorted[i] = sortedDeeply(item, append(open, v))
	}
	if _, ok := v.(Tuple); ok {
		return Tuple(sorted)
	}
	return NewList(sorted...)
}

type prettyPrinter struct {
	strings.Builder
	step int
}

// print writes v, which starts in column indent and is followed on its last line by reserved characters.
func (p *prettyPrinter) print(v Value, indent, reserved, depth int) {
	flat := Repr(v)
	if utf8.RuneCountInString(flat) <= pageWidth-indent-reserved {
		p.WriteString(flat)
		return
	}
	switch v := v.(type) {
	case *Dict:
		p.container("{", "}", v.Len(), indent, reserved, func(i, indent, reserved int) {
			key, item := v.At(i)
			label := Repr(key) + ": "
			p.WriteString(label)
			p.print(item, indent+utf8.RuneCountInString(label), reserved, depth+1)
		})
	case *List, Tuple:
		items, start, end := Listify(v), flat[:1], flat[len(flat)-1:]
		if end == ")" && len(items) == 1 {
			end = ",)"
		}
		p.container(start, end, len(items), indent, reserved, func(i, indent, reserved int) {
			p.print(items[i], indent, reserved, depth+1)
		})
	case string:
		if depth > 0 {
			p.WriteString(strings.Join(wrapLiteral(v, pageWidth-indent, reserved), "\n"+strings.Repeat(" ", max(indent, 0))))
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
	p.WriteString(start + strings.Repeat(" ", max(p.step-1, 0)))
	indent += p.step
	for i := range n {
		if i == n-1 {
			item(i, indent, reserved+len(end))
			break
		}
		item(i, indent, 1)
		p.WriteString(",\n" + strings.Repeat(" ", max(indent, 0)))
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
		if current != "" && utf8.RuneCountInString(Repr(current+word)) > room {
			pieces, current = append(pieces, Repr(current)), ""
		}
		if current += word; rest == "" || strings.HasSuffix(word, "\n") {
			pieces, current = append(pieces, Repr(current)), ""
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
