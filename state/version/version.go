// Package version names this release and the Salt release whose behaviour it follows.
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"salt/state/value"
)

const (
	// Salt is the release that we follow. Formulas branch on it, through the saltversion grains.
	Salt = "3008.0"
	// Own is this program's release.
	Own = "0.1.0"
)

// Information returns the sections of Report, each a dict of names and versions.
func Information() *value.Dict {
	dependencies := value.NewDict()
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			dependencies.Set(module.Path, module.Version)
		}
	}
	return value.NewDict(
		"Salt Version", value.NewDict("Salt", Salt, "Release", Own),
		"Go Version", value.NewDict("Go", runtime.Version()),
		"Dependency Versions", dependencies,
		"System Versions", value.NewDict("machine", runtime.GOARCH, "system", runtime.GOOS),
	)
}

// Report is the text of --versions-report, without a final newline.
func Report() string {
	var sections []string
	information := Information()
	for title := range information.All() {
		section, width := information.Dict(title), 14
		for name := range section.All() {
			width = max(width, len(value.Str(name))+2)
		}
		lines := []string{value.Str(title) + ":"}
		for name, release := range section.All() {
			lines = append(lines, fmt.Sprintf("%*s: %s", width, name, release))
		}
		sections = append(sections, strings.Join(lines, "\n"))
	}
	return strings.Join(sections, "\n\n")
}
