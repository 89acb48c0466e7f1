// Package selinux manages the mode, booleans, modules, file contexts and ports of SELinux.
// The mode in force is read from the kernel, and the rest through semanage and semodule.
package selinux

import (
	"context"
	"errors"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/proc"
	"salt/state/value"
)

// Module returns the selinux functions and states.
func Module() function.Module {
	return function.Module{
		Name:      "selinux",
		Functions: slices.Concat(modeFunctions(), moduleFunctions(), contextFunctions(), portFunctions()),
		States: []function.State{
			function.DefineState("mode", "Set the mode, now and for the next boot.", planMode),
			function.DefineState("boolean", "Set a boolean.", planBoolean),
			function.DefineState("module", "Enable, disable, install or remove a module.", planModule),
			function.DefineState("module_install", "Install a module from its file.", planInstall),
			function.DefineState("module_remove", "Remove a module.", planRemove),
			function.DefineState("fcontext_policy_present", "Give the files that match a context.", planContext),
			function.DefineState("fcontext_policy_absent", "Remove such a rule.", planNoContext),
			function.DefineState("fcontext_policy_applied", "Give files the contexts that the rules say.", planApplied),
			function.DefineState("port_policy_present", "Give a port a type.", planPort),
			function.DefineState("port_policy_absent", "Remove such a rule.", planNoPort),
		},
	}
}

func change(before, after value.Value) *value.Dict { return value.NewDict("old", before, "new", after) }

// run is for a tool that rebuilds the policy, which must not be left half done.
func run(ctx context.Context, env *function.Env, argv ...string) (proc.Result, error) {
	return env.Proc.Check(ctx, proc.Command{Argv: argv, Env: []string{"LC_ALL=C"}, Durable: true})
}

// pending is a plan to run one tool.
func pending(env *function.Env, would, did string, changes *value.Dict, argv ...string) function.Plan {
	return function.Pending(would, changes, func(ctx context.Context) (function.Outcome, error) {
		if _, err := run(ctx, env, argv...); err != nil {
			return function.Outcome{}, err
		}
		return function.Done(did, changes), nil
	})
}

// ran describes a tool's end, as cmd.run_all does.
func ran(result proc.Result, err error) (function.Result, error) {
	if _, failed := errors.AsType[*proc.ExitError](err); failed {
		err = nil
	}
	return function.Result{Retcode: result.Exit, Value: value.NewDict(
		"pid", result.PID, "retcode", result.Exit,
		"stdout", strings.TrimSpace(result.Stdout), "stderr", strings.TrimSpace(result.Stderr),
	)}, err
}

// option returns name=text, unless the text is empty.
func option(name, text string) []string {
	if text == "" {
		return nil
	}
	return []string{name + "=" + text}
}
