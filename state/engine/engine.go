// Package engine runs a plan.
//
// A state starts only after the states that it depends on have ended. In a dry
// run no plan is applied. A state that panics fails alone. A state's umask and
// user reach no other state. Run returns only when every state that it started
// has ended. Admit lets one run at a time onto a machine, under locks that end
// with their holder.
package engine

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"salt/state/function"
	"salt/state/sls"
	"salt/state/value"
)

// Options shape a run. Whether it is a dry run is in its Env.
type Options struct {
	Mock     bool // call no state
	Failhard bool // for the states that do not say
	Events   bool // fire an event as each state ends
	// Pillar is how reload_pillar compiles the pillar again.
	Pillar function.PillarRequest
}

// Report is what a run did.
type Report struct {
	Returns *value.Dict // by tag, in the order in which the states started
	Failed  bool
}

type settings struct {
	MaxParallel      int         `arg:"state_max_parallel"`
	LockSaltenv      bool        `arg:"lock_saltenv"`
	GlobalConditions value.Value `arg:"global_state_conditions"`
}

// run is one run's state. Only the goroutine that called Run changes it.
type run struct {
	Options
	settings settings
	env      *function.Env
	registry *function.Registry // the Host's when the run last looked
	disabled []string           // globs of state functions
	allLows  func() []*value.Dict
	pauses   string
	unpaused time.Time // when the run last found that it has no pauses

	numbered, done, total int
	report                Report
}

// Run runs a plan. If ctx ends, it starts no further state and reports a failure.
func Run(ctx context.Context, env *function.Env, plan *sls.Plan, o Options) (Report, error) {
	s, err := function.Settings[settings](env.Host)
	if err != nil {
		return Report{}, err
	}
	r := &run{
		Options: o, settings: s, env: env.Derive(), registry: env.Functions(), disabled: Disabled(env),
		pauses: pauseDir(env.Host, env.Job.JID), report: Report{Returns: value.SizedDict(len(plan.Steps))},
	}
	r.allLows = sync.OnceValue(func() []*value.Dict { return Lows(plan) })
	results := r.pass(ctx, plan, false)
	if listeners := dueListeners(plan, results); len(listeners.Steps) > 0 {
		r.pass(ctx, listeners, true)
	}
	r.reportUnheard(plan, results)
	r.report.Failed = r.report.Failed || ctx.Err() != nil
	return r.report, nil
}

// Lows returns a plan's low data, in order.
func Lows(plan *sls.Plan) []*value.Dict {
	lows := make([]*value.Dict, 0, len(plan.Steps))
	for _, step := range plan.Steps {
		if !step.Probe {
			lows = append(lows, step.Low())
		}
	}
	return lows
}

// Disabled lists the SLS names and state functions that state.disable has switched off.
func Disabled(env *function.Env) []string {
	disabled, _ := env.Grain("state_runs_disabled")
	items, _ := value.Items(disabled)
	return value.Texts(items)
}

// pass is one walk through a plan: the run's own, or that of its listeners.
type pass struct {
	*run
	plan      *sls.Plan
	listening bool
	machine   *machine
	results   []*result
	started   []int
	ended     chan ending
	// spare is a copy of the run's Env to fork from while an ordinary state is using the original.
	spare *function.Env
}

type ending struct {
	step, number int
	result       *result
}

func (r *run) pass(ctx context.Context, plan *sls.Plan, listening bool) []*result {
	parallel := make([]bool, len(plan.Steps))
	for i, step := range plan.Steps {
		if !step.Probe {
			parallel[i] = value.Truthy(step.Get("parallel"))
			r.total++
		}
	}
	p := &pass{
		run: r, plan: plan, listening: listening, machine: newMachine(plan, parallel, r.settings.MaxParallel),
		results: make([]*result, len(parallel)), ended: make(chan ending),
	}
	for {
		// A state that has just failed hard must stop the next from starting.
		for drained := false; !drained; {
			select {
			case e := <-p.ended:
				p.finish(ctx, e)
			default:
				drained = true
			}
		}
		if step, ok := p.machine.next(); ok {
			p.start(ctx, step)
		} else if p.machine.idle() {
			break
		} else {
			p.finish(ctx, <-p.ended)
		}
	}
	p.collect()
	return p.results
}

func (p *pass) start(ctx context.Context, i int) {
	step := p.plan.Steps[i]
	if !p.mayProceed(ctx, step.ID) {
		p.machine.halted = true
		p.machine.end(i)
		return
	}
	e := ending{step: i, number: p.numbered}
	if !step.Probe {
		p.numbered++
		p.started = append(p.started, i)
		p.progress(step, nil)
	}
	d := decide(p.plan, step, p.results)
	if d.skipped != nil {
		e.result = &result{Outcome: *d.skipped, name: step.Get("name"), skipped: true, start: time.Now()}
		p.finish(ctx, e)
		return
	}
	t := p.task(i, d)
	if !t.parallel && p.machine.running == 0 {
		e.result = t.perform(ctx)
		p.finish(ctx, e)
		return
	}
	go func() {
		e.result = t.perform(ctx)
		p.ended <- e
	}()
}

func (p *pass) task(i int, d decision) *task {
	step := p.plan.Steps[i]
	t := &task{Step: step, decision: d, listening: p.listening, parallel: p.machine.parallel[i], run: p.run}
	switch {
	case t.parallel && p.machine.busy:
		t.env = p.spare.Fork()
	case t.parallel:
		t.env = p.env.Fork()
	default:
		if t.env = p.env.Derive(); p.machine.running > 0 {
			p.spare = p.env.Fork()
		}
	}
	t.env.Registry = p.env.Registry
	t.env.Step = &function.Step{
		ID: step.ID, SLS: step.SLS, Position: declaredAt{step.Chunk}, Low: step.Low, Run: p.allLows,
		Requires: func() []*value.Dict {
			return p.lows(step, func(r sls.Requisite) bool { return r.Kind == sls.Require && !r.Implied })
		},
	}
	if d.watched {
		t.env.Step.Triggers = p.lows(step, func(r sls.Requisite) bool { return r.Kind == sls.Watch && p.results[r.Step].changed() })
	}
	return t
}

type declaredAt struct{ chunk *sls.Chunk }

func (d declaredAt) String() string { return d.chunk.Position().String() }

func (p *pass) lows(step sls.Step, wanted func(sls.Requisite) bool) []*value.Dict {
	var lows []*value.Dict
	for _, r := range step.Requisites {
		if wanted(r) {
			lows = append(lows, p.plan.Steps[r.Step].Low())
		}
	}
	return lows
}

func (p *pass) finish(ctx context.Context, e ending) {
	step, r := p.plan.Steps[e.step], e.result
	if r.number = e.number; r.calls > 1 && !r.parallel && !step.Probe && p.numbered == e.number+1 {
		r.number, p.numbered = e.number+r.calls-1, e.number+r.calls
	}
	p.results[e.step] = r
	p.machine.end(e.step)
	if step.Probe {
		return
	}
	if !r.skipped {
		p.reload(ctx, step, r)
	}
	failhard, given := step.Lookup("failhard")
	if r.Verdict == function.Failure && !p.env.Test && (value.Truthy(failhard) || !given && p.Failhard) {
		p.machine.halted = true
	}
	p.done++
	p.log(ctx, step, r)
	p.progress(step, r)
	p.announce(ctx, step, r)
}

// reload lets later states see what this one did to grains, pillar and modules.
func (p *pass) reload(ctx context.Context, step sls.Step, r *result) {
	envs := []*function.Env{p.env}
	if p.machine.busy {
		envs = append(envs, p.spare)
	}
	// A parallel state that sets a grain refreshes only its own copy.
	grains := value.Truthy(step.Get("reload_grains")) || r.parallel && r.changed() && step.Module == "grains"
	for _, env := range envs {
		if grains {
			if err := env.RefreshGrains(ctx); err != nil {
				r.Warnings = append(r.Warnings, "The grains were not reloaded: "+err.Error())
			}
		}
		if value.Truthy(step.Get("reload_pillar")) {
			if pillar, err := env.PillarSource.Compile(ctx, p.Pillar); err != nil {
				r.Warnings = append(r.Warnings, "The pillar was not reloaded: "+err.Error())
			} else if pillar.Has("_errors") {
				r.Warnings = append(r.Warnings, "The pillar was not reloaded: "+pillar.Text("_errors"))
			} else {
				env.SetPillar(pillar)
			}
		}
	}
	// A custom module that lacked a program or a library may have it now.
	const refresh = "saltutil.refresh_modules"
	asked := value.Truthy(step.Get("force_reload_modules")) || r.changed() && value.Truthy(step.Get("reload_modules"))
	installed := r.changed() && (step.Module == "pkg" || step.Module == "pip") && p.env.Registry.HasFaults()
	if (asked || installed) && !p.env.Test && p.env.Registry.HasFunction(refresh) {
		if _, err := p.env.Call(ctx, refresh, nil, nil); err != nil {
			r.Warnings = append(r.Warnings, "The modules were not reloaded: "+err.Error())
		}
	}
	if current := p.env.Functions(); current != p.registry {
		p.registry, p.env.Registry = current, current
	}
}

func (p *pass) log(ctx context.Context, step sls.Step, r *result) {
	if r.Verdict == function.Failure && !r.skipped {
		p.env.Log.Error(fmt.Sprintf("State '%s' (%s) failed: %s", step.ID, step.FullName(), r.Comment))
	} else if p.env.Log.Enabled(ctx, slog.LevelInfo) {
		p.env.Log.Info(fmt.Sprintf("State '%s' (%s) ended after %s: %s", step.ID, step.FullName(), r.duration, r.Comment))
	}
}

// progress tells the job's watcher that a state has ended, or with a nil result that it starts.
func (p *pass) progress(step sls.Step, r *result) {
	if p.env.Job.Progress == nil {
		return
	}
	news := function.Progress{ID: step.ID, Function: step.FullName(), Done: p.done, Total: p.total}
	if r != nil {
		news.Finished, news.Verdict, news.Changed = true, r.Verdict, r.changed()
	}
	p.env.Job.Progress(news)
}

// announce fires the event that fire_event or state_events asks for.
func (p *pass) announce(ctx context.Context, step sls.Step, r *result) {
	label := step.Get("fire_event")
	if !p.Events && !value.Truthy(label) || p.env.Events == nil {
		return
	}
	data := value.NewDict("ret", r.value(step.Chunk).Clone())
	if label == true {
		label = r.name
	}
	tag := "salt/state_result/" + p.env.Job.JID + "/" + p.env.ID + "/" + value.Str(label)
	if !value.Truthy(label) {
		tag = "salt/job/" + p.env.Job.JID + "/prog/" + p.env.ID + "/" + strconv.Itoa(r.number)
		data.Set("len", p.total)
	}
	if err := p.env.Events.Fire(ctx, tag, data); err != nil {
		p.env.Log.Warn(fmt.Sprintf("The event %s was not sent: %v", tag, err))
	}
}

func (p *pass) collect() {
	for _, i := range p.started {
		step, r := p.plan.Steps[i], p.results[i]
		p.report.Returns.Set(step.Tag(), r.value(step.Chunk))
		if r.Verdict == function.Failure && !p.rescued(i) {
			p.report.Failed = true
		}
	}
}

// rescued reports whether an onfail state with "onfail_stop: False" made up for a failure.
func (p *pass) rescued(failed int) bool {
	return slices.ContainsFunc(p.machine.dependants[failed], func(i int) bool {
		rescuer, r := p.plan.Steps[i], p.results[i]
		return rescuer.Get("onfail_stop") == false && r != nil && !r.skipped && r.Verdict == function.Success &&
			slices.ContainsFunc(rescuer.Requisites, func(q sls.Requisite) bool { return q.Step == failed && q.Kind <= sls.OnFailAll })
	})
}
