package function

import (
	"runtime"
	"slices"
	"strings"
)

// Systems is a set of operating systems. The zero value means every one.
type Systems uint8

// The systems that a module can name.
const (
	Linux Systems = 1 << iota
	MacOS
	FreeBSD
	Windows

	Unix = Linux | MacOS | FreeBSD
)

type system struct {
	member     Systems
	goos, name string
}

var knownSystems = [...]system{
	{Linux, "linux", "Linux"},
	{MacOS, "darwin", "macOS"},
	{FreeBSD, "freebsd", "FreeBSD"},
	{Windows, "windows", "Windows"},
}

// Include reports whether the set holds the system that Go calls goos.
func (s Systems) Include(goos string) bool {
	return s == 0 || slices.ContainsFunc(knownSystems[:], func(known system) bool {
		return known.goos == goos && s&known.member != 0
	})
}

// String lists the systems as a sentence does.
func (s Systems) String() string {
	var names []string
	for _, known := range knownSystems {
		if s.Include(known.goos) {
			names = append(names, known.name)
		}
	}
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

// Available reports whether the module works on the system that this process runs on.
func (m Module) Available() bool { return m.Systems.Include(runtime.GOOS) }

// On returns the module with its Systems set.
func (m Module) On(systems Systems) Module {
	m.Systems = systems
	return m
}
