package packages

import (
	"maps"
	"slices"
	"strings"

	"salt/state/value"
)

// inventory is the package database. It never changes once read.
type inventory struct {
	installed versions
	leftover  versions // removed but for their config files
	broken    versions // on disk, but not or only partly set up
	held      []string
	// fullNames holds, where a name alone would stand for every architecture, what names just this package.
	fullNames map[release]string
}

type release struct{ name, version string }

// onDisk returns the packages that removing would take files from.
func (have *inventory) onDisk() versions {
	all := versions{}
	maps.Copy(all, have.installed)
	maps.Copy(all, have.broken)
	return all
}

// versions holds each package's versions, oldest first.
type versions map[string][]string

func (v versions) text(name string) string { return strings.Join(v[name], ",") }

func (v versions) changesTo(after versions) *value.Dict {
	changes := value.NewDict()
	for _, name := range slices.Sorted(func(yield func(string) bool) {
		maps.Keys(v)(yield)
		maps.Keys(after)(yield)
	}) {
		if !slices.Equal(v[name], after[name]) {
			changes.Set(name, change(v.text(name), after.text(name)))
		}
	}
	return changes
}

func change(before, after string) *value.Dict { return value.NewDict("old", before, "new", after) }
