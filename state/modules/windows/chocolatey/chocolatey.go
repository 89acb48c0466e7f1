// Package chocolatey manages packages through an installed choco. A state reports the change that choco's
// list shows afterwards, and an installation runs to its end even if the minion stops.
package chocolatey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/proc"
	"salt/state/value"
)

// Module returns the chocolatey function and states.
func Module() function.Module {
	return function.Module{Name: "chocolatey", Functions: []function.Function{
		function.Query("list", "Return the installed packages, by lower-case name.",
			func(ctx context.Context, env *function.Env, a struct {
				Narrow string `arg:"narrow" doc:"Only the packages whose names hold this."`
				Local  bool   `arg:"local_only,keyword" doc:"Must be True: searching the sources is not supported."`
			}) (map[string][]string, error) {
				if !a.Local {
					return nil, errors.New("searching the sources is not supported; give local_only=True")
				}
				all, err := installed(ctx, env)
				found := map[string][]string{}
				for name, version := range all {
					if strings.Contains(name, strings.ToLower(a.Narrow)) {
						found[name] = []string{version}
					}
				}
				return found, err
			}),
	}, States: []function.State{
		function.DefineState("installed", "Install a package, at a version if one is given.", planInstalled),
		function.DefineState("upgraded", "Have a package at its newest version, or at least a given one.", planUpgraded),
		function.DefineState("uninstalled", "Remove a package.", planUninstalled),
	}}
}

// program also looks where Chocolatey installs itself, since a service's PATH is that of the last boot.
func program(env *function.Env) string {
	data, _ := env.Proc.Environ.Lookup("ProgramData")
	return cmp.Or(env.Proc.Which("choco"), env.Proc.Which(cmp.Or(data, `C:\ProgramData`)+`\chocolatey\bin\choco.exe`), "choco")
}

// listing reads the NAME|VERSION lines of --limit-output.
func listing(output string) map[string]string {
	all := map[string]string{}
	for line := range strings.Lines(output) {
		if fields := strings.Split(strings.TrimSpace(line), "|"); len(fields) > 1 {
			all[strings.ToLower(fields[0])] = fields[1]
		}
	}
	return all
}

func installed(ctx context.Context, env *function.Env) (map[string]string, error) {
	version, err := env.Proc.Output(ctx, program(env), "--version")
	if err != nil {
		return nil, err
	}
	argv := []string{program(env), "list", "--limit-output"}
	if compare(strings.TrimSpace(version), "2") < 0 { // later ones refuse the option
		argv = append(argv, "--local-only")
	}
	output, err := env.Proc.Output(ctx, argv...)
	return listing(output), err
}

// compare orders versions as NuGet does: 1.2 is 1.2.0, and comes after 1.2-beta.
func compare(a, b string) int {
	parse := func(version string) (numbers [4]int, label string) {
		release, label, _ := strings.Cut(strings.ToLower(version), "-")
		for i, part := range strings.SplitN(release, ".", len(numbers)) {
			numbers[i], _ = strconv.Atoi(part)
		}
		return numbers, cmp.Or(label, "\xff")
	}
	x, xLabel := parse(a)
	y, yLabel := parse(b)
	return cmp.Or(slices.Compare(x[:], y[:]), strings.Compare(xLabel, yLabel))
}

type target struct {
	Name     string `arg:"name,required" doc:"The package."`
	Version  string `arg:"version" doc:"Its version."`
	Override bool   `arg:"override_args" doc:"Give the installer only the arguments named here."`
}

type installArgs struct {
	target
	Source      string `arg:"source" doc:"Where to take it from."`
	Force       bool   `arg:"force" doc:"Install it again on every run."`
	Previews    bool   `arg:"pre_versions" doc:"Consider versions that are not yet released."`
	InstallArgs string `arg:"install_args" doc:"Arguments for its installer."`
	Narrow      bool   `arg:"force_x86" doc:"Install it for 32 bits."`
	PackageArgs string `arg:"package_args" doc:"Parameters for the package."`
	Timeout     string `arg:"execution_timeout" doc:"Seconds that choco may take."`
	Multiple    bool   `arg:"allow_multiple,unsupported"`
}

// options takes pairs of an option and its text or switch, and leaves out those that are empty or off.
func options(pairs ...value.Value) (words []string) {
	for name, setting := range value.NewDict(pairs...).All() {
		if setting == true {
			words = append(words, "--"+value.Str(name))
		} else if value.Truthy(setting) {
			words = append(words, "--"+value.Str(name)+"="+value.Str(setting))
		}
	}
	return words
}

func (a installArgs) options() []string {
	return options("version", a.Version, "allow-downgrade", a.Version != "", "source", a.Source, "force", a.Force,
		"prerelease", a.Previews,
		"install-arguments", a.InstallArgs, "override-arguments", a.Override, "forcex86", a.Narrow,
		"package-parameters", a.PackageArgs, "execution-timeout", a.Timeout)
}

func (t target) current(ctx context.Context, env *function.Env) (string, error) {
	if err := proc.Operand("the package", t.Name); err != nil {
		return "", err
	}
	all, err := installed(ctx, env)
	return all[strings.ToLower(t.Name)], err
}

const latest = "latest"

// reached judges the version that is listed afterwards, since choco passes over a pinned package and succeeds.
func (t target) reached(after, wanted string) bool {
	switch {
	case after == "" || wanted == "":
		return after == wanted
	case t.Version != "":
		return compare(after, wanted) == 0
	}
	return wanted == latest || compare(after, wanted) >= 0
}

func (t target) plan(env *function.Env, verb, before, wanted string, options []string) function.Plan {
	change := func(after string) *value.Dict {
		return value.NewDict(t.Name, value.NewDict("old", before, "new", after))
	}
	return function.Pending("choco would "+verb+" "+t.Name, change(wanted), func(ctx context.Context) (function.Outcome, error) {
		argv := append([]string{program(env), verb, t.Name, "--yes", "--no-progress"}, options...)
		result, err := env.Proc.Run(ctx, proc.Command{Argv: argv, MergeStderr: true, Durable: true})
		const goneAlready, uninstalled, rebootBegun, rebootNeeded = 1605, 1614, 1641, 3010
		if err == nil && !slices.Contains([]int{0, goneAlready, uninstalled, rebootBegun, rebootNeeded}, result.Exit) {
			err = &proc.ExitError{Argv: argv, Result: result}
		}
		after, unread := t.current(ctx, env)
		if err = cmp.Or(err, unread); err == nil && !t.reached(after, wanted) {
			err = fmt.Errorf("choco did not %s %s: %s", verb, t.Name, strings.TrimSpace(result.Stdout))
		}
		if err != nil {
			return function.Outcome{}, err
		}
		return function.Done(strings.TrimSpace(result.Stdout), change(after)), nil
	})
}

func planInstalled(ctx context.Context, env *function.Env, a installArgs) (function.Plan, error) {
	has, err := a.current(ctx, env)
	if err != nil || has != "" && !a.Force && (a.Version == "" || compare(has, a.Version) == 0) {
		return function.Unchanged("%s %s is already installed", a.Name, has), err
	}
	verb := "install"
	if has != "" && !a.Force {
		verb = "upgrade"
	}
	return a.plan(env, verb, has, cmp.Or(a.Version, latest), a.options()), nil
}

func planUpgraded(ctx context.Context, env *function.Env, a installArgs) (function.Plan, error) {
	has, err := a.current(ctx, env)
	wanted := a.Version
	if err == nil && wanted == "" {
		var output string
		search := []string{program(env), "search", a.Name, "--exact", "--limit-output"}
		output, err = env.Proc.Output(ctx, append(search, options("source", a.Source, "prerelease", a.Previews)...)...)
		if wanted = listing(output)[strings.ToLower(a.Name)]; err == nil && wanted == "" {
			err = fmt.Errorf("no source has the package %s", a.Name)
		}
	}
	if err != nil || has != "" && !a.Force && compare(has, wanted) >= 0 {
		return function.Unchanged("%s %s is already installed", a.Name, has), err
	}
	return a.plan(env, "upgrade", has, wanted, a.options()), nil
}

func planUninstalled(ctx context.Context, env *function.Env, a struct {
	target
	Arguments string `arg:"uninstall_args" doc:"Arguments for its uninstaller."`
}) (function.Plan, error) {
	has, err := a.current(ctx, env)
	if err != nil || has == "" || a.Version != "" && compare(has, a.Version) != 0 {
		return function.Unchanged("The package %s is not installed", a.Name), err
	}
	return a.plan(env, "uninstall", has, "", options("uninstall-arguments", a.Arguments, "override-arguments", a.Override)), nil
}
