package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/value"
)

// anySaltenv stands, as a key of the roots and within their folders, for whichever saltenv is asked for.
const anySaltenv = "__env__"

// Roots serves folders of this machine. It keeps no listing, so an edit is seen at once.
type Roots struct {
	folders     map[string][]string
	ignore      Ignore
	followLinks bool
	hideLinks   bool
	hashes      hashCache
}

// NewRoots serves roots, which maps each saltenv to its folders as file_roots does; opts is the config.
func NewRoots(roots, opts *value.Dict) (*Roots, error) {
	var settings struct {
		Follow bool `arg:"fileserver_followsymlinks" default:"true"`
		Hide   bool `arg:"fileserver_ignoresymlinks"`
	}
	if err := bind.Settings(&settings, opts); err != nil {
		return nil, err
	}
	ignore, err := NewIgnore(opts)
	if err != nil {
		return nil, err
	}
	r := &Roots{folders: map[string][]string{}, ignore: ignore, followLinks: settings.Follow, hideLinks: settings.Hide}
	for saltenv, listed := range roots.All() {
		var folders []string
		if err := bind.Convert(&folders, listed); err != nil || slices.Contains(folders, "") {
			return nil, fmt.Errorf("the roots of saltenv '%s' must be a list of folders, not %s", value.Str(saltenv), value.Repr(listed))
		}
		r.folders[value.Str(saltenv)] = folders
	}
	return r, nil
}

// Folders returns the folders of a saltenv, first to last.
func (r *Roots) Folders(saltenv string) []string {
	patterns, named := r.folders[saltenv]
	if !named && !ValidSaltenv(saltenv) {
		return nil
	} else if !named {
		patterns = r.folders[anySaltenv]
	}
	var folders []string
	for _, pattern := range patterns {
		if !named {
			if strings.Contains(pattern, anySaltenv) && strings.ContainsAny(saltenv, `*?[`) {
				continue // a saltenv is a name, never a pattern for other saltenvs' folders
			}
			pattern = strings.ReplaceAll(pattern, anySaltenv, saltenv)
		}
		folders = append(folders, expand(pattern)...)
	}
	return folders
}

func expand(pattern string) []string {
	if absolute, err := filepath.Abs(pattern); err == nil {
		pattern = absolute
	}
	if !strings.ContainsAny(pattern, "*?[") {
		return []string{pattern}
	}
	matches, err := filepath.Glob(pattern)
	if err != nil {
		return []string{pattern}
	}
	// As in a shell, a wildcard passes over hidden folders such as .git.
	hidden := strings.Count(filepath.ToSlash(pattern), "/.")
	return slices.DeleteFunc(matches, func(match string) bool { return strings.Count(filepath.ToSlash(match), "/.") > hidden })
}

// Envs implements Source.
func (r *Roots) Envs(context.Context) ([]string, error) {
	return slices.Sorted(maps.Keys(r.folders)), nil
}

// Stat implements Source.
func (r *Roots) Stat(_ context.Context, saltenv, name string) (Entry, error) {
	entry, info, err := r.find(saltenv, name)
	if err == nil {
		entry.Hash, err = r.hashes.of(entry.Local, info)
	}
	return entry, err
}

// Open implements Source.
func (r *Roots) Open(_ context.Context, saltenv, name string) (io.ReadCloser, error) {
	entry, _, err := r.find(saltenv, name)
	if err != nil {
		return nil, err
	}
	return os.Open(entry.Local)
}

func (r *Roots) find(saltenv, name string) (Entry, fs.FileInfo, error) {
	if clean, ok := CleanPath(name); ok {
		for _, root := range r.Folders(saltenv) {
			entry, info, err := r.describe(root, clean)
			if errors.Is(err, fs.ErrPermission) {
				return Entry{}, nil, err // falling back on a later root would serve the wrong file
			}
			if err == nil && entry.Kind == File && r.reachable(root, entry.Local) {
				return entry, info, nil
			}
		}
	}
	return Entry{}, nil, NotFound(saltenv, name)
}

// describe fails for whatever is not served: an ignored name, a dangling link, a device or a pipe.
func (r *Roots) describe(root, name string) (Entry, fs.FileInfo, error) {
	entry := Entry{Path: name, Local: filepath.Join(root, filepath.FromSlash(name))}
	if r.ignore.Matches(name) || r.ignore.Matches(entry.Local) {
		return entry, nil, ErrNotFound
	}
	info, err := os.Lstat(entry.Local)
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if entry.Link, err = os.Readlink(entry.Local); err == nil {
			info, err = os.Stat(entry.Local)
		}
	}
	switch {
	case err != nil:
		return entry, nil, err
	case info.IsDir():
		entry.Kind = Dir
	case info.Mode().IsRegular():
		entry.Size = info.Size()
	default:
		return entry, nil, ErrNotFound
	}
	entry.Mode = info.Mode() &^ fs.ModeType
	return entry, info, nil
}

func (r *Roots) reachable(root, local string) bool { return r.followLinks || within(root, local) }

// within reports whether local still lies in root once every symlink is followed.
func within(root, local string) bool {
	realRoot, err := filepath.EvalSymlinks(root)
	if err != nil {
		return false
	}
	target, err := filepath.EvalSymlinks(local)
	if err != nil {
		return false
	}
	relative, err := filepath.Rel(realRoot, target)
	return err == nil && filepath.IsLocal(relative)
}

// List implements Source. Of a path that several roots have, the first root's is listed.
func (r *Roots) List(ctx context.Context, saltenv, prefix string, hashes bool) ([]Entry, error) {
	w := walker{Roots: r, prefix: prefix, withHashes: hashes, seen: map[listed]bool{}}
	for _, w.root = range r.Folders(saltenv) {
		if info, err := os.Stat(w.root); err == nil && info.IsDir() {
			if err := w.walk(ctx, "", []fs.FileInfo{info}); err != nil {
				return nil, err
			}
		}
	}
	SortEntries(w.entries)
	return w.entries, nil
}

type listed struct {
	path string
	kind Kind
}

type walker struct {
	*Roots
	root, prefix string
	withHashes   bool
	seen         map[listed]bool
	entries      []Entry
}

// walk lists the folder dir; above holds it and its parents, to notice a link that loops.
func (w *walker) walk(ctx context.Context, dir string, above []fs.FileInfo) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	children, err := os.ReadDir(filepath.Join(w.root, dir))
	// A partial listing of a wanted folder would let file.recurse clean away what it could not see.
	if err != nil && w.withHashes && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, child := range children {
		name := path.Join(dir, child.Name())
		wanted := strings.HasPrefix(name, w.prefix)
		if !wanted && !strings.HasPrefix(w.prefix, name+"/") {
			continue
		}
		entry, info, err := w.describe(w.root, name)
		if err != nil {
			continue
		}
		isLink := entry.Link != ""
		if wanted && (!isLink || !w.hideLinks) {
			if err := w.add(entry, info); err != nil {
				return err
			}
		}
		loops := isLink && slices.ContainsFunc(above, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) })
		if entry.Kind == Dir && !loops && (!isLink || w.followLinks) {
			if err := w.walk(ctx, name, append(above, info)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walker) add(entry Entry, info fs.FileInfo) (err error) {
	if w.seen[listed{entry.Path, entry.Kind}] {
		return nil
	}
	if entry.Link != "" && !within(w.root, entry.Local) {
		if !w.followLinks {
			// The link itself may be copied, but nothing is told of what it leads to.
			w.entries = append(w.entries, Entry{Path: entry.Path, Kind: entry.Kind, Link: entry.Link})
			return nil
		}
		entry.Link = "" // it would dangle on a minion, so it is served as what it leads to
	}
	if w.withHashes && entry.Kind == File {
		if entry.Hash, err = w.hashes.of(entry.Local, info); err != nil {
			return err
		}
	}
	w.seen[listed{entry.Path, entry.Kind}] = true
	w.entries = append(w.entries, entry)
	return nil
}
