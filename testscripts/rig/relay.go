package rig

import (
	"fmt"
	"net"
	"sync"
	"testing"
)

// Relay carries TCP to a port, and can fail as a network does.
type Relay struct {
	Port int

	mu     sync.Mutex
	silent bool
	// open maps each connection to whether it has lost data, after which it carries no more.
	open map[net.Conn]bool
}

// NewRelay starts a relay to a loopback port.
func NewRelay(t testing.TB, to int) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{Port: listener.Addr().(*net.TCPAddr).Port, open: map[net.Conn]bool{}}
	t.Cleanup(func() { listener.Close(); r.Cut() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", to)); err != nil {
				near.Close()
			} else {
				go r.carry(near, far)
				go r.carry(far, near)
			}
		}
	}()
	return r
}

func (r *Relay) carry(from, to net.Conn) {
	lost := func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.open[from] = r.open[from] || r.silent
		return r.open[from]
	}
	lost()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if dropping := lost(); err != nil {
			if from.Close(); !dropping {
				to.Close()
			}
			return
		} else if !dropping {
			_, _ = to.Write(buffer[:n]) // the other direction notices a failure
		}
	}
}

// Cut closes every connection.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for conn := range r.open {
		conn.Close()
	}
	clear(r.open)
}

// Silence drops everything without telling either end, or with false carries new connections again.
func (r *Relay) Silence(silent bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.silent = silent
}
