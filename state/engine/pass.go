package engine

import (
	"context"
	"slices"
	"time"

	"salt/state/function"
	"salt/state/sls"
	"salt/state/value"
)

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
