package docker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/need"
	"salt/state/value"
)

func planContainerAbsent(ctx context.Context, env *function.Env, a struct {
	named
	Force bool `arg:"force" doc:"Kill it if it runs."`
}) (function.Plan, error) {
	container, err := engineOf(env).find(ctx, containers, a.Name)
	if container == nil {
		return function.Unchanged("Container '%s' does not exist", a.Name), err
	}
	manner := "Successfully"
	if stateOf(container) != stopped {
		manner = "Forcibly"
		if !a.Force { // in a dry run, an earlier state may yet stop it
			const words = "Container is running, set force to True to forcibly remove it"
			return function.Plan{}, need.Missing("docker_container", a.Name, words)
		}
	}
	would := "Container '" + a.Name + "' will be removed"
	return function.Pending(would, nil, func(ctx context.Context) (function.Outcome, error) {
		removed, err := removal{Force: a.Force}.of(ctx, engineOf(env), container)
		if err != nil {
			return function.Failed("Failed to remove container '%s': %v", a.Name, err), nil
		}
		return function.Done(manner+" removed container '"+a.Name+"'", value.NewDict("removed", removed)), nil
	}), nil
}

func planStopped(ctx context.Context, env *function.Env, a struct {
	named
	Containers []string `arg:"containers" doc:"Several containers, in place of name."`
	Timeout    *int     `arg:"shutdown_timeout" doc:"Seconds until each is killed."`
	Unpause    bool     `arg:"unpause" doc:"Stop one that is paused, too."`
	Strict     bool     `arg:"error_on_absent" default:"true" doc:"Fail if one does not exist."`
}) (function.Plan, error) {
	if a.Containers == nil {
		a.Containers = []string{a.Name}
	}
	byState := map[value.Value][]string{}
	for _, name := range a.Containers {
		container, err := engineOf(env).find(ctx, containers, name)
		if err != nil {
			return function.Plan{}, err
		}
		byState[stateOf(container)] = append(byState[stateOf(container)], name)
	}
	const following = "The following container(s) "
	absent, active := byState[nil], slices.Concat(byState[running], byState[paused])
	subject := "All specified containers are "
	if len(a.Containers) == 1 {
		subject = "Container '" + a.Containers[0] + "' is "
	}
	switch {
	case a.Strict && absent != nil:
		words := following + "are absent: " + strings.Join(absent, ", ")
		return function.Plan{}, need.Missing("docker_container", absent[0], "%s", words)
	case !a.Unpause && byState[paused] != nil:
		return function.Refused("%sare paused: %s", following, strings.Join(byState[paused], ", ")), nil
	case len(active) == 0 && absent != nil:
		return function.Unchanged("%sabsent or not running", subject), nil
	case len(active) == 0:
		return function.Unchanged("%snot running", subject), nil
	}
	names := strings.Join(active, ", ")
	would := following + "will be stopped: " + names
	return function.Pending(would, nil, func(ctx context.Context) (function.Outcome, error) {
		outcome := function.Done(following+"were stopped: "+names, value.NewDict())
		for _, name := range active {
			report, err := stop(ctx, env, stopArgs{named{name}, a.Timeout, a.Unpause})
			if err != nil {
				return outcome, fmt.Errorf("Failed to stop container '%s': %w", name, err)
			}
			outcome.Changes.Set(name, report)
		}
		return outcome, nil
	}), nil
}
