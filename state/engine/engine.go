// Package engine runs a plan.
//
// A state starts only after the states that it depends on have ended. In a dry
// run no plan is applied, and no state fails for lack of what an earlier one would
// make. A state that panics fails alone. A state's umask and
// user reach no other state. Run returns only when every state that it started
// has ended. Admit lets one run at a time onto a machine, under locks that end
// with their holder.
package engine

import (
	"context"
	"sync"
	"time"

	"salt/state/function"
	"salt/state/sls"
	"salt/state/value"
)

// Options shape a run. Whether it is a dry run is in its Env.
type Options struct {
	Mock     bool // call no state
	Failhard bool // for the states that do not say
	Events   bool // fire an event as each state ends
	// Pillar is how reload_pillar compiles the pillar again.
	Pillar function.PillarRequest
	// Journal, if set, lets the run go on in another process, or goes on with one that did not end.
	Journal *Journal
}

// Report is what a run did.
type Report struct {
	Returns *value.Dict // by tag, in the order in which the states started
	Failed  bool
}

type settings struct {
	MaxParallel      int         `arg:"state_max_parallel"`
	LockSaltenv      bool        `arg:"lock_saltenv"`
	GlobalConditions value.Value `arg:"global_state_conditions"`
}

// run is one run's state. Only the goroutine that called Run changes it.
type run struct {
	Options
	settings  settings
	env       *function.Env
	registry  *function.Registry // the Host's when the run last looked
	disabled  []string           // globs of state functions
	allLows   func() []*value.Dict
	pauses    string
	unpaused  time.Time // when the run last found that it has no pauses
	foresight foresight

	numbered, done, total int
	report                Report
}

// Run runs a plan. If ctx ends, it starts no further state and reports a failure.
func Run(ctx context.Context, env *function.Env, plan *sls.Plan, o Options) (Report, error) {
	s, err := function.Settings[settings](env.Host)
	if err != nil {
		return Report{}, err
	}
	if o.Journal, err = o.Journal.open(ctx, plan); err != nil {
		return Report{}, err
	}
	r := &run{
		Options: o, settings: s, env: env.Derive(), registry: env.Functions(), disabled: Disabled(env),
		pauses: pauseDir(env.Host, env.Job.JID), report: Report{Returns: value.SizedDict(len(plan.Steps))},
	}
	r.allLows = sync.OnceValue(func() []*value.Dict { return Lows(plan) })
	results := r.pass(ctx, plan, nil)
	if listeners, heard := dueListeners(plan, results); len(heard) > 0 {
		r.pass(ctx, listeners, heard)
	}
	r.reportUnheard(plan, results)
	r.report.Failed = r.report.Failed || ctx.Err() != nil
	return r.report, nil
}

// Lows returns a plan's low data, in order.
func Lows(plan *sls.Plan) []*value.Dict {
	lows := make([]*value.Dict, 0, len(plan.Steps))
	for _, step := range plan.Steps {
		if !step.Probe {
			lows = append(lows, step.Low())
		}
	}
	return lows
}

// Disabled lists the SLS names and state functions that state.disable has switched off.
func Disabled(env *function.Env) []string {
	disabled, _ := env.Grain("state_runs_disabled")
	items, _ := value.Items(disabled)
	return value.Texts(items)
}
