package service

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/proc"
	"salt/state/value"
)

// aliveness is the wish that a service run, or if false that it not.
type aliveness bool

type runArgs struct {
	commandArgs
	Enable *bool `arg:"enable" doc:"Also make it start at boot, or not."`
	signature
	InitDelay   time.Duration `arg:"init_delay" doc:"Seconds to wait after starting or stopping it."`
	Reload      bool          `arg:"reload" doc:"On a watched change, reload rather than restart."`
	Force       bool          `arg:"force" doc:"With reload, use force-reload."`
	FullRestart bool          `arg:"full_restart" doc:"Accepted; a restart is always a full one."`
	Enabled     bind.Optional `arg:"enabled" doc:"Refused, as a misspelling of enable."`
}

const offlineComment = "Running in OFFLINE mode. Nothing to do"

func (w aliveness) pick(running, dead string) string {
	if w {
		return running
	}
	return dead
}

// isUp counts a unit that systemd keeps restarting as up if it is to be stopped, and as down if it is to run.
func (w aliveness) isUp(ctx context.Context, h handle, a runArgs) (bool, error) {
	now, err := h.conditionBy(ctx, a.Sig)
	return now == up || now == restless && !bool(w), err
}

func (w aliveness) plan(ctx context.Context, env *function.Env, a runArgs) (function.Plan, error) {
	if a.Enabled.Given {
		return function.Refused(`Service %s uses non-existent option "enabled".  Perhaps "enable" option was intended?`, a.Name), nil
	}
	h, err := a.openForState(env)
	if err != nil || h.abilities().offline {
		return function.Unchanged(offlineComment), err
	}
	found, err := h.exists(ctx, a.Name)
	if err != nil {
		return function.Plan{}, err
	}
	// A unit goes on running when its file is removed, and can still be stopped.
	if !found && (bool(w) || !h.lingers(ctx)) {
		return planMissing(env, a.Name, bool(w), w.pick("started", "stopped")), nil
	}
	runs, err := w.isUp(ctx, h, a)
	if err != nil {
		return function.Plan{}, err
	}
	if runs != bool(w) {
		return function.Pending("Service "+a.Name+" is set to "+w.pick("start", "be killed"), nil, func(ctx context.Context) (function.Outcome, error) {
			return w.apply(ctx, h, a)
		}), nil
	}
	if a.Enable != nil {
		if holds, err := booting(*a.Enable).holds(ctx, h); err != nil || !holds {
			return booting(*a.Enable).pending(h, a.commandArgs), err
		}
	}
	masks, err := h.masksToLift(ctx, a.systemdOptions)
	if len(masks) > 0 && bool(w) {
		return masking(false).plan(ctx, env, maskArgs{a.named, masks[0]})
	}
	return function.Unchanged("The service %s is already %s", a.Name, w.pick("running", "dead")), err
}

// lingers reports a service that runs though it is no longer defined.
func (h handle) lingers(ctx context.Context) bool {
	now, err := h.condition(ctx, h.name)
	return err == nil && now != down
}

// reason is what a failed command said, for the line after Salt's comment.
func reason(err error) string {
	if exit, ok := errors.AsType[*proc.ExitError](err); ok {
		return strings.TrimRight("\n"+strings.TrimSpace(exit.Stdout+exit.Stderr), "\n")
	} else if err != nil {
		return "\n" + err.Error()
	}
	return ""
}

func (w aliveness) apply(ctx context.Context, h handle, a runArgs) (function.Outcome, error) {
	began := time.Now()
	cause := h.order(ctx, w.pick("start", "stop"), a.systemdOptions)
	if cause == nil {
		if err := function.Sleep(ctx, a.InitDelay); err != nil {
			return function.Outcome{}, err
		}
	}
	runs, err := w.isUp(ctx, h, a)
	if err != nil {
		return function.Outcome{}, err
	}
	if h.abilities().queues && a.NoBlock && cause == nil {
		runs = bool(w)
	}
	comment := fmt.Sprintf(w.pick("Started service %s", "Service %s was killed"), a.Name)
	outcome := function.Done(comment, value.NewDict(a.Name, runs))
	why := reason(cause)
	if cause != nil || runs != bool(w) {
		why += h.logSince(ctx, began)
		outcome = function.Failed("Service %s failed to %s%s", a.Name, w.pick("start", "die"), why)
	}
	if a.Enable != nil {
		boot, err := booting(*a.Enable).settle(ctx, h, a.commandArgs, aliveness(runs).pick("running", "dead"))
		if err != nil {
			return outcome, err
		}
		outcome.Comment = boot.Comment + why
		if boot.Changes != nil {
			outcome.Changes = boot.Changes
		}
		outcome.Verdict = max(outcome.Verdict, boot.Verdict)
	}
	if a.InitDelay > 0 && bool(w) && cause == nil {
		outcome.Comment += fmt.Sprintf("\nDelayed return for %v seconds", a.InitDelay.Seconds())
	}
	return outcome, nil
}

func (w aliveness) react(ctx context.Context, env *function.Env, a runArgs) (function.Plan, error) {
	h, err := a.openForState(env)
	if err != nil || h.abilities().offline {
		return function.Unchanged(offlineComment), err
	}
	runs, err := w.isUp(ctx, h, a)
	verb, words, deed := "restart", "restart", "restarted"
	switch {
	case err != nil:
		return function.Plan{}, err
	case !bool(w) && !runs:
		return function.Unchanged("Service is already stopped"), nil
	case !bool(w):
		verb, words, deed = "stop", "stop", "stopped"
	case !runs:
		verb, words, deed = "start", "start", "started"
	case a.Reload && a.Force:
		verb, words, deed = "force-reload", "forcefully reload", "forcefully reloaded"
	case a.Reload:
		verb, words, deed = "reload", "reload", "reloaded"
	}
	return function.Pending("Service is set to be "+deed, nil, func(ctx context.Context) (function.Outcome, error) {
		began := time.Now()
		if err := h.order(ctx, verb, a.systemdOptions); err != nil {
			outcome := function.Failed("Failed to %s the service%s%s", words, reason(err), h.logSince(ctx, began))
			outcome.Changes = value.NewDict(a.Name, false)
			return outcome, nil
		}
		return function.Done("Service "+deed, value.NewDict(a.Name, true)), function.Sleep(ctx, a.InitDelay)
	}), nil
}
