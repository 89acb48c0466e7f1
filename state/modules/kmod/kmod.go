// Package kmod loads and unloads Linux kernel modules, and lists them for the next boot.
// A module that is built into the kernel counts as loaded.
package kmod

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/machine"
	"salt/state/value"
)

// Module returns the kmod functions and states.
func Module() function.Module {
	return function.Module{
		Name: "kmod",
		Functions: []function.Function{
			function.Query("available", "List the modules that the kernel has.", func(_ context.Context, env *function.Env, _ function.NoArgs) ([]string, error) {
				return available(env), nil
			}),
			function.Query("check_available", "Say whether the kernel has a module.", func(_ context.Context, env *function.Env, a named) (bool, error) {
				return slices.Contains(available(env), canonical(a.Name)), nil
			}),
			function.Query("lsmod", "Describe the loaded modules.", describe),
			function.Query("mod_list", "List the loaded modules, or those listed for boot.", func(_ context.Context, env *function.Env, a struct {
				Persistent bool `arg:"only_persist" doc:"List those for boot."`
			}) ([]string, error) {
				if a.Persistent {
					return persistent(env), nil
				}
				return loaded(), nil
			}),
			function.Query("is_loaded", "Say whether a module is loaded.", func(_ context.Context, _ *function.Env, a named) (bool, error) {
				return slices.Contains(loaded(), canonical(a.Name)), nil
			}),
			function.Define("load", "Load a module, and list those that came in.", func(ctx context.Context, env *function.Env, a struct {
				named
				persisting
			}) ([]string, error) {
				return a.load(ctx, env, a.Name)
			}),
			function.Define("remove", "Unload a module, and list those that went.", func(ctx context.Context, env *function.Env, a struct {
				named
				removing
			}) ([]string, error) {
				return a.unload(ctx, env, a.Name)
			}),
		},
		States: []function.State{
			function.DefineState("present", "Make kernel modules be loaded.", present),
			function.DefineState("absent", "Make kernel modules not be loaded.", absent),
		},
	}
}

type named struct {
	Name string `arg:"mod,required" doc:"The module."`
}

// canonical is the name by which the kernel knows the module of a line or a file.
func canonical(text string) string {
	name, _, _ := strings.Cut(strings.Join(strings.Fields(text), " "), " ")
	name, _, _ = strings.Cut(filepath.Base("/"+name), ".ko")
	return strings.ReplaceAll(name, "-", "_")
}

// namesIn reads the first word of each line; a file that cannot be read names nothing.
func namesIn(path string) []string {
	lines, _ := linefile.Read(path)
	var names []string
	for _, line := range lines {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' && line[0] != ';' {
			names = append(names, canonical(line))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func moduleDir(env *function.Env) string {
	return "/lib/modules/" + env.GrainText("kernelrelease") + "/"
}

func loaded() (names []string) {
	for _, module := range machine.KernelModules() {
		names = append(names, module.Name)
	}
	slices.Sort(names)
	return names
}

func builtIn(env *function.Env) []string { return namesIn(moduleDir(env) + "modules.builtin") }

func bootFile(env *function.Env) string {
	if _, ok := env.Grain("systemd"); ok {
		return "/etc/modules-load.d/salt_managed.conf"
	}
	return "/etc/modules"
}

func persistent(env *function.Env) []string { return namesIn(bootFile(env)) }

func available(env *function.Env) []string {
	names := builtIn(env)
	_ = filepath.WalkDir(moduleDir(env), func(path string, _ fs.DirEntry, _ error) error { // a kernel may have no modules
		if strings.Contains(filepath.Base(path), ".ko") {
			names = append(names, canonical(path))
		}
		return nil
	})
	slices.Sort(names)
	return slices.Compact(names)
}

func describe(context.Context, *function.Env, function.NoArgs) (*value.List, error) {
	modules := value.NewList()
	for _, m := range machine.KernelModules() {
		modules.Append(value.NewDict(
			"size", strconv.Itoa(m.Size), "module", m.Name,
			"depcount", strconv.Itoa(m.Uses), "deps", value.Strings(m.UsedBy),
		))
	}
	return modules, nil
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, canonical(name)) })
}

type persisting struct {
	Persist bool `arg:"persist" doc:"Also change the list of modules to load at boot."`
}

// load returns the modules that it loaded or listed. The name may be followed by the module's parameters.
func (p persisting) load(ctx context.Context, env *function.Env, module string) ([]string, error) {
	if err := linefile.OneLine(module); err != nil {
		return nil, err
	}
	before, name := loaded(), canonical(module)
	if _, err := env.Proc.Output(ctx, append([]string{"modprobe", "--"}, strings.Fields(module)...)...); err != nil {
		return nil, fmt.Errorf("Error loading module %s: %w", module, err)
	}
	changed := without(loaded(), before)
	if !p.Persist || slices.Contains(persistent(env), name) {
		return changed, nil
	}
	return slices.Compact(slices.Sorted(slices.Values(append(changed, name)))), linefile.Edit(bootFile(env), 0o644, func(lines []string) ([]string, error) {
		if at := slices.IndexFunc(lines, func(line string) bool { return strings.Trim(line, "# \t") == module }); at >= 0 {
			return slices.Replace(lines, at, at+1, module), nil
		}
		return append(lines, module), nil
	})
}

type removing struct {
	persisting
	Comment bool `arg:"comment" default:"true" doc:"Make its line in that list a comment, rather than delete it."`
}

func (r removing) unload(ctx context.Context, env *function.Env, module string) ([]string, error) {
	name := canonical(module)
	var changed []string
	if slices.Contains(loaded(), name) {
		if _, err := env.Proc.Output(ctx, "rmmod", "--", name); err != nil {
			return nil, fmt.Errorf("Error removing module %s: %w", module, err)
		}
		changed = []string{name}
	}
	if !r.Persist || !slices.Contains(persistent(env), name) {
		return changed, nil
	}
	return []string{name}, linefile.Edit(bootFile(env), 0o644, func(old []string) (lines []string, _ error) {
		for _, line := range old {
			if canonical(line) != name {
				lines = append(lines, line)
			} else if r.Comment {
				lines = append(lines, "#"+line)
			}
		}
		return lines, nil
	})
}

type listed struct {
	Name string   `arg:"name,required" doc:"The module, unless mods is given."`
	Mods []string `arg:"mods,keyword" doc:"A list of modules."`
}

func (l listed) all() []string {
	if l.Mods != nil {
		return l.Mods
	}
	return []string{l.Name}
}

// sentence is a line of a comment, in which {s}, {is} and {} stand for a plural's ending, its verb and the modules.
func sentence(template string, modules []string) []string {
	if len(modules) == 0 {
		return nil
	}
	plural, verb := "", "is"
	if len(modules) > 1 {
		plural, verb = "s", "are"
	}
	return []string{strings.NewReplacer("{s}", plural, "{is}", verb, "{}", strings.Join(modules, ", ")).Replace(template)}
}

func lines(sentences ...[]string) string { return strings.Join(slices.Concat(sentences...), "\n") }

// each applies act to the modules, and returns those for which it worked.
func each(modules []string, mark string, act func(string) ([]string, error)) (done []string, changes *value.Dict, failures error) {
	changes = value.NewDict()
	for _, module := range modules {
		changed, err := act(module)
		for _, name := range changed {
			changes.Set(name, mark)
		}
		if failures = errors.Join(failures, err); err == nil {
			done = append(done, module)
		}
	}
	return done, changes, failures
}

func present(_ context.Context, env *function.Env, a struct {
	listed
	persisting
}) (function.Plan, error) {
	there := append(loaded(), builtIn(env)...)
	if a.Persist {
		there = without(there, without(there, persistent(env)))
	}
	missing := without(a.all(), there)
	already := sentence("Kernel module{s} {} {is} already present", slices.DeleteFunc(slices.Clone(a.all()), func(m string) bool { return slices.Contains(missing, m) }))
	if len(missing) == 0 {
		return function.Unchanged("%s", lines(already)), nil
	}
	return function.Pending(lines(already, sentence("Kernel module{s} {} {is} set to be loaded", missing)), nil, func(ctx context.Context) (function.Outcome, error) {
		unknown := without(missing, available(env))
		known := slices.DeleteFunc(missing, func(m string) bool { return slices.Contains(unknown, m) })
		done, changes, err := each(known, "loaded", func(m string) ([]string, error) { return a.load(ctx, env, m) })
		outcome := function.Done(lines(already, sentence("Kernel module{s} {} {is} unavailable", unknown), sentence("Loaded kernel module{s} {}", done)), changes)
		if len(unknown) > 0 {
			outcome.Verdict = function.Failure
		}
		return outcome, err
	}), nil
}

func absent(_ context.Context, env *function.Env, a struct {
	listed
	removing
}) (function.Plan, error) {
	there := loaded()
	if a.Persist {
		there = append(there, persistent(env)...)
	}
	unwanted := slices.DeleteFunc(slices.Clone(a.all()), func(m string) bool { return !slices.Contains(there, canonical(m)) })
	if len(unwanted) == 0 {
		return function.Unchanged("%s", lines(sentence("Kernel module{s} {} {is} already removed", a.all()))), nil
	}
	return function.Pending(lines(sentence("Kernel module{s} {} {is} set to be removed", unwanted)), nil, func(ctx context.Context) (function.Outcome, error) {
		done, changes, err := each(unwanted, "removed", func(m string) ([]string, error) { return a.unload(ctx, env, m) })
		return function.Done(lines(sentence("Removed kernel module{s} {}", done)), changes), err
	}), nil
}
