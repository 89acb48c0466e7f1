package pkgrepo

import (
	"slices"
	"strings"
)

// stanza is the lines of one paragraph of a .sources file, comments included.
type stanza []string

func stanzas(lines []string) (all []stanza) {
	var current stanza
	for _, line := range append(slices.Clone(lines), "") {
		if strings.TrimSpace(line) != "" {
			current = append(current, line)
		} else if current != nil {
			all, current = append(all, current), nil
		}
	}
	return all
}

func joinStanzas(all []stanza) (lines []string) {
	for _, st := range all {
		if lines != nil {
			lines = append(lines, "")
		}
		lines = append(lines, st...)
	}
	return lines
}

// span returns the lines of a field, with those that continue it; start is -1 if there is none.
func (st stanza) span(field string) (start, end int) {
	start = slices.IndexFunc(st, func(line string) bool {
		name, _, _ := strings.Cut(line, ":")
		return strings.EqualFold(name, field)
	})
	end = start + 1
	for i := end; start >= 0 && i < len(st) && strings.ContainsAny(st[i][:1], " \t#"); i++ {
		if st[i][0] != '#' {
			end = i + 1
		}
	}
	return start, end
}

func (st stanza) get(field string) []string {
	start, end := st.span(field)
	if start < 0 {
		return nil
	}
	lines := slices.DeleteFunc(slices.Clone(st[start:end]), func(line string) bool { return line[0] == '#' })
	_, text, _ := strings.Cut(strings.Join(lines, " "), ":")
	return strings.Fields(text)
}

// with returns the stanza with a field set, or removed if it has no values.
func (st stanza) with(field string, values ...string) stanza {
	if slices.Equal(st.get(field), values) {
		return st
	}
	var line []string
	if len(values) > 0 {
		line = []string{field + ": " + strings.Join(values, " ")}
	}
	start, end := st.span(field)
	if start < 0 {
		start, end = len(st), len(st)
	}
	return slices.Concat(st[:start], line, st[end:])
}

// optionFields pairs the options whose field is not simply their own name.
func optionFields() [][2]string {
	pairs := [][2]string{{"signed-by", "Signed-By"}}
	for _, list := range [][2]string{{"arch", "Architectures"}, {"lang", "Languages"}, {"target", "Targets"}} {
		pairs = append(pairs, list, [2]string{list[0] + "+", list[1] + "-Add"}, [2]string{list[0] + "-", list[1] + "-Remove"})
	}
	return pairs
}

func fieldOf(option string) string {
	for _, pair := range optionFields() {
		if pair[0] == option {
			return pair[1]
		}
	}
	return strings.ToUpper(option[:min(1, len(option))]) + option[min(1, len(option)):]
}

func (st stanza) options() (options []string) {
	for _, line := range st {
		field, _, _ := strings.Cut(line, ":")
		name, values := strings.ToLower(field), st.get(field)
		if strings.ContainsAny(field, " \t#") || slices.Contains([]string{"types", "uris", "suites", "components", "enabled"}, name) ||
			strings.HasPrefix(name, "x-") || slices.Contains(values, "-----BEGIN") {
			continue
		}
		for _, pair := range optionFields() {
			if strings.EqualFold(pair[1], field) {
				name = pair[0]
			}
		}
		options = append(options, name+"="+strings.Join(values, ","))
	}
	return options
}

func (st stanza) sources() (sources []source) {
	denials := []string{"no", "false", "off", "0", "without", "disable"} // apt's words for no
	disabled := slices.Contains(denials, strings.ToLower(strings.Join(st.get("Enabled"), "")))
	key := strings.Join(st.get("Signed-By"), " ")
	if !strings.HasPrefix(key, "-----BEGIN") {
		key = ""
	}
	for _, kind := range st.get("Types") {
		for _, uri := range st.get("URIs") {
			for _, dist := range st.get("Suites") {
				sources = append(sources, source{
					disabled: disabled, kind: kind, uri: uri, dist: dist,
					comps: st.get("Components"), options: st.options(), inlineKey: key,
				})
			}
		}
	}
	return sources
}

// holding returns the stanza made to say s, with the fields that s knows nothing of left as they are.
func (st stanza) holding(s source) stanza {
	st = st.with("Types", s.kind).with("URIs", s.uri).with("Suites", s.dist).with("Components", s.comps...)
	for _, option := range s.options {
		name, text, _ := strings.Cut(option, "=")
		st = st.with(fieldOf(name), words(text)...)
	}
	for _, name := range sharedOptions() {
		if s.shared(name) == "" {
			st = st.with(fieldOf(name))
		}
	}
	if s.disabled {
		return st.with("Enabled", "no")
	} else if st.get("Enabled") != nil {
		return st.with("Enabled", "yes")
	}
	return st
}

// replaceInStanzas splits the stanza that holds old, so that the other sources in it stay as they were.
func replaceInStanzas(lines []string, old source, replacement *source) []string {
	all := stanzas(lines)
	at := slices.IndexFunc(all, func(st stanza) bool {
		return slices.ContainsFunc(st.sources(), func(s source) bool { return s.String() == old.String() })
	})
	if at < 0 {
		return lines
	}
	var parts []stanza
	st := all[at]
	for _, axis := range [][2]string{{"Types", old.kind}, {"URIs", old.uri}, {"Suites", old.dist}} {
		if others := without(st.get(axis[0]), axis[1:]); len(others) > 0 {
			parts = append(parts, st.with(axis[0], others...))
			st = slices.DeleteFunc(slices.Clone(st), func(line string) bool { return line[0] == '#' })
		}
		st = st.with(axis[0], axis[1])
	}
	if replacement != nil {
		parts = append(parts, st.holding(*replacement))
	} else if comments := slices.DeleteFunc(slices.Clone(st), func(line string) bool { return line[0] != '#' }); len(comments) > 0 {
		parts = append(parts, comments)
	}
	return joinStanzas(slices.Replace(all, at, at+1, parts...))
}
