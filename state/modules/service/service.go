// Package service manages services through systemd, OpenRC, SysV init scripts or Windows's service manager,
// or for the states through a tree's own service functions.
//
// A unit file that changed on disk is loaded again before it is used, except in
// a dry run. Where systemd is installed but not running, as in an image that is
// being built, services can be enabled and masked but are neither started nor stopped.
package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/regex"
	"salt/state/value"
)

// Module returns the service functions and states.
func Module() function.Module {
	return function.Module{
		Name: "service",
		Functions: []function.Function{
			commander("start", "start", "Start a service."),
			commander("stop", "stop", "Stop a service."),
			commander("restart", "restart", "Restart a service."),
			commander("reload", "reload", "Have a service read its config again."),
			commander("force_reload", "force-reload", "Reload a service, or restart it if it cannot reload."),
			commander("enable", "enable", "Make a service start at boot."),
			commander("disable", "disable", "Keep a service from starting at boot."),
			question("available", "Say whether a service exists.", true, supervisor.exists),
			question("missing", "Say whether a service does not exist.", false, supervisor.exists),
			question("enabled", "Say whether a service starts at boot.", true, startsAtBoot),
			question("disabled", "Say whether a service does not start at boot.", false, startsAtBoot),
			function.Query("status", "Say whether a service runs; for a glob, return a dict.", status),
			lister("get_all", "List the services.", listAll),
			lister("get_enabled", "List the services that start at boot.", listEnabled),
			lister("get_disabled", "List the services that do not start at boot.", listDisabled),
			lister("get_running", "List the services that run.", listRunning),
			function.Define("systemctl_reload", "Have systemd read its unit files again.", reloadUnits),
			function.Define("mask", "Keep a unit from being started at all.", masking(true).call),
			function.Define("unmask", "Undo service.mask.", masking(false).call),
			function.Query("masked", "Say whether a unit is masked.", isMasked),
			function.Query("offline", "Say whether systemd is installed but not running.", isOffline),
			function.Query("show", "Return systemd's properties of a unit.", showUnit),
		},
		States: []function.State{
			function.DefineWatcher("running", "Make a service run, and restart it when a watched state changes.", aliveness(true).plan, aliveness(true).react),
			function.DefineWatcher("dead", "Make a service not run.", aliveness(false).plan, aliveness(false).react),
			function.DefineState("enabled", "Make a service start at boot.", booting(true).plan),
			function.DefineState("disabled", "Keep a service from starting at boot.", booting(false).plan),
			function.DefineState("masked", "Keep a unit from being started at all.", masking(true).plan),
			function.DefineState("unmasked", "Make a unit not be masked.", masking(false).plan),
		},
	}
}

type commandArgs struct {
	named
	systemdOptions
}

type signature struct {
	Sig string `arg:"sig" doc:"A pattern for a process whose presence means that the service runs (not systemd)."`
}

func commander(name, verb, doc string) function.Function {
	return function.Define(name, doc, func(ctx context.Context, env *function.Env, a commandArgs) (function.Result, error) {
		h, err := a.open(env)
		if err != nil {
			return function.Result{}, err
		}
		began := time.Now()
		err = h.order(ctx, verb, a.systemdOptions)
		if !h.abilities().explainsFailure || verb == "stop" || verb == "disable" {
			return env.Succeeded(err)
		}
		if err != nil {
			err = fmt.Errorf("%w%s", err, h.logSince(ctx, began))
		}
		return function.Result{Value: true}, err
	})
}

func startsAtBoot(s supervisor, ctx context.Context, name string) (bool, error) {
	setting, err := s.boot(ctx, name)
	return setting != bootOff, err
}

func question(name, doc string, sense bool, ask func(supervisor, context.Context, string) (bool, error)) function.Function {
	return function.Query(name, doc, func(ctx context.Context, env *function.Env, a named) (bool, error) {
		h, err := a.open(env)
		if err != nil {
			return false, err
		}
		answer, err := ask(h.supervisor, ctx, a.Name)
		return answer == sense, err
	})
}

func lister(name, doc string, filter listFilter) function.Function {
	return function.Query(name, doc, func(ctx context.Context, env *function.Env, _ function.NoArgs) ([]string, error) {
		s, err := supervisorOf(env)
		if err != nil {
			return nil, err
		}
		names, err := s.list(ctx, filter)
		slices.Sort(names)
		return slices.Compact(names), err
	})
}

func status(ctx context.Context, env *function.Env, a struct {
	named
	signature
}) (any, error) {
	h, err := a.open(env)
	if err != nil {
		return nil, err
	}
	if !regex.IsGlob(a.Name) {
		now, err := h.conditionBy(ctx, a.Sig)
		return now == up, err
	}
	names, err := h.list(ctx, listAll)
	found := map[string]bool{}
	for _, name := range names {
		if !regex.Glob(a.Name, name) || strings.HasSuffix(name, "@") {
			continue
		}
		now, err := h.condition(ctx, name)
		if err != nil {
			return nil, err
		}
		found[name] = now == up
	}
	return found, err
}

func isOffline(_ context.Context, env *function.Env, _ function.NoArgs) (bool, error) {
	s, err := supervisorOf(env)
	return err == nil && s.abilities().offline, err
}

func reloadUnits(ctx context.Context, env *function.Env, _ function.NoArgs) (bool, error) {
	s, err := supervisorOf(env)
	if err != nil {
		return false, err
	}
	reload := s.abilities().reloadUnits
	if reload == nil {
		return false, errors.New("service.systemctl_reload needs systemd")
	}
	return true, reload(ctx)
}

func showUnit(ctx context.Context, env *function.Env, a named) (*value.Dict, error) {
	if _, err := a.open(env); err != nil {
		return nil, err
	}
	properties, err := systemd{env: env}.properties(ctx, a.Name)
	shown := value.NewDict()
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		text := properties[key]
		switch record, isRecord := strings.CutPrefix(text, "{ "); {
		case isRecord:
			fields := value.NewDict()
			for field := range strings.SplitSeq(strings.TrimSuffix(record, " }"), " ; ") {
				name, rest, _ := strings.Cut(field, "=")
				fields.Set(name, rest)
			}
			shown.Set(key, fields)
		case key == "Before" || key == "After" || key == "Wants":
			shown.Set(key, value.Strings(strings.Fields(text)))
		default:
			shown.Set(key, text)
		}
	}
	return shown, err
}
