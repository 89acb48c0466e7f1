// Package rvm manages Rubies and gemsets with RVM: the user's own if there is one, and else the system's.
package rvm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/cmd"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/value"
)

const installer = "https://raw.githubusercontent.com/rvm/rvm/master/binscripts/rvm-installer"

// Module returns the rvm functions and states.
func Module() function.Module {
	return function.Module{
		Name: "rvm",
		Functions: []function.Function{
			function.Query("is_installed", "Report whether RVM is installed.", isInstalled),
			function.Define("install", "Fetch RVM's installer and run it.", install),
			function.Define("get", "Update RVM.", get),
			function.Define("list", "List the Rubies: each one's kind, its version, and whether it is the default.", list),
			function.Define("install_ruby", "Install a Ruby.", installRuby),
			function.Define("reinstall_ruby", "Install a Ruby again.", reinstallRuby),
			function.Define("set_default", "Make a Ruby the default.", setDefault),
			function.Define("rubygems", "Install a version of RubyGems in a Ruby.", rubygems),
			function.Define("wrapper", "Make wrapper scripts for a Ruby's programs.", wrapper),
			function.Define("gemset_create", "Make a gemset.", onGemset("gemset", "create")),
			function.Define("gemset_delete", "Delete a gemset.", onGemset("--force", "gemset", "delete")),
			function.Define("gemset_empty", "Remove the gems of a gemset.", onGemset("--force", "gemset", "empty")),
			function.Define("gemset_copy", "Copy the gems of one gemset to another.", copyGemset),
			function.Define("gemset_list", "List the gemsets of a Ruby.", gemsets),
			function.Define("gemset_list_all", "List the gemsets of each Ruby.", allGemsets),
			function.Define("do", "Run a command with a Ruby.", do),
		},
		States: []function.State{
			function.DefineState("installed", "Have a Ruby installed, and RVM first.", planInstalled),
			function.DefineState("gemset_present", "Have a gemset.", planGemset),
		},
	}
}

// Locate returns where a user's RVM is, or would be.
func Locate(env *function.Env, user string) string {
	user = cmp.Or(user, env.Opts.Text("rvm.runas"), env.Proc.User)
	if own := localfs.ExpandUser("~" + user + "/.rvm/bin/rvm"); user != "" && localfs.IsFile(own) {
		return own
	}
	return "/usr/local/rvm/bin/rvm"
}

type owner struct {
	Runas string `arg:"runas" doc:"The user to run RVM as; by default the config's rvm.runas."`
}

func (o owner) user(env *function.Env) string {
	return cmp.Or(o.Runas, env.Opts.Text("rvm.runas"), env.Proc.User)
}

func (o owner) runIn(
	ctx context.Context, env *function.Env, dir string, variables value.Value, arguments []string,
) (string, error) {
	manager := Locate(env, o.Runas)
	if !localfs.IsFile(manager) {
		return "", need.Missing(need.Program, "rvm", "RVM is not installed.")
	}
	return cmd.Program{Argv: append([]string{manager}, arguments...), User: o.user(env), Dir: dir,
		Env: variables}.Output(ctx, env)
}

func (o owner) run(ctx context.Context, env *function.Env, arguments ...string) (string, error) {
	return o.runIn(ctx, env, "", nil, arguments)
}

// within runs RVM under one of its Rubies.
func (o owner) within(ctx context.Context, env *function.Env, ruby string, arguments ...string) (string, error) {
	return o.run(ctx, env, append([]string{cmp.Or(ruby, "default"), "do", Locate(env, o.Runas)}, arguments...)...)
}

func isInstalled(_ context.Context, env *function.Env, a owner) (bool, error) {
	return localfs.IsFile(Locate(env, a.Runas)), nil
}

func install(ctx context.Context, env *function.Env, a owner) (bool, error) {
	l, err := files.Locate(installer, "")
	if err != nil {
		return false, err
	}
	script, err := env.Files.FetchAll(ctx, l, files.Download{Opts: env.Opts})
	if err == nil {
		_, err = cmd.Program{Argv: []string{"bash", "-s", "stable"}, User: a.user(env),
			Stdin: string(script)}.Output(ctx, env)
	}
	if err != nil {
		return false, fmt.Errorf("RVM failed to install: %w", err)
	}
	return true, nil
}

func get(ctx context.Context, env *function.Env, a struct {
	Version string `arg:"version" default:"stable" doc:"The version of RVM."`
	owner
}) (string, error) {
	return a.run(ctx, env, "get", a.Version)
}

// ruby is one that is installed.
type ruby struct {
	kind, version string
	isDefault     bool
}

// Value implements value.Valuer.
func (r ruby) Value() value.Value { return value.NewList(r.kind, r.version, r.isDefault) }

// list reads lines such as "=* ruby-3.2.2 [ x86_64 ]".
func list(ctx context.Context, env *function.Env, a owner) (rubies []ruby, err error) {
	output, err := a.run(ctx, env, "list")
	for line := range strings.Lines(output) {
		name, _, isRuby := strings.Cut(strings.TrimLeft(line, "=*> "), " [ ")
		kind, version, _ := strings.Cut(name, "-")
		if isRuby && !strings.Contains(name, " ") {
			rubies = append(rubies, ruby{kind, version, strings.Contains(line[:2], "*")})
		}
	}
	return rubies, err
}

type rubyName struct {
	Ruby string `arg:"ruby,required" doc:"The Ruby, such as 3.2.2."`
}

type buildArgs struct {
	Options []string    `arg:"opts" doc:"Options for rvm install."`
	Env     value.Value `arg:"env" doc:"Variables to set for it."`
}

type installArgs struct {
	rubyName
	owner
	buildArgs
}

func installRuby(ctx context.Context, env *function.Env, a installArgs) (string, error) {
	arguments := append([]string{"install", a.Ruby}, a.Options...)
	if user := a.user(env); user != "" && user != "root" {
		arguments = append(arguments, "--autolibs=disable", "--disable-binary") // both would ask for sudo
	}
	return a.runIn(ctx, env, "", a.Env, arguments)
}

func reinstallRuby(ctx context.Context, env *function.Env, a struct {
	rubyName
	owner
	Env value.Value `arg:"env" doc:"Variables to set for RVM."`
}) (string, error) {
	return a.runIn(ctx, env, "", a.Env, []string{"reinstall", a.Ruby})
}

type rubyArgs struct {
	rubyName
	owner
}

func setDefault(ctx context.Context, env *function.Env, a rubyArgs) (string, error) {
	return a.run(ctx, env, "alias", "create", "default", a.Ruby)
}

func rubygems(ctx context.Context, env *function.Env, a struct {
	rubyName
	Version string `arg:"version,required" doc:"The version of RubyGems, or remove."`
	owner
}) (string, error) {
	return a.within(ctx, env, a.Ruby, "rubygems", a.Version)
}

func wrapper(ctx context.Context, env *function.Env, a struct {
	Ruby   string `arg:"ruby_string,required" doc:"The Ruby, perhaps with @gemset."`
	Prefix string `arg:"wrapper_prefix,required" doc:"What the scripts' names start with."`
	owner
	Programs []string `arg:"*" doc:"The programs."`
}) (string, error) {
	return a.run(ctx, env, append([]string{"wrapper", a.Ruby, a.Prefix}, a.Programs...)...)
}

type gemsetArgs struct {
	rubyName
	Gemset string `arg:"gemset,required" doc:"The gemset."`
	owner
}

func onGemset(arguments ...string) func(context.Context, *function.Env, gemsetArgs) (string, error) {
	return func(ctx context.Context, env *function.Env, a gemsetArgs) (string, error) {
		if err := proc.Operand("The gemset", a.Gemset); err != nil {
			return "", err
		}
		return a.within(ctx, env, a.Ruby, slices.Concat(arguments, []string{a.Gemset})...)
	}
}

func copyGemset(ctx context.Context, env *function.Env, a struct {
	Source      string `arg:"source,required" doc:"The gemset to copy, as ruby@gemset."`
	Destination string `arg:"destination,required" doc:"The one to fill."`
	owner
}) (string, error) {
	return a.run(ctx, env, "gemset", "copy", a.Source, a.Destination)
}

// parseGemsets reads, for each Ruby, a line such as "gemsets for ruby-3.2.2 (found in ...)" and then one for
// each gemset.
func parseGemsets(output string) *value.Dict {
	all, own := value.NewDict(), value.NewList()
	for line := range strings.Lines(output) {
		words := strings.Fields(strings.TrimPrefix(line, "=>"))
		switch {
		case strings.HasPrefix(line, "gemsets for ") && len(words) > 2:
			own = value.NewList()
			all.Set(words[2], own)
		case len(words) == 1 && words[0] != "(default)":
			own.Append(words[0])
		}
	}
	return all
}

type gemsetsArgs struct {
	Ruby string `arg:"ruby" default:"default" doc:"The Ruby."`
	owner
}

func gemsets(ctx context.Context, env *function.Env, a gemsetsArgs) (names []string, err error) {
	output, err := a.within(ctx, env, a.Ruby, "gemset", "list")
	for _, own := range parseGemsets(output).All() {
		names = append(names, value.Texts(value.Listify(own))...)
	}
	return names, err
}

func allGemsets(ctx context.Context, env *function.Env, a owner) (*value.Dict, error) {
	output, err := a.within(ctx, env, "default", "gemset", "list_all")
	return parseGemsets(output), err
}

func do(ctx context.Context, env *function.Env, a struct {
	rubyName
	Command value.Value `arg:"command,required" doc:"A command line, or a list of its words."`
	owner
	Dir string      `arg:"cwd" doc:"The folder to run in."`
	Env value.Value `arg:"env" doc:"Variables to set."`
}) (_ string, err error) {
	words := value.Texts(value.Listify(a.Command))
	if line, isLine := a.Command.(string); isLine {
		if words, err = proc.Split(line); err != nil {
			return "", err
		}
	}
	return a.runIn(ctx, env, a.Dir, a.Env, append([]string{cmp.Or(a.Ruby, "default"), "do"}, words...))
}
