package jobs

import (
	"context"
	"errors"

	"salt/transport/wire"
)

// Cluster shares jobs out among masters, so that each has one driver at a time.
type Cluster interface {
	// Claim makes this master the job's driver until it commits a State that is not
	// open. It fails with an *ElsewhereError while another master drives the job.
	Claim(ctx context.Context, jid wire.JID) error
	// Forward has another master's Coordinator Obey an order; with no master named, every other's. It does not wait.
	Forward(master string, order Order)
	// Overheard reports whether, at the last commit, anyone listened for events on another master.
	Overheard() bool
}

// ElsewhereError names the master that drives a job.
type ElsewhereError struct{ Master string }

func (e *ElsewhereError) Error() string { return "the job is driven by another master" }

// Order is something that only a job's driver can do. Exactly one of its parts is set.
type Order struct {
	JID      wire.JID       `msgpack:"jid"`
	Answer   *Answer        `msgpack:"answer,omitempty"`
	Progress *wire.Progress `msgpack:"progress,omitempty"`
	Halt     *Halt          `msgpack:"halt,omitempty"`
	Resume   bool           `msgpack:"resume,omitempty"`
}

// Obey carries out an order that another master forwarded.
func (c *Coordinator) Obey(order Order) {
	if order.Progress != nil {
		c.relayProgress(*order.Progress)
		return
	}
	c.enqueue(func() {
		if j := c.jobs[order.JID]; order.Answer != nil && j != nil && j.crowded() {
			c.backlog.add(order)
		} else {
			c.obeyAll(order)
		}
	})
}

func (c *Coordinator) obeyAll(orders ...Order) {
	for _, order := range orders {
		c.obey(order, func(bool, error) {})
	}
}

// obey carries out an order or forwards it. Once its effect is stored, reply learns whether it had any.
func (c *Coordinator) obey(order Order, reply func(bool, error)) {
	j, err := c.load(order.JID)
	if elsewhere, ok := errors.AsType[*ElsewhereError](err); ok {
		c.Cluster.Forward(elsewhere.Master, order)
	}
	if err == nil {
		err = c.outage
	}
	if order.Answer != nil {
		c.take(j, order.JID, *order.Answer, err, reply)
		return
	}
	if err != nil {
		reply(false, err)
		return
	}
	var done bool
	if order.Halt != nil {
		done = c.halt(j, *order.Halt)
	} else {
		done = c.resume(j)
	}
	c.later(nil, func() { reply(done, nil) })
}

// Resign lets go of every job and of all that is not yet stored, for a master that has lost its place in the cluster.
func (c *Coordinator) Resign(ctx context.Context) error {
	_, err := ask(ctx, c, func(reply func(struct{}, error)) {
		for _, j := range c.jobs {
			c.drop(j)
			if j.submitted != nil {
				j.submitted(errors.New("the master lost its place in the cluster, and the job may not have started"))
			}
		}
		c.changes, c.effects, c.touched = nil, nil, nil
		reply(struct{}{}, nil)
	})
	return err
}
