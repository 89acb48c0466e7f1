// Package alternatives manages the links of /etc/alternatives through the system's own tool.
package alternatives

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/value"
)

// Module returns the alternatives functions and states.
func Module() function.Module {
	return function.Module{
		Name: "alternatives",
		Functions: []function.Function{
			function.Query("display", "Return the tool's description of a group.", func(ctx context.Context, env *function.Env, g group) (string, error) {
				return g.tool(ctx, env, "--display", g.Name)
			}),
			function.Query("show_current", "Return the path that a group leads to, or False.", showCurrent),
			function.Query("check_exists", "Report whether a path is among a group's choices.", func(ctx context.Context, env *function.Env, c choice) (bool, error) {
				return c.registered(ctx, env)
			}),
			function.Query("check_installed", "Report whether a group leads to a path.", func(_ context.Context, _ *function.Env, c choice) (bool, error) {
				return c.current() == c.Path, nil
			}),
			function.Define("install", "Add a choice to a group.", install),
			function.Define("remove", "Remove a choice from a group.", remove),
			function.Define("set", "Make a group lead to one of its choices.", set),
			function.Define("auto", "Make a group follow its priorities.", auto),
		},
		States: []function.State{
			function.DefineState("install", "Add a choice to a group.", planInstall),
			function.DefineState("remove", "Remove a choice from a group.", planRemove),
			function.DefineState("set", "Make a group lead to one of its choices.", planSet),
			function.DefineState("auto", "Make a group follow its priorities.", planAuto),
		},
	}
}

type group struct {
	Name string `arg:"name,required" doc:"The group, such as editor."`
}

type choice struct {
	group
	Path string `arg:"path,required" doc:"The program."`
}

type installArgs struct {
	group
	Link     string `arg:"link,required" doc:"The group's symlink, such as /usr/bin/editor."`
	Path     string `arg:"path,required" doc:"The program."`
	Priority int    `arg:"priority,required" doc:"Its priority; the highest wins."`
}

func (g group) tool(ctx context.Context, env *function.Env, option string, operands ...string) (string, error) {
	for _, operand := range operands {
		if _, notNumber := strconv.Atoi(operand); notNumber != nil {
			if err := proc.Operand("The argument", operand); err != nil {
				return "", err
			}
		}
	}
	program := "update-alternatives"
	if env.Proc.Which(program) == "" && env.Proc.Which("alternatives") != "" {
		program = "alternatives"
	}
	out, err := env.Proc.Output(ctx, append([]string{program, option}, operands...)...)
	return strings.TrimSpace(out), err
}

// describe returns the lines of a group's description, or none if there is no such group.
func (g group) describe(ctx context.Context, env *function.Env) ([]string, error) {
	out, err := g.tool(ctx, env, "--display", g.Name)
	if _, unknown := errors.AsType[*proc.ExitError](err); unknown {
		return nil, nil
	}
	return strings.Split(out, "\n"), err
}

func (g group) current() string {
	path, _ := os.Readlink(filepath.Join("/etc/alternatives", filepath.Base(g.Name))) // no link, no choice
	return path
}

func (c choice) registered(ctx context.Context, env *function.Env) (bool, error) {
	lines, err := c.describe(ctx, env)
	return slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, c.Path+" - ") }), err
}

func showCurrent(_ context.Context, _ *function.Env, g group) (value.Value, error) {
	if path := g.current(); path != "" {
		return path, nil
	}
	return false, nil
}

func install(ctx context.Context, env *function.Env, a installArgs) (string, error) {
	return a.tool(ctx, env, "--install", a.Link, a.Name, a.Path, strconv.Itoa(a.Priority))
}

func remove(ctx context.Context, env *function.Env, c choice) (string, error) {
	return c.tool(ctx, env, "--remove", c.Name, c.Path)
}

func set(ctx context.Context, env *function.Env, c choice) (string, error) {
	return c.tool(ctx, env, "--set", c.Name, c.Path)
}

func auto(ctx context.Context, env *function.Env, g group) (string, error) {
	return g.tool(ctx, env, "--auto", g.Name)
}

func planInstall(ctx context.Context, env *function.Env, a installArgs) (function.Plan, error) {
	if registered, err := (choice{a.group, a.Path}).registered(ctx, env); registered || err != nil {
		return function.Unchanged("Alternative %s for %s is already registered", a.Path, a.Name), err
	}
	priority := " with priority " + strconv.Itoa(a.Priority)
	return function.Pending("Alternative will be set for "+a.Name+" to "+a.Path+priority, nil, func(ctx context.Context) (function.Outcome, error) {
		if _, err := install(ctx, env, a); err != nil {
			return function.Failed("Alternative for %s not installed: %v", a.Name, err), nil
		}
		changes := value.NewDict("name", a.Name, "link", a.Link, "path", a.Path, "priority", a.Priority)
		if a.current() != a.Path {
			return function.Done("Alternative "+a.Path+" for "+a.Name+" registered"+priority+" and not set to default", changes), nil
		}
		return function.Done("Alternative for "+a.Name+" set to path "+a.Path+priority, changes), nil
	}), nil
}

func planRemove(ctx context.Context, env *function.Env, c choice) (function.Plan, error) {
	registered, err := c.registered(ctx, env)
	if current := c.current(); !registered && current != "" {
		return function.Unchanged("Alternative for %s is set to it's default path %s", c.Name, current), err
	} else if !registered {
		return function.Unchanged("Alternative for %s doesn't exist", c.Name), err
	}
	return function.Pending("Alternative for "+c.Name+" will be removed", nil, func(ctx context.Context) (function.Outcome, error) {
		if _, err := remove(ctx, env, c); err != nil {
			return function.Outcome{}, err
		}
		if current := c.current(); current != "" {
			return function.Done("Alternative for "+c.Name+" removed. Falling back to path "+current, value.NewDict("path", current)), nil
		}
		return function.Done("Alternative for "+c.Name+" removed", value.NewDict("path", nil)), nil
	}), nil
}

func planSet(ctx context.Context, env *function.Env, c choice) (function.Plan, error) {
	if c.current() == c.Path {
		return function.Unchanged("Alternative for %s already set to %s", c.Name, c.Path), nil
	}
	if registered, err := c.registered(ctx, env); !registered {
		missing := need.Missing("alternatives", c.Name, "Alternative %s for %s doesn't exist", c.Path, c.Name)
		return function.Plan{}, cmp.Or(err, missing)
	}
	return function.Pending("Alternative for "+c.Name+" will be set to path "+c.Path, nil, func(ctx context.Context) (function.Outcome, error) {
		if _, err := set(ctx, env, c); err != nil {
			return function.Outcome{}, err
		}
		return function.Done("Alternative for "+c.Name+" set to path "+c.Path, value.NewDict("path", c.Path)), nil
	}), nil
}

func planAuto(ctx context.Context, env *function.Env, g group) (function.Plan, error) {
	lines, err := g.describe(ctx, env)
	if len(lines) == 0 || err != nil {
		return function.Plan{}, cmp.Or(err, need.Missing("alternatives", g.Name, "Alternative for %s doesn't exist", g.Name))
	}
	if strings.HasSuffix(lines[0], " auto mode") || strings.HasSuffix(lines[0], " status is auto.") {
		return function.Unchanged("%s already in auto mode", g.Name), nil
	}
	return function.Pending(g.Name+" will be put in auto mode", nil, func(ctx context.Context) (function.Outcome, error) {
		said, err := auto(ctx, env, g)
		if err != nil {
			return function.Outcome{}, err
		}
		return function.Done("", value.NewDict("result", said)), nil
	}), nil
}
