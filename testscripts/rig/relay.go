package rig

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"
)

// Relay carries TCP to a port, and can fail as a network does.
type Relay struct {
	Port int

	mu     sync.Mutex
	silent bool
	delay  time.Duration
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
				go r.carry(near, r.delayed(far))
				go r.carry(far, r.delayed(near))
			}
		}
	}()
	return r
}

func (r *Relay) carry(from net.Conn, to io.WriteCloser) {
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

// Delay makes all that new connections carry take this long, each way.
func (r *Relay) Delay(delay time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.delay = delay
}

func (r *Relay) delayed(to net.Conn) io.WriteCloser {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.delay == 0 {
		return to
	}
	line := delayLine{r.delay, make(chan parcel, 4096)}
	go func() {
		defer to.Close()
		for p := range line.parcels {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // the other direction notices a failure
		}
	}()
	return line
}

type parcel struct {
	due  time.Time
	data []byte
}

type delayLine struct {
	delay   time.Duration
	parcels chan parcel
}

func (l delayLine) Write(data []byte) (int, error) {
	l.parcels <- parcel{time.Now().Add(l.delay), bytes.Clone(data)}
	return len(data), nil
}

func (l delayLine) Close() error {
	close(l.parcels)
	return nil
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
