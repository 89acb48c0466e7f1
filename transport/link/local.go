package link

import (
	"context"
	"errors"
	"net"
	"os"
	"time"
)

// ErrNotListening reports a Unix socket with no daemon behind it.
var ErrNotListening = errors.New("nothing is listening")

// Socket is the path of a daemon's Unix socket, of any length. It implements wire.Opener.
// On Windows it stands for a named pipe.
type Socket string

// FromOwner reports whether the peer of a local connection is root or this process's own user.
func FromOwner(conn net.Conn) bool {
	uid, err := PeerUID(conn)
	return err == nil && (uid == 0 || uid == os.Geteuid())
}

// AcceptAll hands each connection to accepted until ctx ends, then closes the listener.
// It outlasts a shortage of descriptors, of which it tells fault.
func AcceptAll(ctx context.Context, listener net.Listener, accepted func(net.Conn), fault func(error)) {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			accepted(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			fault(err)
			time.Sleep(250 * time.Millisecond)
		}
	}
}
