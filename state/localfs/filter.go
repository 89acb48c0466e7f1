package localfs

import (
	"strings"

	"salt/state/regex"
	"salt/state/value"
)

// Patterns is an include_pat or exclude_pat argument: globs, or regexes after "E@".
type Patterns struct {
	globs   []string
	regexes []*regex.Pattern
}

// Bind implements bind.Binder.
func (p *Patterns) Bind(v value.Value) error {
	if *p = (Patterns{}); !value.Truthy(v) {
		return nil
	}
	for _, text := range value.Texts(value.Listify(v)) {
		expression, isRegex := strings.CutPrefix(text, "E@")
		if !isRegex {
			p.globs = append(p.globs, text)
			continue
		}
		pattern, err := regex.Compile(expression, 0)
		if err != nil {
			return err
		}
		p.regexes = append(p.regexes, pattern)
	}
	return nil
}

// Match reports whether any pattern matches a relative path. A regex that cannot decide in time does.
func (p Patterns) Match(path string) bool {
	for _, glob := range p.globs {
		if regex.Glob(glob, path) {
			return true
		}
	}
	for _, pattern := range p.regexes {
		if match, err := pattern.Search(path); match != nil || err != nil {
			return true
		}
	}
	return false
}

// Filter is the arguments that choose files of a tree.
type Filter struct {
	Include Patterns `arg:"include_pat" doc:"Take only the paths that match: a glob, a regex after E@, or a list."`
	Exclude Patterns `arg:"exclude_pat" doc:"Leave out, and never clean away, the paths that match."`
}

// Admits reports whether a relative path is chosen.
func (f Filter) Admits(path string) bool {
	return (len(f.Include.globs)+len(f.Include.regexes) == 0 || f.Include.Match(path)) && !f.Exclude.Match(path)
}
