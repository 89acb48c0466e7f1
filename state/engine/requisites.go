package engine

import (
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/sls"
	"salt/state/value"
)

// decision is what a step's requisites make of it.
type decision struct {
	// skipped, if not nil, stands in for the state, which does not run.
	skipped *function.Outcome
	// watched is set when the state's watch action is due.
	watched bool
	// note is added to the state's comment.
	note string
}

// signs are what the targets of one kind of requisite showed.
type signs struct{ failed, succeeded, ran, changed, pending, withheld bool }

func signsOf(kind sls.Kind, target *result) signs {
	failed := target.Verdict == function.Failure
	s := signs{
		failed:    failed,
		succeeded: target.Verdict == function.Success,
		pending:   target.Verdict == function.WouldChange,
		changed:   !failed && target.changed(),
		withheld:  target.Extra.Get("skip_req") == true,
	}
	// An onfail needs a target that ran and did not succeed; the rest need one that ran and did not fail.
	if kind <= sls.OnFailAll {
		s.ran = !target.skipped && !s.succeeded
	} else {
		s.ran = !target.skipped && !failed
	}
	return s
}

func (s *signs) add(other signs) {
	s.failed = s.failed || other.failed
	s.succeeded = s.succeeded || other.succeeded
	s.ran = s.ran || other.ran
	s.changed = s.changed || other.changed
	s.pending = s.pending || other.pending
	s.withheld = s.withheld || other.withheld
}

// groupResult is how the members of a group ended, worked out once for all the steps that have it.
type groupResult struct {
	signs
	failures []int
	triggers []*value.Dict // for a watch, the low chunks of those that changed
}

// group may be called once all of the group's members have ended.
func (p *pass) group(g int) *groupResult {
	if p.groups[g] != nil {
		return p.groups[g]
	}
	group, ended := p.plan.Groups[g], &groupResult{}
	ended.succeeded = len(group.Members) == 0
	for _, member := range group.Members {
		r := p.results[member]
		ended.add(signsOf(group.Kind, r))
		if r.Verdict == function.Failure {
			ended.failures = append(ended.failures, member)
		}
		if group.Kind == sls.Watch && r.changed() {
			ended.triggers = append(ended.triggers, p.plan.Steps[member].Low())
		}
	}
	p.groups[g] = ended
	return ended
}

// decide applies a step's requisites to the results of the steps that they name.
func (p *pass) decide(step sls.Step) decision {
	var byKind [sls.Prereq + 1]signs
	var present [sls.Prereq + 1]bool
	for _, r := range step.Requisites {
		present[r.Kind] = true
		byKind[r.Kind].add(signsOf(r.Kind, p.results[r.Step]))
	}
	for _, g := range step.Groups {
		kind := p.plan.Groups[g].Kind
		present[kind] = true
		byKind[kind].add(p.group(g).signs)
	}
	var blocked, noFailure, withheld bool
	for kind, s := range byKind {
		withheld = withheld || s.withheld
		switch sls.Kind(kind) {
		case sls.OnFail, sls.OnFailAny:
			noFailure = noFailure || s.succeeded && !s.ran
		case sls.OnFailAll:
			noFailure = noFailure || s.succeeded
		case sls.RequireAny, sls.WatchAny:
			blocked = blocked || s.failed && !s.ran
		case sls.OnChangesAny:
			blocked = blocked || s.failed && !s.changed
		default:
			blocked = blocked || s.failed
		}
	}
	triggered := byKind[sls.OnChanges].changed || byKind[sls.OnChangesAny].changed
	watched := byKind[sls.Watch].changed || byKind[sls.WatchAny].changed
	skip := func(why string) decision { return decision{skipped: &function.Outcome{Comment: why}} }
	switch {
	case blocked:
		return decision{skipped: p.blockedBy(step)}
	case withheld && (triggered || byKind[sls.Prereq].pending):
		return skip("State was not run because requisites were skipped by another state")
	case withheld && watched:
		return decision{note: " mod_watch was not run because requisites were skipped by another state"}
	case present[sls.Prereq] && !byKind[sls.Prereq].pending:
		return skip("No changes detected")
	case noFailure && (!triggered || !watched):
		return skip("State was not run because onfail req did not change")
	case (present[sls.OnChanges] || present[sls.OnChangesAny]) && !triggered:
		return skip("State was not run because none of the onchanges reqs changed")
	}
	return decision{watched: watched}
}

func (p *pass) blockedBy(step sls.Step) *function.Outcome {
	var failures []int
	for _, r := range step.Requisites {
		if p.results[r.Step].Verdict != function.Failure {
			continue
		}
		// If the state's own dry run is what failed the state that has it as a prereq, that run tells why.
		for _, back := range p.plan.Steps[r.Step].Requisites {
			own := r.Implied && back.Kind == sls.Prereq && p.plan.Steps[back.Step].Chunk == step.Chunk
			if own && p.results[back.Step].Verdict == function.Failure {
				return &function.Outcome{Verdict: function.Failure, Comment: p.results[back.Step].Comment}
			}
		}
		failures = append(failures, r.Step)
	}
	// Thousands of states that each name thousands of failures would be more than anyone can read or send.
	const mostNamed = 100
	more := 0
	for _, g := range step.Groups {
		members := p.group(g).failures
		named := min(len(members), mostNamed)
		failures, more = append(failures, members[:named]...), more+len(members)-named
	}
	var names []string
	seen := map[string]bool{}
	for _, failed := range failures {
		target := p.plan.Steps[failed]
		if name := target.SLS + "." + target.ID; !seen[name] {
			seen[name], names = true, append(names, name)
		}
	}
	comment := "One or more requisite failed: " + strings.Join(names, ", ")
	if more > 0 {
		comment += fmt.Sprintf(" and %d more", more)
	}
	return &function.Outcome{Verdict: function.Failure, Comment: comment}
}
