package gitfs

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"sync"

	"salt/state/files"
)

// remote is one item of gitfs_remotes.
type remote struct {
	options
	repository *repository
	mappings   map[string]mapping
	ignore     files.Ignore
}

func (r *remote) exposes(saltenv string) bool {
	return !r.Denied.match(saltenv) && (len(r.Allowed) == 0 || r.Allowed.match(saltenv))
}

// refFor returns the branch, tag or hash that a saltenv stands for, or "".
func (r *remote) refFor(saltenv string) string {
	if ref := cmp.Or(r.AllEnvs, r.mappings[saltenv].Ref); ref != "" {
		return ref
	} else if saltenv == "base" {
		return r.Base
	} else if r.NoMapping {
		return ""
	}
	return saltenv
}

// view is a remote as it was when the view was first used.
type view struct {
	*remote

	mu      sync.Mutex
	pinned  bool
	known   refs
	commits map[string]string // by saltenv
}

func (v *view) refsLocked(ctx context.Context) (_ refs, err error) {
	if !v.pinned {
		v.known, err = v.repository.refs(ctx)
		v.pinned, v.commits = err == nil, map[string]string{}
	}
	return v.known, err
}

func (v *view) Envs(ctx context.Context) ([]string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	known, err := v.refsLocked(ctx)
	var envs, mapped []string
	for saltenv := range v.mappings {
		envs = append(envs, saltenv)
	}
	envs = slices.DeleteFunc(append(envs, "base"), func(saltenv string) bool {
		mapped = append(mapped, v.refFor(saltenv))
		return v.repository.resolve(ctx, known, v.refFor(saltenv), v.RefTypes) == ""
	})
	for ref := range known {
		for kind, prefix := range map[string]string{"branch": branchPrefix, "tag": tagPrefix} {
			if name, ok := strings.CutPrefix(ref, prefix); ok && !v.NoMapping && slices.Contains(v.RefTypes, kind) && !slices.Contains(mapped, name) {
				envs = append(envs, name)
			}
		}
	}
	slices.Sort(envs)
	return slices.DeleteFunc(slices.Compact(envs), func(saltenv string) bool { return !v.exposes(saltenv) }), err
}

// commit returns what a saltenv is served from, or "".
func (v *view) commit(ctx context.Context, saltenv string) (string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	known, err := v.refsLocked(ctx)
	commit, ref := v.commits[saltenv], v.refFor(saltenv)
	if commit != "" || err != nil || ref == "" || !v.exposes(saltenv) {
		return commit, err
	}
	if commit = v.repository.resolve(ctx, known, ref, v.RefTypes); commit == "" && v.Fallback != "" {
		commit = v.repository.resolve(ctx, known, v.Fallback, v.RefTypes)
	}
	if commit == "" && saltenv == "base" && known != nil {
		v.repository.server.warnOnce(v.repository.String() + " has no '" + ref + "', so it adds nothing to the base saltenv; set gitfs_base to its main branch")
	}
	const mostSaltenvs = 8 // a peer chooses the names
	if commit != "" && len(v.commits) < mostSaltenvs && files.ValidSaltenv(saltenv) && len(saltenv) < 256 {
		v.commits[saltenv] = commit
	}
	return commit, context.Cause(ctx)
}

func (v *view) mount(ctx context.Context, saltenv string) (m mount, err error) {
	commit, err := v.commit(ctx, saltenv)
	if err != nil {
		return m, err
	}
	return v.mountCommit(ctx, saltenv, commit)
}

func (v *view) mountCommit(ctx context.Context, saltenv, commit string) (m mount, err error) {
	if commit == "" {
		return m, nil
	}
	own := v.mappings[saltenv]
	m = mount{root: string(*cmp.Or(own.Root, &v.Root)), mountpoint: string(*cmp.Or(own.Mountpoint, &v.Mountpoint)), ignore: v.ignore}
	m.tree, err = v.repository.tree(ctx, commit)
	return m, err
}

func (v *view) List(ctx context.Context, saltenv, prefix string, hashes bool) ([]files.Entry, error) {
	m, err := v.mount(ctx, saltenv)
	if err != nil {
		return nil, err
	}
	return m.List(ctx, saltenv, prefix, hashes)
}

func (v *view) Stat(ctx context.Context, saltenv, path string) (files.Entry, error) {
	m, err := v.mount(ctx, saltenv)
	if err != nil {
		return files.Entry{}, err
	}
	return m.Stat(ctx, saltenv, path)
}

func (v *view) Open(ctx context.Context, saltenv, path string) (io.ReadCloser, error) {
	m, err := v.mount(ctx, saltenv)
	if err != nil {
		return nil, err
	}
	return m.Open(ctx, saltenv, path)
}
