package engine

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/need"
	"salt/state/sls"
)

// foresight is what the states of a dry run so far would have made. A state that fails
// only for lack of one of those things would not fail in a real run, and so is reported as pending.
type foresight struct {
	made  map[thing]*sls.Chunk
	trees map[string]*sls.Chunk // folders that would be filled with files that nobody has named
	// installer is the latest state that may make anything at all.
	installer *sls.Chunk
}

type thing struct {
	kind need.Kind
	name string
}

// foresee judges a step of a dry run that has just ended, and notes what it would make.
func (p *pass) foresee(step sls.Step, r *result) {
	if r.Verdict == function.Failure && r.lacks != nil {
		unforeseen := func(name string) bool { return p.makerOf(&need.Error{Kind: r.lacks.Kind, Name: name}, step) == nil }
		if maker := p.makerOf(r.lacks, step); maker != nil && !slices.ContainsFunc(r.lacks.More, unforeseen) {
			r.Verdict = function.WouldChange
			r.Comment = fmt.Sprintf("Not tried, since '%s' is missing until the earlier state '%s' (%s) has run: %s",
				r.lacks.Name, maker.ID, maker.FullName(), r.Comment)
		}
	}
	if r.Verdict == function.WouldChange {
		p.foresight.note(step.Chunk)
	}
}

func (p *pass) makerOf(missing *need.Error, step sls.Step) *sls.Chunk {
	if maker := p.foresight.maker(missing); maker != nil {
		return maker
	}
	// A command that runs every time is no sign of a new machine, so it counts only for a state that requires it.
	for _, r := range p.plan.Expanded(step) {
		target := p.plan.Steps[r.Step]
		if isCommand(target.Chunk) && !target.Probe && p.results[r.Step].Verdict == function.WouldChange {
			return target.Chunk
		}
	}
	return p.foresight.installer
}

func (f *foresight) maker(missing *need.Error) *sls.Chunk {
	if missing.Kind != need.Path {
		return f.made[thing{missing.Kind, missing.Name}]
	}
	path := filepath.Clean(missing.Name)
	maker := f.made[thing{need.Path, path}]
	for ; maker == nil && path != filepath.Dir(path); path = filepath.Dir(path) {
		maker = f.trees[path]
	}
	return maker
}

func isCommand(c *sls.Chunk) bool { return c.Module == "cmd" || c.Module == "module" }

// removals are the state functions that make nothing.
var removals = [...]string{
	"absent", "removed", "purged", "tidied", "pruned", "not_cached", "dead", "disabled", "unmounted", "held", "unheld",
}

func (f *foresight) note(c *sls.Chunk) {
	if slices.Contains(removals[:], c.Function) {
		return
	}
	if f.made == nil {
		f.made, f.trees = map[thing]*sls.Chunk{}, map[string]*sls.Chunk{}
	}
	f.made[thing{need.Kind(c.Module), c.Name}] = c
	switch c.Module {
	case "pkg", "pip", "npm", "gem", "rvm":
		f.installer = c
	case "cmd", "module":
		guarded := func(key string) bool { return c.Get(key) != nil }
		if slices.ContainsFunc([]string{"creates", "unless", "onlyif", "onchanges", "watch"}, guarded) {
			f.installer = c
		}
	case "user":
		f.made[thing{need.Group, c.Name}] = c
		f.noteTree(c, c.Text("home"))
		f.noteTree(c, "/home/"+c.Name)
	case "file":
		f.noteFile(c)
	case "archive", "git", "hg", "rsync", "virtualenv", "mount":
		f.noteTree(c, c.Name)
		f.noteTree(c, c.Text("target"))
	default:
		f.notePath(c, c.Name) // as for a key, a certificate or an ini file
	}
}

func (f *foresight) noteFile(c *sls.Chunk) {
	switch c.Function {
	case "recurse", "copy", "rename", "symlink":
		f.noteTree(c, c.Name)
	default:
		f.notePath(c, c.Name)
	}
}

// notePath also takes a file for the program and the service that it may be.
func (f *foresight) notePath(c *sls.Chunk, path string) {
	if !filepath.IsAbs(path) {
		return
	}
	path = filepath.Clean(path)
	name := filepath.Base(path)
	f.made[thing{need.Program, name}] = c
	f.made[thing{need.Program, path}] = c
	f.made[thing{need.Service, name}] = c
	if unit, isService := strings.CutSuffix(name, ".service"); isService {
		f.made[thing{need.Service, unit}] = c
	}
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		f.made[thing{need.Path, path}] = c
	}
}

func (f *foresight) noteTree(c *sls.Chunk, path string) {
	if filepath.IsAbs(path) {
		f.notePath(c, path)
		f.trees[filepath.Clean(path)] = c
	}
}
