// Package virtualenv makes Python environments, with virtualenv if it is installed and else with Python's own venv.
package virtualenv

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/pip"
	"salt/state/proc"
	"salt/state/value"
)

// Module returns the virtualenv state.
func Module() function.Module {
	return function.Module{Name: "virtualenv", States: []function.State{
		function.DefineState("managed", "Make a Python environment, and install packages in it.", planManaged),
	}}
}

type managedArgs struct {
	Name         string           `arg:"name,required" doc:"The environment's folder."`
	Tool         string           `arg:"venv_bin" doc:"The program that makes it."`
	Python       bind.TextOrFalse `arg:"python" doc:"The Python to base it on."`
	SitePackages bool             `arg:"system_site_packages" doc:"Let it see the system's packages."`
	Clear        bool             `arg:"clear" doc:"Make it afresh, every time."`
	Prompt       string           `arg:"prompt" doc:"Its name in a shell's prompt."`
	User         string           `arg:"user" doc:"The user to make it as."`
	Cwd          string           `arg:"cwd" doc:"The folder to run pip in."`
	EnvVars      *value.Dict      `arg:"env_vars" doc:"Variables to set for pip."`
	Requirements []string         `arg:"requirements" doc:"A requirements file's path or salt:// URL."`
	Packages     []string         `arg:"pip_pkgs" doc:"Packages to install."`
	pip.Index
	Upgrade      bool   `arg:"pip_upgrade" doc:"Install the newest versions that will do."`
	Fresh        bool   `arg:"pip_ignore_installed" doc:"Install over what is there."`
	ExistsAction string `arg:"pip_exists_action" doc:"What pip does with a checkout that is in the way."`
	CacheDir     string `arg:"pip_cache_dir" doc:"pip's cache."`
	NoCache      bool   `arg:"pip_no_cache_dir" doc:"Use no cache."`
}

func (a *managedArgs) python() string { return filepath.Join(a.Name, "bin", "python") }

func (a *managedArgs) pip() pip.Pip {
	return pip.Pip{BinEnv: bind.TextOrFalse(a.Name), User: a.User, Cwd: a.Cwd, EnvVars: a.EnvVars}
}

func planManaged(ctx context.Context, env *function.Env, a managedArgs) (function.Plan, error) {
	if !filepath.IsAbs(a.Name) {
		return function.Refused("%s is not an absolute path", a.Name), nil
	}
	i := pip.Installation{Index: a.Index, Packages: a.Packages, Requirements: a.Requirements, Upgrade: a.Upgrade, Fresh: a.Fresh,
		ExistsAction: a.ExistsAction, CacheDir: a.CacheDir, NoCache: a.NoCache}
	exists, installs := localfs.Exists(a.python()), len(a.Packages)+len(a.Requirements) > 0
	pending, done := "is set to be created", "Created new virtualenv"
	switch {
	case exists && a.Clear:
		pending, done = "is set to be cleared", "Cleared existing virtualenv"
	case exists && env.Test && (!installs || a.pip().Satisfied(ctx, env, i)):
		return function.Unchanged("Virtualenv %s is already created", a.Name), nil
	case exists && !installs:
		return function.Unchanged("virtualenv exists"), nil
	case exists:
		pending, done = "is already created, but its packages are set to be installed", "virtualenv exists"
	}
	return function.Pending("Virtualenv "+a.Name+" "+pending, nil, func(ctx context.Context) (outcome function.Outcome, err error) {
		outcome = function.Done(done, value.NewDict())
		if !exists || a.Clear {
			err = a.create(ctx, env, outcome.Changes)
		}
		if err == nil && installs {
			err = a.install(ctx, env, i, outcome.Changes)
		}
		return outcome, err
	}), nil
}

func (a *managedArgs) create(ctx context.Context, env *function.Env, changes *value.Dict) error {
	tool := cmp.Or(a.Tool, env.Opts.Text("venv_bin"), "virtualenv")
	argv := []string{tool}
	if name := filepath.Base(tool); name == "venv" || name == "pyvenv" || a.Tool == "" && env.Proc.Which(tool) == "" {
		argv = []string{cmp.Or(string(a.Python), "python3"), "-m", "venv"}
	} else if a.Python != "" {
		argv = append(argv, "--python="+string(a.Python))
	}
	if a.SitePackages {
		argv = append(argv, "--system-site-packages")
	}
	if a.Clear && localfs.Exists(a.python()) { // it would empty any folder
		argv = append(argv, "--clear")
	}
	if a.Prompt != "" {
		argv = append(argv, "--prompt="+a.Prompt)
	}
	if _, err := env.Proc.Check(ctx, proc.Command{Argv: append(argv, a.Name), User: a.User, Dir: "/"}); err != nil {
		return fmt.Errorf("Failed to create virtualenv: %w", err)
	}
	version, err := env.Proc.Check(ctx, proc.Command{Argv: []string{a.python(), "-V"}, User: a.User, Dir: "/", MergeStderr: true})
	changes.Set("new", strings.TrimSpace(version.Stdout))
	return err
}

func (a *managedArgs) install(ctx context.Context, env *function.Env, i pip.Installation, changes *value.Dict) error {
	before, err := a.pip().List(ctx, env, "")
	if err != nil {
		return err
	}
	failure := a.pip().Install(ctx, env, i)
	after, err := a.pip().List(ctx, env, "")
	listOrBlank := func(names []string) value.Value {
		if names == nil {
			return ""
		}
		return value.Strings(names)
	}
	if added, gone := pip.Subtract(after, before), pip.Subtract(before, after); err == nil && len(added)+len(gone) > 0 {
		changes.Set("packages", value.NewDict("new", listOrBlank(added), "old", listOrBlank(gone)))
	}
	return cmp.Or(failure, err)
}
