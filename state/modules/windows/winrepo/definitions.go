// Package winrepo reads the definitions of Windows packages, and says how to install and remove them.
// It runs nothing, and builds on every system.
package winrepo

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/value"
)

// Latest is the version of an installer that always brings the newest.
const Latest = "latest"

// Definition is one version of a package.
type Definition struct {
	Version        string
	FullName       string      `arg:"full_name,required"`
	Installer      string      `arg:"installer"`
	InstallFlags   string      `arg:"install_flags"`
	Uninstaller    string      `arg:"uninstaller"`
	UninstallFlags string      `arg:"uninstall_flags"`
	MSIExec        value.Value `arg:"msiexec"`
	AllUsers       bool        `arg:"allusers" default:"true"`
	CacheDir       bool        `arg:"cache_dir"`
	CacheFile      string      `arg:"cache_file"`
	SourceHash     string      `arg:"source_hash"`
}

// Repository holds the definitions of each package.
type Repository map[string][]Definition

// Add takes in one rendered file, whole or not at all.
func (r Repository) Add(file value.Value) error {
	packages, isDict := file.(*value.Dict)
	if !isDict && file != nil {
		return errors.New("it must be a dict of packages")
	}
	found := Repository{}
	for name, versions := range packages.All() {
		if _, taken := r[value.Str(name)]; taken {
			return fmt.Errorf("the package %s is defined in another file too", name)
		}
		byVersion, isDict := versions.(*value.Dict)
		if !isDict && versions != nil {
			return fmt.Errorf("%s must be a dict of versions", name)
		}
		for version, settings := range byVersion.All() {
			d := Definition{Version: value.Str(version)}
			fields, _ := settings.(*value.Dict)
			if err := bind.Settings(&d, fields); err != nil {
				return fmt.Errorf("%s %s: %w", name, d.Version, err)
			}
			found[value.Str(name)] = append(found[value.Str(name)], d)
		}
	}
	for name, definitions := range found {
		r[name] = definitions
	}
	return nil
}

// Find returns the definition of a version, or else that of Latest.
func (r Repository) Find(name, version string) (Definition, bool) {
	for _, wanted := range []string{version, Latest} {
		if i := slices.IndexFunc(r[name], func(d Definition) bool { return d.Version == wanted }); i >= 0 {
			return r[name][i], true
		}
	}
	return Definition{}, false
}

// Identify returns the package's name and version for what the registry lists. Undefined software keeps its own name.
func (r Repository) Identify(displayName, displayVersion string) (name, version string) {
	for known, definitions := range r {
		for _, d := range definitions {
			if d.FullName == displayName && (name == "" || known < name) {
				name, version = known, d.Version
			}
		}
	}
	if name == "" {
		name, version = displayName, "Not Found"
	}
	if displayVersion != "" {
		version = displayVersion
	}
	return name, version
}

// Line returns the program that installs or removes by way of a file, and its whole command line.
func (d Definition) Line(file string, install bool) (program, line string) {
	flags, action := d.UninstallFlags, "/X"
	if install {
		flags, action = d.InstallFlags, "/I"
	}
	if !value.Truthy(d.MSIExec) {
		return file, strings.TrimSpace(`"` + file + `" ` + flags)
	}
	if program = "msiexec"; d.MSIExec != true {
		program = value.Str(d.MSIExec)
	}
	if install && d.AllUsers {
		flags = "ALLUSERS=1 " + flags
	}
	return program, strings.TrimSpace(`"` + program + `" ` + action + ` "` + file + `" ` + flags)
}

// Verdict reads an installer's exit status.
func Verdict(exit int) (succeeded, needsReboot bool) {
	const rebootBegun, rebootNeeded = 1641, 3010
	return exit == 0 || exit == rebootBegun || exit == rebootNeeded, exit == rebootNeeded
}
