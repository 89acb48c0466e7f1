package dispatch

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"salt/modes/invoke"
	"salt/modes/master/jobs"
	"salt/modes/master/storage"
	"salt/state/engine"
	"salt/state/function"
	"salt/state/sls"
	"salt/state/value"
	"salt/transport/wire"
)

// An orchestration outlives its master by its journal. The master that finds
// it next makes the same call with that journal, and the engine does the rest.

// durable is a run's journal.
type durable struct {
	stored *jobs.Journal // nil if the run ends with its master
	// call is what takes the run up, and past the entries that it begins with.
	call wire.Call
	past []*value.Dict

	taken, written atomic.Bool
}

// Journal returns one for the orchestration that the runner of ctx is about to run. It is nil for an
// orchestration that something else has called, since only making the whole call again takes one up.
func Journal(ctx context.Context) (*engine.Journal, error) {
	r, ok := ctx.Value(runKey{}).(*run)
	if !ok || !strings.HasPrefix(r.call.Call.Function, "state.") || r.durable.taken.Swap(true) {
		return nil, nil
	}
	journal := &engine.Journal{Write: r.write, Repeatable: func(c *sls.Chunk) bool {
		return c.Module == "salt" && (c.Function == "state" || c.Function == "function")
	}}
	return journal, journal.Load(r.durable.past)
}

func (r *run) write(ctx context.Context, entry engine.Entry) error {
	d := &r.durable
	if d.stored == nil {
		return nil
	}
	var kept invoke.Kept
	entries := []*value.Dict{entry.Data}
	if !d.written.Load() { // the engine's first entry, which no other is written beside
		kept.Call, entries = &d.call, append(d.past, entry.Data)
	}
	for _, data := range entries {
		if err := kept.Add(data, r.Secrets); err != nil {
			return err
		}
	}
	encoded, err := wire.Marshal(kept)
	if err != nil {
		return err
	}
	steps := make([]wire.Step, len(entry.News))
	for i, news := range entry.News {
		steps[i] = wire.Step{
			Turn: r.Jobs.Key([]byte(news.Turn)), // a listener's holds its name, which may be secret
			ID:   r.Secrets.Text(news.ID), Function: news.Function, Status: news.Status,
		}
	}
	// The client must know of this before the master can stop with the entry stored.
	if !d.written.Load() {
		_ = r.send(wire.MasterUpdate{JID: r.job.JID, User: r.job.User, Durable: true}) // if it has gone, ctx says so
	}
	if err := d.stored.Write(ctx, encoded, steps...); err != nil {
		return err
	}
	d.written.Store(true)
	return nil
}

// handedOver reports whether the run is being stopped here, to go on elsewhere or later.
func (r *run) handedOver() bool {
	d := &r.durable
	return d.stored != nil && (d.written.Load() && r.Lifetime.Err() != nil || d.stored.Driven().Err() != nil)
}

// readJournal returns the call that takes a stored orchestration up, and its entries.
func (d *Dispatcher) readJournal(
	ctx context.Context, stored *storage.Job,
) (call wire.Call, entries []*value.Dict, _ error) {
	notes, err := d.Jobs.Entries(ctx, stored)
	if err != nil {
		return call, nil, err
	}
	for _, note := range notes {
		var kept invoke.Kept
		if err := wire.Unmarshal(note, &kept); err != nil {
			return call, nil, fmt.Errorf("its journal is %w: %v", storage.ErrDamaged, err)
		}
		if kept.Call != nil {
			call = *kept.Call
		}
		entries = append(entries, kept.Unpack(d.Secrets)...)
	}
	invoke.Masked(wire.Job{Calls: []wire.Call{call}}, d.Secrets) // to learn its secrets again
	return call, entries, nil
}

// Revive carries on, in the background, an orchestration that lost its master.
func (d *Dispatcher) Revive(journal *jobs.Journal) {
	if d.Lifetime.Err() == nil {
		d.Go(func() { d.revive(journal) })
	}
}

func (d *Dispatcher) revive(journal *jobs.Journal) {
	ctx, cancel := context.WithCancel(d.Lifetime)
	defer cancel()
	defer context.AfterFunc(journal.Driven(), cancel)()
	var stored *storage.Job
	if persist(ctx, func() (err error) { stored, err = d.Store.Load(ctx, journal.JID()); return err }) != nil {
		return
	}
	shown := stored.Job.Calls[0]
	shown.Function = strings.TrimPrefix(shown.Function, "runner.")
	r := d.newRun(stored.Job.User, wire.MasterCall{Call: shown})
	r.job, r.name, r.stored = stored.Job, stored.Targets[0].Minion, true
	r.durable.stored = journal
	r.durable.written.Store(true)

	err := persist(ctx, func() (err error) {
		r.durable.call, r.durable.past, err = d.readJournal(ctx, stored)
		return err
	})
	if err != nil && ctx.Err() == nil {
		r.conclude(ctx, wire.Interruption(r.job.JID, "the master restarted, and "+err.Error()))
		return
	}
	d.awaitFleet(ctx)
	if ctx.Err() == nil {
		d.Host.Log.Info("taking up an orchestration", "jid", r.job.JID)
		r.execute(ctx)
	}
}

// persist repeats what only a store that is away can have failed. A runner that
// is not durable is not made to wait, as the store may have been away since it began.
func persist(ctx context.Context, attempt func() error) error {
	if r, ok := ctx.Value(runKey{}).(*run); ok && r.durable.stored == nil {
		return attempt()
	}
	for {
		err := attempt()
		final := wire.CodeOf(err) != "" || errors.Is(err, storage.ErrNotFound) || errors.Is(err, storage.ErrDamaged)
		if err == nil || final || function.Sleep(ctx, 250*time.Millisecond) != nil {
			return err
		}
	}
}

// awaitFleet gives minions the time to find this master, or the next step would take them for gone.
func (d *Dispatcher) awaitFleet(ctx context.Context) {
	// A minion tries again within 5 s, and a batch waits 30 s for whoever started it.
	patience := min(max(d.Config.Timeout+d.Config.GatherTimeout, 6*time.Second), 20*time.Second)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		accepted, err := d.Store.KeyIDs(ctx, wire.Accepted)
		if err == nil && len(d.Present()) >= len(accepted) || function.Sleep(ctx, 200*time.Millisecond) != nil {
			return
		}
	}
}

// Retake has the runner of ctx take up an orchestration that failed, and returns the call to make
// for that, with its registry.
func Retake(ctx context.Context, jid wire.JID) (wire.Call, *function.Registry, error) {
	r, ok := ctx.Value(runKey{}).(*run)
	if !ok || !strings.HasPrefix(r.call.Call.Function, "state.") || r.durable.taken.Load() {
		return wire.Call{}, nil, errors.New("an orchestration is taken up only by a job of its own")
	}
	stored, err := r.Store.Load(ctx, jid)
	switch {
	case err != nil:
		return wire.Call{}, nil, err
	case stored.State.Notes == 0:
		return wire.Call{}, nil, fmt.Errorf("job %s is no orchestration, or it failed before its first step", jid)
	case stored.State.Open:
		return wire.Call{}, nil, fmt.Errorf("the orchestration is still running; follow it with jobs.watch %s", jid)
	case !stored.Targets[0].Failed():
		return wire.Call{}, nil, fmt.Errorf("the orchestration %s succeeded, so there is nothing to take up", jid)
	}
	call, entries, err := r.readJournal(ctx, stored)
	if err != nil {
		return call, nil, err
	}
	r.durable.call = call
	r.durable.past, err = engine.WithoutFailures(entries)
	return call, r.registry, err
}
