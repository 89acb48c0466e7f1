// Package jobs drives every job and batch of a master to its end.
//
// One goroutine feeds what happens to each job's rollout, commits all the
// changes that are waiting as one group, and only then sends, acknowledges or
// announces anything. So "sent" is stored before a job is, a return is stored
// before its minion may forget it, and a restart carries on from the store alone.
// The returns of a job with many targets are stored a share at a time, and other work goes in between.
// While the store fails, new jobs are refused and minions keep their returns.
package jobs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"salt/modes/master/events"
	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/state/secret"
	"salt/transport/wire"
)

// Fleet carries frames to minions. It never waits, and drops what is for a minion that is away.
type Fleet interface {
	Post(frame wire.Frame, minions ...wire.MinionID)
}

// Options are a Coordinator's surroundings.
type Options struct {
	Store storage.Jobs
	// Peers reaches the minions. If it is nil, Fleet does.
	Peers   Peers
	Fleet   Fleet
	Bus     *events.Bus
	Log     *slog.Logger
	Secrets *secret.Masker
	// SealKey seals the arguments of a job that hold secrets.
	SealKey []byte
	// Ended is told of each target's end, once that is stored.
	Ended func(job wire.JID, target rollout.Target)
	// Answered, if set, is told of each minion's return, once that is stored. It must not wait.
	Answered func(job wire.Job, minion wire.MinionID)
	// Revive, if set, must carry on a runner that has written to its journal and lost its master. It must not wait.
	Revive func(*Journal)
	// Cluster is nil for a master that stands alone.
	Cluster Cluster
}

// Coordinator is safe for concurrent use.
type Coordinator struct {
	Options
	ids     wire.JIDSource
	inbox   chan func()
	stopped chan struct{}
	feeds   sync.Map // the *feed of each job that is being driven, by its id
	// awaited keeps each Watched job's *feed for its asker, who would miss its steps if it settled first.
	awaited sync.Map

	// The rest belongs to Run's goroutine.
	ctx      context.Context
	jobs     map[wire.JID]*job
	present  map[wire.MinionID]rollout.Peer
	expected map[wire.MinionID]time.Time // until when a minion that is restarting counts as about to be present
	influx   influx
	backlog  backlog
	damaged  map[wire.JID]bool
	touched  []*job
	changes  []storage.Change
	effects  []effect
	outage   error // why the last commit failed
}

// effect is what may be done once the changes so far are stored.
type effect struct {
	job *job
	do  func()
}

const (
	// groupLimit keeps one commit short enough for the returns in it to be acknowledged promptly.
	groupLimit = 2000
	retryAfter = 500 * time.Millisecond
)

var errStopped = errors.New("the master is stopping")

// New returns a Coordinator that does nothing until Run.
func New(options Options) *Coordinator {
	if options.Peers == nil {
		options.Peers = framesOnly{options.Fleet}
	}
	return &Coordinator{
		Options: options, inbox: make(chan func(), groupLimit), stopped: make(chan struct{}),
		ctx: context.Background(), jobs: map[wire.JID]*job{}, damaged: map[wire.JID]bool{},
		present: map[wire.MinionID]rollout.Peer{}, expected: map[wire.MinionID]time.Time{},
	}
}

// enqueue hands work to Run's goroutine.
func (c *Coordinator) enqueue(work func()) {
	select {
	case c.inbox <- work:
	case <-c.stopped:
	}
}

// ask runs work in Run's goroutine, and waits for it to call reply.
func ask[T any](ctx context.Context, c *Coordinator, work func(reply func(T, error))) (result T, err error) {
	type answer struct {
		result T
		err    error
	}
	answers := make(chan answer, 1)
	c.enqueue(func() {
		work(func(result T, err error) {
			select {
			case answers <- answer{result, err}:
			default:
			}
		})
	})
	select {
	case a := <-answers:
		return a.result, a.err
	case <-c.stopped:
		return result, errStopped
	case <-ctx.Done():
		return result, context.Cause(ctx)
	}
}

// Run drives jobs until ctx ends, and commits what it has by then.
func (c *Coordinator) Run(ctx context.Context) {
	defer close(c.stopped)
	c.ctx = context.WithoutCancel(ctx)
	var retry <-chan time.Time
	for ctx.Err() == nil {
		select {
		case work := <-c.inbox:
			work()
		case <-c.backlog.ready():
		case <-retry:
			retry = nil
		case <-ctx.Done():
		}
		for n := 0; n < groupLimit && len(c.inbox) > 0; n++ {
			(<-c.inbox)()
		}
		c.obeyAll(c.backlog.next()...)
		if retry == nil && !c.settle() {
			retry = time.After(retryAfter)
		}
	}
	for retry == nil && c.backlog.ready() != nil {
		if c.obeyAll(c.backlog.next()...); !c.settle() {
			break
		}
	}
	for _, j := range c.jobs {
		j.release()
	}
}

// settle advances every job that something happened to, commits, and acts. It reports whether the store took it.
func (c *Coordinator) settle() bool {
	if c.outage != nil {
		if !c.commit() {
			return false
		}
		c.excuse()
	}
	touched := c.touched
	c.touched = nil
	for _, j := range touched {
		if j.touched = false; c.jobs[j.id()] == j {
			c.advance(j)
		}
	}
	return c.commit()
}

func (c *Coordinator) commit() bool {
	for len(c.changes) > 0 {
		err := c.Store.Commit(c.ctx, c.changes)
		if err == nil {
			break
		}
		taken, isTaken := errors.AsType[*storage.TakenError](err)
		if !isTaken {
			c.commitFailed(err)
			return false
		}
		c.changes = slices.DeleteFunc(c.changes, func(change storage.Change) bool {
			return change.JID == taken.JID && change.Create != nil && !change.Delete
		})
		j := c.jobs[taken.JID]
		c.drop(j)
		j.submitted(taken)
	}
	if c.outage != nil {
		c.Log.Warn("the store is working again")
		c.tellTrouble(nil)
	}
	effects := c.effects
	c.changes, c.effects, c.outage = nil, nil, nil
	for _, e := range effects {
		if e.job == nil || !e.job.dropped {
			e.do()
		}
	}
	return true
}

// commitFailed keeps the changes for another try, but withdraws the jobs that nobody has been promised yet.
func (c *Coordinator) commitFailed(err error) {
	if c.outage == nil {
		c.Log.Error("cannot write to the store; refusing new jobs until that is mended", "error", err)
	}
	c.outage = fmt.Errorf("the master cannot write to its store: %w", err)
	for i, change := range c.changes {
		if j := c.jobs[change.JID]; j != nil && change.Create != nil && !change.Delete {
			// The commit may have got through unseen, so the job is deleted rather than left out.
			c.changes[i] = storage.Change{JID: change.JID, Create: change.Create, Delete: true}
			c.drop(j)
			j.submitted(c.outage)
		}
	}
	c.tellTrouble(c.outage)
}

func (c *Coordinator) tellTrouble(err error) {
	for _, j := range c.jobs {
		j.feed.setTrouble(err)
	}
}

func (c *Coordinator) touch(j *job) {
	if !j.touched {
		j.touched = true
		c.touched = append(c.touched, j)
	}
}

func (c *Coordinator) later(j *job, do func()) { c.effects = append(c.effects, effect{j, do}) }

// drop forgets a job here; its watchers go on from the store.
func (c *Coordinator) drop(j *job) {
	j.dropped = true
	j.release()
	delete(c.jobs, j.id())
	c.feeds.Delete(j.id())
	j.feed.abandon()
}

// Recover takes up stored jobs that are open. A master that stands alone expects a synchronous client back; in a cluster, that client's master is gone.
func (c *Coordinator) Recover(jids []wire.JID) {
	c.enqueue(func() {
		for _, jid := range jids {
			if c.jobs[jid] != nil || c.damaged[jid] {
				continue
			}
			j, err := c.load(jid)
			if err == nil && c.Cluster == nil {
				c.recover(j, true)
			} else if err != nil && c.Cluster == nil || errors.Is(err, storage.ErrDamaged) { // a cluster offers the job again
				c.damaged[jid] = true
				c.Log.Error("cannot carry on with a job", "jid", jid, "error", err)
			}
		}
	})
}

func (c *Coordinator) recover(j *job, expectClient bool) {
	for _, minion := range j.rollout.Active() {
		if j.state.Notes > 0 && c.Revive != nil {
			c.Revive(&Journal{c, j})
		} else if j.record.Origin == storage.Runner {
			c.interrupt(j, minion, "the master restarted while it ran")
		} else if c.isPresent(j.record, minion) {
			c.rejoin(j, minion, false)
		}
	}
	if j.state.Watched && expectClient {
		j.awaitClient = time.AfterFunc(clientPatience, func() { c.enqueue(func() { c.haltIfUnwatched(j) }) })
	} else {
		j.state.Watched = false
	}
}

// load returns a job, taking it from the store if it is not being driven. Its next advance lets go of it if nothing is left to do.
func (c *Coordinator) load(jid wire.JID) (*job, error) {
	if j := c.jobs[jid]; j != nil {
		return j, nil
	}
	if c.outage != nil {
		return nil, c.outage
	}
	if c.Cluster != nil {
		if err := c.Cluster.Claim(c.ctx, jid); err != nil {
			return nil, err
		}
	}
	stored, err := c.Store.Load(c.ctx, jid)
	if err != nil {
		return nil, err
	}
	j, err := c.adopt(stored)
	if err == nil {
		j.feed.seed(stored)
		if c.Cluster != nil && stored.State.Open {
			c.recover(j, false) // a return may bring a job here before Recover does
		}
	}
	return j, err
}
