package link

import (
	"cmp"
	"encoding/binary"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// watchedConn fails a read or a write that makes no progress for as long as silence, once that is set.
type watchedConn struct {
	net.Conn
	silence time.Duration
	heard   time.Time
}

func (c *watchedConn) Read(p []byte) (int, error) {
	if c.silence == 0 {
		return c.Conn.Read(p)
	}
	// After this process was paused, what is waiting may be a job that the master has since given up.
	deadline := cmp.Or(c.heard, time.Now()).Add(c.silence)
	_ = c.SetReadDeadline(deadline)
	n, err := c.Conn.Read(p)
	if c.heard = time.Now(); c.heard.After(deadline) {
		return 0, os.ErrDeadlineExceeded
	}
	return n, err
}

func (c *watchedConn) Write(p []byte) (int, error) {
	if c.silence > 0 {
		_ = c.SetWriteDeadline(time.Now().Add(c.silence))
	}
	return c.Conn.Write(p)
}

// carrier is the TLS connection as yamux sees it.
type carrier struct {
	io.ReadWriter
	// Closer closes without TLS's farewell, which can block; every message marks its own end anyway.
	io.Closer
	frame *[]byte // a data frame that has only its header so far
}

var frames = sync.Pool{New: func() any { return new([]byte) }}

// Write joins a data frame's header to its body, which yamux writes next. That halves the packets of a small message.
func (c *carrier) Write(p []byte) (int, error) {
	const headerSize, typeData = 12, 0
	switch {
	case c.frame != nil:
		*c.frame = append(*c.frame, p...)
		_, err := c.ReadWriter.Write(*c.frame)
		frames.Put(c.frame)
		c.frame = nil
		return len(p), err
	case len(p) == headerSize && p[1] == typeData && binary.BigEndian.Uint32(p[8:]) > 0:
		c.frame = frames.Get().(*[]byte)
		*c.frame = append((*c.frame)[:0], p...)
		return len(p), nil
	}
	return c.ReadWriter.Write(p)
}
