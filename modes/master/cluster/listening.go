package cluster

import (
	"context"
	"sync"

	"salt/modes/master/events"
)

// listening is what this master last stored about its listeners. The events
// of a fleet's returns are most of the mail, and usually nobody wants them.
type listening struct {
	mu    sync.Mutex
	token int64 // 0 if what is stored is not known
	any   bool
}

// TellListening stores whether anyone here listens to the whole cluster. If that fails, the next beat tries again.
func (m *Member) TellListening(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lease)
	defer cancel()
	l := &m.listening
	l.mu.Lock()
	defer l.mu.Unlock()
	token, now := m.Store.token.Load(), m.Bus.Listens(events.Everywhere)
	if token == l.token && now == l.any {
		return
	}
	if l.token, l.any = token, now; exec(ctx, m.Store.urgent, `UPDATE salt_masters SET listening = $2 WHERE token = $1`, token, now) != nil {
		l.token = 0
	}
}

// Overheard implements jobs.Cluster.
func (m *Member) Overheard() bool { return m.Store.overheard.Load() }
