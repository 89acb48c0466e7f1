// Package sysctl reads and sets Linux kernel parameters through /proc/sys, and keeps them in a config file.
package sysctl

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/modules/service"
	"salt/state/value"
)

const root = "/proc/sys/"

// Module returns the sysctl functions and state.
func Module() function.Module {
	return function.Module{
		Name: "sysctl",
		Functions: []function.Function{
			function.Query("get", "Return a kernel parameter.", func(_ context.Context, _ *function.Env, a named) (string, error) { return a.live() }),
			function.Query("show", "Return every kernel parameter, or those of a config file.", show),
			function.Query("default_config", "Return the file that parameters are kept in.", func(context.Context, *function.Env, function.NoArgs) (string, error) {
				return persistArgs{}.file(), nil
			}),
			function.Define("assign", "Set a kernel parameter until the next boot.", func(_ context.Context, _ *function.Env, a parameter) (*value.Dict, error) {
				return value.NewDict(a.Name, a.text()), a.assign()
			}),
			function.Define("persist", "Set a kernel parameter, now and in a config file.", persist),
		},
		States: []function.State{function.DefineState("present", "Make a kernel parameter have a value, now and after a boot.", present)},
	}
}

type named struct {
	Name string `arg:"name,required" doc:"The parameter, such as vm.swappiness."`
}

// swapSeparators turns a name into a path and back: a dot in an interface's name is written as a slash.
func swapSeparators(text string) string { return strings.NewReplacer(".", "/", "/", ".").Replace(text) }

func pathOf(name string) string {
	if at := strings.IndexAny(name, "./"); at >= 0 && name[at] == '/' {
		return name
	}
	return swapSeparators(name)
}

func (n named) path() (string, error) {
	if !fs.ValidPath(pathOf(n.Name)) || strings.ContainsAny(n.Name, "= \t\r\n") {
		return "", fmt.Errorf("%q is not the name of a kernel parameter", n.Name)
	}
	return root + pathOf(n.Name), nil
}

func (n named) explain(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("sysctl %s does not exist", n.Name)
	}
	return err
}

func (n named) live() (string, error) {
	path, err := n.path()
	if err != nil {
		return "", err
	}
	data, err := os.ReadFile(path)
	return strings.TrimSpace(string(data)), n.explain(err)
}

type parameter struct {
	named
	Value value.Value `arg:"value,required" doc:"Its value."`
}

func (p parameter) text() string { return strings.TrimSpace(value.Str(p.Value)) }

func (p parameter) equals(text string) bool {
	return slices.Equal(strings.Fields(text), strings.Fields(p.text()))
}

func (p parameter) check() error {
	_, err := p.path()
	return errors.Join(err, linefile.OneLine(p.text()))
}

func (p parameter) assign() error {
	if err := p.check(); err != nil {
		return err
	}
	f, err := os.OpenFile(root+pathOf(p.Name), os.O_WRONLY, 0)
	if err != nil {
		return p.explain(err)
	}
	_, err = f.WriteString(p.text() + "\n")
	return errors.Join(err, f.Close())
}

func parseLine(line string) (name, text string) {
	name, text, ok := strings.Cut(strings.TrimSpace(line), "=")
	if !ok || strings.HasPrefix(name, "#") || strings.HasPrefix(name, ";") {
		return "", ""
	}
	return strings.TrimSpace(name), strings.TrimSpace(text)
}

func configured(file string) (*value.Dict, error) {
	lines, err := linefile.Read(file)
	settings := value.NewDict()
	for _, line := range lines {
		if name, text := parseLine(line); name != "" {
			settings.Set(name, text)
		}
	}
	return settings, err
}

func show(_ context.Context, _ *function.Env, a struct {
	File string `arg:"config_file" doc:"A config file to read instead."`
}) (*value.Dict, error) {
	if a.File != "" {
		return configured(a.File)
	}
	all := value.NewDict()
	return all, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != "stat_refresh" { // reading that one has an effect
			if data, unreadable := os.ReadFile(path); unreadable == nil {
				all.Set(swapSeparators(strings.TrimPrefix(path, root)), strings.TrimSpace(string(data)))
			}
		}
		return err
	})
}

type persistArgs struct {
	parameter
	Config string `arg:"config" doc:"The config file; /etc/sysctl.d/99-salt.conf under systemd, and else /etc/sysctl.conf."`
}

func (a persistArgs) file() string {
	switch {
	case a.Config != "":
		return a.Config
	case service.SystemdRuns():
		return "/etc/sysctl.d/99-salt.conf"
	}
	return "/etc/sysctl.conf"
}

// standing says where the parameter already has its value.
type standing struct{ listed, saved, live bool }

func (a persistArgs) inspect() (standing, error) {
	if err := a.check(); err != nil {
		return standing{}, err
	}
	settings, err := configured(a.file())
	listed := settings.Has(a.Name)
	live, unreadable := a.live()
	return standing{listed, listed && a.equals(settings.Text(a.Name)), unreadable == nil && a.equals(live)}, err
}

func (a persistArgs) apply(s standing) error {
	// The kernel is asked first, so that a value which it refuses is not left for the next boot.
	if !s.live {
		if err := a.assign(); err != nil {
			return err
		}
	}
	_, missing := os.Stat(a.file())
	return linefile.Edit(a.file(), 0o644, func(lines []string) ([]string, error) {
		if missing != nil && len(lines) == 0 {
			lines = []string{"#", "# Kernel sysctl configuration", "#"}
		}
		wanted, placed := a.Name+" = "+a.text(), false
		for i, line := range lines {
			if name, text := parseLine(line); name == a.Name {
				if placed = true; !a.equals(text) {
					lines[i] = wanted
				}
			}
		}
		if !placed {
			lines = append(lines, wanted)
		}
		return lines, nil
	})
}

func persist(_ context.Context, _ *function.Env, a persistArgs) (string, error) {
	s, err := a.inspect()
	if err != nil || s.saved && s.live {
		return "Already set", err
	}
	return "Updated", a.apply(s)
}

func present(_ context.Context, _ *function.Env, a persistArgs) (function.Plan, error) {
	s, err := a.inspect()
	if err != nil || s.saved && s.live {
		return function.Unchanged("Sysctl value %s = %s is already set", a.Name, a.text()), err
	}
	comment := "Sysctl option %s set to be changed to %s"
	if s.listed {
		comment = "Sysctl option %s would be changed to %s"
	} else if s.live {
		comment = "Sysctl value is currently set on the running system but not in a config file. " + comment + " in config file."
	}
	return function.Pending(fmt.Sprintf(comment, a.Name, a.text()), nil, func(context.Context) (function.Outcome, error) {
		if err := a.apply(s); err != nil {
			return function.Failed("Failed to set %s to %s: %v", a.Name, a.text(), err), nil
		}
		return function.Done("Updated sysctl value "+a.Name+" = "+a.text(), value.NewDict(a.Name, a.Value)), nil
	}), nil
}
