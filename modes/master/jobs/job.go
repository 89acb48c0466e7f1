package jobs

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"salt/modes/invoke"
	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/transport/wire"
)

// job is one that is being driven. All but its record and its feed belong to the Coordinator's goroutine.
type job struct {
	record  storage.Record
	message *Message
	rollout *rollout.Rollout
	feed    *feed

	state, stored storage.State
	// created holds the targets until the job's first commit, and submitted hears how that went.
	created   []rollout.Target
	submitted func(error)
	answers   map[wire.MinionID]Answer // taken since the last advance

	touched, dropped           bool
	clients                    int
	timer, awaitClient, prober *time.Timer
}

func (j *job) id() wire.JID { return j.record.Job.JID }

func (j *job) stopTimers() {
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
}

// Submit returns once the job is stored, and its first targets are sent.
// It fails with a *storage.TakenError if the job's id belongs to another.
func (c *Coordinator) Submit(ctx context.Context, request Request) error {
	record := storage.Record{
		Job: invoke.Masked(request.Job, c.Secrets), Origin: request.Origin, Missing: request.Missing, Key: request.Key,
	}
	if !reflect.DeepEqual(record.Job, request.Job) && request.Origin == storage.Published {
		plain, err := wire.Marshal(request.Job)
		if err != nil {
			return err
		}
		record.Sealed = c.sealer().Seal(nil, nil, plain, []byte(request.Job.JID))
	}
	// The job goes ahead whether or not the asker stays, so the asker must learn of it.
	_, err := ask(context.WithoutCancel(ctx), c, func(reply func(struct{}, error)) {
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

func (c *Coordinator) sealer() cipher.AEAD {
	block, _ := aes.NewCipher(c.SealKey) // the key's length is fixed
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}

func (c *Coordinator) create(record storage.Record, request Request) (*job, error) {
	if c.outage != nil {
		return nil, c.outage
	}
	if c.jobs[record.Job.JID] != nil {
		return nil, &storage.TakenError{JID: record.Job.JID}
	}
	now, reachable := time.Now(), 0
	targets := make([]rollout.Target, len(request.Targets))
	for i, minion := range request.Targets {
		targets[i].Minion = minion
		if c.isPresent(record, minion) || request.WaitOffline > 0 || request.Patient || c.isExpected(minion, now) {
			reachable++
		} else {
			targets[i].Status, targets[i].Ended = wire.StatusNotConnected, now
		}
	}
	var err error
	if record.Policy, err = request.policy(reachable, now); err != nil {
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

func (r Request) policy(reachable int, now time.Time) (policy rollout.Policy, err error) {
	if policy.Grace = r.Grace; r.WaitOffline > 0 {
		policy.OfflineUntil = now.Add(r.WaitOffline)
	}
	if r.Batch == nil {
		return policy, nil
	}
	if policy.Steps, err = rollout.ParseSteps(r.Batch.Size, reachable); err != nil {
		return policy, err
	}
	policy.Wait = r.Batch.Wait
	if r.Batch.FailHard {
		policy.Budget, policy.BudgetReason = new(0), rollout.ReasonFailHard
	} else if r.Batch.MaxFail != "" {
		policy.Budget, policy.BudgetReason = new(0), rollout.ReasonMaxFail
		*policy.Budget, err = rollout.ParseBudget(r.Batch.MaxFail, reachable)
	}
	return policy, err
}

// adopt starts to drive a job.
func (c *Coordinator) adopt(stored *storage.Job) (*job, error) {
	j := &job{record: stored.Record, state: stored.State, stored: stored.State, feed: newFeed(stored)}
	real := j.record.Job
	if j.record.Sealed != nil {
		plain, err := c.sealer().Open(nil, nil, j.record.Sealed, []byte(j.id()))
		real = wire.Job{} // or decoding would write through the slices that it shares with the record
		if err := errors.Join(err, wire.Unmarshal(plain, &real)); err != nil {
			return nil, fmt.Errorf("job %s is %w, or was sealed with another master key", j.id(), storage.ErrDamaged)
		}
		invoke.Masked(real, c.Secrets) // to learn its secrets again after a restart
	}
	var err error
	if j.message, err = newMessage(wire.KindJob, real); err != nil {
		return nil, err
	}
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
	counts      rollout.Counts
	before, now storage.State
}

// advance turns what has happened to a job into one change, and the effects that follow it.
func (c *Coordinator) advance(j *job) {
	moves, again := j.rollout.Advance(time.Now())
	j.state.Control, j.state.Open = j.rollout.Control(), !j.rollout.Settled()
	s := step{created: j.created, answers: j.answers, counts: j.rollout.Counts(), before: j.stored, now: j.state}
	change := storage.Change{JID: j.id(), Targets: moves}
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
		} else if target.Status.Ended() {
			s.ended = append(s.ended, target)
		}
	}
	for minion, answer := range s.answers {
		change.Answers = append(change.Answers, storage.Answer{Minion: minion, Data: answer.Data})
	}
	if change.State != nil || len(change.Targets) > 0 {
		c.changes = append(c.changes, change)
	}
	j.created, j.answers, j.stored = nil, nil, j.state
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
		c.Peers.Send(j.message, s.sent...)
		for _, target := range s.ended {
			c.Ended(j.id(), target)
		}
	}
	settled := !s.now.Open && !j.touched
	j.feed.add(s, settled)
	if s.created != nil {
		j.submitted(nil)
	}
	if settled {
		j.stopTimers()
		delete(c.jobs, j.id())
		c.feeds.Delete(j.id())
	}
}
