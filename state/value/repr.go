package value

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxText is the longest text that printing or encoding one value may produce.
const MaxText = 256 << 20

// ErrTooLarge reports a value whose text would exceed MaxText.
var ErrTooLarge = fmt.Errorf("data is larger than %d MiB", MaxText>>20)

// Reprer is implemented by objects outside the model, such as a template's macros, that print themselves.
type Reprer interface{ Repr() string }

// Wrapper is implemented by objects outside the model that print as a value with text around it.
type Wrapper interface {
	Wrapped() (before string, inner Value, after string)
}

// Str is Python's str(v).
func Str(v Value) string {
	switch v := v.(type) {
	case string:
		return v
	case int:
		return strconv.Itoa(v)
	case fmt.Stringer:
		return v.String()
	}
	return Repr(v)
}

// Texts returns str() of each item.
func Texts(items []Value) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = Str(item)
	}
	return texts
}

// Repr is Python's repr(v). What lies beyond MaxDepth or MaxText is left out.
func Repr(v Value) string {
	var p printer
	p.print(v)
	return p.String()
}

type printer struct {
	strings.Builder
	open []Value // the containers being printed, to notice a cycle
	// printed says where each container's text stands, once there is so much that parts may be shared.
	printed map[identity][2]int
}

func (p *printer) print(v Value) {
	const much = 1 << 20
	id, shareable := identity{}, false
	if p.Len() > much {
		id, shareable = identify(v)
	}
	if !shareable {
		p.printContent(v)
		return
	}
	if span, seen := p.printed[id]; seen {
		room := max(MaxText+1-p.Len(), 0)
		p.WriteString(p.String()[span[0]:min(span[1], span[0]+room)])
		return
	}
	start := p.Len()
	p.printContent(v)
	const worthKeeping = 256
	if p.Len()-start >= worthKeeping {
		if p.printed == nil {
			p.printed = map[identity][2]int{}
		}
		p.printed[id] = [2]int{start, p.Len()}
	}
}

func (p *printer) printContent(v Value) {
	switch v := v.(type) {
	case nil:
		p.WriteString("None")
	case bool:
		if v {
			p.WriteString("True")
		} else {
			p.WriteString("False")
		}
	case int:
		p.WriteString(strconv.Itoa(v))
	case float64:
		p.WriteString(FormatFloat(v))
	case string:
		p.quote(v, false)
	case Bytes:
		p.WriteByte('b')
		p.quote(string(v), true)
	case *List:
		p.container(v, "[", "]", len(v.Items), func(i int) { p.print(v.Items[i]) })
	case Tuple:
		end := ")"
		if len(v) == 1 {
			end = ",)"
		}
		p.container(nil, "(", end, len(v), func(i int) { p.print(v[i]) })
	case *Dict:
		p.container(v, "{", "}", v.Len(), func(i int) {
			key, item := v.At(i)
			p.print(key)
			p.WriteString(": ")
			p.print(item)
		})
	case Wrapper:
		before, inner, after := v.Wrapped()
		p.container(v, before, after, 1, func(int) { p.print(inner) })
	case Reprer:
		p.WriteString(v.Repr())
	default:
		fmt.Fprint(p, v)
	}
}

func (p *printer) container(self Value, start, end string, n int, item func(int)) {
	p.WriteString(start)
	if len(p.open) > MaxDepth || self != nil && slices.Contains(p.open, self) {
		p.WriteString("..." + end)
		return
	}
	p.open = append(p.open, self)
	for i := 0; i < n && p.Len() <= MaxText; i++ {
		if i > 0 {
			p.WriteString(", ")
		}
		item(i)
	}
	p.open = p.open[:len(p.open)-1]
	p.WriteString(end)
}

func (p *printer) quote(text string, binary bool) {
	mark := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		mark = '"'
	}
	p.WriteRune(mark)
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		raw := text[0] >= utf8.RuneSelf && (binary || size == 1)
		if raw {
			r, size = rune(text[0]), 1
		}
		text = text[size:]
		switch {
		case r == mark || r == '\\':
			p.WriteByte('\\')
			p.WriteRune(r)
		case r == '\n':
			p.WriteString(`\n`)
		case r == '\r':
			p.WriteString(`\r`)
		case r == '\t':
			p.WriteString(`\t`)
		case !raw && unicode.IsPrint(r):
			p.WriteRune(r)
		case r < 0x100:
			fmt.Fprintf(p, `\x%02x`, r)
		case r < 0x10000:
			fmt.Fprintf(p, `\u%04x`, r)
		default:
			fmt.Fprintf(p, `\U%08x`, r)
		}
	}
	p.WriteRune(mark)
}

// FormatFloat is Python's repr of a float.
func FormatFloat(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
