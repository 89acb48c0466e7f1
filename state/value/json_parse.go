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
	"strings"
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
		if !strings.ContainsAny(string(token), ".eE") {
			return parseInteger(string(token))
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

// maxDigits bounds an integer as Python does, since reading one takes time by the square of its length.
const maxDigits = 4300

func parseInteger(text string) (Value, error) {
	if n, err := strconv.Atoi(text); err == nil {
		return n, nil
	}
	if len(strings.TrimPrefix(text, "-")) > maxDigits {
		return nil, fmt.Errorf("an integer has more than the limit of %d digits; put it in quotes", maxDigits)
	}
	n, _ := new(big.Int).SetString(text, 10) // the decoder has seen that it is all digits
	return Integer(n), nil
}
