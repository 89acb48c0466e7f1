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
	plan *sls.Plan
	// heard is set in the pass of the listeners: how each one's own state ended.
	heard   []*result
	machine *machine
	results []*result
	groups  []*groupResult
	started []int
	ended   chan ending
	// spare is a copy of the run's Env to fork from while an ordinary state is using the original.
	spare *function.Env
}

type ending struct {
	step, number int
	result       *result
}

func (r *run) pass(ctx context.Context, plan *sls.Plan, heard []*result) []*result {
	parallel := make([]bool, len(plan.Steps))
	for i, step := range plan.Steps {
		if !step.Probe {
			parallel[i] = value.Truthy(step.Get("parallel"))
			r.total++
		}
	}
	p := &pass{
		run: r, plan: plan, heard: heard, machine: newMachine(plan, parallel, r.settings.MaxParallel),
		results: make([]*result, len(parallel)), groups: make([]*groupResult, len(plan.Groups)), ended: make(chan ending),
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
	d := p.decide(step)
	if p.heard != nil && p.heard[i].blocked() {
		d.skipped = &function.Outcome{Verdict: function.Failure, Comment: p.heard[i].Comment}
	}
	if d.skipped != nil {
		e.result = &result{Outcome: *d.skipped, name: step.Get("name"), skipped: true, start: time.Now()}
		p.Journal.skip(ctx, i, step, p.heard != nil)
		p.finish(ctx, e)
		return
	}
	p.logStart(ctx, step)
	t := p.task(i, d)
	if !t.parallel && p.machine.running == 0 {
		e.result = p.Journal.perform(ctx, i, t)
		p.finish(ctx, e)
		return
	}
	go func() {
		e.result = p.Journal.perform(ctx, i, t)
		p.ended <- e
	}()
}

func (p *pass) task(i int, d decision) *task {
	step := p.plan.Steps[i]
	t := &task{Step: step, decision: d, listening: p.heard != nil, parallel: p.machine.parallel[i], run: p.run}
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
			return p.lows(p.plan.Expanded(step), func(r sls.Requisite) bool { return r.Kind == sls.Require && !r.Implied })
		},
	}
	if d.watched {
		t.env.Step.Triggers = p.triggers(step)
	}
	return t
}

func (p *pass) triggers(step sls.Step) []*value.Dict {
	lows := p.lows(step.Requisites, func(r sls.Requisite) bool { return r.Kind == sls.Watch && p.results[r.Step].changed() })
	for _, g := range step.Groups {
		if shared := p.group(g).triggers; lows == nil {
			lows = slices.Clip(shared)
		} else {
			lows = append(lows, shared...)
		}
	}
	return lows
}

type declaredAt struct{ chunk *sls.Chunk }

func (d declaredAt) String() string { return d.chunk.Position().String() }

func (p *pass) lows(requisites []sls.Requisite, wanted func(sls.Requisite) bool) []*value.Dict {
	var lows []*value.Dict
	for _, r := range requisites {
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
	if p.env.Test && !step.Probe {
		p.foresee(step, r)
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
	p.progress(step, r)
	if !r.recalled {
		p.log(ctx, step, r)
		p.announce(ctx, step, r)
	}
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
	rescued := p.rescued()
	for _, i := range p.started {
		step, r := p.plan.Steps[i], p.results[i]
		p.report.Returns.Set(step.Tag(), r.value(step.Chunk))
		if r.Verdict == function.Failure && !rescued[i] {
			p.report.Failed = true
		}
	}
}

// rescued returns the steps whose failure an onfail state with "onfail_stop: False" made up for.
func (p *pass) rescued() map[int]bool {
	rescued := map[int]bool{}
	for i, rescuer := range p.plan.Steps {
		r := p.results[i]
		if r == nil || r.skipped || r.Verdict != function.Success || rescuer.Get("onfail_stop") != false {
			continue
		}
		for _, q := range p.plan.Expanded(rescuer) {
			rescued[q.Step] = rescued[q.Step] || q.Kind <= sls.OnFailAll
		}
	}
	return rescued
}
