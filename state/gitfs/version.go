package gitfs

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"salt/state/files"
)

// At returns one saltenv as it was at a version that At returned before, here or on a master with
// the same remotes, or else as it is in the view of this key. The version is "" if no git is served.
// It names commits, so the caller must not take it from a peer on trust.
func (s *Server) At(ctx context.Context, key, saltenv, version string) (files.Browser, string, error) {
	pinned := s.Pin()
	if version == "" {
		pinned = s.View(key)
	}
	layers, ok := pinned.(files.Layers)
	if !ok {
		layers = files.Layers{pinned}
	}
	layers = slices.Clone(layers)
	var commits []string
	earlier := strings.Fields(version)
	for i, layer := range layers {
		v, isGit := layer.(*view)
		if !isGit {
			continue
		}
		commit, err := v.commitAt(ctx, saltenv, earlier, len(commits))
		if err != nil {
			return nil, "", err
		}
		if layers[i], err = v.mountCommit(ctx, saltenv, commit); err != nil {
			return nil, "", err
		}
		commits = append(commits, v.label()+commit)
	}
	return layers, strings.Join(commits, " "), nil
}

func (v *view) label() string { return filepath.Base(v.repository.dir)[:8] + ":" }

// commitAt returns this remote's commit, which stands at place among those of an earlier version if there is one.
func (v *view) commitAt(ctx context.Context, saltenv string, earlier []string, place int) (string, error) {
	if len(earlier) == 0 {
		return v.commit(ctx, saltenv)
	}
	if place >= len(earlier) || !strings.HasPrefix(earlier[place], v.label()) {
		return "", fmt.Errorf("gitfs_remotes: %w", files.ErrGone)
	}
	commit := strings.TrimPrefix(earlier[place], v.label())
	if commit == "" || !v.exposes(saltenv) {
		return "", nil
	}
	lacking := func() bool {
		_, err := v.repository.tree(ctx, commit)
		return err != nil
	}
	// Another master may have fetched it before this one.
	if lacking() && (v.repository.update(ctx, lacking) != nil || lacking()) {
		return "", fmt.Errorf("commit %.12s of %s: %w", commit, v.repository, files.ErrGone)
	}
	return commit, nil
}

// ChangedSince implements files.Browser: a commit never changes.
func (m mount) ChangedSince(string, []string, time.Time) bool { return false }

// Children implements files.Browser.
func (m mount) Children(ctx context.Context, _, dir string, limit int) ([]files.Child, error) {
	if m.tree == nil {
		return nil, nil
	}
	served := strings.TrimPrefix(dir+"/", "/")
	if below, above := strings.CutPrefix(m.mountpoint, served); above && below != "" {
		name, _, _ := strings.Cut(below, "/")
		return []files.Child{{Name: name, Kind: files.Dir, Mode: 0o755}}, nil
	}
	relative, mounted := strings.CutPrefix(served, m.mountpoint)
	if !mounted {
		return nil, nil
	}
	nodes, err := m.nodesIn(m.root+relative, limit)
	if err != nil {
		return nil, err
	}
	var children []files.Child
	for _, n := range nodes {
		child, served, err := m.child(ctx, served, n)
		if err != nil {
			return nil, err
		}
		if served {
			children = append(children, child)
		}
	}
	return children, nil
}

// nodesIn returns what lies directly in a folder, which is "" or ends in a slash.
func (t *tree) nodesIn(dir string, limit int) (nodes []node, err error) {
	if dir != "" {
		folder, ok := t.follow(strings.TrimSuffix(dir, "/"))
		if !ok || !folder.mode.IsDir() {
			return nil, nil
		}
		dir = folder.path + "/"
	}
	at, _ := t.search(dir)
	for at < len(t.nodes) && strings.HasPrefix(t.nodes[at].path, dir) {
		name, _, deeper := strings.Cut(t.nodes[at].path[len(dir):], "/")
		if deeper {
			at, _ = t.search(dir + name + string('/'+1))
			continue
		}
		if len(nodes) == limit {
			return nil, files.ErrUnlisted
		}
		nodes, at = append(nodes, t.nodes[at]), at+1
	}
	return nodes, nil
}

func (m mount) child(ctx context.Context, dir string, n node) (child files.Child, served bool, err error) {
	child.Name = path.Base(n.path)
	target, ok := m.follow(n.path)
	ignored := m.ignore.Matches(dir + child.Name)
	if !ok || ignored && !target.mode.IsDir() {
		return child, false, nil
	}
	entry := m.entry("", target)
	child.Kind, child.Size, child.Mode, child.Irregular = entry.Kind, entry.Size, entry.Mode, ignored || n.link != ""
	if entry.Kind == files.File && entry.Size <= files.MaxHashedChild {
		if err := m.extractNear(ctx, target); err != nil {
			return child, false, err
		}
		child.Hash, err = m.repository.sum(target)
	}
	return child, true, err
}
