package engine

import (
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/sls"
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

// decide applies a step's requisites to the results of the steps that they name.
func decide(plan *sls.Plan, step sls.Step, results []*result) decision {
	var byKind [sls.Prereq + 1]signs
	var present [sls.Prereq + 1]bool
	for _, r := range step.Requisites {
		s, target := &byKind[r.Kind], results[r.Step]
		present[r.Kind] = true
		failed := target.Verdict == function.Failure
		s.failed = s.failed || failed
		s.succeeded = s.succeeded || target.Verdict == function.Success
		s.pending = s.pending || target.Verdict == function.WouldChange
		s.changed = s.changed || !failed && target.changed()
		s.withheld = s.withheld || target.Extra.Get("skip_req") == true
		// An onfail needs a target that ran and did not succeed; the rest need one that ran and did not fail.
		if r.Kind <= sls.OnFailAll {
			s.ran = s.ran || !target.skipped && target.Verdict != function.Success
		} else {
			s.ran = s.ran || !target.skipped && !failed
		}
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
		return decision{skipped: blockedBy(plan, step, results)}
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

func blockedBy(plan *sls.Plan, step sls.Step, results []*result) *function.Outcome {
	var names []string
	seen := map[string]bool{}
	for _, r := range step.Requisites {
		if results[r.Step].Verdict != function.Failure {
			continue
		}
		target := plan.Steps[r.Step]
		// If the state's own dry run is what failed the state that has it as a prereq, that run tells why.
		if own := slices.IndexFunc(target.Requisites, func(p sls.Requisite) bool {
			return r.Implied && p.Kind == sls.Prereq && plan.Steps[p.Step].Chunk == step.Chunk && results[p.Step].Verdict == function.Failure
		}); own >= 0 {
			return &function.Outcome{Verdict: function.Failure, Comment: results[target.Requisites[own].Step].Comment}
		}
		if name := target.SLS + "." + target.ID; !seen[name] {
			seen[name], names = true, append(names, name)
		}
	}
	return &function.Outcome{Verdict: function.Failure, Comment: "One or more requisite failed: " + strings.Join(names, ", ")}
}
