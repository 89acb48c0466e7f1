package link

import (
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// queuedFor is how long ago the peer of a TCP connection last sent anything, or 0 if that is not known.
func queuedFor(conn net.Conn) (waited time.Duration) {
	tcp, ok := conn.(syscall.Conn)
	if !ok {
		return 0
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
				waited = time.Duration(info.Last_data_recv) * time.Millisecond
			}
		})
	}
	return waited
}
