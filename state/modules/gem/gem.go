// Package gem manages Ruby gems, in the system's Ruby or in one of RVM's or rbenv's.
// A state asks RubyGems itself whether a version or a requirement is met.
package gem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/cmd"
	"salt/state/modules/rvm"
	"salt/state/proc"
	"salt/state/value"
)

// Module returns the gem functions and states.
func Module() function.Module {
	return function.Module{
		Name: "gem",
		Functions: []function.Function{
			function.Define("install", "Install gems.", install),
			function.Define("uninstall", "Remove every version of some gems.", onGems("uninstall", "--all", "--executables")),
			function.Define("update", "Update gems.", onGems("update", "--no-document")),
			function.Define("update_system", "Update RubyGems itself.", updateSystem),
			function.Define("version", "Return the version of RubyGems.", version),
			function.Define("list", "Return the installed gems, each with its versions.", list),
			function.Define("list_upgrades", "Return the gems that have a newer version, each with that.", listUpgrades),
			function.Define("sources_add", "Add a source of gems.", onSource("--add")),
			function.Define("sources_remove", "Remove a source of gems.", onSource("--remove")),
			function.Define("sources_list", "List the sources of gems.", sources),
		},
		States: []function.State{
			function.DefineState("installed", "Have a gem installed.", planInstalled),
			function.DefineState("removed", "Have no version of a gem installed.", planRemoved),
			function.DefineState("sources_add", "Have a source of gems.", planSourceAdded),
			function.DefineState("sources_remove", "Have no such source of gems.", planSourceRemoved),
		},
	}
}

// tool is the gem program of one Ruby.
type tool struct {
	Ruby  string `arg:"ruby" doc:"With RVM or rbenv, the Ruby to use."`
	Runas string `arg:"runas" doc:"The user to run gem as."`
	Bin   string `arg:"gem_bin" doc:"The path of the gem program."`
}

func (t tool) program(env *function.Env, arguments ...string) (cmd.Program, error) {
	p := cmd.Program{Argv: append([]string{cmp.Or(t.Bin, "gem")}, arguments...), User: t.Runas}
	if t.Bin != "" {
		return p, nil
	}
	if manager := rvm.Locate(env, t.Runas); localfs.IsFile(manager) {
		p.Argv = slices.Concat([]string{manager, cmp.Or(t.Ruby, "default"), "do"}, p.Argv)
		return p, proc.Operand("The ruby", t.Ruby)
	}
	root := "/usr/local/rbenv"
	if t.Runas != "" && t.Runas != "root" {
		root = localfs.ExpandUser("~" + t.Runas + "/.rbenv")
	}
	if manager := filepath.Join(root, "bin", "rbenv"); localfs.IsFile(manager) {
		p.Argv, p.Env = slices.Concat([]string{manager, "exec"}, p.Argv),
			value.NewDict("RBENV_ROOT", root, "RBENV_VERSION", t.Ruby)
	} else if t.Ruby != "" {
		env.Log.Warn("'ruby' has no effect, since neither RVM nor rbenv is installed")
	}
	return p, nil
}

func (t tool) run(ctx context.Context, env *function.Env, arguments ...string) (string, error) {
	p, err := t.program(env, arguments...)
	if err != nil {
		return "", err
	}
	output, err := p.Output(ctx, env)
	if err != nil && files.RedactURL(err.Error()) != err.Error() {
		err = errors.New(files.RedactURL(err.Error()))
	}
	return output, err
}

// names is a list, or one text of words.
type names []string

// Bind implements bind.Binder.
func (n *names) Bind(v value.Value) error {
	*n = value.Texts(value.Listify(v))
	if text, isText := v.(string); isText {
		*n = strings.Fields(text)
	}
	if len(*n) == 0 || slices.ContainsFunc(*n, func(name string) bool { return strings.HasPrefix(name, "-") }) {
		return fmt.Errorf("must be the names of gems, not %s", value.Repr(v))
	}
	return nil
}

type gemsArgs struct {
	Gems names `arg:"gems,required" doc:"The gems."`
}

type installOptions struct {
	Version     string `arg:"version" doc:"A version, or a requirement such as >= 1.2 or ~> 1.2."`
	Rdoc        bool   `arg:"rdoc" doc:"Make its RDoc documentation."`
	Ri          bool   `arg:"ri" doc:"Make its RI documentation."`
	PreReleases bool   `arg:"pre_releases" doc:"Take a pre-release too."`
	Proxy       string `arg:"proxy" doc:"The URL of an HTTP proxy."`
	Source      string `arg:"source" doc:"The URL of a further source."`
}

func (o installOptions) arguments(gems ...string) []string {
	arguments := slices.Concat([]string{"install"}, gems, []string{"--no-document"})
	add := func(wanted bool, words ...string) {
		if wanted {
			arguments = append(arguments, words...)
		}
	}
	add(o.Rdoc && o.Ri, "--document=rdoc,ri")
	add(o.Rdoc && !o.Ri, "--document=rdoc")
	add(o.Ri && !o.Rdoc, "--document=ri")
	add(o.Version != "", "--version", o.Version)
	add(o.PreReleases, "--prerelease")
	add(o.Proxy != "", "--http-proxy="+o.Proxy)
	add(o.Source != "", "--source", o.Source)
	return arguments
}

func install(ctx context.Context, env *function.Env, a struct {
	gemsArgs
	Ruby  string `arg:"ruby" doc:"With RVM or rbenv, the Ruby to use."`
	Bin   string `arg:"gem_bin" doc:"The path of the gem program."`
	Runas string `arg:"runas" doc:"The user to run gem as."`
	installOptions
}) (string, error) {
	return tool{a.Ruby, a.Runas, a.Bin}.run(ctx, env, a.arguments(a.Gems...)...)
}

type onGemsArgs struct {
	gemsArgs
	tool
}

func onGems(arguments ...string) func(context.Context, *function.Env, onGemsArgs) (string, error) {
	return func(ctx context.Context, env *function.Env, a onGemsArgs) (string, error) {
		return a.run(ctx, env, slices.Concat(arguments, a.Gems)...)
	}
}

func updateSystem(ctx context.Context, env *function.Env, a struct {
	Version string `arg:"version" doc:"The version; by default the newest."`
	tool
}) (string, error) {
	if a.Version == "" {
		return a.run(ctx, env, "update", "--system")
	}
	return a.run(ctx, env, "update", "--system="+a.Version)
}

func version(ctx context.Context, env *function.Env, a tool) (string, error) {
	return a.run(ctx, env, "--version")
}

// inBrackets reads lines such as "rake (13.0.6, 12.3.3)".
func inBrackets(output string, read func(string) value.Value) *value.Dict {
	gems := value.NewDict()
	for line := range value.Lines(output, false) {
		name, rest, _ := strings.Cut(line, " (")
		if inner, closed := strings.CutSuffix(rest, ")"); closed && !strings.Contains(name, " ") {
			gems.Set(name, read(inner))
		}
	}
	return gems
}

type listArgs struct {
	Prefix string `arg:"prefix" doc:"Only the gems whose names match this regex."`
	tool
}

func list(ctx context.Context, env *function.Env, a listArgs) (*value.Dict, error) {
	if err := proc.Operand("The prefix", a.Prefix); err != nil {
		return nil, err
	}
	output, err := a.run(ctx, env, append([]string{"list"}, strings.Fields(a.Prefix)...)...)
	return inBrackets(output, func(versions string) value.Value {
		return value.Strings(strings.Split(versions,
			", "))
	}), err
}

func listUpgrades(ctx context.Context, env *function.Env, a tool) (*value.Dict, error) {
	output, err := a.run(ctx, env, "outdated")
	return inBrackets(output, func(versions string) value.Value {
		_, newest, _ := strings.Cut(versions, " < ")
		return newest
	}), err
}

type sourceArgs struct {
	Source string `arg:"source_uri,required" doc:"The source's URL."`
	tool
}

func onSource(flag string) func(context.Context, *function.Env, sourceArgs) (string, error) {
	return func(ctx context.Context, env *function.Env, a sourceArgs) (string, error) {
		return a.run(ctx, env, "sources", flag+"="+a.Source)
	}
}

func sources(ctx context.Context, env *function.Env, a tool) ([]string, error) {
	output, err := a.run(ctx, env, "sources")
	return slices.DeleteFunc(strings.Fields(output), func(word string) bool { return !strings.Contains(word, ":/") }), err
}
