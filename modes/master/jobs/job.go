package jobs

import (
	"context"
	"maps"
	"slices"
	"time"

	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/transport/wire"
)

// job is one that is being driven.
type job struct {
	record  storage.Record
	gates   *wire.Gates // with their secrets
	message *Message
	feed    *feed
	// ctx ends when the job is let go of.
	ctx    context.Context
	cancel context.CancelFunc

	// The rest belongs to the Coordinator's goroutine.
	rollout       *rollout.Rollout
	state, stored storage.State
	// created holds the targets until the job's first commit, and submitted hears how that went.
	created   []rollout.Target
	submitted func(error)

	// These were taken since the last advance. Each of noted waits for notes to be stored.
	answers map[wire.MinionID]Answer
	notes   []storage.Answer
	noted   []func()

	tries        map[wire.MinionID]wire.JID // the check that each minion is running
	reverting    bool                       // a goroutine follows the revert
	revertFailed []wire.MinionID

	touched, dropped           bool
	clients                    int
	timer, awaitClient, prober *time.Timer
}

func (j *job) id() wire.JID { return j.record.Job.JID }

// crowded reports whether the job has so many targets that it gives way to others.
func (j *job) crowded() bool {
	const few = 64
	return len(j.feed.opening.Targets) > few
}

// paceOr returns slow for a crowded job.
func (j *job) paceOr(slow Pace) Pace {
	if j.crowded() {
		return slow
	}
	return Prompt
}

// release ends all that waits on the job.
func (j *job) release() {
	j.cancel()
	for _, timer := range []*time.Timer{j.timer, j.awaitClient, j.prober} {
		if timer != nil {
			timer.Stop()
		}
	}
}

// Request asks for a job whose targets are resolved, allowed and sorted.
type Request struct {
	Job              wire.Job
	Origin           storage.Origin
	Targets, Missing []wire.MinionID
	Grace            time.Duration
	WaitOffline      time.Duration
	Batch            *wire.Batch
	// Watched says that the asker will Watch as the driver.
	Watched bool
	// Key, if set, makes Start safe to repeat.
	Key string
	// Patient gives a target that is away the grace to come, as after a master's restart.
	Patient bool
	// Domains, if any, hold all the targets between them, in the order of their turns.
	Domains []Domain

	given *rollout.Policy // in place of what the rest would make
}

// Submit returns once the job is stored, and its first targets are sent.
// It fails with a *storage.TakenError if the job's id belongs to another.
func (c *Coordinator) Submit(ctx context.Context, request Request) error {
	record, err := c.recordOf(request)
	if err != nil {
		return err
	}
	// The job goes ahead whether or not the asker stays, so the asker must learn of it.
	_, err = ask(context.WithoutCancel(ctx), c, func(reply func(struct{}, error)) {
		j, err := c.create(record, request)
		if err != nil {
			reply(struct{}{}, err)
			return
		}
		if request.Watched {
			c.awaited.Store(j.id(), j.feed)
		}
		j.submitted = func(err error) {
			if err != nil {
				c.awaited.CompareAndDelete(j.id(), j.feed)
			}
			reply(struct{}{}, err)
		}
	})
	return err
}

func (c *Coordinator) create(record storage.Record, request Request) (*job, error) {
	if c.outage != nil {
		return nil, c.outage
	}
	if c.jobs[record.Job.JID] != nil {
		return nil, &storage.TakenError{JID: record.Job.JID}
	}
	if gates := request.gates(); gates != nil && gates.RebootTimeout > 0 {
		if err := c.checkBootIDs(request.Targets); err != nil {
			return nil, err
		}
	}
	now, waits := time.Now(), request.WaitOffline > 0 || request.Patient
	targets := make([]rollout.Target, len(request.Targets))
	for i, minion := range request.Targets {
		targets[i].Minion = minion
		if !c.isPresent(record, minion) && !waits && !c.isExpected(minion, now) {
			targets[i].Status, targets[i].Ended = wire.StatusNotConnected, now
		}
	}
	var err error
	if record.Policy, err = request.policy(targets, now); err != nil {
		return nil, wire.Errorf(wire.CodeInvalid, "%v", err)
	}
	j, err := c.adopt(&storage.Job{Record: record, Targets: slices.Clone(targets)})
	if err == nil {
		j.created, j.state.Watched = targets, request.Watched && record.Batch()
	}
	return j, err
}

func (c *Coordinator) isPresent(record storage.Record, minion wire.MinionID) bool {
	_, present := c.present[minion]
	return present || record.Origin == storage.Runner
}

// adopt starts to drive a job.
func (c *Coordinator) adopt(stored *storage.Job) (*job, error) {
	real, err := c.unseal(stored.Record)
	if err != nil {
		return nil, err
	}
	j := &job{
		record: stored.Record, gates: real.Gates, state: stored.State, stored: stored.State, feed: newFeed(stored),
		tries: map[wire.MinionID]wire.JID{},
	}
	if j.message, err = newMessage(wire.KindJob, real.Job, j.paceOr(Gradual)); err != nil {
		return nil, err
	}
	j.ctx, j.cancel = context.WithCancel(context.Background())
	present := func(minion wire.MinionID) bool { return c.isPresent(j.record, minion) }
	j.rollout = rollout.New(j.record.Policy, j.state.Control, slices.Clone(stored.Targets), present, time.Now())
	j.rollout.Peers = c.present
	if j.record.Origin == storage.Published {
		c.keepProbing(j)
	}
	c.jobs[j.id()] = j
	c.feeds.Store(j.id(), j.feed)
	c.touch(j)
	return j, nil
}

// step is what one advance did to a job.
type step struct {
	created     []rollout.Target // every target, if the job is new
	sent        []wire.MinionID
	ended       []rollout.Target
	answers     map[wire.MinionID]Answer
	checks      []wire.MinionID
	noted       []func()
	counts      rollout.Counts
	before, now storage.State
}

// advance turns what has happened to a job into one change, and the effects that follow it.
func (c *Coordinator) advance(j *job) {
	moves, again := j.rollout.Advance(time.Now())
	if j.rollout.RevertDue() && j.state.Revert == "" {
		j.state.Revert = c.NextID()
	}
	j.state.Control, j.state.Open = j.rollout.Control(), !j.rollout.Settled() || j.state.Reverting()
	s := step{
		created: j.created, answers: j.answers, checks: j.rollout.Checks(), noted: j.noted,
		counts: j.rollout.Counts(), before: j.stored, now: j.state,
	}
	change := storage.Change{JID: j.id(), Targets: moves, Answers: j.notes}
	if s.created != nil {
		change.Create, change.Targets = &j.record, slices.Concat(s.created, moves)
	}
	// In a cluster, a state that is not open also gives up the claim.
	if s.created != nil || s.now != s.before || !s.now.Open && c.Cluster != nil {
		change.State = &s.now
	}
	for _, target := range change.Targets {
		if target.Status == wire.StatusSent {
			s.sent = append(s.sent, target.Minion)
		} else if target.Over() {
			s.ended = append(s.ended, target)
		}
	}
	for minion, answer := range s.answers {
		change.Answers = append(change.Answers, storage.Answer{Minion: minion, Data: answer.Data})
	}
	if change.State != nil || len(change.Targets) > 0 {
		c.changes = append(c.changes, change)
	}
	j.created, j.answers, j.notes, j.noted, j.stored = nil, nil, nil, nil, j.state
	c.later(j, func() { c.act(j, s) })
	c.wakeAt(j, again)
}

func (c *Coordinator) wakeAt(j *job, again time.Time) {
	switch {
	case again.IsZero():
	case j.timer == nil:
		j.timer = time.AfterFunc(time.Until(again), func() { c.enqueue(func() { c.touch(j) }) })
	default:
		j.timer.Reset(time.Until(again))
	}
}

// act does what a stored step calls for.
func (c *Coordinator) act(j *job, s step) {
	if j.record.Origin == storage.Published {
		c.announce(j, s)
		if len(s.answers) > 0 {
			c.postAt(j.paceOr(Lazy), wire.KindAck, j.id(), slices.Collect(maps.Keys(s.answers))...)
		}
		c.Peers.Send(j.message, s.sent...)
		for _, target := range s.ended {
			c.Ended(j.id(), target)
		}
		c.actOnGates(j, s)
	}
	for _, tell := range s.noted {
		tell()
	}
	settled := !s.now.Open && !j.touched
	j.feed.add(s, settled)
	if s.created != nil {
		j.submitted(nil)
	}
	if settled {
		j.release()
		delete(c.jobs, j.id())
		c.feeds.Delete(j.id())
	}
}
