package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/windows/registry"

	"salt/state/bind"
	"salt/state/fetch"
	"salt/state/files"
	"salt/state/function"
	"salt/state/modules/windows/winhost"
	"salt/state/modules/windows/winrepo"
	"salt/state/proc"
	"salt/state/render"
	"salt/state/value"
)

// installers is Windows's list of software, with the file server's definitions of how to change it.
// Those are read once in each job, so they are never stale.
type installers struct {
	unmanaged
	env *function.Env
}

func managerOf(env *function.Env) (manager, error) {
	if provider := env.Provider("pkg"); provider.BuiltIn() != "" && provider.BuiltIn() != "win_pkg" {
		return nil, provider.Unknown("win_pkg")
	}
	return installers{unmanaged{errors.New("that is not supported with winrepo")}, env}, nil
}

func (installers) abilities() abilities { return abilities{name: "winrepo", reportsLists: true} }

// compare takes "latest" for newer than any number.
func (installers) compare(a, b string) int {
	switch {
	case a == b:
		return 0
	case a == winrepo.Latest:
		return 1
	case b == winrepo.Latest:
		return -1
	}
	return compareRPMPart(a, b)
}

type catalogue struct {
	winrepo.Repository
	files  int
	faults []error
}

type catalogueKey string

func (w installers) catalogue(ctx context.Context) (catalogue, error) {
	saltenv := w.env.SaltenvOr("")
	return function.Remember(w.env.Memo, catalogueKey(saltenv), func() (catalogue, error) {
		c := catalogue{Repository: winrepo.Repository{}}
		source, err := files.Locate(w.env.Opts.Text("winrepo_source_dir"), saltenv)
		if err != nil {
			return c, err
		}
		entries, err := w.env.Files.List(ctx, source.Saltenv, strings.Trim(source.Path, "/")+"/", false)
		for _, entry := range entries {
			if path.Ext(entry.Path) != ".sls" || strings.Contains(entry.Path, "/.") {
				continue
			}
			text, err := w.env.Files.Read(ctx, source.Saltenv, entry.Path)
			if c.files++; err != nil {
				return c, err
			}
			document, err := render.Data(ctx, w.env,
				render.Request{Name: entry.Path, Path: entry.Path, Text: text, Saltenv: source.Saltenv})
			if err == nil {
				err = c.Add(document.Value)
			}
			if err != nil {
				c.faults = append(c.faults, fmt.Errorf("%s: %w", entry.Path, err))
			}
		}
		return c, err
	})
}

// RepositoryModule returns winrepo's own pkg.refresh_db, which unlike a state fails for any broken definition.
func RepositoryModule() function.Module {
	refresh := func(ctx context.Context, env *function.Env, a struct {
		Saltenv  string `arg:"saltenv,keyword" doc:"Where the definitions are."`
		Failhard bool   `arg:"failhard,keyword" default:"true" doc:"Fail if any definition is broken."`
	}) (*value.Dict, error) {
		scope := env.Derive()
		scope.Saltenv = env.SaltenvOr(a.Saltenv)
		c, err := installers{env: scope}.catalogue(ctx)
		if a.Failhard {
			err = errors.Join(append(slices.Clone(c.faults), err)...)
		}
		return value.NewDict("total", c.files, "success", c.files-len(c.faults), "failed", len(c.faults)), err
	}
	return function.Module{Name: "pkg", Functions: []function.Function{
		function.Define("refresh_db", "Read the definitions of packages, and count the files.", refresh),
	}}
}

func (w installers) refresh(ctx context.Context, _ repoOptions) (*value.Dict, error) {
	_, err := w.catalogue(ctx)
	return value.NewDict(), err
}

func (w installers) read(ctx context.Context) (*inventory, error) {
	c, err := w.catalogue(ctx)
	have := &inventory{installed: versions{}}
	add := func(displayName, displayVersion string) {
		if name, version := c.Identify(displayName, displayVersion); !slices.Contains(have.installed[name], version) {
			have.installed[name] = append(have.installed[name], version)
			slices.SortFunc(have.installed[name], w.compare)
		}
	}
	const uninstall = `SOFTWARE\Microsoft\Windows\CurrentVersion\Uninstall`
	for _, view := range []uint32{registry.WOW64_64KEY, registry.WOW64_32KEY} {
		err = cmp.Or(err, listSoftware(registry.LOCAL_MACHINE, uninstall, view, add))
	}
	users, _ := registry.USERS.ReadSubKeyNames(0)
	for _, user := range users {
		_ = listSoftware(registry.USERS, user+`\`+uninstall, 0, add) // a user's own may be closed to us
	}
	return have, err
}

func listSoftware(hive registry.Key, path string, view uint32, add func(name, version string)) error {
	list, err := registry.OpenKey(hive, path, registry.READ|view)
	if errors.Is(err, registry.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot read the list of software: %w", err)
	}
	defer list.Close()
	products, err := list.ReadSubKeyNames(0)
	for _, product := range products {
		if key, err := registry.OpenKey(list, product, registry.QUERY_VALUE|view); err == nil {
			name, _, _ := key.GetStringValue("DisplayName")
			version, _, _ := key.GetStringValue("DisplayVersion")
			if key.Close(); name != "" {
				add(name, strings.TrimSpace(version))
			}
		}
	}
	return err
}

func (w installers) available(ctx context.Context, names []string, _ repoOptions) (map[string][]string, error) {
	c, err := w.catalogue(ctx)
	found := map[string][]string{}
	for name, definitions := range c.Repository {
		if len(names) == 0 || slices.Contains(names, name) {
			found[name] = each(definitions, func(d winrepo.Definition) string { return d.Version })
			slices.SortFunc(found[name], func(a, b string) int { return w.compare(b, a) })
		}
	}
	return found, err
}

func (w installers) candidates(ctx context.Context, names []string, o repoOptions) (map[string]string, error) {
	all, err := w.available(ctx, names, o)
	newest := map[string]string{}
	for name, versions := range all {
		newest[name] = versions[0]
	}
	return newest, err
}

// upgrades leaves out what is defined only as "latest", of which nobody can tell.
func (w installers) upgrades(ctx context.Context, o upgradeOptions) (map[string]string, error) {
	have, unread := w.read(ctx)
	newest, err := w.candidates(ctx, nil, o.repoOptions)
	for name, version := range newest {
		if got := have.installed[name]; len(got) == 0 || version == winrepo.Latest || w.compare(version, got[len(got)-1]) <= 0 {
			delete(newest, name)
		}
	}
	return newest, cmp.Or(unread, err)
}

func (w installers) upgrade(ctx context.Context, names []string, o upgradeOptions) error {
	newer, err := w.upgrades(ctx, o)
	for name, version := range newer {
		if len(names) == 0 || slices.Contains(names, name) {
			err = errors.Join(err, w.install(ctx, []target{{name: name, version: version}}, nil, installOptions{}))
		}
	}
	return err
}

func (w installers) install(ctx context.Context, targets []target, have *inventory, o installOptions) error {
	c, unread := w.catalogue(ctx)
	newest, err := w.candidates(ctx, nil, o.repoOptions)
	if err = cmp.Or(unread, err); err != nil {
		return err
	}
	for _, t := range targets {
		d, defined := c.Find(t.name, cmp.Or(t.version, newest[t.name]))
		switch {
		case t.source != "" || o.DownloadOnly:
			return errors.New("'sources' and 'downloadonly' are not supported with winrepo; define the package there")
		case have != nil && slices.Contains(have.installed[t.name], d.Version) && !o.Reinstall:
		case !defined || d.Installer == "":
			err = errors.Join(err, fmt.Errorf("Unable to locate package %s", t), errors.Join(c.faults...))
		default:
			err = errors.Join(err, w.run(ctx, d, d.Installer, true))
		}
	}
	return err
}

func (w installers) remove(ctx context.Context, targets []target, have *inventory, _ bool) error {
	c, err := w.catalogue(ctx)
	for _, t := range targets {
		for _, version := range have.installed[t.name] {
			switch d, defined := c.Find(t.name, version); {
			case t.version != "" && t.version != version:
			case !defined || d.Uninstaller+d.Installer == "":
				err = errors.Join(err, fmt.Errorf("winrepo does not say how to remove %s %s", t.name, version))
			default:
				err = errors.Join(err, w.run(ctx, d, cmp.Or(d.Uninstaller, d.Installer), false))
			}
		}
	}
	return err
}

// obtain returns the path of an installer, with the files that it needs beside it. A product's code stays as it is.
func (w installers) obtain(ctx context.Context, d winrepo.Definition, source string) (string, error) {
	if strings.HasPrefix(source, "{") {
		return source, nil
	}
	saltenv := w.env.SaltenvOr("")
	source, err := registry.ExpandString(source)
	if err != nil {
		return "", err
	}
	var choices files.Choices
	if err := choices.Bind(source); err != nil {
		return "", err
	}
	check := fetch.Verification{VerifySSL: true, UseETag: true}
	if source == d.Installer && d.SourceHash != "" {
		check = fetch.Verification{VerifySSL: true, SourceHash: bind.TextOrFalse(d.SourceHash)}
	}
	from, err := check.Resolve(ctx, w.env, choices, saltenv, source)
	if err = cmp.Or(err, from.VerifyLocal()); err != nil {
		return "", err
	}
	if from.Scheme == files.Served && d.CacheDir {
		_, err = w.env.Call(ctx, "cp.cache_dir", []value.Value{"salt://" + path.Dir(from.Path), from.Saltenv}, nil)
	}
	if err == nil && d.CacheFile != "" {
		_, err = w.env.Call(ctx, "cp.cache_file", []value.Value{d.CacheFile, saltenv}, nil)
	}
	if err != nil {
		return "", err
	}
	local, err := w.env.Files.FetchPath(ctx, from.Location, from.Download)
	return filepath.Clean(local), err
}

func (w installers) run(ctx context.Context, d winrepo.Definition, source string, install bool) error {
	file, err := w.obtain(ctx, d, source)
	if err != nil {
		return fmt.Errorf("Unable to cache the installer of %s: %w", d.FullName, err)
	}
	// Flags may name variables, as they could when Salt ran them through cmd.exe.
	d.InstallFlags, _ = registry.ExpandString(d.InstallFlags)
	d.UninstallFlags, _ = registry.ExpandString(d.UninstallFlags)
	program, line := d.Line(file, install)
	command := proc.Command{Argv: []string{program}, Line: line, MergeStderr: true, Durable: true}
	if kind := strings.ToLower(filepath.Ext(program)); kind == ".bat" || kind == ".cmd" {
		command.Argv, command.Line = []string{proc.Shell()}, proc.ShellLine(proc.Shell(), line)
	}
	if filepath.IsAbs(file) && install {
		command.Dir = filepath.Dir(file)
	}
	result, err := w.env.Proc.Run(ctx, command)
	switch succeeded, needsReboot := winrepo.Verdict(result.Exit); {
	case err != nil:
		return err
	case !succeeded:
		return &proc.ExitError{Argv: []string{filepath.Base(program)}, Result: result}
	case needsReboot:
		return winhost.WitnessReboot()
	}
	return nil
}
