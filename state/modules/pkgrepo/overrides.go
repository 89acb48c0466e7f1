package pkgrepo

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/linefile"
	"salt/state/regex"
	"salt/state/value"
)

// dnf 5 lays the files of these folders over the repositories' own, in the order of their names.
// A file in the second hides one of the same name in the first.
const (
	vendorOverrides = "/usr/share/dnf5/repos.override.d/"
	localOverrides  = "/etc/dnf/repos.override.d/"
	lastOverrides   = localOverrides + "zz-salt.repo"
)

// override is a setting that wins over a repository's own.
type override struct {
	value value.Value
	// file is where to change it: its own if that concerns this repository alone, and else one that is read later.
	file string
}

func overridesOf(id string) (map[string]override, error) {
	paths := map[string]string{}
	for _, dir := range []string{vendorOverrides, localOverrides} {
		found, _ := filepath.Glob(dir + "*.repo")
		for _, path := range found {
			paths[filepath.Base(path)] = path
		}
	}
	overrides := map[string]override{}
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		lines, err := linefile.Read(paths[name])
		if err != nil {
			return nil, err
		}
		for _, line := range lines {
			pattern, isHeading := heading(line)
			if !isHeading || !regex.Glob(pattern, id) {
				continue
			}
			file := lastOverrides
			if pattern == id && strings.HasPrefix(paths[name], localOverrides) {
				file = paths[name]
			}
			start, end := locate(lines, pattern)
			for key, v := range section(lines[start:end]).settings().All() {
				overrides[value.Str(key)] = override{v, file}
			}
		}
	}
	return overrides, nil
}

// overrule changes the overrides that stand in the way of the wanted settings.
func overrule(id string, wanted *value.Dict) error {
	overrides, err := overridesOf(id)
	for key, v := range wanted.All() {
		old, overridden := overrides[value.Str(key)]
		if err != nil || !overridden || plain(old.value) == plain(v) {
			continue
		}
		err = editSection(old.file, id, func(s section) section {
			return s.with(value.Str(key), cmp.Or(plain(v), ""))
		})
	}
	return err
}
