package value

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// JSONStyle holds the options of Python's json.dumps. The zero value writes
// one line in insertion order and leaves non-ASCII text as it is.
type JSONStyle struct {
	Multiline     bool
	Indent        string // one level, when Multiline
	SortKeys      bool
	ASCII         bool
	ItemSeparator string // ", " if empty, or "," when Multiline
	KeySeparator  string // ": " if empty
	Ending        string // added to the text
}

// JSON encodes v as Python's json.dumps does.
func JSON(v Value, style JSONStyle) (string, error) {
	// Measuring first refuses most that is too large before any memory is spent on it.
	size := MaxText - remaining(v, MaxText, 0)
	if size > MaxText {
		return "", ErrTooLarge
	}
	if style.ItemSeparator == "" {
		style.ItemSeparator = ", "
		if style.Multiline {
			style.ItemSeparator = ","
		}
	}
	if style.KeySeparator == "" {
		style.KeySeparator = ": "
	}
	if style.Multiline {
		size += size / 2
	}
	e := jsonEncoder{JSONStyle: style}
	e.out.Grow(min(size, MaxText/4)) // a guess, which saves copying the text as it grows
	err := e.encode(v, 0)
	e.out.WriteString(style.Ending)
	if err == nil && e.out.Len() > MaxText {
		err = ErrTooLarge
	}
	return e.out.String(), err
}

type jsonEncoder struct {
	JSONStyle
	out strings.Builder
}

func (e *jsonEncoder) encode(v Value, depth int) error {
	switch v := v.(type) {
	case string:
		e.quote(v)
	case Bytes:
		e.quote(string(v))
	case *List, Tuple:
		items, _ := Items(v)
		return e.container("[]", len(items), depth, func(i int) error { return e.encode(items[i], depth+1) })
	case *Dict:
		return e.dict(v, depth)
	default:
		text, err := jsonScalar(v)
		e.out.WriteString(text)
		return err
	}
	return nil
}

func (e *jsonEncoder) dict(d *Dict, depth int) error {
	var sorted []Value
	if e.SortKeys {
		sorted = d.SortedKeys()
	}
	return e.container("{}", d.Len(), depth, func(i int) error {
		key, v := d.At(i)
		if sorted != nil {
			key, v = sorted[i], d.Get(sorted[i])
		}
		text, err := jsonScalar(key)
		if err != nil {
			return fmt.Errorf("keys must be str, int, float, bool or None, not %s", TypeName(key))
		}
		e.quote(text)
		e.out.WriteString(e.KeySeparator)
		return e.encode(v, depth+1)
	})
}

func jsonScalar(v Value) (string, error) {
	switch v := v.(type) {
	case nil:
		return "null", nil
	case bool:
		return strconv.FormatBool(v), nil
	case string:
		return v, nil
	case int, *big.Int:
		return Str(v), nil
	case Bytes:
		return string(v), nil
	case float64:
		if math.IsNaN(v) {
			return "NaN", nil
		}
		return strings.Replace(FormatFloat(v), "inf", "Infinity", 1), nil
	}
	return "", fmt.Errorf("object of type %s is not JSON serializable", TypeName(v))
}

func (e *jsonEncoder) container(brackets string, n, depth int, item func(int) error) error {
	if depth > MaxDepth {
		return ErrTooDeep
	}
	e.out.WriteByte(brackets[0])
	for i := range n {
		if e.out.Len() > MaxText {
			return ErrTooLarge
		}
		e.out.Grow(min(e.out.Len(), 256)) // Grow doubles the room, where a write would add only a quarter
		if i > 0 {
			e.out.WriteString(e.ItemSeparator)
		}
		e.newline(depth + 1)
		if err := item(i); err != nil {
			return err
		}
	}
	if n > 0 {
		e.newline(depth)
	}
	e.out.WriteByte(brackets[1])
	return nil
}

func (e *jsonEncoder) newline(depth int) {
	if e.Multiline {
		e.out.WriteByte('\n')
		for range depth {
			e.out.WriteString(e.Indent)
		}
	}
}

func (e *jsonEncoder) quote(text string) {
	e.out.WriteByte('"')
	for text != "" && e.out.Len() <= MaxText {
		plain := 0
		for plain < len(text) && text[plain] >= ' ' && text[plain] < 0x7f && text[plain] != '"' && text[plain] != '\\' {
			plain++
		}
		if e.out.WriteString(text[:plain]); plain == len(text) {
			break
		}
		r, size := utf8.DecodeRuneInString(text[plain:])
		e.escape(r)
		text = text[plain+size:]
	}
	e.out.WriteByte('"')
}

func (e *jsonEncoder) escape(r rune) {
	if i := strings.IndexRune("\"\\\n\r\t\b\f", r); i >= 0 {
		e.out.WriteByte('\\')
		e.out.WriteByte(`"\nrtbf`[i])
	} else if r >= ' ' && !e.ASCII {
		e.out.WriteRune(r)
	} else {
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&e.out, `\u%04x`, unit)
		}
	}
}
