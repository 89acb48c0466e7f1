package sls

import (
	"cmp"
	"container/heap"
	"fmt"
	"math"
	"slices"
	"strings"

	"salt/state/value"
)

// lastOrder is how far beyond every written number "order: last" lies.
const lastOrder = 1000000

// rank decides which of the steps whose requisites are met starts first.
type rank struct {
	pulled float64 // the step's own order, or an earlier one of a step that waits for it
	own    float64
}

// order sorts the steps as Salt 3008 does: by requisites, then order, then module, name and function.
func (p *Plan) order(faults *Faults) {
	own, pull := p.number()
	sorted, waits := p.sort(own, pull)
	for _, relax := range []func(){p.freeProbes, p.dropLoose} {
		if len(sorted) < len(p.Steps) {
			relax()
			sorted, waits = p.sort(own, pull)
		}
	}
	if len(sorted) < len(p.Steps) {
		p.reportCycle(waits, faults)
		return
	}
	p.rearrange(sorted)
}

// freeProbes lets each probe go without the states that wait for its answer. The state's real turn still has them.
func (p *Plan) freeProbes() {
	for probe, step := range p.Steps {
		if !step.Probe || len(step.Requisites) == 0 {
			continue
		}
		dependants, waiting := p.Dependants(), make([]bool, len(p.Steps))
		for next := []int{probe}; len(next) > 0; next = next[1:] {
			for _, dependant := range dependants[next[0]] {
				if !waiting[dependant] {
					waiting[dependant], next = true, append(next, dependant)
				}
			}
		}
		p.Steps[probe].Requisites = slices.DeleteFunc(step.Requisites, func(r Requisite) bool { return waiting[r.Step] && r.Kind != Prereq })
	}
}

// dropLoose serves formulas whose files include each other, written for releases in which "sls:" meant one file's states.
func (p *Plan) dropLoose() {
	for i, step := range p.Steps {
		p.Steps[i].Requisites = slices.DeleteFunc(step.Requisites, func(r Requisite) bool { return r.loose })
	}
}

// sort returns the steps that can be placed, and what the others wait for.
func (p *Plan) sort(own, pull []float64) (sorted []int, waits *Waits) {
	ready := &readySteps{steps: p.Steps, ranks: p.ranks(own, pull)}
	waits = p.Waits()
	for i := range p.Steps {
		if waits.Met(i) {
			ready.indexes = append(ready.indexes, i)
		}
	}
	heap.Init(ready)
	for ready.Len() > 0 {
		next := heap.Pop(ready).(int)
		sorted = append(sorted, next)
		waits.End(next, func(freed int) { heap.Push(ready, freed) })
	}
	return sorted, waits
}

// Dependants lists, for each step, the steps that wait for it, once for each requisite that is not in a group.
func (p *Plan) Dependants() [][]int {
	dependants := make([][]int, len(p.Steps))
	for i, step := range p.Steps {
		for _, r := range step.Requisites {
			dependants[r.Step] = append(dependants[r.Step], i)
		}
	}
	return dependants
}

// number turns each "order" into a number, which it also stores in the chunk. pull is what a step passes on to its requisites.
func (p *Plan) number() (own, pull []float64) {
	unordered := 1
	for _, step := range p.Steps {
		if n, ok := step.Get("order").(int); ok && n >= unordered && n < math.MaxInt-2*lastOrder {
			unordered = n + 100
		}
	}
	own, pull = make([]float64, len(p.Steps)), make([]float64, len(p.Steps))
	for i, step := range p.Steps {
		order, written := resolveOrder(step.Get("order"), unordered)
		if pull[i], _ = value.Float(order); step.nameNumber > 0 && !step.Probe {
			order = pull[i] + float64(step.nameNumber)/10000
		}
		if !written {
			pull[i] = math.Inf(1)
		}
		if a := find(step.Arguments, "order"); a != nil {
			a.Value = order
		} else {
			step.Arguments = append(step.Arguments, Argument{Key: "order", Value: order, at: step.at})
		}
		own[i], _ = value.Float(order)
	}
	return own, pull
}

func (p *Plan) ranks(own, pull []float64) []rank {
	ranks := make([]rank, len(own))
	for i, order := range own {
		ranks[i] = rank{order, order}
	}
	// A step is pulled only by its direct dependants, and not by a kind of less precedence than one already seen.
	groups := make([]groupPulls, len(p.Groups))
	for i, step := range p.Steps {
		for _, g := range step.Groups {
			groups[g].add(i, pull[i])
		}
	}
	lastHeard := p.outranked(groups)
	strongest := make([]Kind, len(p.Steps))
	for i, step := range p.Steps {
		for _, r := range step.Requisites {
			if r.Kind >= strongest[r.Step] && i <= lastHeard(r.Step, r.Kind) {
				strongest[r.Step], ranks[r.Step].pulled = r.Kind, min(ranks[r.Step].pulled, pull[i])
			}
		}
	}
	for g, group := range p.Groups {
		for _, member := range group.Members {
			if earliest, pulled := groups[g].upTo(lastHeard(member, group.Kind)); pulled {
				ranks[member].pulled = min(ranks[member].pulled, earliest)
			}
		}
	}
	return ranks
}

// outranked returns a function that finds the first step to name a target by a kind of more precedence than the one given.
func (p *Plan) outranked(groups []groupPulls) func(target int, kind Kind) int {
	if len(groups) == 0 {
		return func(int, Kind) int { return math.MaxInt } // ranks sees every tie in turn
	}
	first := slices.Repeat([]int{math.MaxInt}, len(p.Steps)*int(kinds))
	note := func(step, target int, kind Kind) {
		for weaker := range int(kind) {
			at := target*int(kinds) + weaker
			first[at] = min(first[at], step)
		}
	}
	for i, step := range p.Steps {
		for _, r := range step.Requisites {
			note(i, r.Step, r.Kind)
		}
	}
	for g, group := range p.Groups {
		for _, member := range group.Members {
			note(groups[g].steps[0], member, group.Kind)
		}
	}
	return func(target int, kind Kind) int { return first[target*int(kinds)+int(kind)] }
}

func resolveOrder(order value.Value, unordered int) (resolved value.Value, written bool) {
	switch n := order.(type) {
	case int:
		if n < 0 {
			n += unordered + lastOrder
		}
		return n, true
	case float64:
		if n < 0 {
			n += float64(unordered + lastOrder)
		}
		return n, true
	case string:
		switch n {
		case "first":
			return 0, true
		case "last":
			return unordered + lastOrder, true
		}
	}
	return unordered, false
}

type readySteps struct {
	steps   []Step
	ranks   []rank
	indexes []int
}

func (r *readySteps) Len() int      { return len(r.indexes) }
func (r *readySteps) Swap(i, j int) { r.indexes[i], r.indexes[j] = r.indexes[j], r.indexes[i] }
func (r *readySteps) Push(step any) { r.indexes = append(r.indexes, step.(int)) }

func (r *readySteps) Pop() any {
	last := r.indexes[len(r.indexes)-1]
	r.indexes = r.indexes[:len(r.indexes)-1]
	return last
}

func (r *readySteps) Less(i, j int) bool {
	a, b := r.indexes[i], r.indexes[j]
	if order := cmp.Or(cmp.Compare(r.ranks[a].pulled, r.ranks[b].pulled), cmp.Compare(r.ranks[a].own, r.ranks[b].own)); order != 0 {
		return order < 0
	}
	x, y := r.steps[a], r.steps[b]
	return cmp.Or(cmp.Compare(x.Module+x.Name+x.Function, y.Module+y.Name+y.Function), cmp.Compare(a, b)) < 0
}

// reportCycle follows unmet requisites from a step that could not be placed until it comes round.
func (p *Plan) reportCycle(waits *Waits, faults *Faults) {
	var path []Requisite
	visited := map[int]int{}
	at := 0
	for waits.Met(at) {
		at++
	}
	for {
		if start, again := visited[at]; again {
			path = path[start:]
			break
		}
		requisites := p.Steps[at].Requisites
		next := requisites[slices.IndexFunc(requisites, func(r Requisite) bool { return !waits.Met(r.Step) })]
		visited[at], path, at = len(path), append(path, next), next.Step
	}
	label := func(step Step) string { return fmt.Sprintf("%s: %s [%s]", step.Module, step.ID, step.SLS) }
	var text strings.Builder
	text.WriteString(label(p.Steps[at]))
	for _, r := range path {
		kind := r.Kind.String()
		if r.Implied {
			kind = "prereq_in"
		}
		fmt.Fprintf(&text, " -%s-> %s", kind, label(p.Steps[r.Step]))
	}
	faults.add(path[0].at, "Recursive requisites were found: %s", text.String())
}
