package sls

import (
	"slices"

	"salt/state/regex"
	"salt/state/source"
)

// Options are the settings that shape a plan.
type Options struct {
	// Reacts reports whether a module's states do anything on "watch". If nil, all do.
	Reacts func(module string) bool
	// DisabledRequisites are passed over.
	DisabledRequisites []string
	// AsWritten leaves out extend, exclude, use and the _in requisites, as Salt's show_low_sls does.
	AsWritten bool
}

// Plan is a compiled run.
type Plan struct {
	// Steps are in the order in which they start. A step's requisites come before it.
	Steps   []Step
	Listens []Listen
	// Unheard are the listen and listen_in entries that name no state.
	Unheard []Dangling
}

// Step is one turn in a run.
type Step struct {
	*Chunk
	// Probe marks the dry run by which a prereq learns whether the state is about to change.
	// The state's real turn is a later step.
	Probe      bool
	Requisites []Requisite
}

// Requisite ties a step to an earlier one. The target of a Prereq is a probe.
type Requisite struct {
	Kind Kind
	Step int
	// Implied marks the Require by which a prereq's target waits for the state that named it.
	Implied bool

	at place
	// loose marks an "sls:" requisite's tie to a state that the SLS only includes, which gives way to a cycle.
	loose bool
}

// Listen asks for Listener's watch action at the end of the run, if Target changed.
type Listen struct{ Listener, Target int }

// Dangling is a reference to no state.
type Dangling struct {
	Module, Target string
	Position       source.Position
	// Source is the step whose listen_in it is, which matters only if that changes; else -1.
	Source int
}

// Compile turns high data into a plan. It returns the plan even with faults, for
// whoever wants to look further, but such a plan must not be run.
func Compile(high *High, o Options) (*Plan, Faults) {
	r := rewriter{High: high, disabled: o.DisabledRequisites}
	if !o.AsWritten {
		r.rewrite()
	}
	var chunks []*Chunk
	for _, b := range high.blocks {
		for _, d := range b.declarations {
			chunks = d.appendChunks(chunks, &r.faults)
		}
	}
	l := linker{Options: o, faults: r.faults, plan: Plan{Steps: make([]Step, len(chunks))}, chunks: chunks, includes: high.includes}
	for i, c := range chunks {
		if o.Reacts != nil && !o.Reacts(c.Module) {
			c.demote(Watch, Require)
			c.demote(WatchAny, RequireAny)
		}
		l.plan.Steps[i].Chunk = c
	}
	l.link()
	l.plan.order(&l.faults)
	return &l.plan, l.faults
}

// linker finds the states that requisites name. Until the plan is ordered, a chunk's step has its index.
type linker struct {
	Options
	plan     Plan
	chunks   []*Chunk
	faults   Faults
	includes map[string][]string

	byName map[string][]int // by ID and by name
	bySLS  map[string][]int
	globs  map[[2]string][]int
	probes map[int]int
}

func (l *linker) link() {
	l.byName, l.bySLS = make(map[string][]int, len(l.chunks)), map[string][]int{}
	l.globs, l.probes = map[[2]string][]int{}, map[int]int{}
	for i, c := range l.chunks {
		if l.byName[c.ID] = append(l.byName[c.ID], i); c.Name != c.ID {
			l.byName[c.Name] = append(l.byName[c.Name], i)
		}
		l.bySLS[c.SLS] = append(l.bySLS[c.SLS], i)
		for _, includer := range c.includedFrom {
			l.bySLS[includer] = append(l.bySLS[includer], i)
		}
	}
	// linked says which argument last took each target, so that none takes one twice.
	linked := make([]*Argument, len(l.chunks))
	for i, c := range l.chunks {
		for j := range c.Arguments {
			if a := &c.Arguments[j]; len(a.references) > 0 && !slices.Contains(l.DisabledRequisites, a.Key) {
				l.linkArgument(i, a, linked)
			}
		}
	}
	for target, probe := range l.probes {
		l.plan.Steps[probe].Requisites = slices.DeleteFunc(slices.Clone(l.plan.Steps[target].Requisites), func(r Requisite) bool { return r.Implied })
	}
}

func (l *linker) linkArgument(step int, a *Argument, linked []*Argument) {
	kind, ordering := kindOf(a.Key)
	if !ordering && a.Key != "listen" && a.Key != "listen_in" {
		return
	}
	for _, ref := range a.references {
		targets := l.resolve(ref)
		included := func(target int) bool { return ref.module == "sls" && !regex.Glob(ref.target, l.chunks[target].SLS) }
		// An SLS with no states of its own stands for those that it includes, come what may.
		hollow := !slices.ContainsFunc(targets, func(target int) bool { return !included(target) })
		if len(targets) == 0 && ref.module == "sls" {
			targets, hollow = l.reachable(ref.target, map[string]bool{}), false
		}
		if len(targets) == 0 {
			l.dangle(step, a.Key, ref)
		}
		for _, target := range targets {
			switch loose := !hollow && included(target); {
			case linked[target] == a && !loose:
				l.tighten(step, kind, target)
			case linked[target] == a:
			case a.Key == "listen":
				l.plan.Listens = append(l.plan.Listens, Listen{Listener: step, Target: target})
			case a.Key == "listen_in":
				l.plan.Listens = append(l.plan.Listens, Listen{Listener: target, Target: step})
			case kind == Prereq:
				l.depend(step, Requisite{Kind: Prereq, Step: l.probe(target), at: ref.at})
				l.depend(target, Requisite{Kind: Require, Step: step, Implied: true, at: ref.at})
			default:
				l.depend(step, Requisite{Kind: kind, Step: target, at: ref.at, loose: loose})
			}
			linked[target] = a
		}
	}
}

// reachable finds the states of all that an SLS includes. Salt credits a file only to the first to include it.
func (l *linker) reachable(name string, visited map[string]bool) (targets []int) {
	visited[name] = true
	for _, included := range l.includes[name] {
		if !visited[included] {
			targets = slices.Concat(targets, l.bySLS[included], l.reachable(included, visited))
		}
	}
	return targets
}

// tighten makes firm a loose tie that a later entry names outright.
func (l *linker) tighten(step int, kind Kind, target int) {
	for i, r := range l.plan.Steps[step].Requisites {
		if r.Kind == kind && r.Step == target {
			l.plan.Steps[step].Requisites[i].loose = false
		}
	}
}

func (l *linker) depend(step int, on Requisite) {
	l.plan.Steps[step].Requisites = append(l.plan.Steps[step].Requisites, on)
}

func (l *linker) dangle(step int, key string, ref reference) {
	switch c := l.chunks[step]; {
	case ref.module == "sls" && regex.IsGlob(ref.target), ref.module == anyModule && (key == "listen" || key == "listen_in"):
		// Salt lets these match nothing.
	case key == "listen":
		l.plan.Unheard = append(l.plan.Unheard, Dangling{ref.module, ref.target, ref.at.position(), -1})
	case key == "listen_in":
		l.plan.Unheard = append(l.plan.Unheard, Dangling{ref.module, ref.target, ref.at.position(), step})
	default:
		l.faults.add(ref.at, "Referenced state does not exist for requisite [%s: (%s: %s)] in state [%s] in SLS [%s]%s",
			key, ref.module, ref.target, c.Name, c.SLS, l.hint(ref))
		l.faults.lacking(ref.module, ref.target)
	}
}

func (l *linker) hint(ref reference) string {
	if others := l.byName[ref.target]; len(others) > 0 && ref.module != "sls" {
		return ". Did you mean '" + l.chunks[others[0]].Module + ": " + ref.target + "'?"
	}
	if len(l.faults) >= maxHints {
		return ""
	}
	var candidates []string
	for _, c := range l.chunks {
		switch ref.module {
		case "sls":
			candidates = append(candidates, c.SLS)
		case anyModule, c.Module:
			candidates = append(candidates, c.ID, c.Name)
		}
	}
	if hint := source.Suggestion(ref.target, candidates); hint != "" {
		return "." + hint
	}
	return ""
}

func (l *linker) resolve(ref reference) []int {
	otherModule := func(i int) bool { return ref.module != anyModule && ref.module != l.chunks[i].Module }
	if ref.module == "sls" && !regex.IsGlob(ref.target) {
		return l.bySLS[ref.target]
	}
	exact := l.byName[ref.target]
	if slices.ContainsFunc(exact, otherModule) {
		exact = slices.DeleteFunc(slices.Clone(exact), otherModule)
	}
	if !regex.IsGlob(ref.target) {
		return exact
	}
	key := [2]string{ref.module, ref.target}
	matched, known := l.globs[key]
	if known {
		return matched
	}
	matches := func(text string) bool { return regex.Glob(ref.target, text) }
	for i, c := range l.chunks {
		if ref.module == "sls" && (matches(c.SLS) || slices.ContainsFunc(c.includedFrom, matches)) ||
			!otherModule(i) && (matches(c.ID) || matches(c.Name)) {
			matched = append(matched, i)
		}
	}
	// An ID such as "test [ -e x ]" does not match itself as a glob.
	l.globs[key] = append(matched, exact...)
	return l.globs[key]
}

// probe returns the step that dry-runs target.
func (l *linker) probe(target int) int {
	if _, ok := l.probes[target]; !ok {
		l.probes[target] = len(l.plan.Steps)
		l.plan.Steps = append(l.plan.Steps, Step{Chunk: l.chunks[target], Probe: true})
	}
	return l.probes[target]
}

// Only cuts the plan down to the states with one ID and all that they depend on.
func (p *Plan) Only(id string) {
	wanted := make([]bool, len(p.Steps))
	var kept []int
	for i, step := range slices.Backward(p.Steps) {
		if wanted[i] || step.ID == id && !step.Probe {
			kept = append(kept, i)
			for _, r := range step.Requisites {
				wanted[r.Step] = true
			}
		}
	}
	slices.Reverse(kept)
	p.Listens, p.Unheard = nil, nil
	p.rearrange(kept)
}

// rearrange keeps the listed steps, in that order.
func (p *Plan) rearrange(order []int) {
	moved, steps := make([]int, len(p.Steps)), make([]Step, len(order))
	for to, from := range order {
		moved[from], steps[to] = to, p.Steps[from]
	}
	for _, step := range steps {
		for i, r := range step.Requisites {
			step.Requisites[i].Step = moved[r.Step]
		}
	}
	for i, l := range p.Listens {
		p.Listens[i] = Listen{moved[l.Listener], moved[l.Target]}
	}
	for i, d := range p.Unheard {
		if d.Source >= 0 {
			p.Unheard[i].Source = moved[d.Source]
		}
	}
	p.Steps = steps
}
