package file

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

// walk visits what is below top, each folder before its content, by its relative path. It follows no
// symlink but top itself, and passes over what vanishes meanwhile. fs.SkipDir skips that entry's content.
func walk(ctx context.Context, top string, visit func(relative string, entry fs.DirEntry) error) error {
	var descend func(dir string) error
	descend = func(dir string) error {
		entries, err := os.ReadDir(filepath.Join(top, dir))
		if err != nil && !localfs.Absent(err) {
			return err
		}
		for _, entry := range entries {
			relative := filepath.Join(dir, entry.Name())
			if err = visit(relative, entry); err == nil && entry.IsDir() {
				err = descend(relative)
			}
			if err != nil && !errors.Is(err, fs.SkipDir) {
				return err
			}
		}
		return context.Cause(ctx)
	}
	return descend("")
}

// sweep is what "clean" removes from a folder.
type sweep struct {
	root string
	all  []string
	tops []string // those of all that are not inside another
}

// planSweep finds what is neither among managed, nor excluded, nor a required file state's, nor a folder above such.
func planSweep(ctx context.Context, env *function.Env, root string, managed []string, exclude localfs.Patterns) (sweep, error) {
	root = filepath.Clean(root)
	paths, trees, err := requiredPaths(ctx, env, root)
	if err != nil {
		return sweep{}, err
	}
	kept := map[string]bool{}
	keep := func(path string) {
		for path = filepath.Clean(path); !kept[folded(path)]; path = filepath.Dir(path) {
			kept[folded(path)] = true
		}
	}
	for _, path := range slices.Concat(managed, paths, trees) {
		keep(path)
	}
	s := sweep{root: root}
	isTree := func(path string) bool {
		return slices.ContainsFunc(trees, func(tree string) bool { return folded(tree) == folded(path) })
	}
	if isTree(root) {
		return s, nil
	}
	err = walk(ctx, root, func(relative string, _ fs.DirEntry) error {
		path := filepath.Join(root, relative)
		if isTree(path) {
			return fs.SkipDir
		} else if exclude.Match(filepath.ToSlash(relative)) {
			keep(path)
		}
		s.all = append(s.all, path)
		return nil
	})
	s.all = slices.DeleteFunc(s.all, func(path string) bool { return kept[folded(path)] })
	for _, path := range s.all {
		if parent := filepath.Dir(path); parent == root || kept[folded(parent)] {
			s.tops = append(s.tops, path)
		}
	}
	return s, err
}

// requiredPaths returns the paths that the required file states manage, and the folders that they manage whole.
func requiredPaths(ctx context.Context, env *function.Env, root string) (paths, trees []string, err error) {
	if env.Step == nil {
		return nil, nil, nil
	}
	for _, low := range env.Step.Requires() {
		name := filepath.Clean(localfs.ExpandUser(low.Text("name")))
		switch {
		case low.Text("state") != "file":
		case low.Text("fun") == "recurse":
			copied, err := recursedPaths(ctx, env, low)
			if paths = append(paths, copied...); err != nil {
				return nil, nil, err
			}
		case localfs.IsDir(name) && contains(root, name):
			trees = append(trees, name)
		default:
			paths = append(paths, name)
		}
	}
	return paths, trees, nil
}

func recursedPaths(ctx context.Context, env *function.Env, low *value.Dict) ([]string, error) {
	var a recurseArgs
	if err := bind.Settings(&a, low); err != nil {
		return nil, err
	}
	env = env.Derive()
	env.Saltenv = low.Text("__env__")
	t, err := a.list(ctx, env)
	return t.destinations(string(a.Name)), err
}

// contains reports whether path is dir or lies below it; both are clean.
func contains(dir, path string) bool {
	dir, path = folded(dir), folded(path)
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

func (s sweep) remove(ctx context.Context) error { return removeBelow(ctx, s.root, s.tops) }

// removeBelow removes paths inside top, and nothing outside it even if a folder is swapped for a symlink meanwhile.
func removeBelow(ctx context.Context, top string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, path := range paths {
		relative, err := filepath.Rel(top, path)
		if err = errors.Join(err, context.Cause(ctx)); err == nil {
			err = root.RemoveAll(relative)
		}
		if err != nil && !localfs.Absent(err) {
			return err
		}
	}
	return nil
}

// folded is the same for every spelling of a clean path.
func folded(path string) string {
	if runtime.GOOS == "windows" {
		return strings.ToLower(filepath.ToSlash(path))
	}
	return path
}
