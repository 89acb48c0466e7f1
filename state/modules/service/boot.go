package service

import (
	"context"
	"fmt"

	"salt/state/function"
	"salt/state/value"
)

// booting is the wish that a service start at boot, or if false that it not.
type booting bool

func (b booting) verb() string {
	if b {
		return "enable"
	}
	return "disable"
}

func (b booting) holds(ctx context.Context, h handle) (bool, error) {
	setting, err := h.boot(ctx, h.name)
	return setting == bootFixed || setting == bootOf(bool(b)), err
}

// asDesired is how Salt words the condition of a service that it neither started nor stopped.
const asDesired = "in the desired state"

func (b booting) pending(h handle, a commandArgs) function.Plan {
	return function.Pending(fmt.Sprintf("Service %s set to be %sd", a.Name, b.verb()), nil, func(ctx context.Context) (function.Outcome, error) {
		return b.settle(ctx, h, a, asDesired)
	})
}

// settle makes the wish hold, and words that together with the service's condition.
func (b booting) settle(ctx context.Context, h handle, a commandArgs, state string) (function.Outcome, error) {
	if holds, err := b.holds(ctx, h); holds || err != nil {
		return function.Done(fmt.Sprintf("Service %s is already %sd, and is %s", a.Name, b.verb(), state), nil), err
	}
	err := h.order(ctx, b.verb(), a.systemdOptions)
	if holds, _ := b.holds(ctx, h); err == nil && !holds {
		err = fmt.Errorf("it is still not %sd", b.verb())
	}
	if err != nil {
		aim := map[booting]string{true: "start", false: "not start"}[b]
		return function.Failed("Failed when setting service %s to %s at boot, and the service is %s. "+
			"Additional information follows:\n\n%v", a.Name, aim, state, err), nil
	}
	comment := fmt.Sprintf("Service %s has been %sd, and is %s", a.Name, b.verb(), state)
	return function.Done(comment, value.NewDict(a.Name, true)), nil
}

// planMissing is the plan for a service that does not exist, which matters only if it is wanted.
func planMissing(env *function.Env, name string, wanted bool, deed string) function.Plan {
	plan := function.Unchanged("The named service %s is not available", name)
	if env.Test && deed != "" {
		plan.Verdict = function.WouldChange
		plan.Comment = fmt.Sprintf("Service %s not present; if created in this state run, it would have been %s", name, deed)
	} else if wanted {
		plan.Verdict = function.Failure
	}
	return plan
}

func (b booting) plan(ctx context.Context, env *function.Env, a commandArgs) (function.Plan, error) {
	h, err := a.openForState(env)
	if err != nil {
		return function.Plan{}, err
	}
	if found, err := h.exists(ctx, a.Name); err != nil || !found {
		return planMissing(env, a.Name, bool(b), map[booting]string{true: "enabled"}[b]), err
	}
	if holds, err := b.holds(ctx, h); holds || err != nil {
		return function.Unchanged("Service %s is already %sd, and is %s", a.Name, b.verb(), asDesired), err
	}
	return b.pending(h, a), nil
}
