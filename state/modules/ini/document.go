package ini

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"salt/state/charset"
	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/value"
)

// line is an option, or if key is empty a comment or anything else, kept as it is.
type line struct {
	indent, key, text string
	removed           bool
}

type section struct {
	name    string // "" for what stands above the first
	lines   []line
	removed bool
}

type document struct {
	path, separator string
	mark, end       string // the file's byte order mark and line end
	encoding        string
	sections        []*section
	byName          map[string]*index
}

// load reads a file; a missing one is empty.
func load(path string, format separated) (*document, error) {
	if format.Separator == "" {
		return nil, errors.New("the separator must not be empty")
	}
	text, err := localfs.ReadText(path)
	if err != nil && !localfs.Absent(err) {
		return nil, err
	}
	if format.Encoding != "" {
		if text, err = charset.Decode(text, format.Encoding); err != nil {
			return nil, err
		}
	}
	d := parse(text, format.Separator)
	d.path, d.encoding = path, format.Encoding
	return d, nil
}

func parse(text, separator string) *document {
	current := &section{}
	d := &document{separator: separator, end: localfs.LineEnd(text), sections: []*section{current}}
	if rest, marked := strings.CutPrefix(text, "\ufeff"); marked {
		d.mark, text = "\ufeff", rest
	}
	for raw := range strings.Lines(text) {
		raw = strings.TrimRight(raw, "\r\n")
		if trimmed := strings.TrimSpace(raw); len(trimmed) > 2 && trimmed[0] == '[' && strings.HasSuffix(trimmed, "]") {
			current = &section{name: trimmed[1 : len(trimmed)-1]}
			d.sections = append(d.sections, current)
		} else {
			current.read(raw, separator)
		}
	}
	for _, s := range d.sections {
		for len(s.lines) > 0 && s.lines[len(s.lines)-1] == (line{}) {
			s.lines = s.lines[:len(s.lines)-1]
		}
		d.enter(s)
	}
	return d
}

func split(raw, separator string) (l line, ok bool) {
	bare := strings.TrimLeft(raw, " \t")
	key, text, ok := strings.Cut(bare, separator)
	l = line{indent: raw[:len(raw)-len(bare)], key: strings.TrimSpace(key), text: strings.TrimLeft(text, " \t")}
	return l, ok && l.key != ""
}

func isRemark(bare string) bool { return bare == "" || bare[0] == '#' || bare[0] == ';' }

func (s *section) read(raw, separator string) {
	option, isOption := split(raw, separator)
	bare, last := raw[len(option.indent):], len(s.lines)-1
	switch {
	case raw == "" && last < 0:
	case isRemark(bare):
		s.lines = append(s.lines, line{text: raw})
	case last >= 0 && s.lines[last].key != "" && len(option.indent) > len(s.lines[last].indent):
		s.lines[last].text += "\n" + raw
	case isOption:
		s.lines = append(s.lines, option)
	default:
		s.lines = append(s.lines, line{text: raw})
	}
}

// String writes every option as Salt does, with a space on each side of the separator.
func (d *document) String() string {
	separator := " " + d.separator + " "
	if d.separator == " " {
		separator = " "
	}
	var out strings.Builder
	for _, s := range d.sections {
		if s.removed {
			continue
		}
		if s.name != "" && out.Len() > 0 {
			out.WriteString("\n")
		}
		if s.name != "" {
			out.WriteString("[" + s.name + "]\n")
		}
		for _, l := range s.lines {
			if l.removed {
				continue
			}
			if l.key != "" {
				out.WriteString(l.indent + l.key + separator)
			}
			out.WriteString(l.text + "\n")
		}
	}
	return d.mark + strings.ReplaceAll(out.String(), "\n", d.end)
}

// check refuses a document that would read back as another, to which every run would then add.
func (d *document) check() error {
	saved := parse(d.String(), d.separator)
	for _, s := range d.sections {
		if !s.removed && saved.options(s.name) == nil {
			return fmt.Errorf("%q cannot be the name of a section", s.name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.byName)) {
		for key, text := range d.options(name).All() {
			if saved.options(name).Get(key) != text {
				return fmt.Errorf("the option %q%s would not read back as it is given: its key must not look like a "+
					"comment or a section, and further lines must be indented more than the key", key, within(name))
			}
		}
	}
	return nil
}

func (d *document) save(ctx context.Context, env *function.Env) error {
	text := d.String()
	if d.encoding != "" {
		var err error
		if text, err = charset.Encode(text, d.encoding, "strict"); err != nil {
			return err
		}
	}
	return localfs.Rewrite(ctx, env, d.path, text)
}

// optionText is a value as it reads back: without leading space, or the line end that a YAML block leaves.
func optionText(v value.Value) string {
	return strings.TrimRight(strings.TrimLeft(value.Str(v), " \t"), "\r\n")
}

// checkOptions refuses text that would read back as other options or sections, and so be added again by every run.
func checkOptions(options *value.Dict, separator string) error {
	for key, v := range options.All() {
		name := value.Str(key)
		if err := linefile.OneLine(name); err != nil {
			return err
		}
		if inner, isSection := v.(*value.Dict); isSection {
			if err := checkOptions(inner, separator); err != nil {
				return err
			}
			continue
		}
		if strings.Contains(name, separator) {
			return fmt.Errorf("the key %q holds the separator %q", name, separator)
		}
		for _, more := range strings.Split(optionText(v), "\n")[1:] {
			if strings.TrimLeft(more, " \t") == more {
				return fmt.Errorf("the value of %s has several lines; indent each after the first", name)
			}
		}
	}
	return nil
}

func change(before, after value.Value) *value.Dict {
	return value.NewDict("before", before, "after", after)
}

// update sets options, which are a section if they are a dict, and returns Salt's account of what changed.
func (d *document) update(wanted *value.Dict) *value.Dict {
	changes := value.NewDict()
	setAll := func(name string, options, into *value.Dict) {
		current := d.options(name)
		for key, v := range options.All() {
			if key, text := value.Str(key), optionText(v); current.Get(key) != text {
				into.Set(key, change(current.Get(key), text))
				d.set(name, key, text)
			}
		}
	}
	for key, v := range wanted.All() {
		name, inner := value.Str(key), value.NewDict()
		options, isSection := v.(*value.Dict)
		if !isSection {
			setAll("", value.NewDict(key, v), changes)
			continue
		}
		isNew := d.options(name) == nil
		d.ensure(name)
		if setAll(name, options, inner); isNew {
			changes.Set(name, change(nil, d.options(name)))
		} else if inner.Len() > 0 {
			changes.Set(name, inner)
		}
	}
	return changes
}
