package sls

import (
	"math"
	"slices"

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
	// Grouped lets the plan hold a large requisite once, in Groups, for all the steps that have it.
	Grouped bool
}

// Plan is a compiled run.
type Plan struct {
	// Steps are in the order in which they start. A step's requisites come before it.
	Steps   []Step
	Groups  []Group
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
	// Groups are its further requisites, as places in the plan's Groups.
	Groups []int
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
	r := rewriter{High: high, disabled: o.DisabledRequisites, excludedFile: map[string]bool{}}
	if !o.AsWritten {
		r.rewrite()
	}
	var chunks []*Chunk
	for _, b := range high.blocks {
		for _, d := range b.declarations {
			chunks = d.appendChunks(chunks, &r.faults)
		}
	}
	o.demoteWatches(chunks)
	link := func(groupFrom int) *linker {
		l := &linker{Options: o, faults: slices.Clip(r.faults), chunks: chunks, includes: high.includes}
		l.groupFrom, l.gathered = groupFrom, func(name string) bool { return high.gathered[name] && !r.excludesSLS(name) }
		l.link()
		return l
	}
	l := link(groupFrom)
	// A cycle is broken, or reported, tie by tie.
	if len(l.plan.Groups) > 0 && l.plan.hasCycle() {
		l = link(math.MaxInt)
	}
	l.plan.order(&l.faults)
	return &l.plan, l.faults
}

// demoteWatches asks about a module only if one of its states has a watch, since the answer may take loading it.
func (o Options) demoteWatches(chunks []*Chunk) {
	reacts := map[string]bool{}
	for _, c := range chunks {
		if o.Reacts == nil || find(c.Arguments, Watch.String()) == nil && find(c.Arguments, WatchAny.String()) == nil {
			continue
		}
		if _, asked := reacts[c.Module]; !asked {
			reacts[c.Module] = o.Reacts(c.Module)
		}
		if !reacts[c.Module] {
			c.demote(Watch, Require)
			c.demote(WatchAny, RequireAny)
		}
	}
}

// Only cuts the plan down to the states with one ID and all that they depend on.
func (p *Plan) Only(id string) {
	wanted, wantedGroups := make([]bool, len(p.Steps)), make([]bool, len(p.Groups))
	var kept []int
	for i, step := range slices.Backward(p.Steps) {
		if wanted[i] || step.ID == id && !step.Probe {
			kept = append(kept, i)
			for _, r := range step.Requisites {
				wanted[r.Step] = true
			}
			for _, g := range step.Groups {
				for j := 0; !wantedGroups[g] && j < len(p.Groups[g].Members); j++ {
					wanted[p.Groups[g].Members[j]] = true
				}
				wantedGroups[g] = true
			}
		}
	}
	for g := range p.Groups {
		if !wantedGroups[g] {
			p.Groups[g].Members = nil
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
	for _, group := range p.Groups {
		for i, member := range group.Members {
			group.Members[i] = moved[member]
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
