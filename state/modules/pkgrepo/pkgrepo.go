// Package pkgrepo manages the repositories of apt, in one-line and deb822 files,
// and of dnf or yum, zypper, apk and pacman. It keeps every other repository and comment,
// installs a repository's key before the repository itself, and writes nothing that apt would refuse to read.
package pkgrepo

import (
	"context"
	"errors"
	"fmt"

	"salt/state/function"
	"salt/state/modules/packages"
	"salt/state/value"
)

// Module returns the pkgrepo states.
func Module() function.Module {
	return function.Module{Name: "pkgrepo", States: []function.State{
		function.DefineState("managed", "Make a package repository be configured.", managed),
		function.DefineState("absent", "Remove a package repository.", absent),
	}}
}

// FunctionModule returns the pkg functions that concern repositories.
func FunctionModule() function.Module {
	return function.Module{Name: "pkg", Functions: []function.Function{
		function.Query("list_repos", "Describe every repository.", list),
		function.Query("get_repo", "Describe one repository, or return an empty dict.", func(_ context.Context, env *function.Env, a args) (*value.Dict, error) {
			r, err := a.open(env)
			if err != nil {
				return nil, err
			}
			return r.current().Copy(), nil
		}),
		function.Define("mod_repo", "Add or change a repository.", func(ctx context.Context, env *function.Env, a args) (*value.Dict, error) {
			if _, err := applied(ctx, env, a, managed); err != nil {
				return nil, err
			}
			r, err := a.open(env)
			if err != nil {
				return nil, err
			}
			return value.NewDict(a.Name, r.current().Copy()), nil
		}),
		function.Define("del_repo", "Remove a repository.", func(ctx context.Context, env *function.Env, a args) (string, error) {
			return applied(ctx, env, a, absent)
		}),
	}}
}

func applied(ctx context.Context, env *function.Env, a args, state func(context.Context, *function.Env, args) (function.Plan, error)) (string, error) {
	plan, err := state(ctx, env, a)
	if err == nil && plan.Apply != nil {
		plan.Outcome, err = plan.Apply(ctx)
	}
	return plan.Comment, err
}

type args struct {
	Name      string   `arg:"name,required,alias=repo" doc:"A whole line of the list (apt, apk), or the repository's id."`
	File      string   `arg:"file,keyword" doc:"The file for it; with apt, one that ends in .sources is written as deb822."`
	Enabled   *bool    `arg:"enabled,keyword" doc:"Whether it is used; it is by default."`
	Disabled  *bool    `arg:"disabled,keyword" doc:"The opposite of enabled."`
	HumanName string   `arg:"humanname,keyword" doc:"A name for people (dnf, zypper)."`
	Comments  []string `arg:"comments,keyword" doc:"Comments to keep with it."`
	Refresh   *bool    `arg:"refresh,keyword,alias=refresh_db" doc:"Update the lists of packages after a change, as by default; with zypper, whenever they are used."`
	Saltenv   string   `arg:"saltenv,keyword" doc:"The saltenv of key_url."`
	BaseDir   string   `arg:"basedir,keyword,unsupported"`
	Root      string   `arg:"root,keyword,unsupported"`
	Copr      string   `arg:"copr,keyword,unsupported"`
	aptArgs
	Extra *value.Dict `arg:"**" doc:"Settings for the repository's section, such as baseurl and gpgkey (dnf, zypper, pacman)."`
}

func (a args) disabled() bool {
	return a.Disabled != nil && *a.Disabled || a.Enabled != nil && !*a.Enabled
}

// repository is one that the caller named, and what the machine has of it.
type repository interface {
	// current describes it, or is nil if it is not configured.
	current() *value.Dict
	// differences returns the old and new value of each setting that is amiss.
	differences() (*value.Dict, error)
	configure(ctx context.Context) error
	// removable reports whether remove has anything to do.
	removable() bool
	remove(ctx context.Context) error
}

func (a args) open(env *function.Env) (repository, error) {
	if a.Enabled != nil && a.Disabled != nil {
		return nil, errors.New("Only one of enabled/disabled is allowed")
	}
	kept, err := formatOf(env)
	if err != nil {
		return nil, err
	}
	if a.Saltenv != "" {
		env = env.Derive()
		env.Saltenv = a.Saltenv
	}
	return kept.open(env, a)
}

// format is how one system keeps its repositories.
type format struct {
	open func(*function.Env, args) (repository, error)
	list func() (*value.Dict, error)
	// needsRefresh is set if the tool does not notice a new repository by itself.
	needsRefresh bool
}

func formatOf(env *function.Env) (format, error) {
	system, err := packages.SystemOf(env)
	return [...]format{
		packages.Apt:    {openApt, listApt, true},
		packages.Dnf:    {openYum, listYum, false},
		packages.Zypper: {openZypper, listZypper, false},
		packages.Apk:    {openApk, listApk, true},
		packages.Pacman: {openPacman, listPacman, true},
	}[system], err
}

func list(_ context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	kept, err := formatOf(env)
	if err != nil {
		return nil, err
	}
	return kept.list()
}

func (a args) refresh(ctx context.Context, env *function.Env) error {
	kept, err := formatOf(env)
	if err != nil || !kept.needsRefresh || a.Refresh != nil && !*a.Refresh {
		return err
	}
	return packages.Refresh(ctx, env)
}

func change(before, after value.Value) *value.Dict { return value.NewDict("old", before, "new", after) }

const caveat = " This may cause pkg states to behave differently than stated if this action is repeated without test=True," +
	" due to the differences in the configured repositories."

func managed(_ context.Context, env *function.Env, a args) (function.Plan, error) {
	r, err := a.open(env)
	if err != nil {
		return function.Plan{}, err
	}
	changes, err := r.differences()
	if r.current() == nil {
		changes = value.NewDict("repo", a.Name)
	}
	if err != nil || changes.Len() == 0 {
		return function.Unchanged("Package repo '%s' already configured", a.Name), err
	}
	return function.Pending("Package repo '"+a.Name+"' would be configured."+caveat, changes, func(ctx context.Context) (function.Outcome, error) {
		var outcome function.Outcome
		err := r.configure(ctx)
		if err == nil {
			outcome, err = function.Done("Configured package repo '"+a.Name+"'", changes), a.refresh(ctx, env)
		}
		if err != nil {
			err = fmt.Errorf("Failed to configure repo '%s': %w", a.Name, err)
		}
		return outcome, err
	}), nil
}

func absent(_ context.Context, env *function.Env, a args) (function.Plan, error) {
	r, err := a.open(env)
	gone := function.Unchanged("Package repo %s is absent", a.Name)
	if errors.Is(err, errNoEntry) {
		// Formulas give a dnf id on every system, and Salt finds no such repository.
		gone.Warnings = []string{err.Error()}
		return gone, nil
	}
	if err != nil || !r.removable() {
		return gone, err
	}
	return function.Pending("Package repo '"+a.Name+"' will be removed."+caveat, nil, func(ctx context.Context) (function.Outcome, error) {
		if err := r.remove(ctx); err != nil {
			return function.Outcome{}, fmt.Errorf("Failed to remove repo %s: %w", a.Name, err)
		}
		return function.Done("Removed repo "+a.Name, value.NewDict("repo", a.Name)), a.refresh(ctx, env)
	}), nil
}
