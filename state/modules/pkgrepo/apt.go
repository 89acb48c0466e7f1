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

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/value"
)

type aptArgs struct {
	PPA           string   `arg:"ppa,keyword" doc:"An Ubuntu PPA as owner/name, in place of the line."`
	Dist          string   `arg:"dist,keyword" doc:"The suite, in place of the line's."`
	Comps         []string `arg:"comps,keyword" doc:"The components, in place of the line's."`
	Architectures []string `arg:"architectures,keyword" doc:"The architectures, in place of the line's."`
	SignedBy      string   `arg:"signedby,keyword" doc:"The key's file, in place of the line's signed-by."`
	CleanFile     bool     `arg:"clean_file,keyword" doc:"When the repository is added or changed, empty its file of all else."`
	Consolidate   bool     `arg:"consolidate,keyword,unsupported"`
	PPAAuth       string   `arg:"ppa_auth,keyword,unsupported"`
	keyArgs
}

type aptRepo struct {
	args
	env    *function.Env
	ppa    string
	wanted source
	all    []source
	found  []source // those that overlap it, the closest first
}

func openApt(env *function.Env, a args) (repository, error) {
	all, err := readSources()
	if err != nil {
		return nil, err
	}
	if a.File != "" {
		a.File = filepath.Clean(a.File)
	}
	r := &aptRepo{args: a, env: env, all: slices.Clone(all)}
	if name, ok := strings.CutPrefix(a.Name, "ppa:"); ok || a.PPA != "" && env.GrainText("os") != "Debian" {
		r.ppa = cmp.Or(strings.TrimPrefix(a.PPA, "ppa:"), name)
		r.found = slices.DeleteFunc(all, func(s source) bool {
			return !strings.Contains(s.uri, "://ppa.launchpad") || !strings.HasSuffix(strings.TrimRight(s.uri, "/"), "/"+r.ppa+"/ubuntu")
		})
		if len(r.found) > 0 {
			r.wanted = r.found[0]
			r.wanted.disabled = a.disabled()
		}
		return r, nil
	}
	if r.wanted, err = a.source(); err != nil {
		return nil, err
	}
	r.found = slices.DeleteFunc(all, func(s source) bool { return !s.overlaps(r.wanted) })
	slices.SortStableFunc(r.found, func(a, b source) int { return r.distance(a) - r.distance(b) })
	return r, nil
}

func (r *aptRepo) sameArchitectures(s source) bool {
	return sameSet(words(s.option("arch")), words(r.wanted.option("arch")))
}

func (r *aptRepo) distance(s source) (d int) {
	if s.disabled {
		d += 2
	}
	if !r.sameArchitectures(s) {
		d++
	}
	return d
}

var errNoEntry = errors.New("is not valid. This must be the complete repo entry as seen in the sources file")

func (a args) source() (source, error) {
	s, ok := parseLine(a.Name)
	if !ok {
		return s, fmt.Errorf("Name %s %w", a.Name, errNoEntry)
	}
	s.dist, s.disabled = cmp.Or(a.Dist, s.dist), s.disabled || a.disabled()
	s.comment = cmp.Or(strings.TrimSpace(strings.Join(a.Comments, " ")), s.comment)
	if len(a.Comps) > 0 {
		s.comps = words(a.Comps...)
	}
	if len(a.Architectures) > 0 {
		s.setOption("arch", strings.Join(words(a.Architectures...), ","))
	}
	if a.SignedBy != "" {
		s.setOption("signed-by", a.SignedBy)
	}
	return s, linefile.OneLine(s.String())
}

func listApt() (*value.Dict, error) {
	all, err := readSources()
	byURI := value.NewDict()
	for _, s := range all {
		byURI.Set(s.uri, value.NewList(append(value.Listify(byURI.Get(s.uri)), s.describe())...))
	}
	return byURI, err
}

func (r *aptRepo) current() *value.Dict {
	if len(r.found) == 0 {
		return nil
	}
	return r.found[0].describe()
}

// successor is what old becomes. A stanza, which a distribution shares between components and fills with more options, only gains.
func (r *aptRepo) successor(old source) source {
	next := r.wanted
	next.file, next.comment = old.file, cmp.Or(next.comment, old.comment)
	if strings.HasSuffix(old.file, deb822Ext) {
		next.options, next.inlineKey, next.comment = old.options, old.inlineKey, ""
		for _, option := range r.wanted.options {
			name, text, _ := strings.Cut(option, "=")
			next.setOption(name, text)
		}
		if !next.disabled {
			next.comps = append(slices.Clone(old.comps), without(next.comps, old.comps)...)
		}
	}
	if sameSet(next.comps, old.comps) {
		next.comps = old.comps
	}
	if sameSet(next.options, old.options) {
		next.options = old.options
	}
	if sameURI(next.uri, old.uri) {
		next.uri = old.uri
	}
	return next
}

func (r *aptRepo) differences() (*value.Dict, error) {
	changes := value.NewDict()
	disputed, err := r.disputed()
	if err := cmp.Or(r.checkKey(r.wanted), checkListName(r.File), err); err != nil || len(r.found) == 0 {
		return changes, err
	}
	if len(disputed) > 0 {
		changes.Set("other sources", value.Strings(disputed))
	}
	before, after := r.found[0].describe(), r.successor(r.found[0]).describe()
	for key, v := range after.All() {
		if key != "enabled" && !value.Equal(v, before.Get(key)) {
			changes.Set(key, change(before.Get(key), v))
		}
	}
	if path := r.keyPath(r.wanted); r.keyAmiss(path) {
		changes.Set("key", change("", path))
	}
	return changes, nil
}

func editSources(path string, change func([]string) []string) error {
	empty := false
	err := linefile.Edit(path, 0o644, func(lines []string) ([]string, error) {
		lines = change(lines)
		empty = strings.TrimSpace(strings.Join(lines, "")) == ""
		return lines, nil
	})
	if err == nil && empty && filepath.Dir(path)+"/" == listsDir {
		return os.Remove(path)
	}
	return err
}

func (r *aptRepo) configure(ctx context.Context) error {
	if r.ppa != "" && len(r.found) == 0 {
		_, err := r.env.Proc.Output(ctx, "add-apt-repository", "--yes", "--no-update", "ppa:"+r.ppa)
		return err
	}
	if r.CleanFile && r.File == "" {
		return errors.New("clean_file needs file")
	}
	if err := r.installKey(ctx, r.env, r.keyPath(r.wanted)); err != nil {
		return err
	}
	next, _ := r.outcome()
	disputed, err := r.disputed()
	if err == nil {
		err = r.write()
	}
	if err != nil || len(disputed) == 0 {
		return err
	}
	return align(next, disputed)
}

// inPlace reports whether the source that was found is changed where it stands.
func (r *aptRepo) inPlace() bool {
	return len(r.found) > 0 && !r.CleanFile && cmp.Or(r.File, r.found[0].file) == r.found[0].file
}

func (r *aptRepo) write() error {
	if r.inPlace() {
		old := r.found[0]
		return editSources(old.file, func(lines []string) []string { return replaceSource(lines, old, new(r.successor(old))) })
	}
	fresh := r.wanted
	fresh.file = cmp.Or(r.File, mainList)
	err := editSources(fresh.file, func(lines []string) []string {
		if r.CleanFile {
			lines = nil
		}
		return appendSource(lines, fresh)
	})
	if err == nil && len(r.found) > 0 && r.found[0].file != fresh.file {
		err = r.withdraw(r.found[0])
	}
	return err
}

// withdraw takes the wanted components out of old, and old itself if it has no others.
func (r *aptRepo) withdraw(old source) error {
	var rest *source
	if comps := without(old.comps, r.wanted.comps); len(comps) > 0 && r.ppa == "" {
		rest = new(old)
		rest.comps = comps
	}
	return editSources(old.file, func(lines []string) []string { return replaceSource(lines, old, rest) })
}

func (r *aptRepo) unwanted() []source {
	return slices.DeleteFunc(slices.Clone(r.found), func(s source) bool { return r.ppa == "" && !r.sameArchitectures(s) })
}

func (r *aptRepo) removable() bool { return len(r.unwanted()) > 0 }

func (r *aptRepo) remove(ctx context.Context) error {
	for _, old := range r.unwanted() {
		if err := r.withdraw(old); err != nil {
			return err
		}
	}
	return r.removeKey(ctx, r.env)
}
