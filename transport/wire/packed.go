package wire

import (
	"bytes"
	"math/big"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"salt/state/value"
)

// Packed is a value in msgpack. The master stores and forwards returns in this
// form, without paying to decode them. The zero value is None.
type Packed []byte

// Pack encodes v, which may itself hold Packed parts. As in Salt, a tuple
// becomes a list, and an integer beyond 64 bits becomes text.
func Pack(v value.Value) (Packed, error) {
	p := packer{Encoder: msgpack.GetEncoder(), out: &bytes.Buffer{}}
	defer msgpack.PutEncoder(p.Encoder)
	p.Reset(p.out)
	if err := p.pack(v, 0); err != nil {
		return nil, err
	}
	return p.out.Bytes(), check(p.out.Bytes())
}

// PackText encodes text, which cannot fail.
func PackText(text string) Packed {
	packed, _ := msgpack.Marshal(text)
	return packed
}

type packer struct {
	*msgpack.Encoder
	out *bytes.Buffer
}

// pack ignores the encoder's errors, as writing to memory has none.
func (p packer) pack(v value.Value, depth int) error {
	if depth > value.MaxDepth {
		return value.ErrTooDeep
	}
	if p.out.Len() > value.MaxText {
		return value.ErrTooLarge
	}
	switch v := v.(type) {
	case nil:
		return p.EncodeNil()
	case bool:
		return p.EncodeBool(v)
	case int:
		return p.EncodeInt(int64(v))
	case float64:
		return p.EncodeFloat64(v)
	case value.Bytes:
		return p.EncodeBytes([]byte(v))
	case Packed:
		return v.EncodeMsgpack(p.Encoder)
	case *big.Int:
		if v.IsUint64() {
			return p.EncodeUint(v.Uint64())
		}
	case *value.List, value.Tuple:
		items, _ := value.Items(v)
		_ = p.EncodeArrayLen(len(items))
		for _, item := range items {
			if err := p.pack(item, depth+1); err != nil {
				return err
			}
		}
		return nil
	case *value.Dict:
		_ = p.EncodeMapLen(v.Len())
		for key, item := range v.All() {
			if err := p.pack(key, depth+1); err != nil {
				return err
			}
			if err := p.pack(item, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	return p.EncodeString(value.Str(v))
}

// Unpack decodes the value.
func (p Packed) Unpack() (value.Value, error) {
	if len(p) == 0 {
		return nil, nil
	}
	if err := check(p); err != nil {
		return nil, err
	}
	decoder := msgpack.GetDecoder()
	defer msgpack.PutDecoder(decoder)
	decoder.Reset(bytes.NewReader(p))
	return unpack(decoder)
}

// Value implements value.Valuer. What cannot be decoded becomes a text that says so.
func (p Packed) Value() value.Value {
	v, err := p.Unpack()
	if err != nil {
		return "damaged data: " + err.Error()
	}
	return v
}

// Dict returns the value if it is a dict, or else an empty one.
func (p Packed) Dict() *value.Dict {
	if d, ok := p.Value().(*value.Dict); ok {
		return d
	}
	return value.NewDict()
}

// Only is Dict for one who needs only the entry of that name. If all keys are texts, it decodes no other.
func (p Packed) Only(name string) *value.Dict {
	if len(p) == 0 || check(p) != nil {
		return p.Dict()
	}
	d := msgpack.GetDecoder()
	defer msgpack.PutDecoder(d)
	d.Reset(bytes.NewReader(p))
	kept := value.NewDict()
	n, err := d.DecodeMapLen()
	for i := 0; i < n && err == nil; i++ {
		var key, item value.Value
		key, err = unpack(d)
		if _, isText := key.(string); err != nil || !isText {
			return p.Dict()
		}
		if key != name {
			err = d.Skip()
		} else if item, err = unpack(d); err == nil {
			kept.Set(name, item)
		}
	}
	if err != nil {
		return p.Dict()
	}
	return kept
}

func unpack(d *msgpack.Decoder) (value.Value, error) {
	code, err := d.PeekCode()
	switch {
	case err != nil:
		return nil, err
	case msgpcode.IsExt(code):
		return nil, errMalformed
	case msgpcode.IsString(code):
		return d.DecodeString()
	case msgpcode.IsBin(code):
		data, err := d.DecodeBytes()
		return value.Bytes(data), err
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		n, _ := d.DecodeArrayLen() // check vouches for it
		items, err := unpackItems(d, n)
		return value.NewList(items...), err
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		n, _ := d.DecodeMapLen()
		pairs, err := unpackItems(d, 2*n)
		for i := 0; i < len(pairs) && err == nil; i += 2 {
			if list, ok := pairs[i].(*value.List); ok {
				pairs[i] = value.Tuple(list.Items)
			}
			err = value.Hashable(pairs[i])
		}
		return value.NewDict(pairs...), err
	}
	scalar, err := d.DecodeInterfaceLoose()
	if n, ok := scalar.(int64); ok {
		return int(n), err
	}
	return value.From(scalar), err
}

func unpackItems(d *msgpack.Decoder, n int) ([]value.Value, error) {
	items := make([]value.Value, n)
	for i := range items {
		var err error
		if items[i], err = unpack(d); err != nil {
			return nil, err
		}
	}
	return items, nil
}
