package files

import (
	"fmt"
	"slices"

	"salt/state/bind"
	"salt/state/regex"
	"salt/state/value"
)

// Ignore holds the config's patterns for files that are not served. The zero value ignores nothing.
type Ignore struct {
	globs   []string
	regexes []*regex.Pattern
}

// NewIgnore reads file_ignore_glob and file_ignore_regex.
func NewIgnore(opts *value.Dict) (Ignore, error) {
	var settings struct {
		Globs   []string `arg:"file_ignore_glob"`
		Regexes []string `arg:"file_ignore_regex"`
	}
	if err := bind.Settings(&settings, opts); err != nil {
		return Ignore{}, err
	}
	ignore := Ignore{globs: settings.Globs}
	for _, text := range slices.DeleteFunc(settings.Regexes, func(text string) bool { return text == "" }) {
		pattern, err := regex.Compile(text, 0)
		if err != nil {
			return Ignore{}, fmt.Errorf("file_ignore_regex: %w", err)
		}
		ignore.regexes = append(ignore.regexes, pattern)
	}
	return ignore, nil
}

// Matches reports whether a path is ignored. One that a regex cannot decide in time is.
func (i Ignore) Matches(path string) bool {
	return slices.ContainsFunc(i.globs, func(glob string) bool { return regex.Glob(glob, path) }) ||
		slices.ContainsFunc(i.regexes, func(pattern *regex.Pattern) bool {
			match, err := pattern.Search(path)
			return match != nil || err != nil
		})
}
