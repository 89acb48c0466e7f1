package pkgrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/linefile"
	"salt/state/value"
)

const yumDir = "/etc/yum.repos.d/"

// section is the lines of one repository in a .repo file, from its heading on.
type section []string

func heading(line string) (id string, ok bool) {
	line = strings.TrimRight(line, " \t")
	return strings.Trim(line, "[]"), strings.HasPrefix(line, "[") && strings.HasSuffix(line, "]")
}

// locate returns an empty span at the end if there is no such section. The comments and blanks before the next one are left out.
func locate(lines []string, id string) (start, end int) {
	start = slices.IndexFunc(lines, func(line string) bool {
		name, ok := heading(line)
		return ok && name == id
	})
	if start < 0 {
		return len(lines), len(lines)
	}
	end = start + 1
	for i := end; i < len(lines); i++ {
		if _, next := heading(lines[i]); next {
			break
		} else if !isRemark(lines[i]) {
			end = i + 1
		}
	}
	return start, end
}

func isRemark(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#' || line[0] == ';'
}

func continues(line string) bool { return !isRemark(line) && (line[0] == ' ' || line[0] == '\t') }

func (s section) settings() *value.Dict {
	settings, key := value.NewDict(), ""
	for _, line := range s {
		if name, text, ok := strings.Cut(line, "="); continues(line) && key != "" {
			settings.Set(key, settings.Text(key)+"\n"+strings.TrimSpace(line))
		} else if ok && !isRemark(line) {
			key = strings.TrimSpace(name)
			settings.Set(key, strings.TrimSpace(text))
		}
	}
	return settings
}

// with returns the section with a setting changed, or removed if it is None.
func (s section) with(key string, v value.Value) section {
	start := slices.IndexFunc(s, func(line string) bool {
		name, _, _ := strings.Cut(line, "=")
		return strings.TrimRight(name, " \t") == key
	})
	end := start + 1
	if start < 0 {
		start, end = len(s), len(s)
	}
	for end < len(s) && continues(s[end]) {
		end++
	}
	var lines []string
	if v != nil {
		lines = []string{key + "=" + value.Str(v)}
	}
	return slices.Concat(s[:start], lines, s[end:])
}

func listYum() (*value.Dict, error) {
	all := value.NewDict()
	paths, _ := filepath.Glob(yumDir + "*.repo")
	for _, path := range paths {
		lines, err := linefile.Read(path)
		if err != nil {
			return nil, err
		}
		for _, line := range lines {
			if id, ok := heading(line); ok && !all.Has(id) {
				start, end := locate(lines, id)
				all.Set(id, section(lines[start:end]).settings())
				all.Dict(id).Set("file", path)
			}
		}
	}
	return all, nil
}

type yumRepo struct {
	args
	have *value.Dict
}

func openYum(a args) (repository, error) {
	if a.Name == "" || strings.ContainsAny(a.Name, "/[] \t\r\n") {
		return nil, fmt.Errorf("%q is not the id of a repository", a.Name)
	}
	all, err := listYum()
	return yumRepo{a, all.Dict(a.Name)}, err
}

func (r yumRepo) current() *value.Dict { return r.have }
func (r yumRepo) removable() bool      { return r.have != nil }

func (r yumRepo) path() string { return cmp.Or(r.have.Text("file"), r.File, yumDir+r.Name+".repo") }

// plain gives a value the one spelling, on one line, by which it is compared and written.
func plain(v value.Value) value.Value {
	text := strings.Join(strings.Fields(strings.Join(value.Texts(value.Listify(v)), " ")), " ")
	switch strings.ToLower(text) {
	case "":
		return nil
	case "true", "yes":
		return "1"
	case "false", "no":
		return "0"
	}
	return text
}

func (r yumRepo) wanted() *value.Dict {
	wanted := r.Extra.Copy()
	wanted.Set("name", cmp.Or(r.HumanName, r.Name))
	wanted.Set("enabled", !r.disabled())
	for _, pair := range [][2]string{{"baseurl", "mirrorlist"}, {"mirrorlist", "baseurl"}} {
		if wanted.Get(pair[0]) != nil && !wanted.Has(pair[1]) {
			wanted.Set(pair[1], nil)
		}
	}
	return wanted
}

func (r yumRepo) differences() (*value.Dict, error) {
	changes, wanted := value.NewDict(), r.wanted()
	for key, v := range wanted.All() {
		if name := value.Str(key); name == "" || strings.ContainsAny(name, "=[#; \t\r\n") {
			return nil, fmt.Errorf("%q is not the name of a setting", name)
		}
		old := r.have.Get(key)
		if plain(old) != plain(v) && (key != "enabled" || old != nil || v == false) {
			changes.Set(key, change(old, plain(v)))
		}
	}
	if r.have == nil && !slices.ContainsFunc([]string{"baseurl", "mirrorlist", "metalink"}, func(key string) bool { return wanted.Get(key) != nil }) {
		return nil, errors.New("The repo does not exist and needs to be created, but none of baseurl, mirrorlist and metalink was given")
	}
	return changes, nil
}

func (r yumRepo) configure(context.Context) error {
	changes, err := r.differences()
	if err != nil {
		return err
	}
	return linefile.Edit(r.path(), 0o644, func(lines []string) ([]string, error) {
		if r.CleanFile {
			lines = nil
		}
		start, end := locate(lines, r.Name)
		s := section(lines[start:end])
		fresh := len(s) == 0
		if fresh {
			s = section{"[" + r.Name + "]"}
		}
		for key, v := range r.wanted().All() {
			if fresh || changes.Has(key) {
				s = s.with(value.Str(key), plain(v))
			}
		}
		for _, comment := range linefile.Split(strings.Join(r.Comments, "\n")) {
			if line := "# " + strings.TrimLeft(comment, "# "); !slices.Contains(lines, line) {
				s = append(s, line)
			}
		}
		return slices.Concat(lines[:start], s, lines[end:]), nil
	})
}

func (r yumRepo) remove(context.Context) error {
	emptied := false
	err := linefile.Edit(r.path(), 0o644, func(lines []string) ([]string, error) {
		start, end := locate(lines, r.Name)
		lines = slices.Delete(lines, start, end)
		emptied = !slices.ContainsFunc(lines, func(line string) bool { return !isRemark(line) })
		return lines, nil
	})
	if err == nil && emptied {
		return os.Remove(r.path())
	}
	return err
}
