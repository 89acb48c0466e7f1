package minion

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"salt/modes/minion/spool"
	"salt/state/function"
	"salt/state/proc"
	"salt/transport/link"
	"salt/transport/wire"
)

const (
	// briefJob is how long a read-only job may go unrecorded. If a crash forgets it, running it again does no harm.
	briefJob = 100 * time.Millisecond
	// ackPatience is how long the return of such a job waits in memory alone, as a master that is busy with a whole fleet needs.
	ackPatience = 3 * time.Second
	// remembered is how many acknowledged jobs are kept in mind, against a delayed repeat.
	remembered = 256
)

// interruption is why a job was cut short, and the first signal that its processes get.
type interruption struct {
	why    string
	signal syscall.Signal
}

func (i interruption) Error() string          { return i.why }
func (i interruption) Signal() syscall.Signal { return i.signal }

// running is a job under way.
type running struct {
	job    wire.Job
	cancel context.CancelCauseFunc
	done   chan struct{}
	record proc.Tracker
	groups sync.Map
}

func (r *running) Started(group int) {
	r.groups.Store(group, true)
	r.record.Started(group)
}

func (r *running) Ended(group int) {
	r.groups.Delete(group)
	r.record.Ended(group)
}

// held is a return that its master has not acknowledged.
type held struct {
	unspooled *wire.Return // the return itself, while the spool does not have it
	sentAt    time.Time
	acked     chan struct{}
	// writing is set while the job's goroutine may still write its files, and so must be the one to remove them.
	writing bool
}

// table is every job of a daemon, from its arrival until its master has stored its return.
type table struct {
	*agent
	spool   *spool.Spool
	worked  func()
	workers sync.WaitGroup
	// stopping is closed when the daemon begins to shut down.
	stopping chan struct{}

	mu         sync.Mutex
	running    map[spool.Key]*running
	held       map[spool.Key]*held
	recent     []spool.Key
	outboxes   map[string]*link.Outbox // by master
	closed     bool
	turnedAway bool // a job came while it was closed
	whenIdle   func()
}

func newTable(a *agent, s *spool.Spool, left []spool.Key, worked func()) *table {
	t := &table{
		agent: a, spool: s, worked: worked, stopping: make(chan struct{}),
		running: map[spool.Key]*running{}, held: map[spool.Key]*held{}, outboxes: map[string]*link.Outbox{},
	}
	for _, key := range left {
		t.held[key] = &held{acked: make(chan struct{})}
	}
	return t
}

// start runs a job unless it has been seen before. It returns a channel that closes
// when the job ends, or nil. A job that comes as the table closes is sent again later.
func (t *table) start(key spool.Key, job wire.Job, report bool) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.turnedAway = t.turnedAway || t.closed
	if t.closed || t.running[key] != nil || t.held[key] != nil || slices.Contains(t.recent, key) {
		return nil
	}
	return t.startLocked(&suspension{table: t, key: key, kept: suspended{Job: job, Report: report}})
}

func (t *table) startLocked(s *suspension) <-chan struct{} {
	key, job, report := s.key, s.kept.Job, s.kept.Report
	ctx, cancel := context.WithCancelCause(context.WithValue(context.Background(), preferredMaster{}, key.Master))
	r := &running{job: job, cancel: cancel, done: make(chan struct{}), record: t.spool.Tracker(key)}
	t.running[key] = r
	t.workers.Go(func() {
		defer t.worked()
		defer cancel(nil)
		ret, marked := t.run(ctx, key, r, s)
		if s.outlasts(errors.Is(context.Cause(ctx), proc.ErrShutdown)) {
			close(r.done)
			return // it stays marked, and is running as far as its master knows
		}
		t.copyToReturners(job, ret)
		t.finish(key, r, ret, marked, report && t.uplink != nil)
	})
	return r.done
}

func (t *table) run(ctx context.Context, key spool.Key, r *running, s *suspension) (ret wire.Return, marked bool) {
	mark := sync.OnceValue(func() error { return t.spool.MarkStarted(key) })
	if t.readOnly(r.job) {
		later := time.AfterFunc(briefJob, func() { _ = mark() })
		defer func() { marked = !later.Stop() && mark() == nil }()
	} else if err := mark(); err != nil {
		message := fmt.Sprintf("ERROR: the job was not run, because its start could not be recorded: %v", err)
		return wire.Return{JID: key.JID, Retcode: 1, Value: wire.PackText(message)}, false
	}
	journal, err := s.journal()
	if err != nil {
		return wire.Interruption(key.JID, err.Error()), true
	}
	h := hooks{tracker: r, journal: journal, progress: func(p function.Progress) { t.sendProgress(key, p) }}
	if !r.job.Progress {
		h.progress = occasionally(h.progress)
	}
	outcome := t.execute(ctx, r.job, h)
	if cause := context.Cause(ctx); cause != nil {
		return wire.Interruption(key.JID, cause.Error()), true
	}
	return outcome.Return(key.JID), true
}

func (t *table) readOnly(job wire.Job) bool {
	mayChange := func(call wire.Call) bool { return !t.changesNothing(call.Function) }
	return len(job.Returners) == 0 && !slices.ContainsFunc(job.Calls, mayChange)
}

// finish sends the return first, since writing it first would only delay it, and then spools it.
func (t *table) finish(key spool.Key, r *running, ret wire.Return, marked, report bool) {
	if key.Master == "" {
		own := t.masked(r.job)
		ret.Own = &own
	}
	h := &held{unspooled: &ret, acked: make(chan struct{}), writing: true}
	t.mu.Lock()
	delete(t.running, key)
	close(r.done)
	t.checkIdleLocked()
	if report {
		t.held[key] = h
	}
	t.mu.Unlock()
	if !report {
		t.spool.Forget(key)
		return
	}
	t.send(key, h)
	if !marked {
		select {
		case <-h.acked:
			return
		case <-t.stopping:
		case <-time.After(ackPatience):
		}
	}
	err := t.spool.Keep(key, ret)

	t.mu.Lock()
	defer t.mu.Unlock()
	h.writing = false
	switch {
	case t.held[key] != h:
		t.spool.Forget(key)
	case err == nil:
		h.unspooled = nil
	case key.Master == "" && len(t.outboxes) == 0:
		// A schedule goes on making returns for as long as the outage lasts, so memory cannot hold them either.
		t.host.Log.Error("dropped the return of a scheduled job", "jid", key.JID, "error", err)
		delete(t.held, key)
		t.spool.Forget(key)
	default:
		t.host.Log.Error("a return is held in memory only, and a restart would lose it", "jid", key.JID, "error", err)
	}
}

// send posts a held return, if its master is connected.
func (t *table) send(key spool.Key, h *held) {
	t.mu.Lock()
	outbox, unspooled := t.outboxLocked(key.Master), h.unspooled
	h.sentAt = time.Now()
	t.mu.Unlock()
	if outbox == nil {
		return
	}
	if unspooled == nil {
		ret, err := t.spool.Load(key)
		if errors.Is(err, fs.ErrNotExist) {
			ret = wire.Interruption(key.JID, "the minion restarted while it ran")
		} else if err != nil {
			t.host.Log.Error("a spooled return is lost", "error", err)
			ret = wire.Interruption(key.JID, "its return was lost: "+err.Error())
		}
		if unspooled = &ret; err != nil && key.Master == "" {
			t.acknowledge(key)
			return
		}
	}
	if frame, err := wire.Encode(wire.KindReturn, unspooled); err == nil {
		outbox.Post(frame)
	}
}

func (t *table) outboxLocked(master string) *link.Outbox {
	for name, outbox := range t.outboxes {
		if name == master || master == "" {
			return outbox
		}
	}
	return nil
}

// occasionally passes on only the latest news, twice a second. That serves a watcher who comes later, and costs a quick run nothing.
func occasionally(send func(function.Progress)) func(function.Progress) {
	var latest atomic.Pointer[function.Progress]
	return func(p function.Progress) {
		if latest.Swap(&p) == nil {
			time.AfterFunc(500*time.Millisecond, func() { send(*latest.Swap(nil)) })
		}
	}
}

// sendProgress drops news rather than let it queue up ahead of returns.
func (t *table) sendProgress(key spool.Key, p function.Progress) {
	t.mu.Lock()
	outbox := t.outboxes[key.Master]
	t.mu.Unlock()
	if outbox != nil && outbox.Backlog() < 256 {
		if frame, err := wire.Encode(wire.KindProgress, wire.Progress{JID: key.JID, Progress: p}); err == nil {
			outbox.Post(frame)
		}
	}
}

// acknowledge forgets a job whose return the master has stored.
func (t *table) acknowledge(key spool.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held[key] == nil {
		key.Master = ""
	}
	h := t.held[key]
	if h == nil {
		return
	}
	delete(t.held, key)
	close(h.acked)
	t.recent = append(t.recent[max(0, len(t.recent)-remembered+1):], key)
	if !h.writing {
		t.spool.Forget(key)
	}
}

// known lists the jobs of a master that are running or held.
func (t *table) known(master string) []wire.JID {
	t.mu.Lock()
	defer t.mu.Unlock()
	var jids []wire.JID
	for key := range t.running {
		if key.Master == master {
			jids = append(jids, key.JID)
		}
	}
	for key := range t.held {
		if key.Master == master {
			jids = append(jids, key.JID)
		}
	}
	return jids
}

// attach sends a master's returns through outbox, until detach.
func (t *table) attach(master string, outbox *link.Outbox) (detach func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.outboxes[master] = outbox
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.outboxes[master] == outbox {
			delete(t.outboxes, master)
		}
	}
}

// overdue returns the held returns for a master that were last sent before the given time.
func (t *table) overdue(master string, before time.Time) map[spool.Key]*held {
	t.mu.Lock()
	defer t.mu.Unlock()
	due := map[spool.Key]*held{}
	for key, h := range t.held {
		if (key.Master == master || key.Master == "") && h.sentAt.Before(before) {
			due[key] = h
		}
	}
	return due
}

// jobs returns the running jobs, oldest first.
func (t *table) jobs() []*running {
	t.mu.Lock()
	defer t.mu.Unlock()
	var jobs []*running
	for _, r := range t.running {
		jobs = append(jobs, r)
	}
	slices.SortFunc(jobs, func(a, b *running) int { return a.job.JID.Time().Compare(b.job.JID.Time()) })
	return jobs
}

func (t *table) find(jid wire.JID) *running {
	for _, r := range t.jobs() {
		if r.job.JID == jid {
			return r
		}
	}
	return nil
}

// closeWhenIdle closes the table at the first moment that no job runs, and then calls idle.
func (t *table) closeWhenIdle(idle func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.whenIdle = idle
	t.checkIdleLocked()
}

// reopen undoes closeWhenIdle, with undo for what its idle did. It reports whether a job was turned away meanwhile.
func (t *table) reopen(undo func()) (turnedAway bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	undo()
	turnedAway = t.turnedAway
	t.closed, t.turnedAway, t.whenIdle = false, false, nil
	return turnedAway
}

func (t *table) checkIdleLocked() {
	if t.whenIdle != nil && len(t.running) == 0 {
		t.closed = true
		t.whenIdle()
	}
}

// shutDown interrupts every job, and gives them and the masters a bounded time to settle their returns.
func (t *table) shutDown() {
	const jobPatience, masterPatience = 8 * time.Second, time.Second
	close(t.stopping)
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	for _, r := range t.jobs() {
		r.cancel(proc.ErrShutdown)
	}
	settled := make(chan struct{})
	go func() { t.workers.Wait(); close(settled) }()
	select {
	case <-settled:
	case <-time.After(jobPatience):
	}
	var acks []chan struct{}
	t.mu.Lock()
	for key, h := range t.held {
		if t.outboxLocked(key.Master) != nil {
			acks = append(acks, h.acked)
		}
	}
	t.mu.Unlock()
	for patience := time.After(masterPatience); len(acks) > 0; acks = acks[1:] {
		select {
		case <-acks[0]:
		case <-patience:
			return
		}
	}
}
