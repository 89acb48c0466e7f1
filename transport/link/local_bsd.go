//go:build darwin || freebsd

package link

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

func shorten(path string) (short string, release func(), err error) { return path, func() {}, nil }

// PeerUID returns the user at the other end of a Unix socket, as the kernel vouches.
func PeerUID(conn net.Conn) (int, error) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return -1, err
	}
	var peer *unix.Xucred
	var askErr error
	err = raw.Control(func(fd uintptr) { peer, askErr = unix.GetsockoptXucred(int(fd), unix.SOL_LOCAL, unix.LOCAL_PEERCRED) })
	if err := errors.Join(err, askErr); err != nil {
		return -1, err
	}
	return int(peer.Uid), nil
}
