package link

import (
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"salt/transport/wire"
)

// Carried makes a link over streams that something else, such as SSH, has secured and has told who the peer is.
// The asking end is the minion's. The link ends with in; it closes neither stream.
func Carried(in io.Reader, out io.Writer, asking bool, heartbeat time.Duration) (*Link, error) {
	// A pipe in between gives the streams deadlines.
	near, far := net.Pipe()
	for _, ends := range []struct {
		to   io.Writer
		from io.Reader
	}{{far, in}, {out, far}} {
		go func() {
			_, _ = io.Copy(ends.to, ends.from) // either failure shows as the link's end
			far.Close()
		}()
	}
	watched := &watchedConn{Conn: near, silence: 2 * clamp(heartbeat)}
	multiplex := yamux.Server
	if asking {
		multiplex = yamux.Client
	}
	session, err := multiplex(&carrier{ReadWriter: watched, Closer: near}, multiplexing())
	if err != nil {
		return nil, err
	}
	l := &Link{Can: wire.OwnCapabilities(), conn: watched, session: session}
	if asking {
		l.slots = make(chan struct{}, MaxStreams)
		go l.beat(clamp(heartbeat))
	}
	return l, nil
}
