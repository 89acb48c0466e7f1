package pkgrepo

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/linefile"
	"salt/state/value"
)

const (
	mainList  = "/etc/apt/sources.list"
	listsDir  = "/etc/apt/sources.list.d/"
	deb822Ext = ".sources"
)

// source is one type, URI and suite that apt is told of, in either format.
type source struct {
	file            string
	disabled        bool
	kind, uri, dist string
	comps           []string
	options         []string // as name=value, in the one-line format's terms
	comment         string
	inlineKey       string // a key that a stanza holds in place of a path
}

// parseLine returns false for a line that is neither a source nor one commented out.
func parseLine(line string) (s source, ok bool) {
	line, s.disabled = strings.CutPrefix(strings.TrimSpace(line), "#")
	line, s.comment, _ = strings.Cut(strings.TrimLeft(line, "# \t"), "#")
	s.comment = strings.TrimSpace(s.comment)
	fields := strings.Fields(line)
	if len(fields) < 3 || fields[0] != "deb" && fields[0] != "deb-src" {
		return s, false
	}
	s.kind, fields = fields[0], fields[1:]
	if rest, has := strings.CutPrefix(strings.Join(fields, " "), "["); has {
		options, rest, _ := strings.Cut(rest, "]")
		s.options, fields = strings.Fields(options), strings.Fields(rest)
	}
	if len(fields) < 2 || !strings.Contains(fields[0], ":") {
		return s, false
	}
	s.uri, s.dist, s.comps = fields[0], fields[1], fields[2:]
	return s, true
}

func (s source) String() string {
	var words []string
	if s.disabled {
		words = append(words, "#")
	}
	if words = append(words, s.kind); len(s.options) > 0 {
		words = append(words, "["+strings.Join(s.options, " ")+"]")
	}
	if words = append(append(words, s.uri, s.dist), s.comps...); s.comment != "" {
		words = append(words, "#"+s.comment)
	}
	return strings.Join(words, " ")
}

func (s source) option(name string) string {
	for _, option := range s.options {
		if text, ok := strings.CutPrefix(option, name+"="); ok {
			return text
		}
	}
	return ""
}

// setOption removes an option whose text is "".
func (s *source) setOption(name, text string) {
	s.options = slices.Clone(s.options)
	switch at := slices.IndexFunc(s.options, func(o string) bool { return strings.HasPrefix(o, name+"=") }); {
	case at >= 0 && text == "":
		s.options = slices.Delete(s.options, at, at+1)
	case at >= 0:
		s.options[at] = name + "=" + text
	case text != "":
		s.options = append(s.options, name+"="+text)
	}
	if name == "signed-by" {
		s.inlineKey = ""
	}
}

func (s source) is(other source) bool { return s.file == other.file && s.String() == other.String() }

func words(texts ...string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(texts, " "), ",", " "))
}

func without(all, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(word string) bool { return slices.Contains(unwanted, word) })
}

func sameSet(a, b []string) bool { return len(without(a, b))+len(without(b, a)) == 0 }

func sameURI(a, b string) bool { return strings.TrimRight(a, "/") == strings.TrimRight(b, "/") }

// overlaps reports whether apt would take the two for one repository, named twice.
func (s source) overlaps(other source) bool {
	return s.kind == other.kind && sameURI(s.uri, other.uri) && s.dist == other.dist &&
		(len(s.comps)+len(other.comps) == 0 || len(without(s.comps, other.comps)) < len(s.comps))
}

func (s source) describe() *value.Dict {
	return value.NewDict(
		"file", s.file, "comps", value.Strings(s.comps), "disabled", s.disabled, "enabled", !s.disabled, "dist", s.dist, "type", s.kind,
		"uri", s.uri, "line", s.String(), "architectures", value.Strings(words(s.option("arch"))), "signedby", s.option("signed-by"),
	)
}

func parseFile(path string, lines []string) (sources []source) {
	if strings.HasSuffix(path, deb822Ext) {
		for _, st := range stanzas(lines) {
			sources = append(sources, st.sources()...)
		}
	} else {
		for _, line := range lines {
			if s, ok := parseLine(line); ok {
				sources = append(sources, s)
			}
		}
	}
	for i := range sources {
		sources[i].file = path
	}
	return sources
}

// checkListName refuses a file that apt passes over, where a repository would have no effect.
func checkListName(path string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:"
	dir, name := filepath.Split(path)
	if ext := filepath.Ext(name); path == "" || path == mainList || dir == listsDir && strings.Trim(name, allowed) == "" && name[0] != '.' && (ext == ".list" || ext == deb822Ext) {
		return nil
	}
	return fmt.Errorf("apt would not read %s; 'file' must be %s, or lie in %s with a name of letters, digits, '_', '-' and '.' that ends in .list or .sources", path, mainList, listsDir)
}

func readSources() (all []source, _ error) {
	lists, _ := filepath.Glob(listsDir + "*.list")
	deb822, _ := filepath.Glob(listsDir + "*" + deb822Ext)
	for _, path := range slices.Concat([]string{mainList}, lists, deb822) {
		lines, err := linefile.Read(path)
		if err != nil {
			return nil, err
		}
		all = append(all, parseFile(path, lines)...)
	}
	return all, nil
}

// replaceSource puts replacement, or nothing if that is nil, in old's place among a file's lines.
func replaceSource(lines []string, old source, replacement *source) []string {
	if strings.HasSuffix(old.file, deb822Ext) {
		return replaceInStanzas(lines, old, replacement)
	}
	at := slices.IndexFunc(lines, func(line string) bool {
		s, ok := parseLine(line)
		return ok && s.String() == old.String()
	})
	switch {
	case at < 0:
		return lines
	case replacement == nil:
		return slices.Delete(lines, at, at+1)
	}
	return slices.Replace(lines, at, at+1, replacement.String())
}

func appendSource(lines []string, s source) []string {
	if !strings.HasSuffix(s.file, deb822Ext) {
		return append(lines, s.String())
	}
	var st stanza
	if s.comment != "" {
		st = stanza{"# " + s.comment}
	}
	return joinStanzas(append(stanzas(lines), st.holding(s)))
}
