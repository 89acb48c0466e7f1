package engine

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"salt/state/sls"
)

func randomPlan(t *rapid.T) (*sls.Plan, []bool) {
	parallel := rapid.SliceOfN(rapid.Bool(), 0, 14).Draw(t, "parallel")
	plan := &sls.Plan{Steps: make([]sls.Step, len(parallel))}
	for i := 1; i < len(parallel); i++ {
		for _, target := range rapid.SliceOfN(rapid.IntRange(0, i-1), 0, 2).Draw(t, "requisites") {
			plan.Steps[i].Requisites = append(plan.Steps[i].Requisites, sls.Requisite{Kind: sls.Require, Step: target})
		}
	}
	return plan, parallel
}

func TestMachineKeepsItsPromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan, parallel := randomPlan(t)
		limit := rapid.IntRange(0, 3).Draw(t, "limit")
		m := newMachine(plan, parallel, limit)
		started, ended := make([]bool, len(parallel)), make([]bool, len(parallel))
		met := func(step int) bool {
			return !slices.ContainsFunc(plan.Steps[step].Requisites, func(r sls.Requisite) bool { return !ended[r.Step] })
		}
		var running []int
		for {
			for step, ok := m.next(); ok; step, ok = m.next() {
				if started[step] || !met(step) {
					t.Fatalf("step %d started twice, or before its requisites ended", step)
				}
				for earlier := range step {
					if !parallel[step] && !parallel[earlier] && !ended[earlier] {
						t.Fatalf("ordinary step %d overtook %d", step, earlier)
					}
				}
				started[step], running = true, append(running, step)
			}
			beside := len(slices.DeleteFunc(slices.Clone(running), func(step int) bool { return !parallel[step] }))
			if limit > 0 && beside > limit {
				t.Fatalf("%d parallel steps run, and the limit is %d", beside, limit)
			}
			for step, free := 0, limit == 0 || beside < limit; step < len(parallel) && free; step++ {
				if parallel[step] && !started[step] && met(step) {
					t.Fatalf("parallel step %d is held up by a requisite that is not its own", step)
				}
				free = parallel[step] || ended[step] || !met(step)
			}
			if m.idle() != (len(running) == 0) {
				t.Fatalf("idle is %t while %v run", m.idle(), running)
			} else if len(running) == 0 {
				break
			}
			i := rapid.IntRange(0, len(running)-1).Draw(t, "ends")
			ended[running[i]] = true
			m.end(running[i])
			running = slices.Delete(running, i, i+1)
		}
		if never := slices.Index(ended, false); never >= 0 {
			t.Fatalf("step %d never ran", never)
		}
	})
}
