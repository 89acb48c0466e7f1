//go:build unix && !linux && !darwin && !freebsd

package link

import (
	"errors"
	"net"
)

func shorten(path string) (short string, release func(), err error) { return path, func() {}, nil }

// PeerUID fails, so every local request is refused.
func PeerUID(net.Conn) (int, error) {
	return -1, errors.New("peer credentials are supported only on Linux")
}
