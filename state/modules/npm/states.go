package npm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/value"
)

type userArgs struct {
	User string `arg:"user" doc:"The user to run npm as."`
}

type projectArgs struct {
	Dir string `arg:"dir" doc:"The project's folder; without it, the global packages."`
	userArgs
}

// splitSpec parts name@version. A path, a URL or a repository has no name until it is fetched.
func splitSpec(spec string) (name, version string) {
	scope, rest := "", spec
	if before, after, scoped := strings.Cut(spec, "/"); scoped && strings.HasPrefix(spec, "@") {
		scope, rest = before+"/", after
	}
	name, version, _ = strings.Cut(rest, "@")
	if strings.ContainsAny(name, ":/") || strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".tgz") {
		return "", spec
	}
	return scope + name, version
}

// satisfier returns the installed package that a spec asks for, as name@version, or "".
func (t tool) satisfier(ctx context.Context, env *function.Env, installed *value.Dict, spec string) (string, error) {
	name, wanted := splitSpec(spec)
	have := installed.Dict(name).Text("version")
	switch {
	case installed.Len() == 0, name != "" && have == "":
		return "", nil
	case name != "" && (wanted == "" || wanted == have):
		return name + "@" + have, nil
	case name != "" && !strings.ContainsAny(wanted, ":/") && strings.ContainsAny(wanted[:1], "0123456789^~<>=*"):
		fitting, err := t.installed(ctx, env, new(0), spec)
		if !fitting.Has(name) {
			return "", err
		}
		return name + "@" + have, err
	}
	// What a tag, a file or a repository stands for is known only to the package itself.
	answer, err := t.answer(ctx, env, []string{"pack", "--dry-run", "--ignore-scripts"}, spec)
	if err != nil {
		return "", err
	}
	packed := value.Listify(answer)
	if byName, _ := answer.(*value.Dict); byName.Len() > 0 {
		_, packed[0] = byName.At(0)
	}
	for _, one := range packed {
		manifest, _ := one.(*value.Dict)
		name := cmp.Or(name, manifest.Text("name"))
		if version := manifest.Text("version"); version != "" && installed.Dict(name).Text("version") == version {
			return name + "@" + version, nil
		}
	}
	return "", nil
}

func listed(specs []string) string { return files.RedactURL(strings.Join(specs, ", ")) }

func planInstalled(ctx context.Context, env *function.Env, a struct {
	Name     string   `arg:"name,required" doc:"A package: a name, name@version or a range or a tag, a path or a URL."`
	Packages []string `arg:"pkgs" doc:"Several, in place of the name."`
	projectArgs
	Force    bool   `arg:"force_reinstall" doc:"Install every time."`
	Registry string `arg:"registry" doc:"The registry's URL."`
	envArgs
}) (function.Plan, error) {
	if a.Packages == nil {
		a.Packages = []string{a.Name}
	}
	if len(a.Packages) == 0 {
		// The name is then only a label, and whatever the registry has under it is a stranger's code.
		return function.Unchanged("No packages to install provided"), nil
	}
	t := tool{a.Dir, a.User, a.Registry, a.Env}
	installed, err := t.installed(ctx, env, new(0))
	var due, satisfiers []string
	for _, spec := range a.Packages {
		satisfier := ""
		if err == nil && !a.Force {
			satisfier, err = t.satisfier(ctx, env, installed, spec)
		}
		if satisfier == "" {
			due = append(due, spec)
		} else {
			satisfiers = append(satisfiers, satisfier)
		}
	}
	if err != nil {
		return function.Plan{}, fmt.Errorf("Error looking up '%s': %w", listed(a.Packages), err)
	}
	if len(due) == 0 {
		return function.Unchanged("Package(s) '%s' satisfied by %s", listed(a.Packages), listed(satisfiers)), nil
	}
	shown := value.NewList()
	for _, spec := range due {
		shown.Append(files.RedactURL(spec))
	}
	changes := value.NewDict("old", value.NewList(), "new", shown)
	comment := fmt.Sprintf("NPM package(s) '%s' are set to be installed", listed(due))
	return function.Pending(comment, changes, func(ctx context.Context) (function.Outcome, error) {
		if _, err := t.answer(ctx, env, []string{"install"}, due...); err != nil {
			return function.Outcome{}, fmt.Errorf("Error installing '%s': %w", listed(due), err)
		}
		return function.Done(fmt.Sprintf("Package(s) '%s' successfully installed", listed(due)), changes), nil
	}), nil
}

func planRemoved(ctx context.Context, env *function.Env, a struct {
	Name string `arg:"name,required" doc:"The package."`
	projectArgs
}) (function.Plan, error) {
	t := tool{dir: a.Dir, user: a.User}
	installed, err := t.installed(ctx, env, new(0))
	if err != nil || !installed.Dict(a.Name).Has("version") {
		return function.Unchanged("Package '%s' is not installed", a.Name), err
	}
	comment := "Package '" + a.Name + "' is set to be removed"
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) {
		if _, err := t.answer(ctx, env, []string{"uninstall"}, a.Name); err != nil {
			return function.Outcome{}, fmt.Errorf("Error removing package '%s': %w", a.Name, err)
		}
		return function.Done("Package '"+a.Name+"' was successfully removed", value.NewDict(a.Name, "Removed")), nil
	}), nil
}

func planBootstrap(ctx context.Context, env *function.Env, a struct {
	Name string `arg:"name,required" doc:"The project's folder."`
	userArgs
	Silent bool `arg:"silent" default:"true" doc:"Has no effect: npm's log shows only if it fails."`
}) (function.Plan, error) {
	t := tool{dir: a.Name, user: a.User}
	if _, err := os.Stat(filepath.Join(a.Name, "package.json")); err != nil {
		return function.Plan{}, fmt.Errorf("Error Bootstrapping '%s': %w", a.Name, err)
	}
	predicted, err := t.answer(ctx, env, []string{"install", "--dry-run", "--ignore-scripts", "--no-audit"})
	if err != nil {
		return function.Plan{}, fmt.Errorf("Error Bootstrapping '%s': %w", a.Name, err)
	}
	if !hasWork(predicted) {
		return function.Unchanged("Directory is already bootstrapped"), nil
	}
	changes := value.NewDict("old", value.NewList(), "new", predicted)
	comment := a.Name + " is set to be bootstrapped"
	return function.Pending(comment, changes, func(ctx context.Context) (function.Outcome, error) {
		done, err := t.answer(ctx, env, []string{"install"})
		if err != nil {
			return function.Outcome{}, fmt.Errorf("Error Bootstrapping '%s': %w", a.Name, err)
		}
		if !hasWork(done) { // npm's dry run counts optional packages that this system does not take
			return function.Done("Directory is already bootstrapped", nil), nil
		}
		return function.Done("Directory was successfully bootstrapped", value.NewDict(a.Name, "Bootstrapped")), nil
	}), nil
}

func planCacheCleaned(ctx context.Context, env *function.Env, a struct {
	Name string `arg:"name" doc:"A package; with an empty name, all."`
	userArgs
	Force bool `arg:"force" doc:"Has no effect: npm is always told to."`
}) (function.Plan, error) {
	cache := cacheArgs{Path: a.Name, cacheOwner: cacheOwner{runasArgs: runasArgs{a.User}}}
	what := cmp.Or(a.Name, "packages")
	if keys, err := cacheList(ctx, env, cache); err != nil || len(keys) == 0 {
		return function.Unchanged("Package %s is not in the cache", what), err
	}
	return function.Pending("Cached "+what+" set to be removed", nil, func(ctx context.Context) (function.Outcome, error) {
		if _, err := cacheClean(ctx, env, cleanArgs{cacheArgs: cache}); err != nil {
			return function.Outcome{}, fmt.Errorf("Error cleaning cached %s: %w", what, err)
		}
		return function.Done("Cached "+what+" successfully removed", value.NewDict(cmp.Or(a.Name, "cache"), "Removed")), nil
	}), nil
}
