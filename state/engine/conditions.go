package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/match"
	"salt/state/need"
	"salt/state/value"
)

// heldBack tries onlyif, unless and creates. If one holds the state back, it returns a line about each.
func (t *task) heldBack(ctx context.Context) (string, error) {
	var lines []string
	held := false
	for _, key := range [...]string{"onlyif", "unless"} {
		entries := value.Listify(t.Get(key))
		if len(entries) == 0 {
			continue
		}
		holds, err := t.allHold(ctx, key, entries)
		if err != nil {
			return "", fmt.Errorf("The %s condition could not be tried: %w", key, err)
		}
		lines = append(lines, fmt.Sprintf("%s condition is %t", key, holds))
		held = held || holds == (key == "unless")
	}
	if creates := t.Get("creates"); value.Truthy(creates) {
		exist := !slices.ContainsFunc(value.Listify(creates), func(path value.Value) bool {
			_, err := os.Stat(value.Str(path))
			if t.env.Proc.Via != nil { // the path is the device's
				_, err = t.env.Proc.Output(ctx, "test", "-e", value.Str(path))
			}
			return err != nil
		})
		line := "All files in creates exist"
		if path, single := creates.(string); !exist {
			line = "Creates files not found"
		} else if single {
			line = path + " exists"
		}
		lines, held = append(lines, line), held || exist
	}
	if !held {
		return "", nil
	}
	return strings.Join(lines, "\n"), nil
}

func (t *task) allHold(ctx context.Context, key string, entries []value.Value) (bool, error) {
	for _, entry := range entries {
		holds, err := t.holds(ctx, key, entry)
		if err != nil || !holds {
			return false, err
		}
	}
	return true, nil
}

func (t *task) holds(ctx context.Context, key string, entry value.Value) (bool, error) {
	switch entry := entry.(type) {
	case *value.Dict:
		return t.functionHolds(ctx, entry.Clone())
	case string:
		succeeded, err := t.succeeds(ctx, entry, t.commandOptions())
		// Such a guard asks about the very folder or user without which it cannot start, so it has its answer.
		if missing := need.Of(err); missing != nil && missing.Kind != need.Program && key == "onlyif" &&
			strings.Contains(entry, strings.TrimSuffix(missing.Name, "/")) {
			return false, nil
		}
		return succeeded, err
	}
	// Salt runs the state whatever such a value is.
	t.env.Log.Warn(fmt.Sprintf("%s: the %s of state '%s' is %s, which is neither a command nor a function, and has no effect; quote it",
		t.env.Step.Position, key, t.ID, value.Repr(entry)))
	return key == "onlyif", nil
}

func (t *task) commandOptions() *value.Dict {
	options, excluded := value.NewDict(), value.Texts(value.Listify(t.Get("cmd_opts_exclude")))
	for _, key := range conditionOptions {
		if v := t.Get(key); v != nil && !slices.Contains(excluded, key) {
			options.Set(key, value.Clone(v))
		}
	}
	// For user.present, "shell" is the account's, which may run nothing.
	if shell := options.Text("shell"); t.Module == "user" || strings.HasSuffix(shell, "/nologin") {
		options.Delete("shell")
	}
	return options
}

// succeeds goes through the registry, so that on a proxy minion the command runs on the device.
func (t *task) succeeds(ctx context.Context, command string, options *value.Dict) (bool, error) {
	options.Set("python_shell", true)
	options.Set("ignore_retcode", true)
	returned, err := t.env.Call(ctx, "cmd.retcode", []value.Value{command}, options)
	return err == nil && returned.Value == 0, err
}

func (t *task) functionHolds(ctx context.Context, keywords *value.Dict) (bool, error) {
	if !keywords.Has("fun") {
		return false, fmt.Errorf("no `fun` argument in %s", value.Repr(keywords))
	}
	name, _ := keywords.Delete("fun")
	path, _ := keywords.Delete("get_return")
	if err := fillSlots(ctx, t.env, keywords); err != nil {
		return false, err
	}
	args, _ := keywords.Delete("args")
	returned, err := t.env.Call(ctx, value.Str(name), value.Listify(args), keywords)
	if value.Truthy(path) {
		returned.Value, _ = value.Traverse(returned.Value, value.Str(path), ":")
	}
	return returned.Retcode == 0 && value.Truthy(returned.Value), err
}

// verifyByCommand lets check_cmd decide the result, unless the state has a check_cmd of its own kind.
func (t *task) verifyByCommand(ctx context.Context) error {
	commands := value.Listify(t.Get("check_cmd"))
	if len(commands) == 0 || t.Probe || t.state.Signature().Declares("check_cmd") {
		return nil
	}
	for _, command := range commands {
		succeeded, err := t.succeeds(ctx, value.Str(command), value.NewDict())
		switch {
		case err != nil:
			return fmt.Errorf("The check_cmd could not be run: %w", err)
		case !succeeded && t.env.Test && t.result.Verdict == function.WouldChange:
			return nil // it has judged a change that was not made
		case !succeeded:
			return errors.New("check_cmd determined the state failed")
		}
	}
	t.result.Verdict, t.result.Comment = function.Success, "check_cmd determined the state succeeded"
	return nil
}

// meetsGlobalConditions applies global_state_conditions: if any apply to the state, one must match the minion.
func (t *task) meetsGlobalConditions(ctx context.Context) (bool, error) {
	conditions, _ := t.run.settings.GlobalConditions.(*value.Dict)
	if conditions.Len() == 0 {
		return true, nil
	}
	pillar, err := t.env.Pillar(ctx)
	if err != nil {
		return false, err
	}
	minion := match.Minion{ID: t.env.ID, Grains: t.env.Grains, Pillar: func() *value.Dict { return pillar }}
	applicable := slices.Concat(value.Listify(conditions.Get("*")), value.Listify(conditions.Get(t.Module)), value.Listify(conditions.Get(t.FullName())))
	for _, condition := range applicable {
		target, err := match.Compile("compound", condition, match.Options{Nodegroups: t.env.Opts.Dict("nodegroups")})
		if err != nil {
			return false, fmt.Errorf("in the config's global_state_conditions: %w", err)
		}
		if matched, err := target.Test(minion); matched || err != nil {
			return matched, err
		}
	}
	return len(applicable) == 0, nil
}
