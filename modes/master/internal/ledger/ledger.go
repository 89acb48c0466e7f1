// Package ledger is what a master learns from state runs: whether each minion
// has drifted, and what was changed on it. Both outlast the job cache.
//
// It reads a return only once that is stored, and so masked, and never holds up a
// job. A reading sees every return that this master had stored before it began. A
// master that is killed may lose its last moment's notes, which the next run makes up for.
package ledger

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"salt/modes/master/events"
	"salt/modes/master/storage"
	"salt/state/function"
	"salt/transport/wire"
)

// Store is the part of a master's store that a Ledger uses.
type Store interface {
	storage.Records
	Returns(ctx context.Context, jid wire.JID, of []wire.MinionID, receive func(wire.MinionID, wire.Return) error) error
}

// Ledger is safe for concurrent use.
type Ledger struct {
	store Store
	bus   *events.Bus
	log   *slog.Logger
	wake  chan struct{}
	// writing is held while records are read and replaced.
	writing sync.Mutex

	mu      sync.Mutex
	waiting []arrivals
}

// arrivals are returns of one job that came in a row.
type arrivals struct {
	job     wire.Job
	at      time.Time
	minions []wire.MinionID
}

const (
	// gathering lets a fleet's returns share their commits.
	gathering = 250 * time.Millisecond
	retryWait = 5 * time.Second
	// groupLimit bounds the returns that are in memory, and in one commit.
	groupLimit = 500
)

// New returns a Ledger, which stores what it is told only in Run and before a reading.
func New(store Store, bus *events.Bus, log *slog.Logger) *Ledger {
	return &Ledger{store: store, bus: bus, log: log, wake: make(chan struct{}, 1)}
}

// Note is told that a minion's return is stored. It does not wait.
func (l *Ledger) Note(job wire.Job, minion wire.MinionID) {
	if !slices.ContainsFunc(job.Calls, runsStates) {
		return
	}
	now := time.Now()
	// A scheduled run may have waited in the minion's spool for days.
	if started := job.JID.Time(); job.Schedule != "" && now.Sub(started) > time.Hour {
		now = started
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.waiting) - 1
	if last < 0 || l.waiting[last].job.JID != job.JID || len(l.waiting[last].minions) == groupLimit {
		l.waiting, last = append(l.waiting, arrivals{job: job, at: now}), last+1
	}
	l.waiting[last].minions = append(l.waiting[last].minions, minion)
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func runsStates(call wire.Call) bool {
	name, isState := strings.CutPrefix(call.Function, "state.")
	return isState && slices.Contains([]string{
		"apply", "test", "highstate", "top", "sls", "sls_id", "single", "high", "template", "template_str", "run_request",
	}, name)
}

// Run stores what is noted until ctx ends, and then what is left.
func (l *Ledger) Run(ctx context.Context) {
	var retry <-chan time.Time
	for ctx.Err() == nil {
		select {
		case <-l.wake:
			_ = function.Sleep(ctx, gathering)
		case <-retry:
		case <-ctx.Done():
		}
		if err := l.settle(context.WithoutCancel(ctx)); err != nil {
			l.log.Error("cannot store drift and changes yet", "error", err)
			retry = time.After(retryWait)
		}
	}
}

// settle keeps what it could not store for its next call.
func (l *Ledger) settle(ctx context.Context) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	waiting := l.waiting
	l.waiting = nil
	l.mu.Unlock()
	for len(waiting) > 0 {
		n, size := 0, 0
		for ; n < len(waiting) && size < groupLimit; n++ {
			size += len(waiting[n].minions)
		}
		if err := l.enter(ctx, waiting[:n]); err != nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.waiting = append(waiting, l.waiting...)
			return err
		}
		waiting = waiting[n:]
	}
	return nil
}

// catchUp precedes a reading, which must work while the store cannot be written. Run reports that.
func (l *Ledger) catchUp(ctx context.Context) { _ = l.settle(context.WithoutCancel(ctx)) }

// enter may be repeated.
func (l *Ledger) enter(ctx context.Context, group []arrivals) error {
	drift, history := l.draftOf(storage.Drift), l.draftOf(storage.Changes)
	var shifts []shift
	for _, arrived := range group {
		var runs []run
		calls := classify(arrived.job)
		err := l.store.Returns(ctx, arrived.job.JID, arrived.minions, func(minion wire.MinionID, ret wire.Return) error {
			runs = append(runs, runsOf(arrived, calls, minion, ret)...)
			return nil
		})
		if err != nil && !errors.Is(err, storage.ErrNotFound) && !errors.Is(err, storage.ErrDamaged) {
			return err
		}
		for _, r := range runs {
			moved, err := enterDrift(ctx, drift, r)
			if err := errors.Join(err, enterChanges(ctx, history, r)); err != nil {
				return err
			}
			shifts = append(shifts, moved...)
		}
	}
	if err := history.commit(ctx); err != nil {
		return err
	}
	if err := drift.commit(ctx); err != nil {
		return err
	}
	for _, s := range shifts {
		l.announce(s)
	}
	return nil
}

// Forget drops a minion's records, so that a later one with its id inherits nothing.
func (l *Ledger) Forget(ctx context.Context, id wire.MinionID) error {
	l.catchUp(ctx)
	l.writing.Lock()
	defer l.writing.Unlock()
	history := l.draftOf(storage.Changes)
	err := history.groups.ScanPrefix(ctx, storage.Changes, indexKey(id), func(key string, _ []byte) {
		history.records[key] = nil
	})
	return errors.Join(err, history.commit(ctx), l.store.Put(ctx, storage.Drift, string(id), nil))
}

// draft is the records of one table that are about to be written together.
type draft struct {
	store   Store
	groups  storage.Groups
	table   storage.Table
	records map[string][]byte
}

func (l *Ledger) draftOf(table storage.Table) draft {
	return draft{l.store, storage.GroupsOf(l.store), table, map[string][]byte{}}
}

// read takes a damaged record for none, so that it is replaced.
func read[T any](ctx context.Context, d draft, key string) (record T, err error) {
	data, drafted := d.records[key]
	if !drafted {
		data, err = d.store.Get(ctx, d.table, key)
	}
	return decode[T](data), err
}

func decode[T any](data []byte) (record T) {
	var decoded T
	if data == nil || wire.Unmarshal(data, &decoded) != nil {
		return record
	}
	return decoded
}

func write[T any](d draft, key string, record T) (err error) {
	d.records[key], err = wire.Marshal(record)
	return err
}

func (d draft) commit(ctx context.Context) error {
	if len(d.records) == 0 {
		return nil
	}
	return d.groups.PutAll(ctx, d.table, d.records)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
