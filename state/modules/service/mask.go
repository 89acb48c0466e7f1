package service

import (
	"context"
	"errors"

	"salt/state/function"
	"salt/state/value"
)

// masking is the wish that a unit be masked, or if false that it not be.
type masking bool

type maskArgs struct {
	named
	Runtime bool `arg:"runtime" doc:"Concern the mask that lasts only until the next boot."`
}

// examine returns the supervisor's masks, and whether the service has the one concerned.
func (a maskArgs) examine(ctx context.Context, h handle) (masks masker, masked bool, err error) {
	masks = h.abilities().masks
	if masks == nil {
		return nil, false, errors.New("Service masking not available on this minion")
	}
	masked, err = masks.masked(ctx, a.Name, a.Runtime)
	return masks, masked, err
}

func isMasked(ctx context.Context, env *function.Env, a maskArgs) (bool, error) {
	h, err := a.open(env)
	if err != nil {
		return false, err
	}
	_, masked, err := a.examine(ctx, h)
	return masked, err
}

func (m masking) call(ctx context.Context, env *function.Env, a maskArgs) (bool, error) {
	h, err := a.open(env)
	if err != nil {
		return false, err
	}
	masks, masked, err := a.examine(ctx, h)
	if err == nil && masked != bool(m) {
		err = masks.setMask(ctx, a.Name, bool(m), a.Runtime)
	}
	return true, err
}

func (m masking) plan(ctx context.Context, env *function.Env, a maskArgs) (function.Plan, error) {
	h, err := a.openForState(env)
	if err != nil {
		return function.Plan{}, err
	}
	kind, deed, already := "masked", "masked", "is"
	if !m {
		deed, already = "unmasked", "was"
	}
	if a.Runtime {
		kind, deed = "runtime "+kind, "runtime "+deed
	}
	masks, masked, err := a.examine(ctx, h)
	if err != nil || masked == bool(m) {
		return function.Unchanged("Service %s %s already %s", a.Name, already, deed), err
	}
	changes := value.NewDict(kind, value.NewDict("old", !bool(m), "new", bool(m)))
	apply := func(ctx context.Context) (function.Outcome, error) {
		if err := masks.setMask(ctx, a.Name, bool(m), a.Runtime); err != nil {
			return function.Outcome{}, err
		}
		return function.Done("Service "+a.Name+" was "+deed, changes), nil
	}
	return function.Pending("Service "+a.Name+" would be "+deed, changes, apply), nil
}
