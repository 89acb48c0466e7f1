//go:build unix

package link

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
)

// Open connects to the daemon.
func (s Socket) Open(ctx context.Context) (net.Conn, error) {
	path, release, err := shorten(string(s))
	var conn net.Conn
	if err == nil {
		defer release()
		conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
	}
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, ErrNotListening
	}
	return conn, err
}

// Listen replaces any socket left by a dead daemon, so the caller must hold that daemon's lock.
func (s Socket) Listen(mode os.FileMode) (net.Listener, error) {
	_ = os.Remove(string(s))
	path, release, err := shorten(string(s))
	if err != nil {
		return nil, err
	}
	defer release()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // path may be an alias that no longer leads there
	if err := os.Chmod(string(s), mode); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}
