package extension

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"salt/state/value"
)

// What JSON cannot carry travels as a dict with one of these keys.
const (
	bytesTag = "__bytes__"
	pairsTag = "__pairs__"
	floatTag = "__float__"
)

// maxValues bounds a message whose shared parts would expand without end.
const maxValues = 10_000_000

// Encode writes a message as one line, for a Python process that reads it as the shim does.
func Encode(message *value.Dict) ([]byte, error) {
	var t tagger
	tagged := t.tag(message, 0)
	if t.err != nil {
		return nil, t.err
	}
	line, err := value.JSON(tagged, value.JSONStyle{ASCII: true})
	return append([]byte(line), '\n'), err
}

// Decode reads such a process's message. It is nil unless that is a dict.
func Decode(line []byte) (*value.Dict, error) {
	parsed, err := value.ParseJSON(line)
	if err == nil {
		parsed, err = untag(parsed)
	}
	message, _ := parsed.(*value.Dict)
	return message, err
}

type tagger struct {
	count int
	err   error
}

func (t *tagger) tag(v value.Value, depth int) value.Value {
	if t.count++; t.count > maxValues {
		t.err = value.ErrTooLarge
	} else if depth > value.MaxDepth {
		t.err = value.ErrTooDeep
	}
	if t.err != nil {
		return nil
	}
	switch v := v.(type) {
	case error: // a template's undefined value
		t.err = v
	case string:
		if !utf8.ValidString(v) {
			return t.tag(value.Bytes(v), depth)
		}
	case value.Bytes:
		return value.NewDict(bytesTag, base64.StdEncoding.EncodeToString([]byte(v)))
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return value.NewDict(floatTag, value.FormatFloat(v))
		}
	case *value.List, value.Tuple:
		items := value.NewList()
		for _, item := range value.Listify(v) {
			items.Append(t.tag(item, depth+1))
		}
		return items
	case *value.Dict:
		var pairs []value.Value
		for key, item := range v.All() {
			pairs = append(pairs, t.tag(key, depth+1), t.tag(item, depth+1))
		}
		if slices.ContainsFunc(v.Keys(), needsPairs) {
			return value.NewDict(pairsTag, value.NewList(pairs...))
		}
		return value.NewDict(pairs...)
	}
	return v
}

func needsPairs(key value.Value) bool {
	text, ok := key.(string)
	return !ok || text == bytesTag || text == pairsTag || text == floatTag || !utf8.ValidString(text)
}

// untag undoes tag, in place. Parsed JSON is never too deep for it.
func untag(v value.Value) (_ value.Value, err error) {
	switch v := v.(type) {
	case *value.List:
		for i := 0; i < len(v.Items) && err == nil; i++ {
			v.Items[i], err = untag(v.Items[i])
		}
	case *value.Dict:
		for key, item := range v.All() {
			if item, err = untag(item); err != nil {
				return nil, err
			}
			if v.Set(key, item); v.Len() == 1 && needsPairs(key) {
				return tagged(value.Str(key), item)
			}
		}
	}
	return v, err
}

func tagged(tag string, content value.Value) (value.Value, error) {
	switch tag {
	case bytesTag:
		data, err := base64.StdEncoding.DecodeString(value.Str(content))
		return value.Bytes(data), err
	case floatTag:
		return strconv.ParseFloat(value.Str(content), 64)
	}
	pairs := value.Listify(content)
	for i := 0; i < len(pairs); i += 2 {
		if items, ok := value.Items(pairs[i]); ok {
			pairs[i] = value.Tuple(items)
		}
		if err := value.Hashable(pairs[i]); err != nil {
			return nil, fmt.Errorf("a key in %s: %w", pairsTag, err)
		}
	}
	return value.NewDict(pairs...), nil
}
