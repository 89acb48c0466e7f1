package python

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"salt/state/value"
)

// How many values a message may hold. Each takes far more memory than the byte that may encode it.
const (
	envelopeItems = 1 << 10
	loadItems     = 8 << 20
)

// datetimeExtension is Salt's msgpack type for a date and time.
const datetimeExtension = 78

var errMalformed = errors.New("malformed payload")

// decodeDict reads Salt's msgpack, which writes text and bytes alike: what is valid UTF-8 is text.
func decodeDict(data []byte, items int) (*value.Dict, error) {
	in := bytes.NewReader(data)
	d := decoder{Decoder: msgpack.NewDecoder(in), in: in, itemsLeft: items}
	decoded, err := d.value(0)
	if dict, ok := decoded.(*value.Dict); ok && err == nil && in.Len() == 0 {
		return dict, nil
	}
	return nil, errors.Join(errMalformed, err)
}

type decoder struct {
	*msgpack.Decoder
	in        *bytes.Reader
	itemsLeft int
}

func (d *decoder) value(depth int) (value.Value, error) {
	code, err := d.PeekCode()
	switch {
	case err != nil:
		return nil, err
	case depth > value.MaxDepth:
		return nil, value.ErrTooDeep
	case msgpcode.IsString(code) || msgpcode.IsBin(code):
		return d.text(d.DecodeBytesLen())
	case msgpcode.IsExt(code):
		return d.extension()
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		n, err := d.DecodeArrayLen()
		items, itemErr := d.items(n, depth)
		return value.NewList(items...), errors.Join(err, itemErr)
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		return d.dict(depth)
	}
	scalar, err := d.DecodeInterfaceLoose()
	return value.From(scalar), err
}

func (d *decoder) text(size int, err error) (value.Value, error) {
	if err != nil || size < 0 || size > d.in.Len() {
		return nil, errMalformed
	}
	var text strings.Builder
	text.Grow(size)
	_, err = io.CopyN(&text, d.in, int64(size))
	if !utf8.ValidString(text.String()) {
		return value.Bytes(text.String()), err
	}
	return text.String(), err
}

func (d *decoder) extension() (value.Value, error) {
	kind, size, err := d.DecodeExtHeader()
	content, err := d.text(size, err)
	if when, notTime := time.Parse("20060102T15:04:05", raw(content)); kind == datetimeExtension && notTime == nil {
		return when.Format("2006-01-02T15:04:05.999999"), nil
	}
	return content, err
}

func (d *decoder) items(n, depth int) ([]value.Value, error) {
	if d.itemsLeft -= n; n < 0 || n > d.in.Len() || d.itemsLeft < 0 {
		return nil, errMalformed
	}
	items := make([]value.Value, n)
	for i := range items {
		var err error
		if items[i], err = d.value(depth + 1); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (d *decoder) dict(depth int) (value.Value, error) {
	n, err := d.DecodeMapLen()
	if err != nil {
		return nil, err
	}
	pairs, err := d.items(2*n, depth)
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(pairs); i += 2 {
		if list, ok := pairs[i].(*value.List); ok {
			pairs[i] = value.Tuple(list.Items)
		}
		if err := value.Hashable(pairs[i]); err != nil {
			return nil, err
		}
	}
	return value.NewDict(pairs...), nil
}

// raw returns the bytes of a field, whether or not they happened to be valid text.
func raw(field value.Value) string {
	if data, ok := field.(value.Bytes); ok {
		return string(data)
	}
	text, _ := field.(string)
	return text
}

func number(field value.Value) int {
	n, _ := field.(int)
	return n
}
