package rabbitmq

import (
	"context"
	"io/fs"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/proc"
	"salt/state/value"
)

func (r runas) plugins(ctx context.Context, env *function.Env, arguments ...string) (string, error) {
	// The broker's own account must be able to read the list that this writes.
	umask := fs.FileMode(0o022)
	result, err := env.Proc.Check(ctx, proc.Command{
		Argv:  append([]string{"rabbitmq-plugins"}, arguments...),
		User:  r.Account,
		Umask: &umask,
		Env:   []string{"LC_ALL=C.UTF-8"},
	})
	return strings.TrimSpace(result.Stdout), err
}

func listAvailablePlugins(ctx context.Context, env *function.Env, r runas) ([]string, error) {
	out, err := r.plugins(ctx, env, "list", "--quiet", "--minimal")
	return strings.Fields(out), err
}

func listEnabledPlugins(ctx context.Context, env *function.Env, r runas) ([]string, error) {
	out, err := r.plugins(ctx, env, "list", "--quiet", "--minimal", "-e")
	return strings.Fields(out), err
}

func pluginIsEnabled(ctx context.Context, env *function.Env, a named) (bool, error) {
	enabled, err := listEnabledPlugins(ctx, env, a.runas)
	return slices.Contains(enabled, a.Name), err
}

func enablePlugin(ctx context.Context, env *function.Env, a named) (*value.Dict, error) {
	out, err := a.plugins(ctx, env, "enable", "--", a.Name)
	return value.NewDict("Enabled", out), err
}

func disablePlugin(ctx context.Context, env *function.Env, a named) (*value.Dict, error) {
	out, err := a.plugins(ctx, env, "disable", "--", a.Name)
	return value.NewDict("Disabled", out), err
}

func planPlugin(wanted bool) func(context.Context, *function.Env, named) (function.Plan, error) {
	return func(ctx context.Context, env *function.Env, a named) (function.Plan, error) {
		verb, changes := "enable", value.NewDict("old", "", "new", a.Name)
		if !wanted {
			verb, changes = "disable", value.NewDict("old", a.Name, "new", "")
		}
		subject := "Plugin '" + a.Name + "'"
		enabled, err := pluginIsEnabled(ctx, env, a)
		if enabled == wanted || ensure.NotYet(env, err) != nil {
			return function.Unchanged("%s is already %sd.", subject, verb), ensure.NotYet(env, err)
		}
		return ensure.Change{
			Would:   subject + " is set to be " + verb + "d.",
			Done:    subject + " was " + verb + "d.",
			Failed:  "Error",
			Planned: changes,
			Changes: changes,
		}.By(func(ctx context.Context) error {
			_, err := a.plugins(ctx, env, verb, "--", a.Name)
			return err
		}), nil
	}
}
