package jobs

import (
	"context"
	"errors"
	"slices"
	"sync"

	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/transport/wire"
)

// entry is one step of a job as its watchers see it. The returns themselves stay in the store,
// so a watcher that does not read costs nothing.
type entry struct {
	ended []rollout.Target
	sent  []wire.MinionID
}

// feed is the history of a job that is being driven.
type feed struct {
	opening wire.Update

	mu                 sync.Mutex
	entries            []entry
	state              storage.State
	trouble            string
	settled, abandoned bool
	changed            chan struct{}
	progress           map[chan wire.Progress]bool
}

// Opening is the update that names a job's targets.
func Opening(stored *storage.Job) wire.Update {
	update := wire.Update{JID: stored.Job.JID, Batch: stored.Batch(), Missing: stored.Missing, Targets: make([]wire.MinionID, len(stored.Targets))}
	for i, target := range stored.Targets {
		update.Targets[i] = target.Minion
	}
	return update
}

func newFeed(stored *storage.Job) *feed {
	return &feed{opening: Opening(stored), changed: make(chan struct{}), progress: map[chan wire.Progress]bool{}}
}

// since returns what has happened to the stored targets beyond what seen says, and brings that up to date.
func since(stored *storage.Job, seen map[wire.MinionID]wire.Status) (e entry) {
	for _, target := range stored.Targets {
		status := target.Status
		if target.Gate.Holds() {
			status = wire.StatusSent
		}
		if seen[target.Minion] == status {
			continue
		}
		seen[target.Minion] = status
		if status.Ended() {
			e.ended = append(e.ended, target)
		} else {
			e.sent = append(e.sent, target.Minion)
		}
	}
	return e
}

func (f *feed) change(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit()
	close(f.changed)
	f.changed = make(chan struct{})
}

func (f *feed) seed(stored *storage.Job) {
	f.change(func() { f.entries = []entry{since(stored, map[wire.MinionID]wire.Status{})} })
}

func (f *feed) add(s step, settled bool) {
	f.change(func() {
		f.state, f.settled = s.now, settled
		if len(s.ended)+len(s.sent) > 0 {
			f.entries = append(f.entries, entry{s.ended, s.sent})
		}
	})
}

func (f *feed) abandon() { f.change(func() { f.abandoned = true }) }

func (f *feed) setTrouble(err error) {
	f.change(func() {
		f.trouble = ""
		if err != nil {
			f.trouble = err.Error()
		}
	})
}

// Progress passes news of a state run to the job's watchers, dropping it for any that is behind.
func (c *Coordinator) Progress(news wire.Progress) {
	if !c.relayProgress(news) && c.Cluster != nil {
		c.Cluster.Forward("", Order{JID: news.JID, Progress: &news})
	}
}

func (c *Coordinator) relayProgress(news wire.Progress) (driven bool) {
	found, driven := c.feeds.Load(news.JID)
	if !driven {
		return false
	}
	f := found.(*feed)
	if _, isTarget := slices.BinarySearch(f.opening.Targets, news.Minion); !isTarget {
		return true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for watcher := range f.progress {
		select {
		case watcher <- news:
		default:
		}
	}
	return true
}

// Watch sends a job's targets, then all that has happened and happens to it, until it is settled.
// A watcher may hear of one thing twice. If ctx ends with wire.ErrBroken, a driver has vanished.
func (c *Coordinator) Watch(ctx context.Context, query wire.WatchQuery, send func(wire.Update) error) (err error) {
	if query.Driver {
		release := c.drive(query.JID)
		defer func() { release(errors.Is(err, wire.ErrBroken) || errors.Is(context.Cause(ctx), wire.ErrBroken)) }()
	}
	w := watcher{Coordinator: c, jid: query.JID, exists: query.Driver, send: send, seen: map[wire.MinionID]wire.Status{}}
	for {
		settled := false
		if f := c.feedFor(query); f != nil {
			settled, err = w.followFeed(ctx, f, query.Progress)
		} else {
			settled, err = w.readStore(ctx)
		}
		if settled || err != nil {
			return err
		}
		if !pause(ctx) {
			return context.Cause(ctx)
		}
	}
}

func (c *Coordinator) feedFor(query wire.WatchQuery) *feed {
	if query.Driver {
		if f, found := c.awaited.LoadAndDelete(query.JID); found {
			return f.(*feed)
		}
	}
	if f, found := c.feeds.Load(query.JID); found {
		return f.(*feed)
	}
	return nil
}

type watcher struct {
	*Coordinator
	jid     wire.JID
	exists  bool // the job is known to be stored, so a store that fails is waited for
	send    func(wire.Update) error
	opened  bool
	trouble string // as last told
	notes   int    // how many of a runner's were told of
	seen    map[wire.MinionID]wire.Status
}

func (w *watcher) open(update wire.Update) error {
	if w.opened {
		return nil
	}
	w.opened, w.exists = true, true
	return w.send(update)
}

func (w *watcher) tellTrouble(trouble string) error {
	if trouble == w.trouble {
		return nil
	}
	w.trouble = trouble
	return w.send(wire.Update{Trouble: trouble})
}

func (w *watcher) readStore(ctx context.Context) (settled bool, err error) {
	stored, err := w.Store.Load(ctx, w.jid)
	if err != nil && w.exists && !useless(err) {
		return false, w.tellTrouble("the master cannot read its store: " + err.Error()) // it will be back
	}
	if err != nil {
		return false, err
	}
	if err := w.open(Opening(stored)); err != nil {
		return false, err
	}
	if err := w.tellSteps(ctx, stored.State); err != nil {
		return false, err
	}
	if err := w.tell(ctx, since(stored, w.seen)); err != nil || stored.State.Open {
		return false, err
	}
	return true, w.conclude(ctx, stored.State)
}

func (w *watcher) tellSteps(ctx context.Context, state storage.State) error {
	if state.Notes <= w.notes {
		return nil
	}
	steps, err := w.Steps(ctx, w.jid, w.notes, state.Notes)
	if stored := err == nil; !stored { // they come with the next, if the store is back by then
		return nil
	}
	w.notes = state.Notes
	return w.send(wire.Update{Steps: steps})
}

// conclude sends the last update.
func (w *watcher) conclude(ctx context.Context, state storage.State) error {
	last := wire.Update{Halted: state.Halted}
	for state.Reverted && last.Reverted == nil {
		stored, err := w.Store.Load(ctx, w.jid)
		if err == nil {
			last.Reverted, err = w.RevertReport(ctx, stored)
		}
		if err != nil && (useless(err) || !pause(ctx)) {
			return err
		}
	}
	return w.send(last)
}

func (w *watcher) followFeed(ctx context.Context, f *feed, wantProgress bool) (bool, error) {
	var progress chan wire.Progress
	if wantProgress {
		progress = make(chan wire.Progress, 4096)
		f.change(func() { f.progress[progress] = true })
		defer f.change(func() { delete(f.progress, progress) })
	}
	err := w.open(f.opening)
	for told := 0; err == nil; {
		f.mu.Lock()
		entries, state, settled, abandoned := f.entries[told:], f.state, f.settled, f.abandoned
		trouble, changed := f.trouble, f.changed
		f.mu.Unlock()
		told += len(entries)
		err = errors.Join(w.tellTrouble(trouble), w.tellProgress(progress, nil), w.tellSteps(ctx, state))
		for i := 0; i < len(entries) && err == nil; i++ {
			err = w.tell(ctx, entries[i])
		}
		if err != nil || abandoned {
			break
		}
		if settled {
			return true, w.conclude(ctx, state)
		}
		select {
		case <-changed:
		case news := <-progress:
			err = w.tellProgress(progress, []wire.Progress{news})
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return false, err
}

func (w *watcher) tellProgress(waiting chan wire.Progress, news []wire.Progress) error {
	for range len(waiting) {
		news = append(news, <-waiting)
	}
	if len(news) == 0 {
		return nil
	}
	return w.send(wire.Update{Progress: news})
}

// tell sends an entry, in as many updates as keep each one small.
func (w *watcher) tell(ctx context.Context, e entry) error {
	var update wire.Update
	var answered []wire.MinionID
	gated := map[wire.MinionID]rollout.Target{}
	for _, target := range e.ended {
		if target.Gate != rollout.Ungated {
			gated[target.Minion] = target
		}
		if target.Status.Answered() {
			answered = append(answered, target.Minion)
		} else {
			update.Results = append(update.Results, wire.Result{Minion: target.Minion, Status: target.Status})
		}
	}
	var size int
	var unsent error
	take := func(minion wire.MinionID, ret wire.Return) error {
		result := wire.ResultOf(minion, ret)
		result.Health = w.healthOf(ctx, gated[minion])
		answered, update.Results = answered[1:], append(update.Results, result)
		size += len(ret.Value)
		if size > 256<<10 || result.Health != nil && result.Health.Last != nil {
			unsent, update, size = w.send(update), wire.Update{}, 0
		}
		return unsent
	}
	for w.Store.Returns(ctx, w.jid, answered, take) != nil && unsent == nil {
		if !pause(ctx) { // the store will be back
			return context.Cause(ctx)
		}
	}
	if update.Sent = e.sent; unsent != nil || len(update.Results)+len(update.Sent) == 0 {
		return unsent
	}
	return w.send(update)
}
