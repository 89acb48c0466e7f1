package service

import (
	"context"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

// custom lays a tree's own service functions over the machine's supervisor, which does what they leave out.
type custom struct {
	supervisor
	provider function.Provider
}

// customFunctions are those that the states would call.
func customFunctions() []string {
	return []string{
		"status", "available", "missing", "get_all", "enabled", "disabled", "masked",
		"start", "stop", "restart", "reload", "force_reload", "enable", "disable", "mask", "unmask",
	}
}

func (c custom) ask(ctx context.Context, function string, options *value.Dict, args ...value.Value) (bool, error) {
	result, err := c.provider.Call(ctx, function, options, args...)
	return value.Truthy(result.Value), err
}

func (c custom) abilities() abilities {
	can := c.supervisor.abilities()
	if c.provider.Has("status") { // then the services are not those of the machine's supervisor
		can = abilities{search: func(ctx context.Context, name, pattern string) (bool, error) {
			return c.ask(ctx, "status", value.NewDict("sig", pattern), name)
		}}
	}
	if c.provider.Has("masked") {
		can.masks = c
	}
	return can
}

func (c custom) exists(ctx context.Context, name string) (bool, error) {
	switch {
	case c.provider.Has("available"):
		return c.ask(ctx, "available", nil, name)
	case c.provider.Has("missing"):
		missing, err := c.ask(ctx, "missing", nil, name)
		return !missing, err
	case c.provider.Has("get_all"):
		all, err := c.provider.Call(ctx, "get_all", nil)
		return slices.Contains(value.Texts(value.Listify(all.Value)), name), err
	case c.provider.Has("status"):
		return true, nil
	}
	return c.supervisor.exists(ctx, name)
}

func (c custom) condition(ctx context.Context, name string) (condition, error) {
	if !c.provider.Has("status") {
		return c.supervisor.condition(ctx, name)
	}
	runs, err := c.ask(ctx, "status", nil, name)
	return conditionOf(runs), err
}

func (c custom) boot(ctx context.Context, name string) (bootSetting, error) {
	switch {
	case c.provider.Has("enabled"):
		enabled, err := c.ask(ctx, "enabled", nil, name)
		return bootOf(enabled), err
	case c.provider.Has("disabled"):
		disabled, err := c.ask(ctx, "disabled", nil, name)
		return bootOf(!disabled), err
	}
	return c.supervisor.boot(ctx, name)
}

func (c custom) command(ctx context.Context, verb, name string, noBlock bool) error {
	function := strings.ReplaceAll(verb, "-", "_")
	var options *value.Dict
	if noBlock {
		options = value.NewDict("no_block", true)
	}
	switch reloads := strings.HasSuffix(verb, "reload"); {
	case c.provider.Has(function):
		return c.provider.Do(ctx, function, options, name)
	case reloads && c.provider.Has("status"):
		return c.command(ctx, "restart", name, noBlock)
	case verb == "restart" && c.provider.Has("stop") && c.provider.Has("start"):
		if err := c.provider.Do(ctx, "stop", options, name); err != nil {
			return err
		}
		return c.provider.Do(ctx, "start", options, name)
	}
	return c.supervisor.command(ctx, verb, name, noBlock)
}

func (c custom) masked(ctx context.Context, name string, runtime bool) (bool, error) {
	return c.ask(ctx, "masked", value.NewDict("runtime", runtime), name)
}

func (c custom) setMask(ctx context.Context, name string, masked, runtime bool) error {
	function := "unmask"
	if masked {
		function = "mask"
	}
	return c.provider.Do(ctx, function, value.NewDict("runtime", runtime), name)
}

// unsupervised stands under a tree's own functions on a machine that has no supervisor of ours.
type unsupervised struct{ reason error }

func (unsupervised) abilities() abilities                                   { return abilities{} }
func (u unsupervised) exists(context.Context, string) (bool, error)         { return false, u.reason }
func (u unsupervised) condition(context.Context, string) (condition, error) { return down, u.reason }
func (u unsupervised) boot(context.Context, string) (bootSetting, error)    { return bootOff, u.reason }
func (u unsupervised) command(context.Context, string, string, bool) error  { return u.reason }
func (u unsupervised) list(context.Context, listFilter) ([]string, error)   { return nil, u.reason }
