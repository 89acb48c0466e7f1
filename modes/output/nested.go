package output

import (
	"strings"

	"salt/state/value"
)

// nested is Salt's default outputter. The text has no final newline.
func nested(data value.Value, indent int, o Options) string {
	n := nester{Options: o, listColor: green, keyColor: cyan}
	if o.Failed {
		n.listColor, n.keyColor = red, red
	}
	n.show(data, indent, "", 0)
	return strings.TrimSuffix(n.out.String(), "\n")
}

type nester struct {
	Options
	listColor, keyColor color
	out                 strings.Builder
}

func (n *nester) line(indent int, c color, text, suffix string) {
	for _, part := range []string{spaces(indent), n.code(c), text, n.code(plain), suffix, "\n"} {
		n.out.WriteString(part)
	}
}

func (n *nester) show(v value.Value, indent int, prefix string, depth int) {
	if depth > value.MaxDepth || n.out.Len() > value.MaxText {
		return
	}
	if text, ok := asText(v); ok {
		for line := range value.Lines(text, false) {
			n.line(indent, green, prefix+n.stripped(line), "")
			prefix = spaces(len(prefix))
		}
		return
	}
	switch v := v.(type) {
	case *value.List, value.Tuple:
		for _, item := range value.Listify(v) {
			switch item.(type) {
			case *value.List, value.Tuple, *value.Dict:
				n.line(indent, n.listColor, "|_", "")
				n.show(item, indent+2, "", depth+1)
			default:
				n.show(item, indent, "- ", depth+1)
			}
		}
	case *value.Dict:
		if indent > 0 {
			n.line(indent, n.keyColor, "----------", "")
		}
		for _, key := range v.SortedKeys() {
			n.line(indent, n.keyColor, n.harmless(value.Str(key)), ":")
			n.show(v.Get(key), indent+4, "", depth+1)
		}
	default:
		n.line(indent, lightYellow, prefix+value.Repr(v), "")
	}
}
