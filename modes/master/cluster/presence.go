package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"salt/modes/master/jobs"
	"salt/transport/wire"
)

// here stands for this master among the tokens, whichever it holds at present.
const here = -1

// connection is a minion's session with one master. Without an Address, it has ended.
type connection struct {
	Minion  wire.MinionID `msgpack:"minion"`
	Session int64         `msgpack:"session"`
	Address string        `msgpack:"address,omitempty"`
	// Unspooled is not Spools, so that a master that tells neither is understood.
	Unspooled bool   `msgpack:"unspooled,omitempty"`
	Boot      string `msgpack:"boot,omitempty"`
}

// presence is who is connected where. Letters keep it current, and the table repairs it.
type presence struct {
	stale atomic.Bool
	// ordering is held while the coordinator is told, which may wait on work that needs mu.
	ordering sync.Mutex

	mu    sync.RWMutex
	where map[wire.MinionID]map[int64]connection
	local int // how many of them are connected here
}

// Arrived is Attend for a minion that spools.
func (m *Member) Arrived(minion wire.MinionID, session int64, address string, known []wire.JID) {
	m.Attend(minion, session, address, jobs.Arrival{Guarantees: jobs.Guarantees{Spools: true}, Holds: known})
}

// Attend tells the cluster of a session here.
func (m *Member) Attend(minion wire.MinionID, session int64, address string, arrival jobs.Arrival) {
	c := connection{Minion: minion, Session: session, Address: address, Unspooled: !arrival.Spools, Boot: arrival.Boot}
	m.presence.move(m, here, c, arrival.Holds)
}

// Leaving tells every master of a minion that means to come back.
func (m *Member) Leaving(minion wire.MinionID, leave wire.Leave) {
	m.outbox.add(everyone, letter{Leaving: &leaving{minion, leave}})
	m.Jobs.Leaving(minion, leave)
}

// Left tells the cluster that a minion's session here has ended.
func (m *Member) Left(minion wire.MinionID) {
	m.presence.move(m, here, connection{Minion: minion}, nil)
}

func (p *presence) move(m *Member, master int64, c connection, known []wire.JID) {
	p.ordering.Lock()
	defer p.ordering.Unlock()
	if master == here {
		moved := letter{Moved: &c}
		if c.Unspooled { // any other is simply sent its jobs again
			moved.Holds = known
		}
		m.outbox.add(everyone, moved)
	}
	p.mu.Lock()
	if p.where == nil {
		p.where = map[wire.MinionID]map[int64]connection{}
	}
	if p.where[c.Minion] == nil {
		p.where[c.Minion] = map[int64]connection{}
	}
	_, wasThere := p.where[c.Minion][master]
	p.where[c.Minion][master] = c
	if c.Address == "" {
		delete(p.where[c.Minion], master)
	}
	if master == here && wasThere && c.Address == "" {
		p.local--
	} else if master == here && !wasThere && c.Address != "" {
		p.local++
	}
	_, current := latest(p.where[c.Minion])
	gone := len(p.where[c.Minion]) == 0
	if gone {
		delete(p.where, c.Minion)
	}
	p.mu.Unlock()
	// A minion that has another session may have lost a job with this one, so that counts as arriving too.
	if gone {
		m.Jobs.Left(c.Minion)
	} else {
		promised := jobs.Guarantees{Spools: !current.Unspooled}
		m.Jobs.Attend(c.Minion, jobs.Arrival{Guarantees: promised, Boot: current.Boot, Holds: known})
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
	var minions, addresses, boots []string
	var unspooled []bool
	var sessions []int64
	seen := map[wire.MinionID]bool{}
	for _, l := range slices.Backward(letters) {
		if c := l.Moved; c != nil && !seen[c.Minion] {
			seen[c.Minion] = true
			minions, addresses = append(minions, string(c.Minion)), append(addresses, c.Address)
			sessions = append(sessions, c.Session)
			unspooled, boots = append(unspooled, c.Unspooled), append(boots, c.Boot)
		}
	}
	if minions != nil {
		batch.Queue(`DELETE FROM salt_presence WHERE master = $1 AND minion = ANY($2)`, token, minions)
		batch.Queue(`INSERT INTO salt_presence SELECT $1, *
			FROM unnest($2::text[], $3::text[], $4::bigint[], $5::boolean[], $6::text[]) AS given(minion, address)
			WHERE address <> ''`, token, minions, addresses, sessions, unspooled, boots)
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
		const query = `SELECT master, minion, session, address, unspooled, boot FROM salt_presence WHERE master <> $1`
		rows, _ := m.Store.urgent.Query(ctx, query, m.Store.token.Load()) // rows carries the error
		fields := []any{&r.Master, &r.Minion, &r.Session, &r.Address, &r.Unspooled, &r.Boot}
		_, err := pgx.ForEachRow(rows, fields, func() error { stored = append(stored, r); return nil })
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
		if r.Address == "" { // its master is gone, so it is on its way to another
			m.Jobs.Leaving(r.Minion, wire.Leave{Within: 3 * longestRedial})
		}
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

// Elsewhere returns how many minions are connected only to other masters, and whether minion is connected to any.
func (m *Member) Elsewhere(minion wire.MinionID) (others int, present bool) {
	m.presence.mu.RLock()
	defer m.presence.mu.RUnlock()
	return len(m.presence.where) - m.presence.local, len(m.presence.where[minion]) > 0
}

func latest(sessions map[int64]connection) (master int64, found connection) {
	for token, c := range sessions {
		if c.Session >= found.Session {
			master, found = token, c
		}
	}
	return master, found
}
