// Package macpackage installs macOS packages and applications through the system's installer and ditto.
// A disk image is mounted read-only and out of sight, and only while it is being read.
package macpackage

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/proc"
	"salt/state/regex"
	"salt/state/value"
)

// Module returns the macpackage state.
func Module() function.Module {
	return function.Module{Name: "macpackage", States: []function.State{
		function.DefineState("installed", "Install a package or an application, from itself or from a disk image.", installed),
	}}
}

type request struct {
	Name      string `arg:"name,required" doc:"The package, application or disk image."`
	Target    string `arg:"target" default:"LocalSystem" doc:"Where to install it."`
	Image     bool   `arg:"dmg" doc:"It is in a disk image."`
	Store     bool   `arg:"store" doc:"Install it as the App Store would."`
	App       bool   `arg:"app" doc:"It is an application, which is copied."`
	Bundle    bool   `arg:"mpkg" doc:"It is a folder of packages."`
	Force     bool   `arg:"force" doc:"Install it even if it is there."`
	Untrusted bool   `arg:"allow_untrusted" doc:"Accept a package whose signature is not trusted."`
	Version   string `arg:"version_check" doc:"COMMAND=REGEX. It is installed unless the command's output matches."`
}

func installed(ctx context.Context, env *function.Env, r request) (function.Plan, error) {
	if r.Version != "" {
		if current, err := r.isCurrent(ctx, env); current || err != nil {
			return function.Unchanged("Version already matches"), err
		}
		r.Force = true
	}
	var wanted []string
	err := r.each(ctx, env, func(item string) error {
		missing, err := r.missing(ctx, env, item)
		wanted = append(wanted, missing...)
		return err
	})
	if err != nil || len(wanted) == 0 {
		return function.Unchanged("%s is already installed", r.Name), err
	}
	changes := value.NewDict("installed", value.Strings(wanted))
	return function.Pending(r.Name+" would be installed", changes, func(ctx context.Context) (function.Outcome, error) {
		if err := r.each(ctx, env, func(item string) error { return r.install(ctx, env, item) }); err != nil {
			return function.Outcome{}, err
		}
		return function.Done(r.Name+" installed", changes), nil
	}), nil
}

func (r request) isCurrent(ctx context.Context, env *function.Env) (bool, error) {
	command, pattern, found := strings.Cut(r.Version, "=")
	argv, unsplit := proc.Split(command)
	expected, invalid := regex.Compile(pattern, 0)
	if !found || len(argv) == 0 || errors.Join(unsplit, invalid) != nil {
		return false, errors.New("version_check must be a command, = and a regular expression")
	}
	result, _ := env.Proc.Run(ctx, proc.Command{Argv: argv}) // a program that is missing has no version
	match, err := expected.Match(strings.TrimSpace(result.Stdout + result.Stderr))
	return match != nil, err
}

// each visits the file itself, or what its disk image holds.
func (r request) each(ctx context.Context, env *function.Env, visit func(item string) error) error {
	path, err := filepath.Abs(r.Name)
	if err != nil {
		return err
	}
	if !r.Image {
		return visit(path)
	}
	volume, err := os.MkdirTemp("", "salt-dmg-")
	if err != nil {
		return err
	}
	defer os.Remove(volume)
	if _, err := env.Proc.Output(ctx, "hdiutil", "attach", "-readonly", "-nobrowse", "-mountpoint", volume, path); err != nil {
		return err
	}
	suffix := ".pkg"
	if r.App {
		suffix = ".app"
	} else if r.Bundle {
		suffix = ".mpkg"
	}
	items, _ := fs.Glob(os.DirFS(volume), "*"+suffix) // the pattern is sound
	if len(items) == 0 {
		err = fmt.Errorf("%s holds no %s", r.Name, suffix)
	}
	for i := 0; i < len(items) && err == nil; i++ {
		err = visit(filepath.Join(volume, items[i]))
	}
	_, stuck := env.Proc.Output(context.WithoutCancel(ctx), "hdiutil", "detach", volume)
	return errors.Join(err, stuck)
}

func (r request) destination(app string) string {
	switch {
	case r.Target == "LocalSystem":
		return filepath.Join("/Applications", filepath.Base(app))
	case strings.HasSuffix(r.Target, ".app"):
		return r.Target
	}
	return filepath.Join(r.Target, filepath.Base(app))
}

// missing names what installing item would add.
func (r request) missing(ctx context.Context, env *function.Env, item string) ([]string, error) {
	if r.App {
		if _, err := os.Stat(r.destination(item)); err == nil && !r.Force {
			return nil, nil
		}
		return []string{filepath.Base(item)}, nil
	}
	ids, err := packageIDs(ctx, env, item)
	if err != nil || r.Force {
		return ids, err
	}
	receipts, err := env.Proc.Output(ctx, "pkgutil", "--pkgs")
	return slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(strings.Fields(receipts), id) }), err
}

func packageIDs(ctx context.Context, env *function.Env, item string) (ids []string, err error) {
	scratch, err := os.MkdirTemp("", "salt-pkg-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	packages := []string{item}
	if inner, _ := fs.Glob(os.DirFS(item), "Contents/Packages/*.pkg"); len(inner) > 0 {
		packages = nil
		for _, name := range inner {
			packages = append(packages, filepath.Join(item, name))
		}
	}
	for i, flat := range packages {
		if _, err := env.Proc.Output(ctx, "pkgutil", "--expand", flat, filepath.Join(scratch, fmt.Sprint(i))); err != nil {
			return nil, err
		}
	}
	if ids, err = identifiers(os.DirFS(scratch)); err == nil && len(ids) == 0 {
		err = fmt.Errorf("%s names no package, so nothing would show that it is installed", item)
	}
	return ids, err
}

// identifiers reads the PackageInfo of each component in expanded packages.
func identifiers(expanded fs.FS) (ids []string, err error) {
	err = fs.WalkDir(expanded, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != "PackageInfo" {
			return err
		}
		var info struct {
			Identifier string `xml:"identifier,attr"`
		}
		text, err := fs.ReadFile(expanded, path)
		if err := errors.Join(err, xml.Unmarshal(text, &info)); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		ids = append(ids, info.Identifier)
		return nil
	})
	return ids, err
}

func (r request) install(ctx context.Context, env *function.Env, item string) error {
	argv := []string{"installer", "-pkg", item, "-target", r.Target}
	if r.Store {
		argv = append(argv, "-store")
	}
	if r.Untrusted {
		argv = append(argv, "-allowUntrusted")
	}
	if r.App {
		argv = []string{"ditto", item, r.destination(item)}
	}
	_, err := env.Proc.Output(ctx, argv...)
	return err
}
