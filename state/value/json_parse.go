package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"sync"
)

// JSONError is a fault in JSON text.
type JSONError struct {
	Line int
	Err  error
}

func (e *JSONError) Error() string { return fmt.Sprintf("invalid JSON at line %d: %v", e.Line, e.Err) }
func (e *JSONError) Unwrap() error { return e.Err }

// ParseJSON decodes one JSON document, keeping the order of keys. Like Python, it takes
// NaN and Infinity, which JSON writes. Its errors are *JSONError.
func ParseJSON(text []byte) (Value, error) {
	v, err := parseDocument(text)
	if err != nil && (bytes.Contains(text, []byte("NaN")) || bytes.Contains(text, []byte("Infinity"))) {
		return parseDocument(quotedOrNonFinite().ReplaceAllFunc(text, asNumber))
	}
	return v, err
}

// nanNumber stands in for NaN before the decoder, which knows only numbers. Nobody writes zero so.
const nanNumber = "0E-0000000"

var quotedOrNonFinite = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[-.]?\b(?:NaN|Infinity)\b`)
})

func asNumber(word []byte) []byte {
	switch string(word) {
	case "NaN":
		return []byte(nanNumber)
	case "Infinity":
		return []byte("1e999")
	case "-Infinity":
		return []byte("-1e999")
	}
	return word
}

func parseDocument(text []byte) (Value, error) {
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
		if token == nanNumber {
			return math.NaN(), nil
		}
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
