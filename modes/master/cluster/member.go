package cluster

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"salt/modes/master/events"
	"salt/modes/master/jobs"
	"salt/modes/master/storage"
	"salt/state/function"
	"salt/transport/wire"
)

const (
	// lease is how long a master may be silent before the others take over its jobs.
	lease = 8 * time.Second
	// beat is how often a master renews its lease, and looks for what a lost notification would have told it.
	beat = 500 * time.Millisecond
	// longestRedial is how long a minion that was turned away may wait before it tries again.
	longestRedial = 10 * time.Second
)

// Local is this master's own connections.
type Local interface {
	// Deliver posts a frame to a minion, if it is still connected in that session.
	Deliver(frame wire.Frame, minion wire.MinionID, session int64)
	// Yield closes a minion's session here if it began before the given one elsewhere.
	Yield(minion wire.MinionID, session int64, address string)
	Disconnect(minion wire.MinionID)
}

// Member is one master's place in the cluster. Set the exported fields, then Join and Run.
type Member struct {
	Store *Store
	// Name is for people. Node is the same in each life of this master, and differs from every other's.
	Name, Node string
	Local      Local
	Jobs       *jobs.Coordinator
	Bus        *events.Bus
	Log        *slog.Logger

	presence  presence
	outbox    outbox
	listening listening

	mu          sync.Mutex
	masters     []int64 // the tokens of those that hold a lease, oldest first
	renewed     time.Time
	drivers     map[wire.JID]string // lately seen to drive a job; forgotten at each beat
	steadySince time.Time           // since when the database has answered; zero if it does not
}

// Join takes a lease, in place of any that an earlier life of this master left.
func (m *Member) Join(ctx context.Context) error {
	tokens, err := column[int64](ctx, m.Store.urgent, `WITH earlier AS (DELETE FROM salt_masters WHERE node = $1)
		INSERT INTO salt_masters (node, name, process, expires) VALUES ($1, $2, $3, now() + $4) RETURNING token`, m.Node, m.Name, m.Store.process, lease)
	if err != nil {
		return err
	}
	m.Store.token.Store(tokens[0])
	m.presence.announceAll(m)
	return nil
}

// Run keeps the lease and carries mail until ctx ends, and then gives the lease up so that the others take over at once.
func (m *Member) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	wake := make(chan struct{}, 1)
	forward := m.Bus.Listen(events.Outbound, "*")
	tasks.Go(func() {
		forward.Serve(ctx, "the cluster", func(event wire.Event) { m.outbox.add(everyone, letter{Event: &event}) })
	})
	tasks.Go(func() { m.listen(ctx, wake) })
	tasks.Go(func() { m.readMail(ctx, wake) })
	tasks.Go(func() { m.sendMail(ctx) })
	tasks.Go(func() { m.takeOverJobs(ctx) })
	tasks.Go(func() { m.excuseOutages(ctx) })
	tasks.Go(func() {
		for ok := true; ok; ok = nextBeat(ctx) {
			m.TellListening(ctx)
		}
	})
	for m.keepLease(ctx); nextBeat(ctx); {
		m.keepLease(ctx)
	}
	tasks.Wait()
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = exec(leaving, m.Store.urgent, `DELETE FROM salt_masters WHERE token = $1`, m.Store.token.Load()) // else it expires
}

// nextBeat waits for a beat, and reports whether ctx is still live.
func nextBeat(ctx context.Context) bool { return function.Sleep(ctx, beat) == nil }

func (m *Member) keepLease(ctx context.Context) {
	began := time.Now()
	bounded, cancel := context.WithTimeout(ctx, lease)
	defer cancel()
	err := m.renew(bounded)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.drivers = nil
	switch wasAway := m.steadySince.IsZero(); {
	case err == nil && (wasAway || began.Sub(m.renewed) > lease/2):
		m.steadySince, m.renewed = time.Now(), began
		m.presence.stale.Store(true)
	case err == nil:
		m.renewed = began
	case !wasAway && ctx.Err() == nil:
		m.steadySince = time.Time{}
		m.Log.Error("cannot reach the cluster; refusing new jobs until that is mended", "error", err)
	}
}

func (m *Member) renew(ctx context.Context) error {
	token, pool := m.Store.token.Load(), m.Store.lease
	held, err := column[bool](ctx, pool, `UPDATE salt_masters SET expires = now() + $2 WHERE token = $1 RETURNING true`, token, lease)
	if err == nil && len(held) == 0 {
		m.Log.Warn("this master's lease ran out, and others have taken over its jobs; joining again")
		// The new token must not be usable by work that began under the old one.
		return errors.Join(m.Jobs.Resign(context.WithoutCancel(ctx)), m.Join(context.WithoutCancel(ctx)))
	}
	m.mu.Lock()
	// After an outage every lease looks expired, so the others first get the time to renew theirs.
	judge := !m.steadySince.IsZero() && time.Since(m.steadySince) > lease && time.Since(m.renewed) < lease/2
	m.mu.Unlock()
	if err == nil && judge {
		// A master that hangs in mid-transaction would otherwise hold its fence for ever.
		err = exec(ctx, pool, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity, salt_masters
			WHERE expires < now() AND application_name = process AND usename = current_user;
			DELETE FROM salt_masters WHERE expires < now()`)
	}
	if err != nil {
		return err
	}
	masters, err := column[int64](ctx, pool, `SELECT token FROM salt_masters ORDER BY token`)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Equal(m.masters, masters) {
		m.masters = masters
		m.presence.stale.Store(true)
	}
	return nil
}

// takeOverJobs offers the coordinator each open job that has no other driver. That waits for a busy coordinator, which the lease must not.
func (m *Member) takeOverJobs(ctx context.Context) {
	for ok := true; ok; ok = nextBeat(ctx) {
		// keepLease tells of a database that is away.
		undriven, _ := column[wire.JID](ctx, m.Store.urgent, `SELECT jid FROM salt_jobs WHERE open AND (driver IS NULL OR driver = $1)`, m.Store.token.Load())
		m.Jobs.Recover(undriven)
	}
}

// excuseOutages keeps minions from being given up while the database is away, when no master can let them in.
func (m *Member) excuseOutages(ctx context.Context) {
	var troubled time.Time
	for nextBeat(ctx) {
		m.mu.Lock()
		if !m.renewed.IsZero() && time.Since(m.renewed) > 3*beat {
			troubled = time.Now()
		}
		m.mu.Unlock()
		if time.Since(troubled) < longestRedial {
			m.Jobs.Excuse()
		}
	}
}

// Leads reports whether this is the one master that does what must happen once in the cluster: the oldest, while its lease is sure.
func (m *Member) Leads() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.masters) > 0 && m.masters[0] == m.Store.token.Load() && time.Since(m.renewed) < lease
}

// Claim implements jobs.Cluster.
func (m *Member) Claim(ctx context.Context, jid wire.JID) error {
	m.mu.Lock()
	driver := m.drivers[jid]
	m.mu.Unlock()
	if driver != "" {
		return &jobs.ElsewhereError{Master: driver}
	}
	token := m.Store.token.Load()
	// Reading first spares the usual case, a job driven elsewhere, a write and a wait for its driver's transaction.
	found, err := column[int64](ctx, m.Store.urgent, `SELECT driver FROM salt_jobs WHERE jid = $1 AND driver <> $2`, jid, token)
	if err == nil && len(found) == 0 {
		found, err = column[int64](ctx, m.Store.urgent, `UPDATE salt_jobs SET driver = coalesce(driver, $2) WHERE jid = $1 RETURNING driver`, jid, token)
	}
	switch {
	case err != nil || len(found) > 0 && found[0] == token:
		return err
	case len(found) == 0:
		return storage.ErrNotFound
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.drivers == nil {
		m.drivers = map[wire.JID]string{}
	}
	m.drivers[jid] = strconv.FormatInt(found[0], 10)
	return &jobs.ElsewhereError{Master: m.drivers[jid]}
}

// Forward implements jobs.Cluster. With no master named, the order goes to all.
func (m *Member) Forward(master string, order jobs.Order) {
	token, _ := strconv.ParseInt(master, 10, 64)
	m.outbox.add(token, letter{Order: &order})
}

// Revoke cuts a minion off on the other masters.
func (m *Member) Revoke(minion wire.MinionID) { m.outbox.add(everyone, letter{Revoked: minion}) }

// MasterStatus describes one master for cluster.status.
type MasterStatus struct {
	Token   int64           `salt:"token"`
	Alive   bool            `salt:"alive"`
	Leader  bool            `salt:"leader"`
	Joined  string          `salt:"joined"`
	Jobs    int             `salt:"jobs"`
	Minions []wire.MinionID `salt:"minions"`
}

// Status describes each master, by its name.
func (m *Member) Status(ctx context.Context) (map[string]MasterStatus, error) {
	all := map[string]MasterStatus{}
	return all, attempt(ctx, func(ctx context.Context) error {
		var name string
		var s MasterStatus
		var joined time.Time
		rows, _ := m.Store.pool.Query(ctx, `SELECT name, token, expires > now(), joined, (SELECT count(*) FROM salt_jobs WHERE driver = token AND open),
			ARRAY(SELECT minion FROM salt_presence WHERE master = token ORDER BY minion) FROM salt_masters ORDER BY token`) // rows carries the error
		_, err := pgx.ForEachRow(rows, []any{&name, &s.Token, &s.Alive, &joined, &s.Jobs, &s.Minions}, func() error {
			if _, taken := all[name]; taken {
				name += "#" + strconv.FormatInt(s.Token, 10)
			}
			s.Leader, s.Joined = len(all) == 0, joined.UTC().Format(time.RFC3339)
			all[name], s = s, MasterStatus{}
			return nil
		})
		return err
	})
}
