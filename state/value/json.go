package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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
}

// JSON encodes v as Python's json.dumps does.
func JSON(v Value, style JSONStyle) (string, error) {
	out, err := AppendJSON(nil, v, style)
	return string(out), err
}

// AppendJSON is JSON onto the end of out.
func AppendJSON(out []byte, v Value, style JSONStyle) ([]byte, error) {
	if style.ItemSeparator == "" {
		style.ItemSeparator = ", "
		if style.Multiline {
			style.ItemSeparator = ","
		}
	}
	if style.KeySeparator == "" {
		style.KeySeparator = ": "
	}
	e := jsonEncoder{JSONStyle: style, out: out}
	err := e.encode(v, 0)
	return e.out, err
}

type jsonEncoder struct {
	JSONStyle
	out []byte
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
		e.out = append(e.out, text...)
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
		e.out = append(e.out, e.KeySeparator...)
		return e.encode(v, depth+1)
	})
}

func jsonScalar(v Value) (string, error) {
	switch v := v.(type) {
	case nil:
		return "null", nil
	case bool:
		return strconv.FormatBool(v), nil
	case string, int, *big.Int:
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
	if len(e.out) > MaxText {
		return ErrTooLarge
	}
	e.out = append(e.out, brackets[0])
	for i := range n {
		if i > 0 {
			e.out = append(e.out, e.ItemSeparator...)
		}
		e.newline(depth + 1)
		if err := item(i); err != nil {
			return err
		}
	}
	if n > 0 {
		e.newline(depth)
	}
	e.out = append(e.out, brackets[1])
	return nil
}

func (e *jsonEncoder) newline(depth int) {
	if e.Multiline {
		e.out = append(e.out, '\n')
		for range depth {
			e.out = append(e.out, e.Indent...)
		}
	}
}

func (e *jsonEncoder) quote(text string) {
	e.out = append(e.out, '"')
	for _, r := range text {
		if r >= ' ' && r < 0x7f && r != '"' && r != '\\' {
			e.out = append(e.out, byte(r))
		} else if i := strings.IndexRune("\"\\\n\r\t\b\f", r); i >= 0 {
			e.out = append(e.out, '\\', `"\nrtbf`[i])
		} else if r >= ' ' && !e.ASCII {
			e.out = utf8.AppendRune(e.out, r)
		} else {
			for _, unit := range utf16.AppendRune(nil, r) {
				e.out = fmt.Appendf(e.out, `\u%04x`, unit)
			}
		}
	}
	e.out = append(e.out, '"')
}

// JSONError is a fault in JSON text.
type JSONError struct {
	Line int
	Err  error
}

func (e *JSONError) Error() string { return fmt.Sprintf("invalid JSON at line %d: %v", e.Line, e.Err) }
func (e *JSONError) Unwrap() error { return e.Err }

// ParseJSON decodes one JSON document, keeping the order of keys. Its errors are *JSONError.
func ParseJSON(text []byte) (Value, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	v, err := parseJSON(decoder, 0)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	} else if err == nil {
		if _, err = decoder.Token(); errors.Is(err, io.EOF) {
			return v, nil
		}
		err = errors.New("extra data after the document")
	}
	return nil, &JSONError{Line: 1 + bytes.Count(text[:decoder.InputOffset()], []byte("\n")), Err: err}
}

func parseJSON(decoder *json.Decoder, depth int) (Value, error) {
	if depth > MaxDepth {
		return nil, ErrTooDeep
	}
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case json.Number:
		if n, ok := new(big.Int).SetString(string(token), 10); ok {
			return Integer(n), nil
		}
		f, _ := strconv.ParseFloat(string(token), 64) // out of range is infinity, as in Python
		return f, nil
	case json.Delim:
		var items []Value
		for decoder.More() {
			item, err := parseJSON(decoder, depth+1)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		if _, err := decoder.Token(); err != nil {
			return nil, err
		}
		if token == '{' {
			return NewDict(items...), nil
		}
		return NewList(items...), nil
	}
	return token, nil
}
