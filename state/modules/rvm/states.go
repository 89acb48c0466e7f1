package rvm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/value"
)

// fits reports whether a Ruby is one that a name such as 3.2, ruby-3.2.2, jruby or 1.9.3-p551 asks for.
func (r ruby) fits(name string) bool {
	if name != "" && name[0] >= '0' && name[0] <= '9' {
		name = "ruby-" + name
	}
	rest, starts := strings.CutPrefix(r.kind+"-"+r.version, name)
	return starts && (rest == "" || rest[0] == '-' || rest[0] == '.')
}

// find reports whether a Ruby of that name is installed, and whether one is the default.
func (o owner) find(ctx context.Context, env *function.Env, name string) (found, isDefault bool, err error) {
	rubies, err := list(ctx, env, o)
	for _, r := range rubies {
		fits := r.fits(name) || name == "default" && r.isDefault
		found, isDefault = found || fits, isDefault || fits && r.isDefault
	}
	return found, isDefault, err
}

func planInstalled(ctx context.Context, env *function.Env, a struct {
	Name    string `arg:"name,required" doc:"The Ruby, such as 3.2.2."`
	Default bool   `arg:"default" doc:"Make it the default."`
	User    string `arg:"user" doc:"The user to run RVM as."`
	buildArgs
}) (function.Plan, error) {
	o := owner{a.User}
	var found, isDefault bool
	hasRVM, _ := isInstalled(ctx, env, o)
	err := proc.Operand("The ruby", a.Name)
	if hasRVM && err == nil {
		found, isDefault, err = o.find(ctx, env, a.Name)
	}
	if err != nil || found && (isDefault || !a.Default) {
		return function.Unchanged("Requested ruby exists."), err
	}
	comment, outcome := "Ruby "+a.Name+" is set to be installed",
		function.Done("Successfully installed ruby.", value.NewDict())
	if found {
		comment, outcome.Comment = "Ruby "+a.Name+" is set to be the default", "Requested ruby exists."
	}
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) {
		if !hasRVM {
			if _, err := install(ctx, env, o); err != nil {
				return outcome, err
			}
		}
		if !found {
			if _, err := installRuby(ctx, env, installArgs{rubyName{a.Name}, o, a.buildArgs}); err != nil {
				return outcome, fmt.Errorf("Could not install ruby: %w", err)
			}
			outcome.Changes.Set(a.Name, "Installed")
		}
		if a.Default {
			if _, err := setDefault(ctx, env, rubyArgs{rubyName{a.Name}, o}); err != nil {
				return outcome, fmt.Errorf("Could not make ruby the default: %w", err)
			}
			outcome.Changes.Set("default", a.Name)
		}
		return outcome, nil
	}), nil
}

func planGemset(ctx context.Context, env *function.Env, a struct {
	Name string `arg:"name,required" doc:"The gemset, or ruby@gemset."`
	Ruby string `arg:"ruby" default:"default" doc:"Its Ruby."`
	User string `arg:"user" doc:"The user to run RVM as."`
}) (function.Plan, error) {
	if ruby, gemset, both := strings.Cut(a.Name, "@"); both {
		a.Ruby, a.Name = ruby, gemset
	}
	o := owner{a.User}
	if found, _, err := o.find(ctx, env, a.Ruby); err != nil || !found {
		return function.Plan{}, cmp.Or(err, need.Missing("rvm", a.Ruby, "Requested ruby implementation was not found."))
	}
	if names, err := gemsets(ctx, env, gemsetsArgs{a.Ruby, o}); err != nil || slices.Contains(names, a.Name) {
		return function.Unchanged("Gemset already exists."), err
	}
	return function.Pending("Set to install gemset "+a.Name, nil, func(ctx context.Context) (function.Outcome, error) {
		if _, err := onGemset("gemset", "create")(ctx, env, gemsetArgs{rubyName{a.Ruby}, a.Name, o}); err != nil {
			return function.Outcome{}, fmt.Errorf("Gemset could not be created: %w", err)
		}
		return function.Done("Gemset successfully created.", value.NewDict(a.Name, "created")), nil
	}), nil
}
