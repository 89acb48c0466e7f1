package master

import (
	"sync"
	"time"

	"salt/modes/master/jobs"
	"salt/transport/link"
	"salt/transport/wire"
)

// linkPeer is the jobs.Peer of one of our own minions.
type linkPeer struct {
	*link.Link
	outbox  *link.Outbox // set once a daemon has reported
	courier *courier

	mu    sync.Mutex
	asked time.Time // when the ping went out that is not yet answered; else zero
}

func (*linkPeer) Guarantees() jobs.Guarantees { return jobs.Guarantees{Spools: true} }

func (l *linkPeer) Send(message *jobs.Message) {
	l.outbox.Queue(message.Frame())
	switch message.Pace {
	case jobs.Gradual:
		l.courier.soon(l.outbox)
	case jobs.Lazy:
		l.courier.later(l.outbox)
	default:
		l.outbox.Push()
	}
}

// Lost pings a link that has been quiet for a third of patience, and leaves it the rest to answer.
func (l *linkPeer) Lost(_ wire.JID, patience time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	quiet := time.Since(l.Heard())
	if !l.asked.IsZero() {
		return quiet >= patience && time.Since(l.asked) >= patience*2/3
	}
	if quiet >= patience/3 {
		l.asked = time.Now()
		go l.ping()
	}
	return false
}

func (l *linkPeer) ping() {
	l.Ping()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.asked = time.Time{}
}
