package link

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// watchedConn fails a read or a write that makes no progress for as long as silence, once that is set.
type watchedConn struct {
	net.Conn
	silence time.Duration
	pace    func() // follows each read until then
	heard   time.Time
	// read and wrote are when that last happened, as times since epoch.
	read, wrote atomic.Int64
}

var epoch = time.Now()

// quiet is how long it is since data passed in both directions.
func (c *watchedConn) quiet() time.Duration {
	return time.Since(epoch) - time.Duration(min(c.read.Load(), c.wrote.Load()))
}

func (c *watchedConn) Read(p []byte) (int, error) {
	if c.silence == 0 {
		if c.pace != nil {
			defer c.pace()
		}
		return c.Conn.Read(p)
	}
	// After this process was paused, what is waiting may be a job that the master has since given up.
	deadline := cmp.Or(c.heard, time.Now()).Add(c.silence)
	_ = c.SetReadDeadline(deadline)
	n, err := c.Conn.Read(p)
	if c.heard = time.Now(); c.heard.After(deadline) {
		return 0, os.ErrDeadlineExceeded
	}
	c.read.Store(int64(c.heard.Sub(epoch)))
	return n, err
}

func (c *watchedConn) Write(p []byte) (int, error) {
	if c.silence > 0 {
		now := time.Now()
		c.wrote.Store(int64(now.Sub(epoch)))
		_ = c.SetWriteDeadline(now.Add(c.silence))
	}
	return c.Conn.Write(p)
}

// What the carrier needs of yamux's framing: a header of version, type, flags, stream and length.
const (
	headerSize         = 12
	typeData, typePing = 0, 2
	flagSYN, flagACK   = 1, 2
)

// maxPings is how many pings may await their answers. yamux starts a goroutine for each, and a peer of ours sends one at a time.
const maxPings = 16

var errPingFlood = errors.New("the peer sends pings faster than it takes the answers")

// carrier is the TLS connection as yamux sees it, which has one reader and one writer.
type carrier struct {
	io.ReadWriter
	// Closer closes without TLS's farewell, which can block; every message marks its own end anyway.
	io.Closer
	pings atomic.Int32

	header       [headerSize]byte // the one being read
	filled, body int              // bytes of it that have come, and of its body that have not

	frame *[]byte // a data frame being written, which has only its header so far
}

func isPing(header []byte, flag byte) bool { return header[1] == typePing && header[3]&flag != 0 }

func bodySize(header []byte) int {
	if header[1] != typeData {
		return 0
	}
	return int(binary.BigEndian.Uint32(header[8:]))
}

// Read follows the frames that pass, to count the pings.
func (c *carrier) Read(p []byte) (int, error) {
	n, err := c.ReadWriter.Read(p)
	for rest := p[:n]; len(rest) > 0; {
		passed := min(c.body, len(rest))
		taken := copy(c.header[c.filled:], rest[passed:])
		rest, c.body, c.filled = rest[passed+taken:], c.body-passed, c.filled+taken
		if c.filled == headerSize {
			c.filled, c.body = 0, bodySize(c.header[:])
			if isPing(c.header[:], flagSYN) && c.pings.Add(1) > maxPings {
				return 0, errPingFlood
			}
		}
	}
	return n, err
}

var frames = sync.Pool{New: func() any { return new([]byte) }}

// Write joins a data frame's header to its body, which yamux writes next. That halves the packets of a small message.
func (c *carrier) Write(p []byte) (int, error) {
	switch {
	case c.frame != nil:
		*c.frame = append(*c.frame, p...)
		_, err := c.ReadWriter.Write(*c.frame)
		frames.Put(c.frame)
		c.frame = nil
		return len(p), err
	case bodySize(p) > 0:
		c.frame = frames.Get().(*[]byte)
		*c.frame = append((*c.frame)[:0], p...)
		return len(p), nil
	case isPing(p, flagACK):
		c.pings.Add(-1)
	}
	return c.ReadWriter.Write(p)
}
