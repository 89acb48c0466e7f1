package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"salt/transport/wire"
)

// here stands for this master among the tokens, whichever it holds at present.
const here = -1

// connection is a minion's session with one master. Without an Address, it has ended.
type connection struct {
	Minion  wire.MinionID `msgpack:"minion"`
	Session int64         `msgpack:"session"`
	Address string        `msgpack:"address,omitempty"`
}

// presence is who is connected where. Letters keep it current, and the table repairs it.
type presence struct {
	stale atomic.Bool
	// ordering is held while the coordinator is told, which may wait on work that needs mu.
	ordering sync.Mutex

	mu    sync.RWMutex
	where map[wire.MinionID]map[int64]connection
}

// Arrived tells the cluster of a session here, and this master's coordinator which jobs the minion holds.
func (m *Member) Arrived(minion wire.MinionID, session int64, address string, known []wire.JID) {
	m.presence.move(m, here, connection{minion, session, address}, known)
}

// Left tells the cluster that a minion's session here has ended.
func (m *Member) Left(minion wire.MinionID) {
	m.presence.move(m, here, connection{Minion: minion}, nil)
}

func (p *presence) move(m *Member, master int64, c connection, known []wire.JID) {
	p.ordering.Lock()
	defer p.ordering.Unlock()
	if master == here {
		m.outbox.add(everyone, letter{Moved: &c})
	}
	p.mu.Lock()
	if p.where == nil {
		p.where = map[wire.MinionID]map[int64]connection{}
	}
	if p.where[c.Minion] == nil {
		p.where[c.Minion] = map[int64]connection{}
	}
	if p.where[c.Minion][master] = c; c.Address == "" {
		delete(p.where[c.Minion], master)
	}
	gone := len(p.where[c.Minion]) == 0
	if gone {
		delete(p.where, c.Minion)
	}
	p.mu.Unlock()
	// A minion that has another session may have lost a job with this one, so that counts as arriving too.
	if gone {
		m.Jobs.Left(c.Minion)
	} else {
		m.Jobs.Arrived(c.Minion, known)
	}
}

// announceAll tells the cluster again of every session here, which makes each driver repeat what is in flight.
func (p *presence) announceAll(m *Member) {
	p.ordering.Lock()
	defer p.ordering.Unlock()
	p.mu.RLock()
	defer p.mu.RUnlock()
	for _, masters := range p.where {
		if c, ok := masters[here]; ok {
			m.outbox.add(everyone, letter{Moved: &c})
		}
	}
}

// queuePresence writes the moves among letters to the table, in the transaction that mails them.
func queuePresence(batch *pgx.Batch, token int64, letters []letter) {
	var minions, addresses []string
	var sessions []int64
	seen := map[wire.MinionID]bool{}
	for _, l := range slices.Backward(letters) {
		if c := l.Moved; c != nil && !seen[c.Minion] {
			seen[c.Minion] = true
			minions, addresses, sessions = append(minions, string(c.Minion)), append(addresses, c.Address), append(sessions, c.Session)
		}
	}
	if minions != nil {
		batch.Queue(`DELETE FROM salt_presence WHERE master = $1 AND minion = ANY($2)`, token, minions)
		batch.Queue(`INSERT INTO salt_presence SELECT $1, * FROM unnest($2::text[], $3::text[], $4::bigint[]) AS given(minion, address, session)
			WHERE address <> ''`, token, minions, addresses, sessions)
	}
}

// reload takes the other masters' sessions from the table. A move that it overtakes is still in the mail, followed by any later one.
func (p *presence) reload(ctx context.Context, m *Member) error {
	type row struct {
		Master int64
		connection
	}
	var stored []row
	err := attempt(ctx, func(ctx context.Context) error {
		var r row
		rows, _ := m.Store.urgent.Query(ctx, `SELECT master, minion, session, address FROM salt_presence WHERE master <> $1`, m.Store.token.Load()) // rows carries the error
		_, err := pgx.ForEachRow(rows, []any{&r.Master, &r.Minion, &r.Session, &r.Address}, func() error { stored = append(stored, r); return nil })
		return err
	})
	if err != nil {
		return err
	}
	live := map[row]bool{}
	for _, r := range stored {
		live[row{r.Master, connection{Minion: r.Minion}}] = true
	}
	p.mu.RLock()
	for minion, masters := range p.where {
		for master := range masters {
			if ended := (row{master, connection{Minion: minion}}); master != here && !live[ended] {
				stored = append(stored, ended)
			}
		}
	}
	p.mu.RUnlock()
	for _, r := range stored {
		p.move(m, r.Master, r.connection, nil)
	}
	return nil
}

// Present returns the address of each minion that is connected to any master.
func (m *Member) Present() map[wire.MinionID]string {
	m.presence.mu.RLock()
	defer m.presence.mu.RUnlock()
	addresses := make(map[wire.MinionID]string, len(m.presence.where))
	for minion, masters := range m.presence.where {
		_, c := latest(masters)
		addresses[minion] = c.Address
	}
	return addresses
}

func latest(sessions map[int64]connection) (master int64, found connection) {
	for token, c := range sessions {
		if c.Session >= found.Session {
			master, found = token, c
		}
	}
	return master, found
}

// Post implements jobs.Fleet. A frame goes to a minion's latest session; any other is about to end, or is with a master that has died.
func (m *Member) Post(frame wire.Frame, minions ...wire.MinionID) {
	byMaster := map[int64][]connection{}
	m.presence.mu.RLock()
	for _, minion := range minions {
		if master, c := latest(m.presence.where[minion]); c.Address != "" {
			byMaster[master] = append(byMaster[master], c)
		}
	}
	m.presence.mu.RUnlock()
	for master, connections := range byMaster {
		if master != here {
			m.outbox.add(master, letter{Frame: frame, For: connections})
			continue
		}
		for _, c := range connections {
			m.Local.Deliver(frame, c.Minion, c.Session)
		}
	}
}
