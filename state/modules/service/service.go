// Package service manages services through systemd or SysV init scripts.
//
// A unit file that changed on disk is loaded again before it is used, except in
// a dry run. Where systemd is installed but not running, as in an image that is
// being built, services can be enabled and masked but are neither started nor stopped.
package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/modules/ps"
	"salt/state/regex"
)

// supervisor is an init system.
type supervisor interface {
	job() *function.Env
	exists(ctx context.Context, name string) (bool, error)
	active(ctx context.Context, name string) (bool, error)
	boot(ctx context.Context, name string) (bootSetting, error)
	// command is start, stop, restart, reload, force-reload, enable or disable.
	command(ctx context.Context, verb, name string, noBlock bool) error
	list(ctx context.Context, filter listFilter) ([]string, error)
}

// bootSetting says whether a service starts at boot.
type bootSetting int

const (
	bootOff bootSetting = iota
	bootOn
	bootFixed // only other units start it, so there is nothing to switch
)

type listFilter int

const (
	listAll listFilter = iota
	listEnabled
	listDisabled
	listRunning
)

// SystemdRuns reports whether the machine was booted with systemd.
func SystemdRuns() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

func supervisorOf(env *function.Env) (supervisor, error) {
	if SystemdRuns() {
		return systemd{env: env}, nil
	}
	if env.Proc.Which("systemctl") != "" && env.GrainText("init") != "sysvinit" {
		return systemd{env: env, offline: true}, nil
	}
	if _, err := os.Stat(initScripts); err != nil {
		return nil, fmt.Errorf("services are managed with systemd or SysV init scripts, and this %s machine has neither", env.GrainText("os"))
	}
	return sysV{env}, nil
}

func isOffline(s supervisor) bool {
	d, ok := s.(systemd)
	return ok && d.offline
}

type named struct {
	Name string `arg:"name,required" doc:"The service."`
}

// open checks the name, which becomes an argument and a part of a path.
func (n named) open(env *function.Env) (supervisor, error) {
	if n.Name == "" || n.Name[0] == '-' || n.Name[0] == '.' || strings.ContainsAny(n.Name, "/\n\x00") {
		return nil, fmt.Errorf("%q is not the name of a service", n.Name)
	}
	return supervisorOf(env)
}

type signature struct {
	Sig string `arg:"sig" doc:"A pattern for a process whose presence means that the service runs (SysV)."`
}

func (g signature) active(ctx context.Context, s supervisor, name string) (bool, error) {
	if _, scripts := s.(sysV); scripts && g.Sig != "" {
		found, err := ps.Search(g.Sig)
		return len(found) > 0, err
	}
	return s.active(ctx, name)
}

type systemdOptions struct {
	NoBlock       bool `arg:"no_block" doc:"Do not wait for systemd to finish."`
	Unmask        bool `arg:"unmask" doc:"Unmask the unit first."`
	UnmaskRuntime bool `arg:"unmask_runtime" doc:"Remove a mask that lasts until the next boot first."`
}

func (o systemdOptions) command(ctx context.Context, s supervisor, verb, name string) error {
	// The supervisor would stop the very job that asks.
	if restart := s.job().Restart; restart != nil && verb == "restart" && strings.TrimSuffix(name, ".service") == "salt-minion" {
		restart()
		return nil
	}
	if d, ok := s.(systemd); ok {
		for _, runtime := range o.masksToLift(name) {
			if err := d.setMask(ctx, name, false, runtime); err != nil {
				return err
			}
		}
	}
	return s.command(ctx, verb, name, o.NoBlock)
}

// masksToLift gives, for each mask that is there and unwanted, whether it is a runtime one.
func (o systemdOptions) masksToLift(name string) (masks []bool) {
	if o.Unmask && isMasked(name, false) {
		masks = append(masks, false)
	}
	if o.UnmaskRuntime && isMasked(name, true) {
		masks = append(masks, true)
	}
	return masks
}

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
			function.Query("masked", "Say whether a unit is masked.", func(_ context.Context, env *function.Env, a maskArgs) (bool, error) {
				_, err := a.systemd(env)
				return isMasked(a.Name, a.Runtime), err
			}),
			function.Query("offline", "Say whether systemd is installed but not running.", func(_ context.Context, env *function.Env, _ function.NoArgs) (bool, error) {
				s, err := supervisorOf(env)
				return isOffline(s), err
			}),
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

func commander(name, verb, doc string) function.Function {
	return function.Define(name, doc, func(ctx context.Context, env *function.Env, a commandArgs) (function.Result, error) {
		s, err := a.open(env)
		if err != nil {
			return function.Result{}, err
		}
		err = a.command(ctx, s, verb, a.Name)
		if _, scripts := s.(sysV); scripts || verb == "stop" || verb == "disable" {
			return env.Succeeded(err)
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
		s, err := a.open(env)
		if err != nil {
			return false, err
		}
		answer, err := ask(s, ctx, a.Name)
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
	s, err := a.open(env)
	if err != nil {
		return nil, err
	}
	if !regex.IsGlob(a.Name) {
		return a.active(ctx, s, a.Name)
	}
	names, err := s.list(ctx, listAll)
	found := map[string]bool{}
	for _, name := range names {
		if err == nil && regex.Glob(a.Name, name) && !strings.HasSuffix(name, "@") {
			found[name], err = s.active(ctx, name)
		}
	}
	return found, err
}

func reloadUnits(ctx context.Context, env *function.Env, _ function.NoArgs) (bool, error) {
	s, err := supervisorOf(env)
	if err != nil {
		return false, err
	}
	d, ok := s.(systemd)
	if !ok {
		return false, errors.New("service.systemctl_reload needs systemd")
	}
	return true, d.reload(ctx)
}
