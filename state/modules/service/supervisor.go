package service

import (
	"context"
	"fmt"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/localfs"
)

// supervisor is an init system.
type supervisor interface {
	abilities() abilities
	exists(ctx context.Context, name string) (bool, error)
	condition(ctx context.Context, name string) (condition, error)
	boot(ctx context.Context, name string) (bootSetting, error)
	// command is start, stop, restart, reload, force-reload, enable or disable.
	command(ctx context.Context, verb, name string, noBlock bool) error
	list(ctx context.Context, filter listFilter) ([]string, error)
}

// abilities is what sets one supervisor apart from another. A part that it lacks is nil.
type abilities struct {
	// offline is set if it is installed but not running, so that only what starts at boot can be changed.
	offline bool
	// queues is set if it can be told not to wait for a command.
	queues bool
	// explainsFailure is set if a service that does not start is an error, and not just False.
	explainsFailure bool

	masks masker
	// reloadUnits has it read the services' definitions again.
	reloadUnits func(ctx context.Context) error
	// recentLog returns the last lines that a service has logged since a time, or "".
	recentLog func(ctx context.Context, name string, since time.Time) string
	// search says whether a service runs, given a pattern for its process.
	search func(ctx context.Context, name, pattern string) (bool, error)
}

// masker keeps services from being started at all. A runtime mask lasts until the next boot.
type masker interface {
	masked(ctx context.Context, name string, runtime bool) (bool, error)
	setMask(ctx context.Context, name string, masked, runtime bool) error
}

// condition says whether a service runs.
type condition int

const (
	down condition = iota
	up
	restless // not up, but being started, stopped or restarted over and over
)

func conditionOf(runs bool) condition {
	if runs {
		return up
	}
	return down
}

// bootSetting says whether a service starts at boot.
type bootSetting int

const (
	bootOff bootSetting = iota
	bootOn
	bootFixed  // only other units start it, so there is nothing to switch
	bootPartly // under another name, or by only some of the units that it stands for
)

func bootOf(enabled bool) bootSetting {
	if enabled {
		return bootOn
	}
	return bootOff
}

type listFilter int

const (
	listAll listFilter = iota
	listEnabled
	listDisabled
	listRunning
)

// SystemdRuns reports whether the machine was booted with systemd.
func SystemdRuns() bool { return localfs.Exists("/run/systemd/system") }

// handle is one service, under its supervisor.
type handle struct {
	supervisor
	env  *function.Env
	name string
}

type named struct {
	Name string `arg:"name,required" doc:"The service."`
}

// open is for a function. It checks the name, which becomes an argument and a part of a path.
func (n named) open(env *function.Env) (handle, error) {
	if n.Name == "" || n.Name[0] == '-' || n.Name[0] == '.' || strings.ContainsAny(n.Name, "/\n\x00") {
		return handle{}, fmt.Errorf("%q is not the name of a service", n.Name)
	}
	s, err := supervisorOf(env)
	return handle{s, env, n.Name}, err
}

// openForState is open, with the tree's own functions in place of ours.
func (n named) openForState(env *function.Env) (handle, error) {
	h, err := n.open(env)
	provider := env.Provider("service")
	if !provider.Has(customFunctions()...) {
		return h, err
	}
	if err != nil {
		h = handle{unsupervised{err}, env, n.Name}
	}
	h.supervisor = custom{h.supervisor, provider}
	return h, nil
}

func (h handle) conditionBy(ctx context.Context, pattern string) (condition, error) {
	search := h.abilities().search
	if pattern == "" || search == nil {
		return h.condition(ctx, h.name)
	}
	found, err := search(ctx, h.name, pattern)
	return conditionOf(found), err
}

// logSince is what the service has said lately, as further lines for a comment.
func (h handle) logSince(ctx context.Context, since time.Time) string {
	recentLog := h.abilities().recentLog
	if recentLog == nil {
		return ""
	}
	lines := strings.TrimSpace(recentLog(ctx, h.name, since))
	if lines == "" {
		return ""
	}
	return "\n\nThe last lines of its journal:\n" + lines
}

type systemdOptions struct {
	NoBlock       bool `arg:"no_block" doc:"Do not wait for systemd to finish."`
	Unmask        bool `arg:"unmask" doc:"Unmask the unit first."`
	UnmaskRuntime bool `arg:"unmask_runtime" doc:"Remove a mask that lasts until the next boot first."`
}

func (h handle) order(ctx context.Context, verb string, o systemdOptions) error {
	// The supervisor would stop the very job that asks.
	if h.env.Restart != nil && verb == "restart" && strings.TrimSuffix(h.name, ".service") == "salt-minion" {
		if h.env.TryRestart != nil {
			if err := h.env.TryRestart(ctx); err != nil {
				return err
			}
		}
		h.env.Restart()
		return nil
	}
	masks, err := h.masksToLift(ctx, o)
	if err != nil {
		return err
	}
	for _, runtime := range masks {
		if err := h.abilities().masks.setMask(ctx, h.name, false, runtime); err != nil {
			return err
		}
	}
	return h.command(ctx, verb, h.name, o.NoBlock)
}

// masksToLift gives, for each mask that is there and unwanted, whether it is a runtime one.
func (h handle) masksToLift(ctx context.Context, o systemdOptions) (lift []bool, _ error) {
	masks := h.abilities().masks
	for _, kind := range []struct{ unwanted, runtime bool }{{o.Unmask, false}, {o.UnmaskRuntime, true}} {
		if masks == nil || !kind.unwanted {
			continue
		}
		masked, err := masks.masked(ctx, h.name, kind.runtime)
		if err != nil {
			return nil, err
		}
		if masked {
			lift = append(lift, kind.runtime)
		}
	}
	return lift, nil
}
