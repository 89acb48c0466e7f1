package cluster

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"salt/modes/master/jobs"
	"salt/state/function"
	"salt/transport/wire"
)

// everyone addresses all other masters.
const everyone = 0

// letter is one thing that a master tells another.
// Exactly one part is set, and a master passes over one that it does not know.
type letter struct {
	Frame   []byte        `msgpack:"frame,omitempty"`
	For     []connection  `msgpack:"for,omitempty"` // whom Frame is for
	Pace    jobs.Pace     `msgpack:"pace,omitempty"`
	Order   *jobs.Order   `msgpack:"order,omitempty"`
	Event   *wire.Event   `msgpack:"event,omitempty"`
	Moved   *connection   `msgpack:"moved,omitempty"`
	Holds   []wire.JID    `msgpack:"holds,omitempty"` // the jobs that Moved runs
	Probe   *probe        `msgpack:"probe,omitempty"`
	Leaving *leaving      `msgpack:"leaving,omitempty"`
	Revoked wire.MinionID `msgpack:"revoked,omitempty"`
}

// parcel is a row of the mailbox.
type parcel struct {
	From    int64    `msgpack:"from"`
	Letters []letter `msgpack:"letters"`
}

const (
	// maxWaiting bounds the bytes that wait while the database is away. What is dropped, minions and drivers send again.
	maxWaiting = 64 << 20
	// mailPage bounds what one reading of the mailbox takes.
	mailPage = 64
)

type outbox struct {
	once sync.Once
	wake chan struct{}

	mu      sync.Mutex
	letters map[int64][]letter
	bytes   int
	dropped bool
}

func (o *outbox) woken() chan struct{} {
	o.once.Do(func() { o.wake = make(chan struct{}, 1) })
	return o.wake
}

func nudge(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (l letter) size() int {
	size := 100 + len(l.Frame) + 50*len(l.For)
	if l.Probe != nil {
		size += 50 * len(l.Probe.For)
	}
	if l.Event != nil {
		size += len(l.Event.Data)
	}
	if l.Order != nil && l.Order.Answer != nil {
		size += len(l.Order.Answer.Data)
	}
	return size
}

func (o *outbox) add(to int64, l letter) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.letters == nil {
		o.letters = map[int64][]letter{}
	}
	if o.bytes > maxWaiting && l.Moved == nil {
		o.dropped = true
		return
	}
	o.letters[to], o.bytes = append(o.letters[to], l), o.bytes+l.size()
	nudge(o.woken())
}

func (o *outbox) take() (letters map[int64][]letter, dropped bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	letters, dropped = o.letters, o.dropped
	o.letters, o.bytes, o.dropped = nil, 0, false
	return letters, dropped
}

// sendMail stores all that is waiting in one transaction, and tries again until it is stored or the lease is gone.
func (m *Member) sendMail(ctx context.Context) {
	for {
		select {
		case <-m.outbox.woken():
		case <-ctx.Done():
			return
		}
		letters, dropped := m.outbox.take()
		token := m.Store.token.Load()
		for m.post(ctx, token, letters) != nil && nextBeat(ctx) {
			if m.Store.token.Load() != token {
				m.presence.announceAll(m)
				break
			}
		}
		if dropped {
			m.presence.announceAll(m)
			m.presence.stale.Store(true)
		}
		_ = function.Sleep(ctx, linger(letters)) // the next turn notices the end
	}
}

// linger is how long to let mail gather after these letters. A transaction costs far more than a letter,
// so a fleet's mail goes in large parcels, while that of one minion waits for nothing.
func linger(letters map[int64][]letter) time.Duration {
	const few, perMinion, longest = 4, 200 * time.Microsecond, 10 * time.Millisecond
	minions := 0
	for _, sent := range letters {
		for _, l := range sent {
			minions += max(len(l.For), 1)
		}
	}
	return min(time.Duration(max(minions-few, 0))*perMinion, longest)
}

func (m *Member) post(ctx context.Context, token int64, letters map[int64][]letter) error {
	batch := &pgx.Batch{}
	batch.Queue(`SELECT salt_fence($1)`, token)
	queuePresence(batch, token, letters[everyone])
	// Broadcasts go first, so that a minion's arrival is known before its returns are.
	for _, to := range slices.Sorted(maps.Keys(letters)) {
		body, err := wire.Marshal(parcel{From: token, Letters: letters[to]})
		if err != nil {
			return err
		}
		batch.Queue(`INSERT INTO salt_mail (master, body) SELECT token, $3 FROM salt_masters
			WHERE token = $2 OR $2 = 0 AND token <> $1 FOR KEY SHARE`, token, to, body)
	}
	batch.Queue(`SELECT pg_notify('salt_mail', $1)`, addressees(letters))
	return send(ctx, m.Store.urgent, batch)
}

// addressees is a notification's payload: the tokens that have mail, or nothing if all have.
func addressees(letters map[int64][]letter) (payload string) {
	if _, all := letters[everyone]; all {
		return ""
	}
	for token := range letters {
		payload += strconv.FormatInt(token, 10) + " "
	}
	return payload
}

func isFor(payload string, token int64) bool {
	return payload == "" || slices.Contains(strings.Fields(payload), strconv.FormatInt(token, 10))
}

// listen turns notifications into wake-ups. Losing some costs only a beat's delay.
func (m *Member) listen(ctx context.Context, wake chan struct{}) {
	for ok := true; ok; ok = nextBeat(ctx) {
		session, end := context.WithCancel(ctx)
		go func() {
			select {
			case <-m.Store.moved:
				end()
			case <-session.Done():
			}
		}()
		m.listenOnce(session, wake)
		end()
	}
}

func (m *Member) listenOnce(ctx context.Context, wake chan struct{}) {
	conn, err := pgx.ConnectConfig(ctx, m.Store.pool.Config().ConnConfig)
	if err != nil {
		return
	}
	news := &pgconn.Notification{}
	for _, err = conn.Exec(ctx, `LISTEN salt_mail`); err == nil; news, err = conn.WaitForNotification(ctx) {
		if isFor(news.Payload, m.Store.token.Load()) {
			nudge(wake)
		}
	}
	_ = conn.Close(ctx)
}

// readMail deletes a parcel only after acting on it, in the same round trip that reads the next ones.
func (m *Member) readMail(ctx context.Context, wake chan struct{}) {
	var handled []int64
	for ctx.Err() == nil {
		token, batch := m.Store.token.Load(), &pgx.Batch{}
		var ids []int64
		var parcels []parcel
		if len(handled) > 0 {
			batch.Queue(`DELETE FROM salt_mail WHERE master = $1 AND id = ANY($2)`, token, handled)
		}
		batch.Queue(`SELECT id, body FROM salt_mail WHERE master = $1 ORDER BY id LIMIT $2`, token, mailPage).Query(func(rows pgx.Rows) error {
			var id int64
			var body []byte
			_, err := pgx.ForEachRow(rows, []any{&id, &body}, func() error {
				var p parcel
				m.complain(wire.Unmarshal(body, &p))
				ids, parcels = append(ids, id), append(parcels, p)
				return nil
			})
			return err
		})
		if send(ctx, m.Store.urgent, batch) != nil {
			nextBeat(ctx)
			continue
		}
		handled = ids
		for _, p := range parcels {
			for _, l := range p.Letters {
				m.open(p.From, l)
			}
		}
		if m.presence.stale.Swap(false) && m.presence.reload(ctx, m) != nil {
			m.presence.stale.Store(true)
		}
		if len(ids) < mailPage {
			waiting, cancel := context.WithTimeout(ctx, beat)
			select {
			case <-wake:
			case <-waiting.Done():
			}
			cancel()
		}
	}
}

func (m *Member) complain(err error) {
	if err != nil {
		m.Log.Error("dropped damaged mail from another master", "error", err)
	}
}

func (m *Member) open(from int64, l letter) {
	switch {
	case l.Order != nil:
		m.Jobs.Obey(*l.Order)
	case l.Event != nil:
		m.Bus.Relay(*l.Event)
	case l.Moved != nil:
		m.presence.move(m, from, *l.Moved, l.Holds)
		if l.Moved.Address != "" {
			m.Local.Yield(l.Moved.Minion, l.Moved.Session, l.Moved.Address)
		}
	case l.Revoked != "":
		m.Local.Disconnect(l.Revoked)
	case l.Probe != nil:
		m.takeProbe(from, *l.Probe)
	case l.Leaving != nil:
		m.Jobs.Leaving(l.Leaving.Minion, l.Leaving.Leave)
	case l.Frame != nil:
		message := jobs.MessageOf(l.Frame)
		message.Pace = l.Pace
		m.deliver(message, l.For)
	}
}
