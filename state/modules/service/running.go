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
func (w aliveness) isUp(ctx context.Context, s supervisor, a runArgs) (bool, error) {
	up, err := a.active(ctx, s, a.Name)
	if d, ok := s.(systemd); ok && err == nil && !up && !bool(w) {
		return d.restless(ctx, a.Name)
	}
	return up, err
}

func (w aliveness) plan(ctx context.Context, env *function.Env, a runArgs) (function.Plan, error) {
	if a.Enabled.Given {
		return function.Refused(`Service %s uses non-existent option "enabled".  Perhaps "enable" option was intended?`, a.Name), nil
	}
	s, err := a.open(env)
	if err != nil || isOffline(s) {
		return function.Unchanged(offlineComment), err
	}
	if found, err := s.exists(ctx, a.Name); err != nil || !found {
		return planMissing(env, a.Name, bool(w), w.pick("started", "stopped")), err
	}
	up, err := w.isUp(ctx, s, a)
	if err != nil {
		return function.Plan{}, err
	}
	if up != bool(w) {
		return function.Pending("Service "+a.Name+" is set to "+w.pick("start", "be killed"), nil, func(ctx context.Context) (function.Outcome, error) {
			return w.apply(ctx, s, a)
		}), nil
	}
	if a.Enable != nil {
		if holds, err := booting(*a.Enable).holds(ctx, s, a.Name); err != nil || !holds {
			return booting(*a.Enable).pending(s, a.commandArgs), err
		}
	}
	if masks := a.masksToLift(a.Name); len(masks) > 0 && bool(w) {
		return masking(false).plan(ctx, env, maskArgs{a.named, masks[0]})
	}
	return function.Unchanged("The service %s is already %s", a.Name, w.pick("running", "dead")), nil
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

func (w aliveness) apply(ctx context.Context, s supervisor, a runArgs) (function.Outcome, error) {
	cause := a.command(ctx, s, w.pick("start", "stop"), a.Name)
	if cause == nil {
		if err := function.Sleep(ctx, a.InitDelay); err != nil {
			return function.Outcome{}, err
		}
	}
	up, err := w.isUp(ctx, s, a)
	if err != nil {
		return function.Outcome{}, err
	}
	if _, queued := s.(systemd); queued && a.NoBlock && cause == nil {
		up = bool(w)
	}
	outcome := function.Done(fmt.Sprintf(w.pick("Started service %s", "Service %s was killed"), a.Name), value.NewDict(a.Name, up))
	failed := cause != nil || up != bool(w)
	if failed {
		outcome = function.Failed("Service %s failed to %s%s", a.Name, w.pick("start", "die"), reason(cause))
	}
	if a.Enable != nil {
		boot, err := booting(*a.Enable).settle(ctx, s, a.commandArgs, aliveness(up).pick("running", "dead"))
		if err != nil {
			return outcome, err
		}
		if outcome.Comment = boot.Comment + reason(cause); boot.Changes != nil {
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
	s, err := a.open(env)
	if err != nil || isOffline(s) {
		return function.Unchanged(offlineComment), err
	}
	up, err := w.isUp(ctx, s, a)
	verb, words, deed := "restart", "restart", "restarted"
	switch {
	case err != nil:
		return function.Plan{}, err
	case !bool(w) && !up:
		return function.Unchanged("Service is already stopped"), nil
	case !bool(w):
		verb, words, deed = "stop", "stop", "stopped"
	case !up:
		verb, words, deed = "start", "start", "started"
	case a.Reload && a.Force:
		verb, words, deed = "force-reload", "forcefully reload", "forcefully reloaded"
	case a.Reload:
		verb, words, deed = "reload", "reload", "reloaded"
	}
	return function.Pending("Service is set to be "+deed, nil, func(ctx context.Context) (function.Outcome, error) {
		if err := a.command(ctx, s, verb, a.Name); err != nil {
			outcome := function.Failed("Failed to %s the service%s", words, reason(err))
			outcome.Changes = value.NewDict(a.Name, false)
			return outcome, nil
		}
		return function.Done("Service "+deed, value.NewDict(a.Name, true)), function.Sleep(ctx, a.InitDelay)
	}), nil
}
