package ini

import (
	"strings"

	"salt/state/value"
)

// index finds the options of all the sections that have one name.
type index struct {
	parts   []*section
	options *value.Dict // of a repeated key the last counts
	places  map[string][]place
	// Of the last part: the lines that are an option commented out, and the indentation of its last option.
	commented map[string]place
	indent    string
}

type place struct {
	in     *section
	at     int
	indent string
}

func (p place) line() *line { return &p.in.lines[p.at] }

func (d *document) enter(s *section) {
	if d.byName == nil {
		d.byName = map[string]*index{}
	}
	x := d.byName[s.name]
	if x == nil {
		x = &index{options: value.NewDict(), places: map[string][]place{}}
		d.byName[s.name] = x
	}
	x.parts, x.commented, x.indent = append(x.parts, s), map[string]place{}, ""
	for i, l := range s.lines {
		if l.key != "" {
			x.options.Set(l.key, l.text)
			x.places[l.key], x.indent = append(x.places[l.key], place{in: s, at: i}), l.indent
			continue
		}
		option, isOption := split(strings.TrimLeft(l.text, "#"), d.separator)
		if _, seen := x.commented[option.key]; isOption && l.text[0] == '#' && !seen && !s.indentedAfter(i, x.indent) {
			x.commented[option.key] = place{s, i, x.indent}
		}
	}
}

// indentedAfter reports whether the next line would continue an option that stood at a line with this indentation.
func (s *section) indentedAfter(at int, indent string) bool {
	if at+1 == len(s.lines) {
		return false
	}
	next := s.lines[at+1]
	if next.key != "" {
		return len(next.indent) > len(indent)
	}
	bare := strings.TrimLeft(next.text, " \t")
	return !isRemark(bare) && len(next.text)-len(bare) > len(indent)
}

// options returns a section's options, which later edits change, or nil if there is no such section.
func (d *document) options(name string) *value.Dict {
	if x := d.byName[name]; x != nil {
		return x.options
	}
	return nil
}

func (d *document) ensure(name string) *index {
	if d.byName[name] == nil {
		s := &section{name: name}
		d.sections = append(d.sections, s)
		d.enter(s)
	}
	return d.byName[name]
}

// set gives a key its value: in its line, else in the place of its commented-out line, else at the end.
func (d *document) set(name, key, text string) {
	x := d.ensure(name)
	x.options.Set(key, text)
	if places := x.places[key]; len(places) > 0 {
		places[len(places)-1].line().text = text
		return
	}
	at, wasCommented := x.commented[key]
	if !wasCommented {
		last := x.parts[len(x.parts)-1]
		at, last.lines = place{last, len(last.lines), x.indent}, append(last.lines, line{})
	}
	*at.line(), x.places[key] = line{indent: at.indent, key: key, text: text}, []place{at}
}

func (d *document) remove(name, key string) {
	x := d.byName[name]
	if x == nil {
		return
	}
	for _, p := range x.places[key] {
		p.line().removed = true
	}
	delete(x.places, key)
	x.options.Delete(key)
}

func (d *document) removeSection(name string) {
	if x := d.byName[name]; x != nil && name != "" {
		for _, s := range x.parts {
			s.removed = true
		}
		delete(d.byName, name)
	}
}
