// Package zmtp frames ZeroMQ messages on one connection. It speaks ZMTP 2.0, to which every libzmq falls back,
// because only in that version does a subscriber give its identity. Libraries hide both the connections behind a
// socket and that choice, and take a frame of any length on the sender's word. Here memory grows only with the
// bytes that have come, up to the caller's limit.
package zmtp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
)

// FirstByte opens every ZeroMQ connection, and no TLS one.
const FirstByte = 0xff

// Socket is the part that one end plays.
type Socket byte

// The sockets that Salt uses. Their numbers are the protocol's.
const (
	Publisher  Socket = 1
	Subscriber Socket = 2
	Requester  Socket = 3
	Router     Socket = 6
)

const (
	revision  = 1
	flagMore  = 1
	flagLong  = 2
	maxFrames = 8
)

// ErrTooLarge reports a message that was over the limit, and has been passed over. The connection is still good.
var ErrTooLarge = errors.New("the message is too large")

// Conn is a greeted connection. One goroutine may read while another writes.
type Conn struct {
	// Identity is what the other end calls itself. Nothing proves it.
	Identity string
	in       *bufio.Reader
	out      io.Writer
}

// Greet introduces this end, and fails unless the other is the wanted kind of socket.
func Greet(conn io.ReadWriter, own, wanted Socket, identity string) (*Conn, error) {
	c := &Conn{in: bufio.NewReaderSize(conn, 512), out: conn}
	greeting := appendHeader([]byte{FirstByte, 0, 0, 0, 0, 0, 0, 0, 1, 0x7f, revision, byte(own)}, len(identity), false)
	if _, err := conn.Write(append(greeting, identity...)); err != nil {
		return nil, err
	}
	var theirs [12]byte
	if _, err := io.ReadFull(c.in, theirs[:]); err != nil {
		return nil, err
	}
	if theirs[0] != FirstByte || theirs[9]&1 == 0 || theirs[10] < revision || Socket(theirs[11]) != wanted {
		return nil, fmt.Errorf("% x is not the greeting of ZeroMQ socket type %d", theirs, wanted)
	}
	frames, err := c.Read(math.MaxUint8)
	if err != nil {
		return nil, err
	}
	c.Identity = string(frames[0])
	return c, nil
}

// Await returns once a message begins to arrive.
func (c *Conn) Await() error {
	_, err := c.in.Peek(1)
	return err
}

// Read returns the frames of the next message, of which there is at least one, if they have at most limit bytes.
func (c *Conn) Read(limit int) ([][]byte, error) {
	return c.ReadIf(func(size int64) bool { return size <= int64(limit) })
}

// ReadIf is Read, and asks fits about the size so far before it takes in each frame.
func (c *Conn) ReadIf(fits func(size int64) bool) (frames [][]byte, _ error) {
	var total int64
	var refusal error
	for range maxFrames {
		size, more, err := c.readHeader()
		if err != nil {
			return nil, err
		}
		total += size
		var frame bytes.Buffer
		into := io.Writer(&frame)
		if refusal != nil || !fits(total) {
			into, refusal = io.Discard, ErrTooLarge
		}
		if _, err := io.CopyN(into, c.in, size); err != nil {
			return nil, err
		}
		frames = append(frames, frame.Bytes())
		if !more {
			return frames, refusal
		}
	}
	return nil, fmt.Errorf("a message has more than %d frames", maxFrames)
}

func (c *Conn) readHeader() (size int64, more bool, err error) {
	flags, err := c.in.ReadByte()
	if err != nil {
		return 0, false, err
	}
	var length [8]byte
	digits := length[7:]
	if flags&flagLong != 0 {
		digits = length[:]
	}
	if _, err := io.ReadFull(c.in, digits); err != nil {
		return 0, false, err
	}
	claimed := binary.BigEndian.Uint64(length[:])
	if flags&^(flagMore|flagLong) != 0 || claimed > math.MaxUint32 {
		return 0, false, errors.New("malformed frame")
	}
	return int64(claimed), flags&flagMore != 0, nil
}

// Write sends one message.
func (c *Conn) Write(frames ...[]byte) error {
	var parts net.Buffers
	for i, frame := range frames {
		parts = append(parts, appendHeader(nil, len(frame), i < len(frames)-1), frame)
	}
	_, err := parts.WriteTo(c.out)
	return err
}

func appendHeader(to []byte, size int, more bool) []byte {
	var flags byte
	if more {
		flags = flagMore
	}
	if size > math.MaxUint8 {
		return binary.BigEndian.AppendUint64(append(to, flags|flagLong), uint64(size))
	}
	return append(to, flags, byte(size))
}
