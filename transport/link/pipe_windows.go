package link

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/Microsoft/go-winio"

	"salt/state/winacl"
)

// pipe is the named pipe that stands for the socket. Only an administrator can make one under the protected
// prefix, so no other user can pose as the daemon.
func (s Socket) pipe() string {
	prefix := `\\.\pipe\`
	if winacl.Elevated() {
		prefix += `ProtectedPrefix\Administrators\`
	}
	return fmt.Sprintf("%ssalt-%.12x", prefix, sha256.Sum256([]byte(strings.ToLower(filepath.Clean(string(s))))))
}

// Open connects to the daemon.
func (s Socket) Open(ctx context.Context) (net.Conn, error) {
	conn, err := winio.DialPipeContext(ctx, s.pipe())
	if errors.Is(err, os.ErrNotExist) {
		return nil, ErrNotListening
	}
	return conn, err
}

// Listen admits only administrators and our own user, whatever the mode, and nobody from another machine.
func (s Socket) Listen(os.FileMode) (net.Listener, error) {
	const buffer = 64 << 10
	settings := &winio.PipeConfig{SecurityDescriptor: winacl.Private(), InputBufferSize: buffer, OutputBufferSize: buffer}
	listener, err := winio.ListenPipe(s.pipe(), settings)
	if err != nil {
		return nil, err
	}
	// The library holds the name with an instance that nobody serves. Windows lets no caller into it, but Wine lets one.
	if first, err := os.Open(s.pipe()); err == nil {
		first.Close()
	}
	return listener, nil
}

// PeerUID answers that the peer is as good as ourselves, since the pipe lets no other in.
func PeerUID(net.Conn) (int, error) { return os.Geteuid(), nil }
