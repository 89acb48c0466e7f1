package service

import (
	"context"
	"errors"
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

func (b booting) holds(ctx context.Context, s supervisor, name string) (bool, error) {
	setting, err := s.boot(ctx, name)
	return setting == bootFixed || (setting == bootOn) == bool(b), err
}

// asDesired is how Salt words the condition of a service that it neither started nor stopped.
const asDesired = "in the desired state"

func (b booting) pending(s supervisor, a commandArgs) function.Plan {
	return function.Pending(fmt.Sprintf("Service %s set to be %sd", a.Name, b.verb()), nil, func(ctx context.Context) (function.Outcome, error) {
		return b.settle(ctx, s, a, asDesired)
	})
}

// settle makes the wish hold, and words that together with the service's condition.
func (b booting) settle(ctx context.Context, s supervisor, a commandArgs, condition string) (function.Outcome, error) {
	if holds, err := b.holds(ctx, s, a.Name); holds || err != nil {
		return function.Done(fmt.Sprintf("Service %s is already %sd, and is %s", a.Name, b.verb(), condition), nil), err
	}
	err := a.command(ctx, s, b.verb(), a.Name)
	if holds, _ := b.holds(ctx, s, a.Name); err == nil && !holds {
		err = fmt.Errorf("it is still not %sd", b.verb())
	}
	if err != nil {
		aim := map[booting]string{true: "start", false: "not start"}[b]
		return function.Failed("Failed when setting service %s to %s at boot, and the service is %s. Additional information follows:\n\n%v", a.Name, aim, condition, err), nil
	}
	return function.Done(fmt.Sprintf("Service %s has been %sd, and is %s", a.Name, b.verb(), condition), value.NewDict(a.Name, true)), nil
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
	s, err := a.open(env)
	if err != nil {
		return function.Plan{}, err
	}
	if found, err := s.exists(ctx, a.Name); err != nil || !found {
		return planMissing(env, a.Name, bool(b), map[booting]string{true: "enabled"}[b]), err
	}
	if holds, err := b.holds(ctx, s, a.Name); holds || err != nil {
		return function.Unchanged("Service %s is already %sd, and is %s", a.Name, b.verb(), asDesired), err
	}
	return b.pending(s, a), nil
}

// masking is the wish that a unit be masked, or if false that it not be.
type masking bool

type maskArgs struct {
	named
	Runtime bool `arg:"runtime" doc:"Concern the mask that lasts only until the next boot."`
}

func (a maskArgs) systemd(env *function.Env) (systemd, error) {
	s, err := a.open(env)
	d, ok := s.(systemd)
	if err == nil && !ok {
		err = errors.New("Service masking not available on this minion")
	}
	return d, err
}

func (m masking) call(ctx context.Context, env *function.Env, a maskArgs) (bool, error) {
	d, err := a.systemd(env)
	if err == nil && isMasked(a.Name, a.Runtime) != bool(m) {
		err = d.setMask(ctx, a.Name, bool(m), a.Runtime)
	}
	return true, err
}

func (m masking) plan(_ context.Context, env *function.Env, a maskArgs) (function.Plan, error) {
	if _, err := a.systemd(env); err != nil {
		return function.Plan{}, err
	}
	kind, deed, already := "masked", "masked", "is"
	if !m {
		deed, already = "unmasked", "was"
	}
	if a.Runtime {
		kind, deed = "runtime "+kind, "runtime "+deed
	}
	if isMasked(a.Name, a.Runtime) == bool(m) {
		return function.Unchanged("Service %s %s already %s", a.Name, already, deed), nil
	}
	changes := value.NewDict(kind, value.NewDict("old", !bool(m), "new", bool(m)))
	return function.Pending("Service "+a.Name+" would be "+deed, changes, func(ctx context.Context) (function.Outcome, error) {
		if _, err := m.call(ctx, env, a); err != nil {
			return function.Outcome{}, err
		}
		return function.Done("Service "+a.Name+" was "+deed, changes), nil
	}), nil
}
