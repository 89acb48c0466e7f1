package file

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/fetch"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

type recurseArgs struct {
	nameArg
	Source     []string `arg:"source,required" doc:"A salt:// folder; of a list, the first that exists."`
	KeepSource bool     `arg:"keep_source" default:"true" doc:"Leave the files in the cache."`
	localfs.Filter
	MaxDepth     *int `arg:"maxdepth" doc:"How many levels of folders to enter."`
	IncludeEmpty bool `arg:"include_empty" doc:"Copy empty folders too."`
	KeepLinks    bool `arg:"keep_symlinks" doc:"Copy a symlink within the tree as a link."`
	ForceLinks   bool `arg:"force_symlinks" doc:"Remove what is in the way of such a link."`
	Clean        bool `arg:"clean" doc:"Remove what the source lacks and no required file state manages."`
	Replace      bool `arg:"replace" default:"true" doc:"Change the content of existing files."`
	localfs.Owner
	DirMode  localfs.Mode `arg:"dir_mode" doc:"The mode of folders."`
	FileMode modeOrKeep   `arg:"file_mode" doc:"The mode of files, or 'keep' for each source's."`
	SymMode  localfs.Mode `arg:"sym_mode" doc:"The mode of folders made for symlinks."`
	Mode     value.Value  `arg:"mode" doc:"Refused: use file_mode and dir_mode."`
	MakeDirs bool         `arg:"makedirs" doc:"Has no effect: parents are always made."`
	templateArgs
	writeArgs
	windowsOnly
}

// tree is the chosen part of a served folder, by paths relative to it.
type tree struct {
	saltenv, prefix string
	files, links    []files.Entry
	dirs            []string
}

func (t tree) relative(entry files.Entry) string { return strings.TrimPrefix(entry.Path, t.prefix) }

func (t tree) destinations(root string) []string {
	var paths []string
	for _, entry := range slices.Concat(t.files, t.links) {
		paths = append(paths, filepath.Join(root, t.relative(entry)))
	}
	for _, dir := range t.dirs {
		paths = append(paths, filepath.Join(root, dir))
	}
	return paths
}

// list asks the file server for the tree, hashes included, so that nothing more is asked about an unchanged file.
func (a *recurseArgs) list(ctx context.Context, env *function.Env) (tree, error) {
	for _, source := range a.Source {
		if !strings.HasPrefix(source, "salt://") {
			return tree{}, fmt.Errorf("Invalid source '%s' (must be a salt:// URI)", source)
		}
	}
	for _, source := range a.Source {
		dir, saltenv, _ := files.SplitURL(source, env.SaltenvOr(a.Saltenv))
		t := tree{saltenv: saltenv, prefix: strings.TrimPrefix(path.Clean(dir)+"/", "./")}
		entries, err := env.Files.List(ctx, saltenv, t.prefix, true)
		if err != nil || len(entries) > 0 {
			return a.choose(t, entries), err
		}
		dir = path.Clean(dir)
		if entries, err = env.Files.List(ctx, saltenv, dir, false); err != nil ||
			slices.ContainsFunc(entries, func(e files.Entry) bool { return e.Path == dir && e.Kind == files.Dir }) {
			return t, err
		}
	}
	return tree{}, errors.New("Recurse failed: none of the specified sources were found")
}

func (a *recurseArgs) choose(t tree, entries []files.Entry) tree {
	var linked []string
	for _, entry := range entries {
		relative := t.relative(entry)
		switch {
		case a.MaxDepth != nil && strings.Count(relative, "/") > *a.MaxDepth, !a.Admits(relative):
		case slices.ContainsFunc(linked, func(link string) bool { return contains(link, relative) }):
		case entry.Link != "" && a.KeepLinks:
			if t.links = append(t.links, entry); entry.Kind == files.Dir {
				linked = append(linked, relative)
			}
		case entry.Kind == files.Dir && a.IncludeEmpty:
			t.dirs = append(t.dirs, relative)
		case entry.Kind == files.File && entry.Hash != "":
			t.files, t.dirs = append(t.files, entry), append(t.dirs, path.Dir(relative))
		}
	}
	slices.Sort(t.dirs)
	t.dirs = slices.Compact(t.dirs)
	return t
}

// part is the plan for one path of a tree that has something to do or to say.
type part struct {
	path string
	function.Plan
}

type copying struct {
	*recurseArgs
	env   *function.Env
	root  string
	perms localfs.Perms
	parts []part
}

func planRecurse(ctx context.Context, env *function.Env, a recurseArgs) (function.Plan, error) {
	root, err := a.absolute()
	if a.Mode != nil {
		err = errors.New("'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.")
	}
	if err = errors.Join(err, a.Variables.Check()); err != nil {
		return function.Plan{}, err
	}
	warnOfStrays[recurseArgs](env, &a.templateArgs)
	c := copying{recurseArgs: &a, env: env, root: root}
	if c.perms, err = a.Owner.Resolve(env, a.DirMode); err != nil {
		return function.Plan{}, err
	}
	t, err := a.list(ctx, env)
	if err != nil {
		return function.Plan{}, err
	}
	if lexists(root) && !localfs.IsDir(root) {
		return function.Refused("The path %s exists and is not a directory", root), nil
	}
	if !localfs.IsDir(root) && !slices.Contains(t.dirs, ".") {
		t.dirs = slices.Insert(t.dirs, 0, ".")
	}
	c.planParts(ctx, t)
	var doomed sweep
	if err = context.Cause(ctx); err == nil && a.Clean {
		doomed, err = planSweep(ctx, env, root, t.destinations(root), a.Exclude)
	}
	if err != nil {
		return function.Plan{}, err
	}
	if len(c.parts) == 0 && len(doomed.tops) == 0 {
		return function.Unchanged("The directory %s is in the correct state", root), nil
	}
	return function.Plan{Outcome: c.predict(doomed), Apply: func(ctx context.Context) (function.Outcome, error) { return c.apply(ctx, doomed) }}, nil
}

func (c *copying) planParts(ctx context.Context, t tree) {
	add := func(relative string, plan func(path string) (function.Plan, error)) {
		if ctx.Err() != nil {
			return
		}
		p := part{path: filepath.Join(c.root, relative)}
		var err error
		if p.Plan, err = plan(p.path); err != nil {
			p.Plan = function.Refused("%v", err)
		}
		if p.Apply != nil || p.Verdict == function.Failure {
			c.parts = append(c.parts, p)
		}
	}
	for _, dir := range t.dirs {
		add(dir, func(path string) (function.Plan, error) {
			force := c.Clean && !localfs.IsDir(path)
			return planDirectory(ctx, c.env, directoryArgs{nameArg: nameArg{localfs.Path(path)}, Owner: c.Owner, DirMode: c.DirMode, MakeDirs: true, AllowSymlink: true, Force: force})
		})
	}
	for _, entry := range t.links {
		add(t.relative(entry), func(path string) (function.Plan, error) {
			return planSymlink(ctx, c.env, symlinkArgs{nameArg: nameArg{localfs.Path(path)}, Target: entry.Link, Owner: c.Owner, Mode: c.SymMode, MakeDirs: true, Force: c.ForceLinks})
		})
	}
	for _, entry := range t.files {
		add(t.relative(entry), func(path string) (function.Plan, error) {
			return c.planFile(ctx, path, files.ServedAt(t.saltenv, entry.Path))
		})
	}
}

func (c *copying) planFile(ctx context.Context, path string, from files.Location) (function.Plan, error) {
	p := &placement{writeArgs: c.writeArgs, name: path, perms: c.perms.WithMode(c.FileMode.Mode), makeDirs: true, dirMode: c.DirMode}
	at, err := find(path, c.FollowSymlinks)
	if err != nil {
		return function.Plan{}, err
	}
	if at.info != nil && !c.Replace {
		return p.planPermsOnly(ctx, c.env, at)
	}
	if err := p.takeFrom(ctx, c.env, fetch.Source{Location: from}, &c.templateArgs, c.FileMode.keep); err != nil {
		return function.Plan{}, err
	}
	inTheWay := c.Clean && at.info != nil && at.info.IsDir()
	if inTheWay {
		at = found{path: path}
	}
	plan, err := p.plan(ctx, c.env, at)
	if write := plan.Apply; inTheWay && err == nil {
		plan.Comment = "Replacing directory " + path + " with a file"
		plan.Apply = func(ctx context.Context) (function.Outcome, error) {
			if err := removeTree(path); err != nil {
				return function.Outcome{}, err
			}
			return write(ctx)
		}
	}
	if !c.KeepSource {
		plan = thenDrop(c.env, plan, from)
	}
	return plan, err
}

// summary gathers the outcomes of parts.
type summary struct {
	function.Outcome
	remarks []string
}

func (s *summary) add(path string, outcome function.Outcome) {
	if outcome.Verdict == function.Failure || s.Verdict == function.Success {
		s.Verdict = outcome.Verdict
	}
	if outcome.Verdict != function.Success && outcome.Comment != "" {
		s.remarks = append(s.remarks, "#### "+path+" ####\n"+outcome.Comment)
		s.Comment = ""
	}
	if outcome.Changes.Len() > 0 {
		s.Changes.Set(path, outcome.Changes)
	}
}

func (s *summary) outcome() function.Outcome {
	if len(s.remarks) > 0 {
		s.Comment = strings.TrimSpace(strings.Join(s.remarks, "\n\n"))
	}
	return s.Outcome
}

func (c *copying) summary() summary {
	return summary{Outcome: function.Done("Recursively updated "+c.root, value.NewDict())}
}

func (c *copying) predict(doomed sweep) function.Outcome {
	s := c.summary()
	for _, p := range c.parts {
		s.add(p.path, p.Outcome)
	}
	if len(doomed.all) > 0 {
		s.add("removed", function.Outcome{Verdict: function.WouldChange, Comment: strings.Join(doomed.all, "\n")})
	}
	return s.outcome()
}

func (c *copying) apply(ctx context.Context, doomed sweep) (function.Outcome, error) {
	s, root := c.summary(), filepath.Clean(c.root)
	madeRoot := !localfs.IsDir(root)
	for _, p := range c.parts {
		if err := context.Cause(ctx); err != nil {
			return s.outcome(), err
		}
		if p.Apply != nil {
			var err error
			if p.Outcome, err = p.Apply(ctx); err != nil {
				p.Outcome = function.Failed("%v", err)
			}
		}
		s.add(p.path, p.Outcome)
	}
	if madeRoot && s.Changes.Len() > 1 {
		s.Changes.Delete(root) // Salt does not list it
	}
	if len(doomed.tops) > 0 {
		s.Changes.Set("removed", value.Strings(doomed.tops))
	}
	return s.outcome(), doomed.remove(ctx)
}
