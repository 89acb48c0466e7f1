package sls

import (
	"slices"
	"sort"
)

// groupFrom is how many states one entry of a requisite must name to be kept as a Group.
const groupFrom = 32

// Group is the states that one entry of a requisite names, such as "sls: base", where they are many.
// All the steps with that entry share it, so that n states which require m cost n+m and not n×m.
// It is empty for an SLS that declares no state.
type Group struct {
	Kind    Kind
	Members []int
}

// Expanded returns a step's requisites with those that its groups stand for.
func (p *Plan) Expanded(step Step) []Requisite {
	all := slices.Clip(step.Requisites)
	for _, g := range step.Groups {
		for _, member := range p.Groups[g].Members {
			all = append(all, Requisite{Kind: p.Groups[g].Kind, Step: member})
		}
	}
	return all
}

// Waits counts down, as steps end, what each other step still waits for.
type Waits struct {
	steps int
	// The groups follow the steps in these.
	unmet      []int
	dependants [][]int
}

// Waits returns the waits before any step has ended.
func (p *Plan) Waits() *Waits {
	w := &Waits{steps: len(p.Steps), unmet: make([]int, len(p.Steps)+len(p.Groups))}
	w.dependants = append(p.Dependants(), make([][]int, len(p.Groups))...)
	for g, group := range p.Groups {
		w.unmet[w.steps+g] = len(group.Members)
		for _, member := range group.Members {
			w.dependants[member] = append(w.dependants[member], w.steps+g)
		}
	}
	for i, step := range p.Steps {
		w.unmet[i] = len(step.Requisites)
		for _, g := range step.Groups {
			if len(p.Groups[g].Members) > 0 {
				w.unmet[i]++
				w.dependants[w.steps+g] = append(w.dependants[w.steps+g], i)
			}
		}
	}
	return w
}

// Met reports whether all of a step's requisites have ended.
func (w *Waits) Met(step int) bool { return w.unmet[step] == 0 }

// End records that a step is over, and tells freed of each step that waited for no other.
func (w *Waits) End(step int, freed func(int)) {
	for _, dependant := range w.dependants[step] {
		w.unmet[dependant]--
		switch {
		case w.unmet[dependant] > 0:
		case dependant < w.steps:
			freed(dependant)
		default:
			w.End(dependant, freed)
		}
	}
}

// hasCycle reports whether some step could never start.
func (p *Plan) hasCycle() bool {
	waits := p.Waits()
	var started []int
	for i := range p.Steps {
		if waits.Met(i) {
			started = append(started, i)
		}
	}
	for i := 0; i < len(started); i++ {
		waits.End(started[i], func(step int) { started = append(started, step) })
	}
	return len(started) < len(p.Steps)
}

// groupPulls holds, for one group, the steps that use it and the earliest order among them so far.
type groupPulls struct {
	steps    []int
	earliest []float64
}

func (g *groupPulls) add(step int, pull float64) {
	if n := len(g.steps); n > 0 {
		pull = min(pull, g.earliest[n-1])
	}
	g.steps, g.earliest = append(g.steps, step), append(g.earliest, pull)
}

// upTo returns the earliest order among the steps up to last.
func (g *groupPulls) upTo(last int) (float64, bool) {
	n := sort.Search(len(g.steps), func(i int) bool { return g.steps[i] > last })
	if n == 0 {
		return 0, false
	}
	return g.earliest[n-1], true
}
