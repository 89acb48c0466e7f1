package dispatch

import (
	"context"
	"errors"
	"strings"
	"sync"

	"salt/modes/invoke"
	"salt/modes/logging"
	"salt/modes/master/access"
	"salt/modes/master/events"
	"salt/modes/master/jobs"
	"salt/modes/master/roster"
	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

// Run runs a runner or a wheel function for a client, and sends it what happens, masked.
func (d *Dispatcher) Run(ctx context.Context, who access.Principal, call wire.MasterCall, send func(wire.MasterUpdate) error) error {
	if err := who.MayRun(call.Wheel, call.Call); err != nil {
		d.Host.Log.Warn("refused a request", "error", err)
		d.recordRun(who, call, "", err)
		return err
	}
	r := d.newRun(who.Name, call)
	r.exactPillar, r.job.Peer = !who.MayReadPillars(), peerOf(who)
	r.begin(ctx)
	d.recordRun(who, call, r.job.JID, nil)
	if call.Async {
		d.Background.Go(func() { r.execute(d.Lifetime) })
		return send(wire.MasterUpdate{JID: r.job.JID, User: who.Name})
	}
	var sending sync.Mutex // parallel steps report at once
	r.send = func(update wire.MasterUpdate) error {
		sending.Lock()
		defer sending.Unlock()
		return send(update)
	}
	_ = r.send(wire.MasterUpdate{JID: r.job.JID, User: who.Name}) // if the client has gone, ctx says so
	outcome, ret := r.execute(ctx)
	if errors.Is(outcome.Err, errHandedOver) {
		return nil // the client watches the job
	}
	return r.send(wire.MasterUpdate{JID: r.job.JID, User: who.Name, Return: &ret, Raised: outcome.Err != nil})
}

// RunFor runs a runner or a wheel function for the master's own automation, which gets the real value.
func (d *Dispatcher) RunFor(ctx context.Context, user string, call wire.MasterCall) (wire.JID, invoke.Outcome) {
	r := d.newRun(user, call)
	r.begin(ctx)
	d.recordRun(d.Access.Master(user), call, r.job.JID, nil)
	if call.Async {
		d.Background.Go(func() { r.execute(d.Lifetime) })
		return r.job.JID, invoke.Outcome{}
	}
	outcome, _ := r.execute(ctx)
	return r.job.JID, outcome
}

func (d *Dispatcher) recordRun(who access.Principal, call wire.MasterCall, jid wire.JID, err error) {
	action := map[bool]string{false: "runner", true: "wheel"}[call.Wheel]
	d.Record(who, action, wire.Job{JID: jid, Calls: []wire.Call{call.Call}, Orchestration: call.Orchestration}, nil, err)
}

type run struct {
	*Dispatcher
	kind        string // "run" or "wheel", as in its events' tags
	call        wire.MasterCall
	job         wire.Job
	registry    *function.Registry
	stored      bool
	name        wire.MinionID // under which its return is stored
	exactPillar bool
	durable     durable
	send        func(wire.MasterUpdate) error
}

func (d *Dispatcher) newRun(user string, call wire.MasterCall) *run {
	r := &run{Dispatcher: d, kind: "run", call: call, registry: d.Runners()}
	r.send = func(wire.MasterUpdate) error { return nil }
	r.name, r.durable.call = wire.MinionID(d.Host.ID), call.Call
	prefix := "runner."
	if call.Wheel {
		r.registry, r.kind, prefix = d.Wheel, "wheel", "wheel."
	}
	r.job = invoke.Masked(wire.Job{
		JID: d.Jobs.NextID(), User: user, Orchestration: call.Orchestration,
		Calls:  []wire.Call{{Function: prefix + call.Call.Function, Args: call.Call.Args}},
		Target: wire.Target{Kind: "list", Expression: wire.PackText(d.Host.ID)},
	}, d.Secrets)
	return r
}

func (r *run) tag() string { return "salt/" + r.kind + "/" + string(r.job.JID) }

// begin stores a runner as a job, unless it only reads: that would fill the job cache with copies of itself.
func (r *run) begin(ctx context.Context) {
	name := r.call.Call.Function
	f, err := r.registry.Function(name)
	if !r.call.Wheel && (r.registry.MayBorrow(name, false) || err == nil && (!f.ReadOnly || r.call.Async)) {
		request := jobs.Request{Job: r.job, Origin: storage.Runner, Targets: []wire.MinionID{r.name}}
		r.job.JID, r.stored, err = r.Jobs.Start(ctx, request)
		// One that is a step of another ends with its master, as that step does.
		if r.stored && r.job.Orchestration == "" && strings.HasPrefix(f.Name, "state.") {
			r.durable.stored, err = r.Jobs.Journal(context.WithoutCancel(ctx), r.job.JID)
		}
		r.Host.Log.Log(ctx, logging.Audit, "started a runner", "jid", r.job.JID, "user", r.job.User, "fun", name)
		if err != nil {
			r.Host.Log.Warn("a runner is running unrecorded", "jid", r.job.JID, "error", err)
		}
	}
	r.Bus.Publish(r.tag()+"/new", r.eventData())
}

// eventData is the job's record, without its result.
func (r *run) eventData() *value.Dict {
	data := invoke.MasterRecord(r.call, r.job.JID, r.job.User, function.Result{})
	data.Delete("return")
	data.Delete("success")
	if r.job.Orchestration != "" {
		data.Set("orchestration_jid", string(r.job.Orchestration))
	}
	return data
}

type runKey struct{}

// Print shows text to the client of the runner that ctx belongs to, ahead of its return.
func Print(ctx context.Context, text string) error {
	return ctx.Value(runKey{}).(*run).send(wire.MasterUpdate{Output: text})
}

// AsCaller returns a target that the client of the runner that ctx belongs to gave it, as that client may use it.
func AsCaller(ctx context.Context, target wire.Target) (wire.Target, error) {
	if r, ok := ctx.Value(runKey{}).(*run); ok && r.exactPillar {
		return roster.ForMinion(target)
	}
	return target, nil
}

var errHandedOver = errors.New("the orchestration goes on under another master, or when this one is back")

func (r *run) execute(ctx context.Context) (invoke.Outcome, wire.Return) {
	ctx, cancel := context.WithCancel(context.WithValue(ctx, runKey{}, r))
	defer cancel()
	if journal := r.durable.stored; journal != nil {
		defer context.AfterFunc(journal.Driven(), cancel)()
	}
	env := r.Host.NewEnv(function.Job{
		JID: string(r.job.JID), Function: r.call.Call.Function, User: r.job.User, Peer: string(r.job.Peer),
		OrchestrationJID: string(r.job.Orchestration), Progress: r.progress,
	})
	outcome := invoke.Run(ctx, env, r.registry, r.durable.call)
	if r.handedOver() {
		return invoke.Failure(r.call.Call.Function, errHandedOver), wire.Return{}
	}
	masked := outcome
	masked.Value = r.Secrets.Value(outcome.Value)
	ret := masked.Return(r.job.JID)
	if ctx.Err() != nil {
		ret = wire.Interruption(r.job.JID, "its client went away, or the master stopped")
	}
	r.conclude(ctx, ret)
	return outcome, ret
}

// conclude stores and announces how the run ended.
func (r *run) conclude(ctx context.Context, ret wire.Return) {
	if r.stored {
		if err := r.Jobs.Finish(context.WithoutCancel(ctx), r.name, ret); err != nil {
			r.Host.Log.Warn("a runner's return is not stored yet", "jid", r.job.JID, "error", err)
		}
	}
	if tag := r.tag() + "/ret"; r.Bus.Wanted(tag) {
		data := r.eventData()
		data.Update(value.NewDict("return", ret.Value, "success", ret.Retcode == 0))
		// A new private key is for its asker alone.
		if name := r.call.Call.Function; len(ret.Value) > wire.MaxEvent || name == "key.gen" || name == "key.gen_accept" {
			data.Set("return", events.Trimmed)
		}
		r.Bus.Publish(tag, data)
	}
}

func (r *run) progress(p function.Progress) {
	p.ID = r.Secrets.Text(p.ID)
	news := wire.Progress{JID: r.job.JID, Minion: r.name, Progress: p}
	r.Jobs.Progress(news)
	if r.call.Progress {
		_ = r.send(wire.MasterUpdate{Progress: &news}) // if the client has gone, ctx says so
	}
}
