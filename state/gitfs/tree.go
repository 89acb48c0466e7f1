package gitfs

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"salt/state/files"
)

const (
	mostTrees = 256
	mostLinks = 40
	// largeTree is the number of paths past which a commit is extracted a folder at a time.
	largeTree = 5000
)

// node is one path of a commit.
type node struct {
	path, blob string
	mode       fs.FileMode
	size       int64
	link       string
}

// tree is the listing of one commit, sorted by path. It is never changed.
type tree struct {
	repository *repository
	nodes      []node
}

func (r *repository) tree(ctx context.Context, commit string) (*tree, error) {
	r.mu.Lock()
	t := r.trees[commit]
	r.mu.Unlock()
	if t != nil {
		return t, nil
	}
	out, err := r.git(ctx, nil, nil, "ls-tree", "-r", "-t", "-l", "-z", commit)
	if err != nil {
		return nil, err
	}
	t = &tree{repository: r, nodes: parseListing(out)}
	if err := t.readLinks(ctx); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.trees) >= mostTrees {
		clear(r.trees)
	}
	r.trees[commit] = t
	return t, nil
}

// parseListing leaves out submodules, and any name that could climb out of a folder.
func parseListing(listing string) (nodes []node) {
	modes := map[string]fs.FileMode{"040000": fs.ModeDir | 0o755, "100644": 0o644, "100664": 0o644, "100755": 0o755, "120000": fs.ModeSymlink}
	for record := range strings.SplitSeq(listing, "\x00") {
		about, name, _ := strings.Cut(record, "\t")
		clean, local := files.CleanPath(name)
		if fields := strings.Fields(about); len(fields) == 4 && modes[fields[0]] != 0 && local && clean == name {
			size, _ := strconv.ParseInt(fields[3], 10, 64) // a folder has none
			nodes = append(nodes, node{path: name, blob: fields[2], mode: modes[fields[0]], size: size})
		}
	}
	slices.SortFunc(nodes, func(a, b node) int { return strings.Compare(a.path, b.path) })
	return nodes
}

func (t *tree) readLinks(ctx context.Context) error {
	isLink := func(n node) bool { return n.mode == fs.ModeSymlink && n.size <= 4096 }
	if err := t.repository.extract(ctx, t.filter(isLink)); err != nil {
		return err
	}
	for i, n := range t.nodes {
		if isLink(n) {
			target, err := os.ReadFile(t.repository.blobPath(n))
			if t.nodes[i].link = string(target); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tree) filter(keep func(node) bool) []node {
	return slices.DeleteFunc(slices.Clone(t.nodes), func(n node) bool { return !keep(n) })
}

func (t *tree) search(name string) (int, bool) {
	return slices.BinarySearchFunc(t.nodes, name, func(n node, name string) int { return strings.Compare(n.path, name) })
}

// follow returns what a path leads to. A symlink is followed within the commit alone, never on this machine.
func (t *tree) follow(name string) (node, bool) {
	var found node
	parts, links := strings.Split(name, "/"), 0
	for dir := ""; len(parts) > 0; {
		at, ok := t.search(path.Join(dir, parts[0]))
		if !ok {
			return node{}, false
		}
		if found, parts = t.nodes[at], parts[1:]; found.mode != fs.ModeSymlink {
			dir = found.path
			continue
		}
		target, local := files.CleanPath(path.Join(dir, found.link))
		if links++; links > mostLinks || !local || found.link == "" || path.IsAbs(found.link) {
			return node{}, false
		}
		dir, parts = "", append(strings.Split(target, "/"), parts...)
	}
	return found, true
}

// mount serves the folder root of a commit at mountpoint. Both are "" or end in a slash.
// It is a Source for whichever saltenv is asked for; with a nil tree it is empty.
type mount struct {
	*tree
	root, mountpoint string
	ignore           files.Ignore
}

func (m mount) Envs(context.Context) ([]string, error) { return nil, nil }

func (m mount) entry(served string, n node) files.Entry {
	if n.mode.IsDir() {
		return files.Entry{Path: served, Kind: files.Dir, Mode: n.mode.Perm()}
	}
	return files.Entry{Path: served, Size: n.size, Mode: n.mode, Local: m.repository.blobPath(n)}
}

func (m mount) List(ctx context.Context, _, prefix string, hashes bool) (entries []files.Entry, err error) {
	if m.tree == nil {
		return nil, nil
	}
	for dir := path.Dir(m.mountpoint); dir != "."; dir = path.Dir(dir) {
		if strings.HasPrefix(dir, prefix) {
			entries = append(entries, files.Entry{Path: dir, Kind: files.Dir, Mode: 0o755})
		}
	}
	var contents []node
	var listedAt []int
	for _, n := range m.nodes {
		relative, inRoot := strings.CutPrefix(n.path, m.root)
		served := m.mountpoint + relative
		if !inRoot || !strings.HasPrefix(served, prefix) || m.ignore.Matches(served) {
			continue
		}
		if target, ok := m.follow(n.path); ok {
			entry := m.entry(served, target)
			if entry.Link = n.link; hashes && entry.Kind == files.File {
				contents, listedAt = append(contents, target), append(listedAt, len(entries))
			}
			entries = append(entries, entry)
		}
	}
	err = m.repository.extract(ctx, contents)
	for i := 0; i < len(contents) && err == nil; i++ {
		entries[listedAt[i]].Hash, err = m.repository.sum(contents[i])
	}
	files.SortEntries(entries)
	return entries, err
}

// find returns a served file, once its content is on disk.
func (m mount) find(ctx context.Context, saltenv, name string) (node, error) {
	served, local := files.CleanPath(name)
	relative, mounted := strings.CutPrefix(served, m.mountpoint)
	if m.tree == nil || !local || !mounted || m.ignore.Matches(served) {
		return node{}, files.NotFound(saltenv, name)
	}
	n, ok := m.follow(m.root + relative)
	if !ok || !n.mode.IsRegular() {
		return n, files.NotFound(saltenv, name)
	}
	return n, m.extractNear(ctx, n)
}

// extractNear puts a file's content on disk, and with it that of the small files which are likely to be wanted next.
func (m mount) extractNear(ctx context.Context, n node) error {
	if m.repository.extracted(n) {
		return nil
	}
	near := func(other node) bool { return strings.HasPrefix(other.path, m.root) }
	if len(m.nodes) > largeTree {
		near = func(other node) bool { return path.Dir(other.path) == path.Dir(n.path) }
	}
	nodes := m.filter(func(other node) bool {
		return other != n && other.mode.IsRegular() && other.size <= smallBlob && near(other)
	})
	return m.repository.extract(ctx, append(nodes[:min(len(nodes), largeTree)], n))
}

func (m mount) Stat(ctx context.Context, saltenv, name string) (files.Entry, error) {
	n, err := m.find(ctx, saltenv, name)
	if err != nil {
		return files.Entry{}, err
	}
	entry := m.entry(path.Clean(name), n)
	entry.Hash, err = m.repository.sum(n)
	return entry, err
}

func (m mount) Open(ctx context.Context, saltenv, name string) (io.ReadCloser, error) {
	n, err := m.find(ctx, saltenv, name)
	if err != nil {
		return nil, err
	}
	return os.Open(m.repository.blobPath(n))
}
