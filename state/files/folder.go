package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// MaxHashedChild is the size past which a Child has no hash, so that listing a folder never reads a disk image.
const MaxHashedChild = 256 << 10

// Child is one name in a folder. It crosses the link, so its msgpack names are fixed.
type Child struct {
	Name string      `msgpack:"n"`
	Kind Kind        `msgpack:"k,omitempty"`
	Size int64       `msgpack:"s,omitempty"`
	Mode fs.FileMode `msgpack:"m,omitempty"`
	// Hash is set for a file of which the Child says all that Stat would.
	Hash string `msgpack:"h,omitempty"`
	Link string `msgpack:"l,omitempty"`
	// Irregular is set where List does not simply give this and what is beneath it, as for a symlink.
	Irregular bool `msgpack:"i,omitempty"`
}

// In returns the child as an entry of the folder dir.
func (c Child) In(dir string) Entry {
	return Entry{Path: path.Join(dir, c.Name), Kind: c.Kind, Size: c.Size, Mode: c.Mode, Hash: c.Hash, Link: c.Link}
}

// ErrUnlisted reports a folder that has too many names or cannot be read, although its files may be served.
var ErrUnlisted = errors.New("the folder cannot be listed")

// Browser is a Source from which a manifest can be made one folder at a time.
type Browser interface {
	Source
	// Children lists the folder dir, which is "" for the top, by name. Nothing is served at or beneath a name
	// that it leaves out. It fails with ErrUnlisted, and cheaply, for a folder of more than limit names.
	Children(ctx context.Context, saltenv, dir string, limit int) ([]Child, error)
	// ChangedSince reports whether any of the paths, or a folder above one, may have changed since then.
	ChangedSince(saltenv string, paths []string, then time.Time) bool
}

// Children implements Browser.
func (r *Roots) Children(_ context.Context, saltenv, dir string, limit int) ([]Child, error) {
	var children []Child
	for _, root := range r.Folders(saltenv) {
		names, err := namesIn(filepath.Join(root, filepath.FromSlash(dir)), limit)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			child, served := r.child(root, path.Join(dir, name))
			if served {
				children = append(children, child)
			}
		}
	}
	return firstOfEach(children), nil
}

func namesIn(dir string, limit int) ([]string, error) {
	info, err := os.Stat(dir)
	if isAbsent(err) || err == nil && !info.IsDir() {
		return nil, nil
	}
	folder, err := OpenFile(dir)
	if err != nil {
		return nil, ErrUnlisted
	}
	defer folder.Close()
	names, err := folder.Readdirnames(limit + 1)
	if len(names) > limit || err != nil && !errors.Is(err, io.EOF) {
		return nil, ErrUnlisted
	}
	return names, nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (r *Roots) child(root, name string) (child Child, served bool) {
	child = Child{Name: path.Base(name), Irregular: true}
	entry, info, err := r.describe(root, name)
	if errors.Is(err, fs.ErrPermission) {
		return child, true
	}
	if err != nil {
		// A pattern may name a folder and not the files in it, which Stat then still finds.
		local, err := os.Stat(entry.Local)
		child.Kind = Dir
		return child, err == nil && local.IsDir()
	}
	if child.Kind = entry.Kind; !r.reachable(root, entry.Local) {
		return child, true
	}
	child.Size, child.Mode, child.Link, child.Irregular = entry.Size, entry.Mode, entry.Link, entry.Link != ""
	if entry.Kind == File && entry.Size <= MaxHashedChild {
		child.Hash, _ = r.hashes.of(entry.Local, info) // Stat will tell why it cannot be read
	}
	return child, true
}

// firstOfEach sorts children, and of those with one name and kind keeps the first.
func firstOfEach(children []Child) []Child {
	order := func(a, b Child) int { return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind)) }
	slices.SortStableFunc(children, order)
	kept := children[:0]
	for _, child := range children {
		last := len(kept) - 1
		if last < 0 || order(kept[last], child) != 0 {
			kept = append(kept, child)
		} else if child.Irregular {
			kept[last].Irregular = true // both folders add to what is beneath
		}
	}
	return kept
}

// ChangedSince implements Browser.
func (r *Roots) ChangedSince(saltenv string, paths []string, then time.Time) bool {
	h := history{then: then, steady: map[string]bool{}}
	for _, root := range r.Folders(saltenv) {
		for _, name := range paths {
			if h.changed(filepath.Join(root, filepath.FromSlash(name)), 0) {
				return true
			}
		}
	}
	return false
}

// history judges paths by their change times, which no tool can set back.
type history struct {
	then   time.Time
	steady map[string]bool
}

func (h history) changed(name string, links int) bool {
	const mostLinks = 40
	if h.steady[name] {
		return false
	}
	parent := filepath.Dir(name)
	if links > mostLinks || parent != name && h.changed(parent, links) {
		return true
	}
	info, err := os.Lstat(name)
	if err != nil {
		return !isAbsent(err) // had it been removed, its folder would have changed
	}
	if !IdentityOf(info).settledAt(h.then) {
		return true
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, unread := os.Readlink(name)
		realParent, unresolved := filepath.EvalSymlinks(parent)
		if !filepath.IsAbs(target) {
			target = filepath.Join(realParent, target)
		}
		if unread != nil || unresolved != nil || h.changed(target, links+1) {
			return true
		}
	}
	h.steady[name] = true
	return false
}

// Children implements Browser. A layer that is no Browser makes every folder unlisted.
func (l Layers) Children(ctx context.Context, saltenv, dir string, limit int) ([]Child, error) {
	var all []Child
	for _, source := range l {
		browser, ok := source.(Browser)
		if !ok {
			return nil, ErrUnlisted
		}
		children, err := browser.Children(ctx, saltenv, dir, limit)
		if err != nil {
			return nil, err
		}
		all = append(all, children...)
	}
	return firstOfEach(all), nil
}

// ChangedSince implements Browser.
func (l Layers) ChangedSince(saltenv string, paths []string, then time.Time) bool {
	return slices.ContainsFunc(l, func(source Source) bool {
		browser, ok := source.(Browser)
		return !ok || browser.ChangedSince(saltenv, paths, then)
	})
}
