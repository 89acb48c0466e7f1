package wire

import (
	"bytes"
	"io"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

// largePart is the size from which a Packed value is referred to rather than copied. Besides
// the memory, a large copy cannot be interrupted, so the next collection stalls every goroutine.
const largePart = 64 << 10

// Marshal encodes a message, for a frame or for storage.
func Marshal(message any) ([]byte, error) {
	var buffer bytes.Buffer
	err := marshal(&buffer, message)
	return buffer.Bytes(), err
}

func marshal(w io.Writer, message any) error {
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(w)
	encoder.UseCompactInts(true)
	return encoder.Encode(message)
}

// splicer collects an encoding as parts, of which the large ones stay where they are.
type splicer struct {
	bytes.Buffer
	parts []Frame
}

var splicers = sync.Pool{New: func() any { return new(splicer) }}

func newSplicer() *splicer { return splicers.Get().(*splicer) }

func (s *splicer) splice(large []byte) {
	s.parts = append(s.parts, s.Bytes(), large)
	s.Buffer = bytes.Buffer{}
}

// finish completes the parts, and returns their size.
func (s *splicer) finish() (size int) {
	s.parts = append(s.parts, s.Bytes())
	for _, part := range s.parts {
		size += len(part)
	}
	return size
}

func (s *splicer) sendAndRelease(w io.Writer) error {
	for _, part := range s.parts {
		if err := part.Send(w); err != nil {
			return err
		}
	}
	s.release()
	return nil
}

func (s *splicer) release() {
	if len(s.parts) == 1 && s.Cap() <= largePart {
		s.Reset()
		s.parts = s.parts[:0]
		splicers.Put(s)
	}
}

// EncodeMsgpack implements msgpack.CustomEncoder.
func (p Packed) EncodeMsgpack(e *msgpack.Encoder) error {
	if len(p) == 0 {
		return e.EncodeNil()
	}
	if out, ok := e.Writer().(*splicer); ok && len(p) >= largePart {
		out.splice(p)
		return nil
	}
	_, err := e.Writer().Write(p)
	return err
}

// Unmarshal checks data and decodes it into message, which shares nothing with it.
func Unmarshal(data []byte, message any) error { return unmarshal(&checked{data: data}, message) }

// Adopt is Unmarshal for data that will not change again. The message's Packed parts stay in it.
func Adopt(data []byte, message any) error {
	return unmarshal(&checked{data: data, adopted: true}, message)
}

// checked reads data that has passed check.
type checked struct {
	bytes.Reader
	data    []byte
	adopted bool
}

func unmarshal(in *checked, message any) error {
	if err := check(in.data); err != nil {
		return err
	}
	in.Reset(in.data)
	decoder := msgpack.GetDecoder()
	defer msgpack.PutDecoder(decoder)
	decoder.Reset(in)
	return decoder.Decode(message)
}

// nextValue passes over one value, and returns its encoding.
func (c *checked) nextValue() (Packed, error) {
	rest, length := c.data[len(c.data)-c.Len():], 0
	for due := 1; due > 0; due-- {
		size, children := measure(rest[length:])
		if size == 0 || size > len(rest)-length {
			return nil, errMalformed
		}
		length, due = length+size, due+children
	}
	_, err := c.Seek(int64(length), io.SeekCurrent)
	if c.adopted {
		return rest[:length:length], err
	}
	return bytes.Clone(rest[:length]), err
}

// DecodeMsgpack implements msgpack.CustomDecoder.
func (p *Packed) DecodeMsgpack(d *msgpack.Decoder) (err error) {
	if in, ok := d.Buffered().(*checked); ok {
		*p, err = in.nextValue()
		return err
	}
	raw, err := d.DecodeRaw()
	*p = Packed(raw)
	return err
}
