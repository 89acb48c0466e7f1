package pkgrepo

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// apt reads one release file for a URI and suite. If two sources for it disagree on how far
// to trust that file, apt refuses to read any source at all.

func sharedOptions() []string {
	return []string{
		"signed-by", "trusted", "allow-insecure", "allow-weak", "allow-downgrade-to-insecure",
		"check-valid-until", "valid-until-min", "valid-until-max", "check-date", "date-max-future", "inrelease-path",
	}
}

// shared is option, with a word for a key that a stanza holds itself.
func (s source) shared(name string) string {
	if name == "signed-by" && s.inlineKey != "" {
		return "an inline key"
	}
	return s.option(name)
}

// siblings returns the sources in use that share s's release file, in the order in which apt reads them.
func (s source) siblings(all []source) []source {
	all = slices.DeleteFunc(slices.Clone(all), func(other source) bool {
		return other.disabled || !sameURI(other.uri, s.uri) || other.dist != s.dist
	})
	slices.SortStableFunc(all, func(a, b source) int { return strings.Compare(a.file, b.file) })
	return all
}

// disagree reports whether apt would refuse the siblings. It lets those without the option come first.
func disagree(siblings []source, option string) bool {
	first := slices.IndexFunc(siblings, func(s source) bool { return s.shared(option) != "" })
	if first < 0 {
		return false
	}
	if strings.HasPrefix(option, "allow-") {
		first = 0
	}
	return slices.ContainsFunc(siblings[first:], func(s source) bool {
		return s.shared(option) != siblings[first].shared(option) || s.inlineKey != siblings[first].inlineKey
	})
}

// outcome returns what the repository becomes, and its siblings then, itself among them.
func (r *aptRepo) outcome() (next source, siblings []source) {
	all := slices.Clone(r.all)
	at := slices.IndexFunc(all, func(s source) bool { return len(r.found) > 0 && s.is(r.found[0]) })
	if r.inPlace() {
		next = r.successor(r.found[0])
		all[at] = next
		return next, next.siblings(all)
	}
	if at >= 0 && len(without(all[at].comps, r.wanted.comps)) == 0 {
		all = slices.Delete(all, at, at+1)
	}
	next = r.wanted
	next.file = cmp.Or(r.File, mainList)
	all = slices.DeleteFunc(all, func(s source) bool { return r.CleanFile && s.file == next.file })
	return next, next.siblings(append(all, next))
}

// disputed lists the options in which the siblings will have to follow the repository.
// One that it merely leaves out is refused: taking a key from other sources is no one's wish.
func (r *aptRepo) disputed() (options []string, _ error) {
	next, siblings := r.outcome()
	for _, option := range sharedOptions() {
		if next.disabled || !disagree(siblings, option) {
			continue
		}
		dropped := len(r.found) > 0 && r.found[0].shared(option) != ""
		if next.option(option) == "" && (!dropped || next.inlineKey != "") {
			other := siblings[slices.IndexFunc(siblings, func(s source) bool { return s.shared(option) != "" })]
			return nil, fmt.Errorf("%s has this URI and suite with %s=%s, and apt would refuse a source that differs; "+
				"give the same option here", other.file, option, other.shared(option))
		}
		options = append(options, option)
	}
	return options, nil
}

// align gives the other sources of next's release file its own values of the options.
func align(next source, options []string) error {
	all, err := readSources()
	for _, old := range next.siblings(all) {
		aligned := old
		for _, option := range options {
			aligned.setOption(option, next.option(option))
		}
		if err == nil && (!aligned.is(old) || aligned.inlineKey != old.inlineKey) {
			err = editSources(old.file, func(lines []string) []string { return replaceSource(lines, old, &aligned) })
		}
	}
	return err
}
