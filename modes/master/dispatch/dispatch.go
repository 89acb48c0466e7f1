// Package dispatch is the one way in which work starts on a master. Whoever
// asks, a job is resolved, authorised, logged and stored in that order, and a
// runner or wheel function is authorised and announced.
package dispatch

import (
	"context"
	"errors"
	"sync"

	"salt/modes/config"
	"salt/modes/master/access"
	"salt/modes/master/events"
	"salt/modes/master/internal/audit"
	"salt/modes/master/internal/ledger"
	"salt/modes/master/jobs"
	"salt/modes/master/roster"
	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/secret"
	"salt/state/value"
	"salt/transport/wire"
)

// Dispatcher is made by New, and is safe for concurrent use.
type Dispatcher struct {
	Config  *config.Master
	Host    *function.Host
	Access  *access.Authoriser
	Roster  *roster.Roster
	Jobs    *jobs.Coordinator
	Store   storage.Store
	Bus     *events.Bus
	Secrets *secret.Masker
	Ledger  *ledger.Ledger
	Audit   *audit.Log
	// Present returns the address of each connected minion.
	Present func() map[wire.MinionID]string
	// Runners returns the current registry of runners.
	Runners func() *function.Registry
	Wheel   *function.Registry
	// OverSSH is Publish for the hosts of a roster: the config's, unless another kind is named.
	OverSSH SSHPublisher
	// Lifetime ends when the master stops. Background counts the asynchronous runners that then must end.
	Lifetime   context.Context
	Background sync.WaitGroup
}

// SSHPublisher runs a job over SSH.
type SSHPublisher func(ctx context.Context, who access.Principal, roster string, p wire.Publication, send func(wire.Update) error) error

// Parts are what a Dispatcher is made from. All are needed.
type Parts struct {
	Config  *config.Master
	Host    *function.Host
	Access  *access.Authoriser
	Roster  *roster.Roster
	Jobs    *jobs.Coordinator
	Store   storage.Store
	Bus     *events.Bus
	Secrets *secret.Masker
	Ledger  *ledger.Ledger
	Audit   *audit.Log
	Present func() map[wire.MinionID]string
	Runners func() *function.Registry
	OverSSH SSHPublisher
	Wheel   func(*Dispatcher) []function.Module
}

// New returns the Dispatcher of a master that runs until lifetime ends.
func New(lifetime context.Context, p Parts) *Dispatcher {
	d := &Dispatcher{
		Config: p.Config, Host: p.Host, Access: p.Access, Roster: p.Roster, Jobs: p.Jobs, Store: p.Store, Bus: p.Bus,
		Secrets: p.Secrets, Present: p.Present, Runners: p.Runners, OverSSH: p.OverSSH, Lifetime: lifetime,
		Ledger: p.Ledger, Audit: p.Audit,
	}
	d.Wheel = function.NewRegistry(p.Wheel(d)...)
	return d
}

// Record writes to the audit log what who asked for, and err if that was refused.
func (d *Dispatcher) Record(who access.Principal, action string, job wire.Job, details *value.Dict, err error) {
	d.Audit.Record(audit.Entry{
		User: who.Name, Via: who.Via(), Address: who.Address, Action: action, Job: job, Details: details, Err: err,
	})
}

// Go runs work in the background. The master waits for it before it stops.
func (d *Dispatcher) Go(work func()) { d.Background.Go(work) }

// Watch follows a job that exists.
func (d *Dispatcher) Watch(ctx context.Context, who access.Principal, query wire.WatchQuery, send func(wire.Update) error) error {
	stored, err := d.mayFollow(ctx, who, query, "jobs.watch")
	if err != nil {
		return err
	}
	query.JID = stored.Job.JID
	query.Driver = query.Driver && stored.Job.User == who.Name
	return d.Jobs.Watch(ctx, query, send)
}

// Halt stops a batch for the client that started it.
func (d *Dispatcher) Halt(ctx context.Context, who access.Principal, jid wire.JID, halt jobs.Halt) error {
	_, err := d.mayFollow(ctx, who, wire.WatchQuery{JID: jid}, "batch.stop")
	if err == nil {
		_, err = d.Jobs.Halt(ctx, jid, halt)
	}
	return err
}

func (d *Dispatcher) mayFollow(
	ctx context.Context, who access.Principal, query wire.WatchQuery, runner string,
) (*storage.Job, error) {
	if err := errors.Join(who.MayTarget("follow jobs"), query.JID.Validate()); err != nil {
		return nil, err
	}
	stored, err := d.Store.Load(ctx, query.JID)
	if err == nil && query.Key != "" && stored.Key != query.Key {
		stored, err = d.Jobs.Find(ctx, query.JID, query.Key)
	}
	if errors.Is(err, storage.ErrNotFound) {
		return nil, wire.Errorf(wire.CodeNotFound, "%v", err)
	}
	if err != nil {
		return nil, err
	}
	return stored, who.MayFollow(stored.Job, runner)
}
