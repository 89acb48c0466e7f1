package view

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"salt/state/files"
	"salt/transport/wire"
)

type question = wire.TreeQuestion

type answer struct {
	wire.TreeAnswer
	facts wire.TreeFacts
}

func decode(given wire.TreeAnswer) (*answer, error) {
	a := &answer{TreeAnswer: given}
	if err := wire.Unmarshal(given.Facts, &a.facts); err != nil {
		return nil, fmt.Errorf("the manifest of salt://%s is malformed: %w", given.Question.Path, err)
	}
	for _, child := range a.facts.Children {
		if clean, ok := files.CleanPath(child.Name); !ok || clean != child.Name || strings.Contains(clean, "/") {
			return nil, fmt.Errorf("the file server listed %q, which is outside salt://%s", child.Name, given.Question.Path)
		}
	}
	return a, nil
}

// manifest is answers that were all true at one time.
type manifest map[question]*answer

// finding is what a manifest makes of a question.
type finding struct {
	envs    []string
	entries []files.Entry
	fault   string
	// sources are the answers that it came from. If any are lacking, the rest means nothing.
	sources, lacking []question
}

// same reports whether a job would learn the same from both findings for q.
func (f finding) same(other finding, q question) bool {
	equal := func(a, b files.Entry) bool {
		if q.Ask == wire.AskList { // its callers go by the names
			return a.Path == b.Path && a.Kind == b.Kind
		}
		return a == b
	}
	return len(other.lacking) == 0 && f.fault == other.fault && slices.EqualFunc(f.entries, other.entries, equal)
}

func (m manifest) find(q question) finding {
	if a := m[q]; a != nil {
		return finding{envs: a.facts.Envs, entries: a.facts.Entries, fault: a.facts.Fault, sources: []question{q}}
	}
	switch q.Ask {
	case wire.AskFile:
		return m.findFile(q)
	case wire.AskList, wire.AskHashedList:
		l := lister{manifest: m, of: q}
		if l.list() {
			files.SortEntries(l.entries)
			return l.finding
		}
	}
	return finding{lacking: []question{q}}
}

func folder(saltenv, dir string) question {
	return question{Ask: wire.AskFolder, Saltenv: saltenv, Path: dir}
}

// listed reports whether a folder's answer names all that is in it.
func (a *answer) listed() bool { return a != nil && !a.facts.Unlisted && a.facts.Fault == "" }

// named returns a folder's children of one name: at most a file, and then a folder.
func (a *answer) named(name string) []files.Child {
	children := a.facts.Children
	start, _ := slices.BinarySearchFunc(children, name, func(c files.Child, name string) int { return strings.Compare(c.Name, name) })
	end := start
	for end < len(children) && children[end].Name == name {
		end++
	}
	return children[start:end]
}

func (m manifest) findFile(q question) finding {
	own := folder(q.Saltenv, folderOf(q.Path))
	for name := q.Path; name != ""; name = folderOf(name) {
		above := folder(q.Saltenv, folderOf(name))
		if !m[above].listed() {
			continue
		}
		children := m[above].named(path.Base(name))
		found := finding{sources: []question{above}}
		switch {
		case len(children) == 0, above == own && children[0].Kind == files.Dir:
			return found
		case above == own && children[0].Hash != "":
			found.entries = []files.Entry{children[0].In(own.Path)}
			return found
		}
		break
	}
	if m[own] == nil {
		return finding{lacking: []question{own}}
	}
	return finding{lacking: []question{q}}
}

// lister makes a listing from folders' answers.
type lister struct {
	manifest
	finding
	of question
}

// list reports whether the folders sufficed. It may then still lack the hashes of large files.
func (l *lister) list() bool {
	dir := folderOf(l.of.Path)
	if clean, ok := files.CleanPath(dir); strings.HasPrefix(l.of.Path, "/") || dir != "" && (!ok || clean != dir) {
		return false
	}
	above := ""
	for name := range strings.FieldsFuncSeq(dir, func(r rune) bool { return r == '/' }) {
		a := l.open(above)
		if a == nil {
			return false
		}
		children := a.named(name)
		if slices.ContainsFunc(children, func(c files.Child) bool { return c.Irregular }) {
			return false
		}
		if len(children) == 0 || children[len(children)-1].Kind != files.Dir {
			return true
		}
		above = path.Join(above, name)
	}
	return l.walk(dir)
}

func (l *lister) open(dir string) *answer {
	q := folder(l.of.Saltenv, dir)
	if !l.manifest[q].listed() {
		return nil
	}
	l.sources = append(l.sources, q)
	return l.manifest[q]
}

func (l *lister) walk(dir string) bool {
	a := l.open(dir)
	if a == nil {
		return false
	}
	for _, child := range a.facts.Children {
		entry := child.In(dir)
		if !strings.HasPrefix(entry.Path, l.of.Path) {
			continue
		}
		if child.Irregular || !l.add(entry) || entry.Kind == files.Dir && !l.walk(entry.Path) {
			return false
		}
	}
	return true
}

func (l *lister) add(entry files.Entry) bool {
	switch {
	case l.of.Ask == wire.AskList:
		entry.Hash = ""
	case entry.Kind == files.File && entry.Hash == "":
		q := question{Ask: wire.AskFile, Saltenv: l.of.Saltenv, Path: entry.Path}
		a := l.manifest[q]
		if a == nil {
			l.lacking = append(l.lacking, q)
			return true
		}
		if len(a.facts.Entries) == 0 {
			return false
		}
		entry, l.sources = a.facts.Entries[0], append(l.sources, q)
	}
	l.entries = append(l.entries, entry)
	return true
}
