package sls

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/regex"
	"salt/state/source"
	"salt/state/value"
)

// ErrMissing is a Tree's error for an SLS that it lacks.
var ErrMissing = errors.New("no such SLS")

// Tree is where SLS files come from.
type Tree interface {
	// Render returns one SLS, or fails with ErrMissing.
	Render(saltenv, sls string) (File, error)
	// Names lists a saltenv's SLS files, sorted.
	Names(saltenv string) ([]string, error)
	Saltenvs() ([]string, error)
}

// Selection is the SLS names, or globs, that a run takes from one saltenv.
type Selection struct {
	Saltenv string
	Names   []string
}

// firstOrder is the number that state_auto_order gives to the first state.
const firstOrder = 10000

// maxIncludeDepth stops a chain of includes that a template makes endless.
const maxIncludeDepth = 500

// Gatherer builds high data from SLS files and all that they include, each once.
type Gatherer struct {
	Tree Tree
	// AutoOrder numbers the states in the order in which they were written.
	AutoOrder bool

	high     High
	faults   Faults
	seen     map[[2]string]bool
	numbered int
}

// Select gathers the selected files.
func (g *Gatherer) Select(selections ...Selection) (*High, Faults) {
	for _, selection := range selections {
		for _, pattern := range selection.Names {
			for _, name := range g.expand(selection.Saltenv, pattern, place{}) {
				if !g.gather(selection.Saltenv, name, nil) {
					g.faults.add(place{}, "No matching sls found for '%s' in env '%s'", pattern, selection.Saltenv)
				}
			}
		}
	}
	return &g.high, g.faults
}

// Local gathers a file from outside the tree, which may include files of the tree.
func (g *Gatherer) Local(file File) (*High, Faults) {
	g.take(&file, nil)
	return &g.high, g.faults
}

// expand returns the names that a glob matches, or else the pattern itself.
func (g *Gatherer) expand(saltenv, pattern string, at place) []string {
	if !regex.IsGlob(pattern) {
		return []string{pattern}
	}
	names, err := g.Tree.Names(saltenv)
	if err != nil {
		g.faults.add(at, "Cannot list the SLS files of saltenv '%s': %v", saltenv, err)
		return nil
	}
	matched := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !regex.Glob(pattern, name) })
	if len(matched) == 0 {
		return []string{pattern}
	}
	return matched
}

// gather takes in one SLS unless it has it already, and reports whether it exists.
func (g *Gatherer) gather(saltenv, name string, includedFrom []string) bool {
	key := [2]string{saltenv, name}
	if g.seen[key] {
		return true
	}
	file, err := g.Tree.Render(saltenv, name)
	if errors.Is(err, ErrMissing) {
		return false
	}
	if g.seen == nil {
		g.seen = map[[2]string]bool{}
	}
	g.seen[key] = true
	if err != nil {
		g.faults = append(g.faults, RenderFault(fmt.Sprintf("Rendering SLS '%s:%s' failed", saltenv, name), err))
		return true
	}
	g.take(&file, includedFrom)
	return true
}

// RenderFault is the fault of a file that did not render.
func RenderFault(heading string, err error) Fault {
	fault := Fault{Report: heading + ": " + err.Error()}
	fault.Summary, _, _ = strings.Cut(fault.Report, "\n")
	if positioned, ok := errors.AsType[source.Positioned](err); ok {
		fault.Position, fault.Summary = positioned.Position(), positioned.Summary()
	}
	return fault
}

func (g *Gatherer) take(file *File, includedFrom []string) {
	blocks, includes := g.high.add(file, includedFrom, &g.faults)
	if includes != nil {
		chain := append([]string{file.SLS}, includedFrom...)
		for i, entry := range value.Listify(includes.Value) {
			g.include(entry, includes.at.within(includes.Value, i), chain)
		}
	}
	if !g.AutoOrder {
		return
	}
	for _, b := range blocks {
		for _, d := range b.declarations {
			if find(d.arguments, "order") == nil {
				d.numbered = firstOrder + g.numbered
				d.arguments = append(d.arguments, Argument{Key: "order", Value: d.numbered, at: d.at})
				g.numbered++
			}
		}
	}
}

func (g *Gatherer) include(entry value.Value, at place, chain []string) {
	from, saltenv := at.file, at.file.Saltenv
	if pair, _ := entry.(*value.Dict); pair.Len() == 1 {
		key, name := pair.At(0)
		saltenv, entry = value.Str(key), name
	}
	written, ok := entry.(string)
	if !ok {
		g.faults.add(at, "The include %s in SLS '%s:%s' must be the name of an SLS, or 'saltenv: name'", value.Repr(entry), from.Saltenv, from.SLS)
		return
	}
	pattern, ok := absolute(written, from)
	if !ok {
		g.faults.add(at, "Attempted relative include of '%s' within SLS '%s:%s' goes beyond top level package", written, from.Saltenv, from.SLS)
		return
	}
	if len(chain) > maxIncludeDepth {
		g.faults.add(at, "Includes are nested more than %d deep in SLS '%s:%s'", maxIncludeDepth, from.Saltenv, from.SLS)
		return
	}
	for _, name := range g.expand(saltenv, pattern, at) {
		if g.gather(saltenv, name, chain) {
			if g.high.includes == nil {
				g.high.includes = map[string][]string{}
			}
			g.high.includes[from.SLS] = append(g.high.includes[from.SLS], name)
			continue
		}
		if saltenvs, err := g.Tree.Saltenvs(); err == nil && saltenv != from.Saltenv && !slices.Contains(saltenvs, saltenv) {
			g.faults.add(at, "Nonexistent saltenv '%s' found in include of '%s' within SLS '%s:%s'", saltenv, name, from.Saltenv, from.SLS)
			continue
		}
		// A listing that fails only costs the hint.
		names, _ := g.Tree.Names(saltenv)
		g.faults.add(at, "Specified SLS %s in saltenv %s is not available on the salt master or through a configured fileserver.%s",
			name, saltenv, source.Suggestion(name, names))
		g.faults.lacking("include", name)
	}
}

// absolute resolves an include's leading dots, each of which climbs one folder from the including file.
func absolute(name string, from *File) (string, bool) {
	rest := strings.TrimLeft(name, ".")
	levels := len(name) - len(rest)
	if levels == 0 {
		return name, true
	}
	parts := strings.FieldsFunc(from.SLS, func(r rune) bool { return r == '.' || r == '/' })
	if strings.HasSuffix(from.Path, strings.Join(parts, "/")+"/init.sls") {
		parts = append(parts, "init")
	}
	if levels > len(parts) {
		return "", false
	}
	folder := strings.Join(parts[:len(parts)-levels], ".")
	// A name that was written with slashes keeps them, as "sls:" requisites then spell it so.
	if written := from.SLS[:min(len(folder), len(from.SLS))]; strings.ReplaceAll(written, "/", ".") == folder {
		folder = written
	}
	return strings.Trim(folder+"."+rest, "."), true
}
