// Package augeas edits config files through augtool, or Python's binding where only that is installed.
//
// The commands are tried on copies of the files that they name, so a dry run shows the real
// difference, and a command that fails changes nothing. A file keeps its owner and mode.
package augeas

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/proc"
	"salt/state/value"
)

// Module returns the augeas functions and state.
func Module() function.Module {
	return function.Module{
		Name: "augeas",
		Functions: []function.Function{
			function.Query("get", "Return the value at a path.", get),
			function.Query("match", "Return the value of each node that a path matches.", match),
			function.Define("execute", "Run commands such as 'set PATH VALUE'.", execute),
			function.Define("setvalue", "Set values, given as a path and a value in turn.", setValues),
			function.Define("remove", "Remove the nodes that a path matches.", remove),
		},
		States: []function.State{function.DefineState("change", "Edit files by Augeas commands.", planChange)},
	}
}

type loading struct {
	LoadPath []string `arg:"load_path" doc:"More folders to find lenses in."`
}

type scope struct {
	Context string `arg:"context" doc:"The path that others start from, such as /files/etc/ssh/sshd_config."`
	Lens    string `arg:"lens" doc:"The lens for the context's file, such as Sshd.lns."`
}

func planChange(ctx context.Context, env *function.Env, a struct {
	Name string `arg:"name,required" doc:"Any name for the state."`
	scope
	Changes []string `arg:"changes,required" doc:"Commands: set, setm, mv, ins or rm, each with its operands."`
	loading
}) (function.Plan, error) {
	edits, err := script{a.scope, a.loading, a.Changes}.try(ctx, env)
	if err != nil {
		return function.Plan{}, fmt.Errorf("Error: %w", err)
	}
	if len(edits) == 0 {
		return function.Unchanged("No changes made"), nil
	}
	diff := ""
	for _, e := range edits {
		if len(edits) > 1 {
			diff += e.path + "\n"
		}
		diff += localfs.Diff(e.before, e.after)
	}
	changes := value.NewDict("diff", diff)
	comment := "Executing commands:\n" + strings.Join(a.Changes, "\n")
	return function.Pending(comment, changes, func(ctx context.Context) (function.Outcome, error) {
		if err := write(ctx, env, edits); err != nil {
			return function.Outcome{}, err
		}
		return function.Done("Changes have been saved", changes), nil
	}), nil
}

// carryOut reports as Salt's functions do.
func (s script) carryOut(ctx context.Context, env *function.Env) function.Result {
	edits, err := s.try(ctx, env)
	if err == nil {
		err = write(ctx, env, edits)
	}
	if err != nil {
		return function.Result{Value: value.NewDict("retval", false, "error", err.Error()), Retcode: 1}
	}
	return function.Result{Value: value.NewDict("retval", true)}
}

func execute(ctx context.Context, env *function.Env, a struct {
	scope
	Commands []string `arg:"commands" doc:"Commands: set, setm, mv, ins or rm, each with its operands."`
	loading
}) (function.Result, error) {
	return script{a.scope, a.loading, a.Commands}.carryOut(ctx, env), nil
}

func setValues(ctx context.Context, env *function.Env, a struct {
	Pairs  []string `arg:"*" doc:"A path, its value, and so on."`
	Prefix string   `arg:"prefix" doc:"The path that they start from."`
	loading
}) (function.Result, error) {
	if len(a.Pairs)%2 != 0 {
		return function.Result{}, errors.New("Uneven number of path/value arguments")
	}
	s := script{scope: scope{Context: a.Prefix}, loading: a.loading}
	for pair := range slices.Chunk(a.Pairs, 2) {
		s.commands = append(s.commands, "set "+proc.Quote(pair...))
	}
	return s.carryOut(ctx, env), nil
}

type pathArgs struct {
	Path string `arg:"path,required" doc:"The path, such as /files/etc/hosts/1/ipaddr."`
}

func remove(ctx context.Context, env *function.Env, a struct {
	pathArgs
	loading
}) (function.Result, error) {
	found, err := match(ctx, env, queryArgs{pathArgs: a.pathArgs, loading: a.loading})
	if err != nil {
		return function.Result{}, err
	}
	result := script{loading: a.loading, commands: []string{"rm " + proc.Quote(a.Path)}}.carryOut(ctx, env)
	if report, ok := result.Value.(*value.Dict); ok {
		report.Set("count", found.Len())
	}
	return result, nil
}

type queryArgs struct {
	pathArgs
	Value string `arg:"value" doc:"For get, a further part of the path; for match, only nodes with this value."`
	loading
}

// query returns the lines that a command prints, which reads the files themselves.
func (a queryArgs) query(ctx context.Context, env *function.Env, command, path string) ([]string, error) {
	if err := linefile.OneLine(path); err != nil {
		return nil, err
	}
	out, err := a.run(ctx, env, invocation{root: "/"}, []string{command + " " + quotePath(path)})
	return linefile.Split(out), err
}

func get(ctx context.Context, env *function.Env, a queryArgs) (*value.Dict, error) {
	path := strings.TrimRight(a.Path, "/")
	if a.Value != "" {
		path += "/" + strings.Trim(a.Value, "/")
	}
	lines, err := a.query(ctx, env, "get", path)
	text, found := strings.CutPrefix(strings.Join(lines, "\n"), path+" = ")
	if !found {
		return value.NewDict(path, ""), err
	}
	return value.NewDict(path, text), err
}

func match(ctx context.Context, env *function.Env, a queryArgs) (*value.Dict, error) {
	lines, err := a.query(ctx, env, "match", a.Path)
	found := value.NewDict()
	for _, line := range lines {
		path, text, isNode := strings.Cut(line, " = ")
		switch {
		case !isNode || a.Value != "" && text != a.Value:
		case text == "(none)":
			found.Set(path, nil)
		default:
			found.Set(path, text)
		}
	}
	return found, err
}
