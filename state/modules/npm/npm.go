// Package npm manages Node packages with npm: those of a project's folder, or else the global ones.
// A state asks npm itself whether a version, a range, a tag, a file or a repository is satisfied.
package npm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/linefile"
	"salt/state/modules/cmd"
	"salt/state/value"
)

// Module returns the npm functions and states.
func Module() function.Module {
	return function.Module{
		Name: "npm",
		Functions: []function.Function{
			function.Define("install", "Install packages, or without any a project's dependencies.", install),
			function.Define("uninstall", "Remove a package.", uninstall),
			function.Query("list", "Return the installed packages.", list),
			function.Query("cache_path", "Return the folder of npm's cache.", cachePath),
			function.Query("cache_list", "List the keys in npm's cache.", cacheList),
			function.Define("cache_clean", "Empty npm's cache, or remove a package from it.", cacheClean),
		},
		States: []function.State{
			function.DefineState("installed", "Have Node packages installed.", planInstalled),
			function.DefineState("removed", "Have a Node package not installed.", planRemoved),
			function.DefineState("bootstrap", "Have a project's dependencies installed.", planBootstrap),
			function.DefineState("cache_cleaned", "Have npm's cache empty, or without a package.", planCacheCleaned),
		},
	}
}

// tool is npm, as some user in some place.
type tool struct {
	dir, user, registry string
	variables           value.Value
}

func (t tool) program(options []string, operands ...string) cmd.Program {
	argv := slices.Concat([]string{"npm"}, options, []string{"--no-update-notifier", "--no-fund"})
	if t.dir == "" {
		argv = append(argv, "--global")
	} else {
		argv = append(argv, "--prefix", t.dir) // else npm would take a project in a folder above
	}
	if t.registry != "" {
		argv = append(argv, "--registry", t.registry)
	}
	return cmd.Program{Argv: slices.Concat(argv, []string{"--"}, operands), User: t.user, Dir: t.dir, Env: t.variables}
}

// report finds the JSON in npm's output, above which a package's scripts may print.
func report(output string) (value.Value, bool) {
	for rest := output; rest != ""; _, rest, _ = strings.Cut(rest, "\n") {
		if rest[0] != '{' && rest[0] != '[' {
			continue
		}
		if parsed, err := value.ParseJSON([]byte(rest)); err == nil {
			return parsed, true
		}
	}
	return output, false
}

func (t tool) answer(
	ctx context.Context, env *function.Env, options []string, operands ...string,
) (value.Value, error) {
	output, err := t.program(append(options, "--json"), operands...).Output(ctx, env)
	if err != nil && files.RedactURL(err.Error()) != err.Error() {
		err = errors.New(files.RedactURL(err.Error()))
	}
	parsed, _ := report(output)
	return parsed, err
}

// installed returns the packages that fit a spec, or all. npm fails if none does or one is amiss, and still lists them.
func (t tool) installed(ctx context.Context, env *function.Env, depth *int, specs ...string) (*value.Dict, error) {
	options := []string{"list", "--json"}
	if depth != nil {
		options = append(options, "--depth="+strconv.Itoa(*depth))
	}
	ran, err := t.program(options, specs...).Run(ctx, env)
	parsed, _ := report(ran.Stdout)
	tree, isTree := parsed.(*value.Dict)
	code := tree.Dict("error").Text("code")
	if err == nil && (!isTree || code != "" && code != "ELSPROBLEMS" && code != "ENOENT") {
		err = fmt.Errorf("npm list failed: %s", ran.Said())
	}
	return tree.Dict("dependencies").Copy(), err
}

type runasArgs struct {
	Runas string `arg:"runas" doc:"The user to run npm as."`
}

type placeArgs struct {
	Dir string `arg:"dir" doc:"The project's folder; without it, the global packages."`
	runasArgs
}

type envArgs struct {
	Env value.Value `arg:"env" doc:"Variables to set for npm."`
}

func install(ctx context.Context, env *function.Env, a struct {
	Package  string   `arg:"pkg" doc:"A package: a name, name@version, a path or a URL."`
	Packages []string `arg:"pkgs" doc:"Several."`
	placeArgs
	Registry string `arg:"registry" doc:"The registry's URL."`
	envArgs
	DryRun bool `arg:"dry_run" doc:"Change nothing."`
	Silent bool `arg:"silent" default:"true" doc:"Has no effect: npm's log shows only if it fails."`
}) (value.Value, error) {
	if a.Package != "" {
		a.Packages = []string{a.Package}
	}
	if len(a.Packages) == 0 && a.Dir == "" {
		return nil, errors.New("give pkg, pkgs or dir")
	}
	options := []string{"install", "--dry-run=" + strconv.FormatBool(a.DryRun)}
	return tool{a.Dir, a.Runas, a.Registry, a.Env}.answer(ctx, env, options, a.Packages...)
}

func uninstall(ctx context.Context, env *function.Env, a struct {
	Package string `arg:"pkg,required" doc:"The package."`
	placeArgs
	envArgs
}) (bool, error) {
	_, err := tool{dir: a.Dir, user: a.Runas, variables: a.Env}.answer(ctx, env, []string{"uninstall"}, a.Package)
	return true, err
}

func list(ctx context.Context, env *function.Env, a struct {
	Package string `arg:"pkg" doc:"Only this package."`
	placeArgs
	envArgs
	Depth *int `arg:"depth" doc:"How many levels of dependencies to add."`
}) (*value.Dict, error) {
	return tool{dir: a.Dir, user: a.Runas, variables: a.Env}.installed(ctx, env, a.Depth, strings.Fields(a.Package)...)
}

type cacheOwner struct {
	runasArgs
	envArgs
}

func (o cacheOwner) run(ctx context.Context, env *function.Env, arguments ...string) (string, error) {
	return cmd.Program{Argv: append([]string{"npm", "--no-update-notifier"}, arguments...), User: o.Runas,
		Env: o.Env}.Output(ctx, env)
}

func cachePath(ctx context.Context, env *function.Env, a cacheOwner) (string, error) {
	return a.run(ctx, env, "config", "get", "cache")
}

type cacheArgs struct {
	Path string `arg:"path" doc:"A package; by default all."`
	cacheOwner
}

func cacheList(ctx context.Context, env *function.Env, a cacheArgs) ([]string, error) {
	output, err := a.run(ctx, env, append([]string{"cache", "ls", "--"}, strings.Fields(a.Path)...)...)
	return linefile.Split(output), err
}

type cleanArgs struct {
	cacheArgs
	Force bool `arg:"force" doc:"Has no effect: npm is always told to."`
}

func cacheClean(ctx context.Context, env *function.Env, a cleanArgs) (bool, error) {
	var keys []string
	if a.Path != "" {
		var err error
		if keys, err = cacheList(ctx, env, a.cacheArgs); err != nil || len(keys) == 0 {
			return true, err
		}
	}
	_, err := a.run(ctx, env, append([]string{"cache", "clean", "--force", "--"}, keys...)...)
	return true, err
}

// hasWork reports whether the answer to an install tells of a change. Before npm 7 these are lists.
func hasWork(answer value.Value) bool {
	counts, _ := answer.(*value.Dict)
	return slices.ContainsFunc([]string{"added", "removed", "changed", "updated"}, func(key string) bool {
		return value.Truthy(counts.Get(key))
	})
}
