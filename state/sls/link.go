package sls

import (
	"maps"
	"slices"
	"strings"

	"salt/state/regex"
	"salt/state/source"
)

// linker finds the states that requisites name. Until the plan is ordered, a chunk's step has its index.
type linker struct {
	Options
	plan     Plan
	chunks   []*Chunk
	faults   Faults
	includes map[string][]string
	// gathered reports whether an SLS is part of the run, with or without states.
	gathered  func(name string) bool
	groupFrom int

	byName map[string][]int // by ID and by name
	bySLS  map[string][]int
	globs  map[[2]string][]int
	probes map[int]int
	groups map[groupKey]int

	sortedNames, sortedSLS []string // the keys of byName and bySLS, once a glob needs them
}

type groupKey struct {
	kind           Kind
	module, target string
}

func (l *linker) link() {
	l.byName, l.bySLS = make(map[string][]int, len(l.chunks)), map[string][]int{}
	l.globs, l.probes = map[[2]string][]int{}, map[int]int{}
	l.groups, l.plan.Steps = map[groupKey]int{}, make([]Step, len(l.chunks))
	for i, c := range l.chunks {
		l.plan.Steps[i].Chunk = c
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
		l.plan.Steps[probe].Requisites = slices.DeleteFunc(slices.Clone(l.plan.Steps[target].Requisites),
			func(r Requisite) bool { return r.Implied })
		l.plan.Steps[probe].Groups = l.plan.Steps[target].Groups
	}
}

func (l *linker) linkArgument(step int, a *Argument, linked []*Argument) {
	kind, ordering := kindOf(a.Key)
	if !ordering && a.Key != "listen" && a.Key != "listen_in" {
		return
	}
	for _, ref := range a.references {
		key := groupKey{kind, ref.module, ref.target}
		if g, known := l.groups[key]; known && ordering {
			l.plan.Steps[step].Groups = append(l.plan.Steps[step].Groups, g)
			continue
		}
		targets := l.resolve(ref)
		included := func(target int) bool { return ref.module == "sls" && !regex.Glob(ref.target, l.chunks[target].SLS) }
		// An SLS with no states of its own stands for those that it includes, come what may.
		hollow := !slices.ContainsFunc(targets, func(target int) bool { return !included(target) })
		if len(targets) == 0 && ref.module == "sls" {
			targets, hollow = l.reachable(ref.target, map[string]bool{}), false
		}
		switch stateless := len(targets) == 0 && ref.module == "sls" && l.gathered(ref.target); {
		case stateless && ordering, l.Grouped && len(targets) >= l.groupFrom && ordering && kind != Prereq:
			l.group(step, key, targets)
			continue
		case len(targets) == 0 && !stateless:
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

func (l *linker) group(step int, key groupKey, targets []int) {
	members := slices.Compact(slices.Sorted(slices.Values(targets)))
	l.groups[key] = len(l.plan.Groups)
	l.plan.Groups = append(l.plan.Groups, Group{Kind: key.kind, Members: members})
	l.plan.Steps[step].Groups = append(l.plan.Steps[step].Groups, l.groups[key])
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
	case ref.module == "sls" && regex.IsGlob(ref.target),
		ref.module == anyModule && (key == "listen" || key == "listen_in"):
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
	index, sorted := l.byName, &l.sortedNames
	if ref.module == "sls" {
		index, sorted = l.bySLS, &l.sortedSLS
	}
	if *sorted == nil {
		*sorted = slices.Sorted(maps.Keys(index))
	}
	for _, name := range globbed(*sorted, ref.target) {
		matched = append(matched, index[name]...)
	}
	if ref.module != "sls" {
		matched = slices.DeleteFunc(matched, otherModule)
	}
	slices.Sort(matched)
	// An ID such as "test [ -e x ]" does not match itself as a glob.
	l.globs[key] = append(slices.Compact(matched), exact...)
	return l.globs[key]
}

// globbed returns the sorted names that match. It tries only those that start as the pattern does.
func globbed(names []string, pattern string) (matched []string) {
	prefix := pattern[:strings.IndexAny(pattern, "*?[")]
	first, _ := slices.BinarySearch(names, prefix)
	for _, name := range names[first:] {
		if !strings.HasPrefix(name, prefix) {
			break
		}
		if regex.Glob(pattern, name) {
			matched = append(matched, name)
		}
	}
	return matched
}

// probe returns the step that dry-runs target.
func (l *linker) probe(target int) int {
	if _, ok := l.probes[target]; !ok {
		l.probes[target] = len(l.plan.Steps)
		l.plan.Steps = append(l.plan.Steps, Step{Chunk: l.chunks[target], Probe: true})
	}
	return l.probes[target]
}
