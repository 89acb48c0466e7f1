package pip

import (
	"context"
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/proc"
	"salt/state/value"
)

type installedArgs struct {
	Name         string        `arg:"name,required" doc:"A package, with any versions, as in 'django >= 4, < 5'."`
	Packages     []value.Value `arg:"pkgs" doc:"Several packages, in place of the name."`
	Requirements []string      `arg:"requirements" doc:"A requirements file's path or salt:// URL, in place of the name."`
	Editable     []string      `arg:"editable" doc:"A project to install in editable mode, in place of the name."`
	Pip
	Index
	manner
}

// manner is the arguments that say how packages are installed.
type manner struct {
	Upgrade      bool   `arg:"upgrade" doc:"Install the newest version that will do."`
	Force        bool   `arg:"force_reinstall" doc:"Install again, every time."`
	Fresh        bool   `arg:"ignore_installed" doc:"Install over what is there, every time."`
	Target       string `arg:"target" doc:"A folder to install into."`
	ExistsAction string `arg:"exists_action" doc:"What to do with a checkout that is in the way: s, i, w or b."`
	CacheDir     string `arg:"cache_dir" doc:"pip's cache."`
	NoCache      bool   `arg:"no_cache_dir" doc:"Use no cache."`

	InstallOptions value.Value `arg:"install_options,unsupported"`
	GlobalOptions  value.Value `arg:"global_options,unsupported"`
	Download       value.Value `arg:"download,unsupported"`
}

func (m manner) installation(index Index) Installation {
	return Installation{
		Index: index, Target: m.Target, CacheDir: m.CacheDir, ExistsAction: m.ExistsAction,
		Upgrade: m.Upgrade, Force: m.Force, Fresh: m.Fresh, NoCache: m.NoCache,
	}
}

func (a *installedArgs) requirements() (all []requirement) {
	if len(a.Packages) == 0 {
		a.Packages = []value.Value{a.Name}
	}
	for _, item := range a.Packages {
		pairs, isPairs := item.(*value.Dict)
		for name := range pairs.All() {
			all = append(all, parseRequirement(value.Str(name)+" "+pairs.Text(name)))
		}
		if !isPairs {
			all = append(all, parseRequirement(value.Str(item)))
		}
	}
	return all
}

func planInstalled(ctx context.Context, env *function.Env, a installedArgs) (function.Plan, error) {
	if a.Packages != nil && len(a.Packages)+len(a.Requirements)+len(a.Editable) == 0 {
		// The name is then only a label, and whatever the index has under it is a stranger's code.
		return function.Unchanged("No packages to install provided"), nil
	}
	i := a.installation(a.Index)
	i.Requirements, i.Editable = a.Requirements, a.Editable
	before, err := a.List(ctx, env, a.Target)
	if err != nil && env.Test && ctx.Err() == nil {
		return function.Plan{Outcome: function.Outcome{Verdict: function.WouldChange, // an earlier state may be about to provide pip
			Comment: fmt.Sprintf("Python package %s is set to be installed, though pip cannot be run yet: %v", a.Name, err)}}, nil
	} else if err != nil {
		return function.Plan{}, fmt.Errorf("Error installing '%s': %w", a.Name, err)
	}
	if len(a.Requirements)+len(a.Editable) > 0 {
		return a.planFiles(ctx, env, i, before), nil
	}
	var wanted []requirement
	already, all, certain := "", "", a.Force || a.Fresh
	for _, r := range a.requirements() {
		p, installed := lookup(before, r.name)
		note, fits := "Python package "+r.text+" was already installed\n", installed && r.allows(p.Version)
		if all += note; fits && !a.Upgrade && !a.Force && !a.Fresh {
			already += note
			continue
		}
		wanted, i.Packages, certain = append(wanted, r), append(i.Packages, r.text), certain || !fits && r.name != ""
	}
	if all += "All specified packages are already installed"; a.Upgrade {
		all += " and up-to-date"
	}
	if len(wanted) == 0 || env.Test && !certain && a.Satisfied(ctx, env, i) {
		return function.Unchanged("%s", all), nil
	}
	comment := "Python package " + wanted[0].text + " is set to be installed"
	if len(a.Packages) > 1 {
		comment = "Python package(s) set to be installed:\n" + strings.Join(i.Packages, "\n")
	}
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) {
		if err := a.Install(ctx, env, i); err != nil {
			return function.Failed("%sFailed to install packages: %s. Error: %v", already, strings.Join(i.Packages, ", "), err), nil
		}
		after, err := a.List(ctx, env, a.Target)
		if changes := a.changes(wanted, before, after); changes.Len() > 0 {
			return function.Done(already+"All packages were successfully installed", changes), err
		}
		return function.Done(all, nil), err
	}), nil
}

func (a *installedArgs) changes(wanted []requirement, before, after []Package) *value.Dict {
	changes := value.NewDict()
	for _, r := range wanted {
		old, _ := lookup(before, r.name)
		if p, installed := lookup(after, r.name); installed && (p != old || a.Force || a.Fresh) {
			changes.Set(r.name+"=="+p.Version, "Installed")
		} else if r.name == "" && (len(Subtract(after, before)) > 0 || a.Force || a.Fresh) {
			changes.Set(r.text+"==???", "Installed")
		}
	}
	return changes
}

func (a *installedArgs) planFiles(ctx context.Context, env *function.Env, i Installation, before []Package) function.Plan {
	const unchanged = "Requirements were already installed."
	files, projects := strings.Join(a.Requirements, ", "), strings.Join(a.Editable, ", ")
	if env.Test && projects == "" && a.Satisfied(ctx, env, i) {
		return function.Unchanged(unchanged)
	}
	comment := ""
	if files != "" {
		comment = "Requirements file '" + files + "' will be processed. "
	}
	if projects != "" {
		comment += `Package will be installed in editable mode (i.e. setuptools "develop mode") from ` + projects + "."
	}
	return function.Pending(strings.TrimSpace(comment), nil, func(ctx context.Context) (function.Outcome, error) {
		if err := a.Install(ctx, env, i); err != nil {
			return function.Failed(`Unable to process requirements file "%s" Error: %v`, files+projects, err), nil
		}
		after, err := a.List(ctx, env, a.Target)
		outcome := function.Done("", value.NewDict())
		if files != "" && (len(Subtract(after, before)) > 0 || a.Force || a.Fresh) {
			outcome = function.Done("Successfully processed requirements file "+files+".", value.NewDict("requirements", true))
		} else if files != "" {
			outcome.Comment = unchanged
		}
		if projects != "" {
			outcome.Comment = strings.TrimSpace(outcome.Comment + " Package successfully installed from VCS checkout " + projects + ".")
			outcome.Changes.Set("editable", true)
		}
		return outcome, err
	})
}

func planRemoved(ctx context.Context, env *function.Env, a struct {
	Name string `arg:"name,required" doc:"The package."`
	Pip
	Requirements value.Value `arg:"requirements,unsupported"`
},
) (function.Plan, error) {
	if r := parseRequirement(a.Name); r.clauses != nil {
		return function.Refused("pip.removed takes no version; write %s", r.name), nil
	}
	installed, err := a.List(ctx, env, "")
	if err != nil {
		return function.Plan{}, fmt.Errorf("Error uninstalling '%s': %w", a.Name, err)
	}
	if _, there := lookup(installed, a.Name); !there {
		return function.Unchanged("Package is not installed."), nil
	}
	return function.Pending("Package "+a.Name+" is set to be removed", nil, func(ctx context.Context) (function.Outcome, error) {
		if _, err := a.run(ctx, env, "uninstall", "--yes", "--", a.Name); err != nil {
			return function.Failed("Could not remove package. %v", err), nil
		}
		if installed, _ := a.List(ctx, env, ""); installed != nil {
			if _, there := lookup(installed, a.Name); there {
				return function.Failed("Could not remove package. It lies outside the environment that pip manages."), nil
			}
		}
		return function.Done("Package was successfully removed.", value.NewDict(a.Name, "Removed")), nil
	}), proc.Operand("The package", a.Name)
}
