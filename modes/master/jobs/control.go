package jobs

import (
	"context"
	"errors"
	"time"

	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/state/function"
	"salt/transport/wire"
)

// clientPatience is how long, after a restart, a synchronous batch goes on without its client.
const clientPatience = 30 * time.Second

// Halt is an order to stop a batch. With Kill, the jobs in flight are ended too.
type Halt struct {
	Reason string `msgpack:"reason"`
	Kill   bool   `msgpack:"kill,omitempty"`
}

// Halt stops a batch, and reports whether it was running.
func (c *Coordinator) Halt(ctx context.Context, jid wire.JID, halt Halt) (bool, error) {
	return c.order(ctx, Order{JID: jid, Halt: &halt})
}

// Resume goes on with a halted batch, and reports whether it was one. One that is reverted stays halted.
func (c *Coordinator) Resume(ctx context.Context, jid wire.JID) (bool, error) {
	return c.order(ctx, Order{JID: jid, Resume: true})
}

func (c *Coordinator) order(ctx context.Context, order Order) (bool, error) {
	before, err := c.Store.Load(ctx, order.JID)
	if errors.Is(err, storage.ErrNotFound) || err == nil && !before.Batch() {
		return false, nil
	}
	if err != nil || before.State.Revert != "" {
		return false, err
	}
	done, err := ask(ctx, c, func(reply func(bool, error)) { c.obey(order, reply) })
	if _, forwarded := errors.AsType[*ElsewhereError](err); !forwarded {
		return done, err
	}
	// The driver's answer is the state that it stores.
	ctx, cancel := context.WithTimeoutCause(ctx, 30*time.Second, errors.New("the master that drives this batch did not answer; try again"))
	defer cancel()
	obeyed := func(state storage.State) bool { return (state.Halted == "") == order.Resume }
	for !obeyed(before.State) && pause(ctx) {
		now, err := c.Store.Load(ctx, order.JID)
		if err != nil || obeyed(now.State) || !now.State.Open && !order.Resume {
			return err == nil && obeyed(now.State), err
		}
	}
	return false, context.Cause(ctx)
}

// pause waits between two looks at a job that another master drives, and reports whether ctx is still live.
func pause(ctx context.Context) bool {
	return function.Sleep(ctx, 100*time.Millisecond) == nil
}

func (c *Coordinator) halt(j *job, halt Halt) bool {
	c.touch(j)
	halted := j.rollout.Halt(halt.Reason)
	if active := j.rollout.Active(); halt.Kill && len(active) > 0 {
		j.state.Killed = true
		c.later(j, func() { c.post(wire.KindKill, j.id(), active...) })
	}
	if halt.Kill {
		j.rollout.DropGates(time.Now())
	}
	return halted
}

func (c *Coordinator) resume(j *job) bool {
	c.touch(j)
	resumed := j.state.Revert == "" && j.rollout.Resume(time.Now())
	if resumed {
		j.state.Killed, j.state.Watched = false, false
	}
	return resumed
}

// drive counts a synchronous client as present until release, which halts the batch if it was the last one and vanished.
func (c *Coordinator) drive(jid wire.JID) (release func(vanished bool)) {
	var j *job
	c.enqueue(func() {
		if j = c.jobs[jid]; j != nil {
			j.clients++
		}
	})
	return func(vanished bool) {
		c.enqueue(func() {
			if j != nil {
				if j.clients--; vanished {
					c.haltIfUnwatched(j)
				}
			}
		})
	}
}

func (c *Coordinator) haltIfUnwatched(j *job) {
	if c.jobs[j.id()] == j && j.state.Watched && j.clients == 0 {
		c.halt(j, Halt{Reason: rollout.ReasonInterrupted})
	}
}
