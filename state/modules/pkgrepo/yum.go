package pkgrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/value"
)

const yumDir = "/etc/yum.repos.d/"

// sectionRepo is a repository that is a section of a .repo file.
type sectionRepo struct {
	args
	dir          string
	have, wanted *value.Dict
	defaults     *value.Dict // what a setting that is left out stands for
}

// yumRepo is one of dnf or yum. What it has includes the overrides.
type yumRepo struct{ sectionRepo }

func listYum() (*value.Dict, error) {
	all, err := readSections(yumDir + "*.repo")
	for _, id := range all.Keys() {
		overrides, err := overridesOf(value.Str(id))
		if err != nil {
			return nil, err
		}
		for _, key := range slices.Sorted(maps.Keys(overrides)) {
			all.Dict(id).Set(key, overrides[key].value)
		}
	}
	return all, err
}

func openYum(_ *function.Env, a args) (repository, error) {
	if a.Name == "" || strings.ContainsAny(a.Name, "/[] \t\r\n") {
		return nil, fmt.Errorf("%q is not the id of a repository", a.Name)
	}
	wanted := a.Extra.Copy()
	wanted.Set("name", cmp.Or(a.HumanName, a.Name))
	wanted.Set("enabled", !a.disabled())
	for _, pair := range [][2]string{{"baseurl", "mirrorlist"}, {"mirrorlist", "baseurl"}} {
		if wanted.Get(pair[0]) != nil && !wanted.Has(pair[1]) {
			wanted.Set(pair[1], nil)
		}
	}
	all, err := listYum()
	return yumRepo{sectionRepo{a, yumDir, all.Dict(a.Name), wanted, value.NewDict("enabled", "1")}}, err
}

func (r yumRepo) configure(ctx context.Context) error {
	if err := r.sectionRepo.configure(ctx); err != nil {
		return err
	}
	return overrule(r.Name, r.wanted)
}

func (r sectionRepo) current() *value.Dict { return r.have }
func (r sectionRepo) removable() bool      { return r.have != nil }

func (r sectionRepo) path() string { return cmp.Or(r.have.Text("file"), r.File, r.dir+r.Name+".repo") }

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

func (r sectionRepo) differences() (*value.Dict, error) {
	changes := value.NewDict()
	for key, v := range r.wanted.All() {
		if err := checkSettingName(value.Str(key)); err != nil {
			return nil, err
		}
		if old := r.have.Get(key); plain(cmp.Or(old, r.defaults.Get(key))) != plain(v) {
			changes.Set(key, change(old, plain(v)))
		}
	}
	given := func(key string) bool { return r.wanted.Get(key) != nil }
	if r.have == nil && !slices.ContainsFunc([]string{"baseurl", "mirrorlist", "metalink"}, given) {
		return nil, errors.New("The repo does not exist and needs to be created, " +
			"but none of baseurl, mirrorlist and metalink was given")
	}
	return changes, nil
}

func (r sectionRepo) configure(context.Context) error {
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
		for key, v := range r.wanted.All() {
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

func (r sectionRepo) remove(context.Context) error { return removeSection(r.path(), r.Name) }
