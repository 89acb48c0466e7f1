package gem

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/value"
)

type stateArgs struct {
	Name string `arg:"name,required" doc:"The gem's name, or the path of its file; for a source, its URL."`
	Ruby string `arg:"ruby" doc:"With RVM or rbenv, the Ruby to use."`
	User string `arg:"user" doc:"The user to run gem as."`
	Bin  string `arg:"gem_bin" doc:"The path of the gem program."`
}

func (a stateArgs) tool() tool { return tool{a.Ruby, a.User, a.Bin} }

// deed is the words of a state that has work to do.
type deed struct{ pending, done, failed, change string }

func (a stateArgs) pending(env *function.Env, d deed, arguments ...string) function.Plan {
	return function.Pending(d.pending, nil, func(ctx context.Context) (function.Outcome, error) {
		if _, err := a.tool().run(ctx, env, arguments...); err != nil {
			return function.Outcome{}, fmt.Errorf("%s: %w", d.failed, err)
		}
		return function.Done(d.done, value.NewDict(files.RedactURL(a.Name), d.change)), nil
	})
}

// field reads the name or the version of a gem's file, which gem prints as the last word of some YAML.
func (t tool) field(ctx context.Context, env *function.Env, path, field string) (string, error) {
	if _, err := os.Stat(path); err != nil {
		return "", err
	}
	output, err := t.run(ctx, env, "specification", path, field)
	words := strings.Fields("- " + strings.TrimSuffix(output, "..."))
	return strings.Trim(words[len(words)-1], `'"`), err
}

func (t tool) has(ctx context.Context, env *function.Env, name string, o installOptions) (has bool, err error) {
	if path := name; strings.HasSuffix(path, ".gem") {
		if name, err = t.field(ctx, env, path, "name"); err != nil {
			return false, err
		}
		if o.Version, err = t.field(ctx, env, path, "version"); err != nil {
			return false, err
		}
	}
	arguments := []string{"list", "--installed", "--exact", name}
	if o.Version != "" {
		arguments = append(arguments, "--version", o.Version)
	}
	p, err := t.program(env, arguments...)
	if err != nil {
		return false, err
	}
	report, err := p.Run(ctx, env)
	if err == nil && !strings.HasSuffix(report.Stdout, "true") && !strings.HasSuffix(report.Stdout, "false") {
		err = fmt.Errorf("gem list failed: %s", report.Said())
		if t.Ruby != "" {
			err = &need.Error{Kind: "rvm", Name: t.Ruby, Err: err}
		}
	}
	return err == nil && report.Retcode == 0, err
}

func planInstalled(ctx context.Context, env *function.Env, a struct {
	stateArgs
	installOptions
}) (function.Plan, error) {
	if err := proc.Operand("The gem", a.Name); err != nil {
		return function.Plan{}, err
	}
	has, err := a.tool().has(ctx, env, a.Name, a.installOptions)
	switch {
	case err != nil:
		return function.Plan{}, err
	case has && strings.ContainsAny(a.Version, "<>~"):
		return function.Unchanged("Installed Gem meets version requirements."), nil
	case has:
		return function.Unchanged("Gem is already installed."), nil
	}
	d := deed{"The gem " + a.Name + " would have been installed", "Gem was successfully installed",
		"Could not install gem", "Installed"}
	return a.pending(env, d, a.arguments(a.Name)...), nil
}

func planRemoved(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
	gems, err := list(ctx, env, listArgs{tool: a.tool()})
	// The version that comes with Ruby cannot be removed.
	removable := func(version string) bool { return !strings.HasPrefix(version, "default: ") }
	if err != nil || !slices.ContainsFunc(value.Texts(value.Listify(gems.Get(a.Name))), removable) {
		return function.Unchanged("Gem is not installed."), err
	}
	d := deed{"The gem " + a.Name + " would have been removed", "Gem was successfully removed.",
		"Could not remove gem", "Removed"}
	return a.pending(env, d, "uninstall", "--all", "--executables", a.Name), nil
}

// source returns the source as gem spells it, with or without a last slash, or "".
func (a stateArgs) source(ctx context.Context, env *function.Env) (string, error) {
	all, err := sources(ctx, env, a.tool())
	for _, url := range all {
		if strings.TrimSuffix(url, "/") == strings.TrimSuffix(a.Name, "/") {
			return url, err
		}
	}
	return "", err
}

func planSourceAdded(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
	if url, err := a.source(ctx, env); err != nil || url != "" {
		return function.Unchanged("Gem source is already added."), err
	}
	comment := "The gem source " + files.RedactURL(a.Name) + " would have been added."
	d := deed{comment, "Gem source was successfully added.", "Could not add gem source", "Installed"}
	return a.pending(env, d, "sources", "--add="+a.Name), nil
}

func planSourceRemoved(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
	url, err := a.source(ctx, env)
	if err != nil || url == "" {
		return function.Unchanged("Gem source is already removed."), err
	}
	d := deed{"The gem source would have been removed.", "Gem source was successfully removed.",
		"Could not remove gem source", "Removed"}
	return a.pending(env, d, "sources", "--remove="+url), nil
}
