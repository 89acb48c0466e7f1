// Package dispatch is the one way in which work starts on a master. Whoever
// asks, a job is resolved, authorised, logged and stored in that order, and a
// runner or wheel function is authorised and announced.
package dispatch

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"

	"salt/modes/config"
	"salt/modes/invoke"
	"salt/modes/logging"
	"salt/modes/master/access"
	"salt/modes/master/events"
	"salt/modes/master/jobs"
	"salt/modes/master/roster"
	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/secret"
	"salt/state/value"
	"salt/transport/wire"
)

// Dispatcher is safe for concurrent use once its fields are set.
type Dispatcher struct {
	Config  *config.Master
	Host    *function.Host
	Access  *access.Authoriser
	Roster  *roster.Roster
	Jobs    *jobs.Coordinator
	Store   storage.Store
	Bus     *events.Bus
	Secrets *secret.Masker
	// Present returns the address of each connected minion.
	Present func() map[wire.MinionID]string
	// Runners returns the current registry of runners.
	Runners func() *function.Registry
	Wheel   *function.Registry
	// Lifetime ends when the master stops. Background counts the asynchronous runners that then must end.
	Lifetime   context.Context
	Background sync.WaitGroup

	jids wire.JIDSource
}

// noMatch is Salt's message for a target that matches nothing.
const noMatch = "No minions matched the target. No command was sent, no jid was assigned."

// Preview returns the minions that a target matches.
func (d *Dispatcher) Preview(ctx context.Context, who access.Principal, target wire.Target) ([]wire.MinionID, error) {
	if err := who.MayTarget("list minions"); err != nil {
		return nil, err
	}
	matched, _, err := d.Roster.Resolve(ctx, target)
	return matched, err
}

// Publish starts a job. Unless it is asynchronous, it then sends what happens until the job is settled.
func (d *Dispatcher) Publish(ctx context.Context, who access.Principal, p wire.Publication, send func(wire.Update) error) error {
	request, err := d.plan(ctx, who, p)
	if wire.CodeOf(err) == wire.CodeDenied {
		d.Host.Log.Warn("refused a job", "error", err)
	}
	if err != nil {
		return err
	}
	job := &request.Job
	job.JID, job.User = d.jids.Next(), who.Name
	if err := send(wire.Update{JID: job.JID}); err != nil {
		return err
	}
	if err := d.Jobs.Submit(ctx, request); err != nil {
		return err
	}
	d.Host.Log.Log(ctx, logging.Audit, "published", "jid", job.JID, "user", who.Name, "fun", value.Str(invoke.Functions(*job)),
		"tgt", value.Str(job.Target.Expression.Value()), "minions", len(request.Targets))
	if p.Async {
		return send(wire.Update{JID: job.JID, Targets: request.Targets, Missing: request.Missing, Batch: request.Batch != nil})
	}
	return d.Jobs.Watch(ctx, wire.WatchQuery{JID: job.JID, Progress: job.Progress, Driver: true}, send)
}

func (d *Dispatcher) plan(ctx context.Context, who access.Principal, p wire.Publication) (request jobs.Request, err error) {
	if len(p.Job.Calls) == 0 || p.Job.Calls[0].Function == "" {
		return request, wire.Errorf(wire.CodeInvalid, "a job needs a function")
	}
	if err := who.MayTarget("run " + p.Job.Calls[0].Function); err != nil {
		return request, err
	}
	if who.IsPeer() {
		if p.Job.Target, err = roster.ForMinion(p.Job.Target); err != nil {
			return request, err
		}
	}
	request = jobs.Request{
		Job: p.Job, Grace: cmp.Or(p.Timeout, d.Config.Timeout) + d.Config.GatherTimeout,
		WaitOffline: p.WaitOffline, Watched: !p.Async,
	}
	if request.Targets, request.Missing, err = d.Roster.Resolve(ctx, p.Job.Target); err != nil {
		return request, err
	}
	if err := who.MayPublish(ctx, p.Job, request.Targets); err != nil {
		return request, err
	}
	if p.Subset > 0 {
		request.Targets, request.Missing = d.subset(request.Targets, p.Subset), nil
	}
	if p.Batch != nil && len(request.Targets) >= p.Batch.From {
		request.Batch = p.Batch
	}
	if len(request.Targets) == 0 {
		err = wire.Errorf(wire.CodeNoMatch, noMatch)
	}
	return request, err
}

// subset chooses at random among the minions that can answer.
func (d *Dispatcher) subset(matched []wire.MinionID, n int) []wire.MinionID {
	present := d.Present()
	chosen := slices.DeleteFunc(matched, func(id wire.MinionID) bool { return present[id] == "" })
	rand.Shuffle(len(chosen), func(i, j int) { chosen[i], chosen[j] = chosen[j], chosen[i] })
	chosen = chosen[:min(n, len(chosen))]
	slices.Sort(chosen)
	return chosen
}

// Collect publishes a job for the master itself, and returns its results in the order in which they came.
// If ctx ends first, a batch is halted.
func (d *Dispatcher) Collect(ctx context.Context, user string, p wire.Publication) (*wire.Tally, error) {
	watching, vanish := context.WithCancelCause(context.WithoutCancel(ctx))
	defer vanish(nil)
	defer context.AfterFunc(ctx, func() { vanish(wire.ErrBroken) })()
	tally := &wire.Tally{}
	err := d.Publish(watching, d.Access.Master(user), p, func(update wire.Update) error {
		tally.Results = append(tally.Results, tally.Take(update).Results...)
		return nil
	})
	return tally, cmp.Or(context.Cause(ctx), err)
}

// Watch follows a job that exists.
func (d *Dispatcher) Watch(ctx context.Context, who access.Principal, query wire.WatchQuery, send func(wire.Update) error) error {
	stored, err := d.mayFollow(ctx, who, query.JID, "jobs.watch")
	if err != nil {
		return err
	}
	query.Driver = query.Driver && stored.Job.User == who.Name
	return d.Jobs.Watch(ctx, query, send)
}

// Halt stops a batch for the client that started it.
func (d *Dispatcher) Halt(ctx context.Context, who access.Principal, jid wire.JID, halt jobs.Halt) error {
	_, err := d.mayFollow(ctx, who, jid, "batch.stop")
	if err == nil {
		_, err = d.Jobs.Halt(ctx, jid, halt)
	}
	return err
}

func (d *Dispatcher) mayFollow(ctx context.Context, who access.Principal, jid wire.JID, runner string) (*storage.Job, error) {
	if err := errors.Join(who.MayTarget("follow jobs"), jid.Validate()); err != nil {
		return nil, err
	}
	stored, err := d.Store.Load(ctx, jid)
	if errors.Is(err, storage.ErrNotFound) {
		return nil, wire.Errorf(wire.CodeNotFound, "%v", err)
	}
	if err != nil {
		return nil, err
	}
	return stored, who.MayFollow(stored.Job, runner)
}
