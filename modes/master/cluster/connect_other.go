//go:build !linux

package cluster

import "syscall"

// limitUnacknowledged is libpq's tcp_user_timeout, which there too has no effect on other systems.
func limitUnacknowledged(int) func(network, address string, conn syscall.RawConn) error { return nil }
