package master

import (
	"container/list"
	"context"
	"net"
	"runtime"
	"sync"
	"time"

	"salt/state/function"
)

const (
	lobbySize = 512
	// lobbyTurn is how long a handshake is safe from being pushed out by a newer one.
	lobbyTurn = 2 * time.Second
)

// lobby bounds the handshakes under way. When it is full and none is ending, the old ones make room, so connections
// that say nothing cannot keep minions out. While some end, the rest are only slow, and ending them would waste their work.
type lobby struct {
	seats chan struct{}

	mu      sync.Mutex
	waiting list.List // of visitor, oldest first
}

type visitor struct {
	conn  net.Conn
	since time.Time
}

func newLobby() *lobby { return &lobby{seats: make(chan struct{}, lobbySize)} }

func (l *lobby) enter(conn net.Conn) (leave func()) {
	for seated := false; !seated; {
		select {
		case l.seats <- struct{}{}:
			seated = true
		case <-time.After(lobbyTurn / 10):
			l.evict()
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	seat := l.waiting.PushBack(visitor{conn, time.Now()})
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiting.Remove(seat)
		<-l.seats
	}
}

func (l *lobby) evict() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for seat := l.waiting.Front(); seat != nil && time.Since(seat.Value.(visitor).since) >= lobbyTurn; seat = seat.Next() {
		seat.Value.(visitor).conn.Close()
	}
}

// turnstile lets only so many requests at a time into the scheduler's queue. That queue has no priorities,
// so a whole fleet's requests in it would hold up heartbeats, the lease and the command line for many seconds.
type turnstile chan struct{}

// turnstileWidth is small, since each goroutine that wakes waits for all that were let through before it.
const turnstileWidth = 4

func (t turnstile) pass() {
	t <- struct{}{}
	runtime.Gosched()
	<-t
}

const (
	// eventCost is the time that each event, and each further KiB of it, takes of a minion's allowance.
	eventCost  = time.Millisecond
	eventBurst = 2 * time.Second
)

// throttle slows one connection's events to about 1,000 a second, after a burst of 2,000. It drops none.
type throttle struct {
	mu    sync.Mutex
	spent time.Time // when the allowance will be whole again
}

func (t *throttle) wait(ctx context.Context, size int) error {
	t.mu.Lock()
	if now := time.Now(); t.spent.Before(now) {
		t.spent = now
	}
	t.spent = t.spent.Add(eventCost * time.Duration(1+size>>10))
	pause := time.Until(t.spent) - eventBurst
	t.mu.Unlock()
	return function.Sleep(ctx, pause)
}

// How many of the costly requests are worked on at a time. A fleet asks all at once,
// and each holds memory, and perhaps a program or a database connection.
const (
	pillarsAtOnce = 64
	// A reading of the mine may hold every minion's grains.
	mineReadsAtOnce = 8
)

// inTurns returns a handler that runs at most n of handle at a time.
func inTurns[Q, A any](n int, handle func(context.Context, *peer, Q) (A, error)) func(context.Context, *peer, Q) (A, error) {
	turns := make(chan struct{}, n)
	return func(ctx context.Context, from *peer, question Q) (answer A, err error) {
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
			return handle(ctx, from, question)
		case <-ctx.Done():
			return answer, context.Cause(ctx)
		}
	}
}
