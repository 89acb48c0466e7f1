package dispatch

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"salt/modes/invoke"
	"salt/modes/logging"
	"salt/modes/master/access"
	"salt/modes/master/jobs"
	"salt/modes/master/roster"
	"salt/modes/master/storage"
	"salt/state/value"
	"salt/transport/wire"
)

// noMatch is Salt's message for a target that matches nothing.
const noMatch = "No minions matched the target. No command was sent, no jid was assigned."

// MaxCalls is how many functions one job may have.
const MaxCalls = 1000

// Preview returns the minions that a target matches, among those that who may address.
func (d *Dispatcher) Preview(ctx context.Context, who access.Principal, target wire.Target) ([]wire.MinionID, error) {
	if err := who.MayTarget("list minions"); err != nil {
		return nil, err
	}
	matched, _, err := d.Roster.ResolveAmong(ctx, target, who.Addressable)
	if err != nil {
		return nil, err
	}
	return who.Addressable(ctx, matched)
}

// Publish starts a job. Unless it is asynchronous, it then sends what happens until the job is settled.
// A publication that proposes a JID starts one job, however often it comes.
func (d *Dispatcher) Publish(
	ctx context.Context, who access.Principal, p wire.Publication, send func(wire.Update) error,
) error {
	opening, err := d.publish(ctx, who, p, send)
	d.recordJob(who, p, opening, err)
	if err == nil {
		return d.follow(ctx, p, opening, send)
	}
	if wire.CodeOf(err) == wire.CodeDenied {
		d.Host.Log.Warn("refused a job", "error", err)
	}
	return err
}

func (d *Dispatcher) recordJob(who access.Principal, p wire.Publication, opening wire.Update, err error) {
	details := value.NewDict("minions", len(opening.Targets))
	if p.Batch != nil {
		details.Set("batch", p.Batch.Size)
	}
	job := withGates(p)
	job.JID, job.Calls = opening.JID, job.Calls[:min(len(job.Calls), MaxCalls)]
	d.Record(who, "job", job, details, err)
}

// PublishFor is Publish for the master's own automation, which does not wait for the job.
func (d *Dispatcher) PublishFor(ctx context.Context, user string, p wire.Publication) error {
	p.Async = true
	return d.Publish(ctx, d.Access.Master(user), p, func(wire.Update) error { return nil })
}

// publish returns once the job is stored.
func (d *Dispatcher) publish(
	ctx context.Context, who access.Principal, p wire.Publication, send func(wire.Update) error,
) (opening wire.Update, _ error) {
	if err := screen(ctx, who, p); err != nil {
		return opening, err
	}
	proposed := p.Job.JID != ""
	if !proposed {
		p.Job.JID = d.Jobs.NextID()
	}
	p.Requester, p.Job.User = wire.Requester{}, who.Name
	p.Job.Peer = peerOf(who)
	encoded, err := wire.Marshal(p)
	if err != nil {
		return opening, err
	}
	key := d.Jobs.Key(encoded)

	if proposed {
		earlier, err := d.findRepeated(ctx, p.Job.JID, key)
		if err != nil {
			return opening, err
		}
		if earlier != nil {
			return jobs.Opening(earlier), nil
		}
	}
	request, err := d.plan(ctx, who, p)
	if err != nil {
		return opening, err
	}
	request.Key = key
	if err := send(wire.Update{JID: p.Job.JID, Key: key}); err != nil {
		return opening, err
	}
	jid, err := d.start(ctx, request)
	if err != nil {
		return opening, err
	}
	return wire.Update{JID: jid, Targets: request.Targets, Missing: request.Missing, Batch: request.Batch != nil}, nil
}

// findRepeated returns nil if no job has the key, and it is safe to start one under the proposed id.
func (d *Dispatcher) findRepeated(ctx context.Context, proposed wire.JID, key string) (*storage.Job, error) {
	if proposed.Time().IsZero() {
		return nil, wire.Errorf(wire.CodeInvalid, "%.40q is not a job id, which is a time in 20 digits", proposed)
	}
	earlier, err := d.Jobs.Find(ctx, proposed, key)
	if !errors.Is(err, storage.ErrNotFound) {
		return earlier, err
	}
	// An older job may have run and been pruned, and one in the future would never be.
	const skew = time.Minute
	oldest := min(time.Hour, cmp.Or(d.Config.KeepJobs, time.Hour))
	if age := time.Since(proposed.Time()); age > oldest || age < -skew {
		return nil, wire.Errorf(wire.CodeInvalid, "the job id %s is not a UTC time of the last %v", proposed, oldest)
	}
	return nil, nil
}

func (d *Dispatcher) start(ctx context.Context, request jobs.Request) (wire.JID, error) {
	jid, fresh, err := d.Jobs.Start(ctx, request)
	if job := request.Job; fresh {
		d.Host.Log.Log(ctx, logging.Audit, "published", "jid", jid, "user", job.User,
			"fun", value.Str(invoke.Functions(job)), "tgt", value.Str(job.Target.Expression.Value()),
			"minions", len(request.Targets))
	}
	return jid, err
}

func (d *Dispatcher) follow(
	ctx context.Context, p wire.Publication, opening wire.Update, send func(wire.Update) error,
) error {
	if p.Async {
		return send(opening)
	}
	return d.Jobs.Watch(ctx, wire.WatchQuery{JID: opening.JID, Progress: p.Job.Progress, Driver: true}, send)
}

// screen refuses what could be allowed on no minion, before any work is spent on its target.
func screen(ctx context.Context, who access.Principal, p wire.Publication) error {
	if len(p.Job.Calls) == 0 || p.Job.Calls[0].Function == "" {
		return wire.Errorf(wire.CodeInvalid, "a job needs a function")
	}
	if err := who.MayTarget("run " + p.Job.Calls[0].Function); err != nil {
		return err
	}
	if len(p.Job.Calls) > MaxCalls {
		return wire.Errorf(wire.CodeInvalid, "a job may have at most %d functions", MaxCalls)
	}
	return who.MayPublish(ctx, withGates(p), nil)
}

// withGates returns the job with every function that the publication could have a minion run.
func withGates(p wire.Publication) wire.Job {
	if p.Batch != nil {
		p.Job.Calls = slices.Concat(p.Job.Calls, p.Batch.Gates.Calls())
	}
	return p.Job
}

func (d *Dispatcher) plan(
	ctx context.Context, who access.Principal, p wire.Publication,
) (request jobs.Request, err error) {
	if who.IsPeer() {
		if p.Job.Target, err = roster.ForMinion(p.Job.Target); err != nil {
			return request, err
		}
	}
	request = jobs.Request{
		Job: p.Job, Grace: cmp.Or(p.Timeout, d.Config.Timeout) + d.Config.GatherTimeout,
		WaitOffline: p.WaitOffline, Watched: !p.Async,
	}
	request.Targets, request.Missing, err = d.Roster.ResolveAmong(ctx, p.Job.Target, who.Addressable)
	if err != nil {
		return request, err
	}
	if err := who.MayPublish(ctx, withGates(p), request.Targets); err != nil {
		return request, err
	}
	if p.Subset > 0 {
		request.Targets, request.Missing = d.subset(request.Targets, p.Subset), nil
	}
	if p.Batch != nil && len(request.Targets) >= p.Batch.From {
		request.Batch = p.Batch
	}
	if len(request.Targets) == 0 {
		return request, wire.Errorf(wire.CodeNoMatch, noMatch)
	}
	if batch := request.Batch; batch != nil && batch.Gates != nil && batch.Gates.By != "" {
		request.Domains, err = d.domains(ctx, batch.Gates.By, request.Targets)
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
	return collect(ctx, func() bool { return false }, func(ctx context.Context, send func(wire.Update) error) error {
		return d.Publish(ctx, d.Access.Master(user), p, send)
	})
}

// collect halts a batch when ctx ends, unless leaves says that someone else will follow it.
func collect(
	ctx context.Context, leaves func() bool, follow func(context.Context, func(wire.Update) error) error,
) (*wire.Tally, error) {
	watching, vanish := context.WithCancelCause(context.WithoutCancel(ctx))
	defer vanish(nil)
	defer context.AfterFunc(ctx, func() {
		if leaves() {
			vanish(context.Canceled)
		}
		vanish(wire.ErrBroken)
	})()
	tally := &wire.Tally{}
	err := follow(watching, func(update wire.Update) error {
		tally.Results = append(tally.Results, tally.Take(update).Results...)
		return nil
	})
	return tally, cmp.Or(context.Cause(ctx), err)
}

// peerOf returns the minion that a principal is, or "". Its name alone could be a user's.
func peerOf(who access.Principal) wire.MinionID {
	if !who.IsPeer() {
		return ""
	}
	return wire.MinionID(who.Name)
}
