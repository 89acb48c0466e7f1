//go:build !linux

package link

import (
	"net"
	"time"
)

func queuedFor(net.Conn) time.Duration { return 0 }
