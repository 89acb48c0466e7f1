// Package wire is what masters, minions and command-line tools say to each other.
//
// A frame is a 4-byte length, a kind and one msgpack value. No frame is decoded
// before its size, lengths and depth are checked, so a peer cannot make us
// allocate much more than it sent. Every answer marks its own end, because a dead
// link reads like a finished one. Fields are named and unknown ones are passed
// over, which is how adjacent releases work together.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// The protocol versions that this release speaks. 1 is the first.
const (
	Version       = 1
	OldestVersion = 1
)

// Limits on one frame's body.
const (
	MaxHello   = 4 << 10
	MaxEvent   = 1 << 20
	MaxRequest = 16 << 20
	MaxReturn  = 128 << 20
	// MaxAnswer leaves room for what surrounds the largest return.
	MaxAnswer = 2 * MaxReturn
)

// FileChunk is how much of a file one item carries: two whole writes, since a whole fleet may be fetching at once.
const FileChunk = 2*writeSize - 16

const (
	headerSize = 5
	// writeSize bounds each write, since yamux and the peer's TLS each keep a buffer as large as the largest
	// for as long as the link. It leaves them room for their headers within 8 KiB.
	writeSize = 7 << 10
)

// Kind says what a frame holds.
type Kind uint8

// The kinds of frame. Their numbers are part of the protocol.
const (
	KindHello Kind = iota + 1
	KindWelcome
	kindRequest
	kindItem
	kindLast
	kindEnd
	kindError
	KindReport
	KindJob
	KindReturn
	KindAck
	KindKill
	KindProgress
)

// Frame is an encoded message, header included. It may be sent to any number of peers.
type Frame []byte

// Encode makes a frame.
func Encode(kind Kind, message any) (Frame, error) {
	out, err := encode(kind, message)
	if err != nil {
		return nil, err
	}
	defer out.release()
	return slices.Concat(out.parts...), nil
}

// encode returns a frame in parts, some of which may be the message's own.
func encode(kind Kind, message any) (*splicer, error) {
	out := newSplicer()
	out.Write([]byte{0, 0, 0, 0, byte(kind)})
	if err := marshal(out, message); err != nil {
		return nil, err
	}
	size := out.finish() - headerSize
	if size > MaxAnswer {
		return nil, fmt.Errorf("a message of %d MiB is over the limit of %d MiB", size>>20, MaxAnswer>>20)
	}
	binary.BigEndian.PutUint32(out.parts[0], uint32(size))
	return out, nil
}

// Send writes the frame. After an error the stream is in an unknown state, and must be closed.
func (f Frame) Send(w io.Writer) error {
	for chunk := range slices.Chunk(f, writeSize) {
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}

// Send encodes a message and writes it.
func Send(w io.Writer, kind Kind, message any) error {
	out, err := encode(kind, message)
	if err != nil {
		return err
	}
	return out.sendAndRelease(w)
}

// Header announces a frame's body.
type Header struct {
	Kind Kind
	Size int
}

// ReadHeader reads the next frame's header, and refuses a body larger than limit.
func ReadHeader(r io.Reader, limit int) (Header, error) {
	var raw [headerSize]byte
	if _, err := io.ReadFull(r, raw[:]); err != nil {
		return Header{}, err
	}
	h := Header{Kind: Kind(raw[4]), Size: int(binary.BigEndian.Uint32(raw[:]))}
	if h.Size > limit {
		return h, fmt.Errorf("a message of %d bytes is over the limit of %d", h.Size, limit)
	}
	return h, nil
}

// Body reads the body that h announced. It allocates at most 16 times what has arrived.
func (h Header) Body(r io.Reader) ([]byte, error) {
	var body []byte
	for len(body) < h.Size {
		more := min(h.Size-len(body), max(15*len(body), 64<<10))
		body = append(make([]byte, 0, len(body)+more), body...)[:len(body)+more]
		if _, err := io.ReadFull(r, body[len(body)-more:]); err != nil {
			return nil, errors.Join(io.ErrUnexpectedEOF, err)
		}
	}
	return body, nil
}

// Read reads one frame.
func Read(r io.Reader, limit int) (Kind, []byte, error) {
	h, err := ReadHeader(r, limit)
	if err != nil {
		return 0, nil, err
	}
	body, err := h.Body(r)
	return h.Kind, body, err
}

// Receive reads a frame that must be of the given kind into message.
func Receive(r io.Reader, limit int, kind Kind, message any) error {
	got, body, err := Read(r, limit)
	if err != nil {
		return err
	}
	if got != kind {
		return fmt.Errorf("got a message of kind %d where %d was due", got, kind)
	}
	return Adopt(body, message)
}
