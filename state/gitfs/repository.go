package gitfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"salt/state/files"
	"salt/state/proc"
	"salt/state/store"
)

const (
	fetchTimeout = 10 * time.Minute
	branchPrefix = "refs/remotes/origin/"
	tagPrefix    = "refs/tags/"
)

// refs maps each ref's full name to its commit. It is never changed.
type refs map[string]string

// repository is our bare copy of one remote.
type repository struct {
	server   *Server
	url, dir string
	insecure bool
	refspecs []string
	interval time.Duration

	current atomic.Pointer[refs]
	turn    chan struct{} // held while updating
	tried   atomic.Int64  // when the last update ended

	mu    sync.Mutex
	trees map[string]*tree
	sums  map[string]string // by blob

	extracting sync.Mutex
}

func (r *repository) String() string { return files.RedactURL(r.url) }

func (r *repository) gitDir() string { return filepath.Join(r.dir, "git") }

func (r *repository) git(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) (string, error) {
	command := proc.Command{
		// A collection that went on in the background would outlive our lock.
		Argv: append([]string{"git", "--git-dir=" + r.gitDir(), "-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false"}, args...),
		Dir:  r.dir, Stdin: stdin, Stdout: stdout, Timeout: fetchTimeout, Env: []string{"LC_ALL=C", "GIT_TERMINAL_PROMPT=0"},
	}
	if r.insecure {
		command.Env = append(command.Env, "GIT_SSL_NO_VERIFY=1")
	}
	result, err := proc.Context{Environ: r.server.host.Environ, Log: r.server.host.Log}.Check(ctx, command)
	if err != nil && ctx.Err() == nil {
		err = errors.New(files.RedactURL(err.Error()))
	}
	return result.Stdout, err
}

// refs returns the refs to serve, or nil if the remote has never been fetched.
func (r *repository) refs(ctx context.Context) (refs, error) {
	if r.current.Load() == nil && r.server.kept.Load() {
		// After a restart the last copy is served at once, however slow the remote.
		if found, err := r.readRefs(ctx); err == nil && len(found) > 0 {
			r.current.CompareAndSwap(nil, &found)
		}
	}
	stale := func() bool {
		due := time.Since(time.Unix(0, r.tried.Load())) > r.interval
		return due && (!r.server.kept.Load() || r.current.Load() == nil)
	}
	if stale() {
		r.server.complain(ctx, r.update(ctx, stale))
	}
	if found := r.current.Load(); found != nil {
		return *found, nil
	}
	return nil, context.Cause(ctx)
}

func (r *repository) readRefs(ctx context.Context) (refs, error) {
	out, err := r.git(ctx, nil, nil, "for-each-ref", "--format=%(refname) %(objectname) %(*objectname)")
	found := refs{}
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) > 1 {
			found[fields[0]] = fields[len(fields)-1]
		}
	}
	return found, err
}

// update fetches, if that is still wanted once it is its turn. Whatever happens, what is served changes in one step.
func (r *repository) update(ctx context.Context, wanted func() bool) error {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if !wanted() {
		return nil
	}
	failure := r.fetch(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	defer func() { r.tried.Store(time.Now().UnixNano()) }()
	old := r.current.Load()
	if found, err := r.readRefs(ctx); err == nil && (failure == nil || old == nil && len(found) > 0) {
		if r.current.Store(&found); old == nil || !maps.Equal(*old, found) {
			r.server.announce(ctx, r)
			r.prune()
		}
	} else if failure == nil {
		failure = err
	}
	if failure != nil && r.current.Load() != nil {
		return fmt.Errorf("cannot fetch %s, so its last good copy is still served: %w", r, failure)
	} else if failure != nil {
		return fmt.Errorf("cannot fetch %s, and there is no copy of it yet: %w", r, failure)
	}
	return nil
}

func (r *repository) fetch(ctx context.Context) error {
	if err := store.OwnDir(r.dir, 0o700); err != nil {
		return err
	}
	lock, err := r.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	r.removeStaleLocks()
	if r.isEmpty(ctx) {
		_ = os.RemoveAll(r.gitDir()) // if it stays, git says what is wrong with it
	}
	if _, err := os.Stat(filepath.Join(r.gitDir(), "objects", "pack")); err != nil {
		if err := r.create(ctx); err != nil {
			return err
		}
	}
	_, err = r.git(ctx, nil, nil, append([]string{"fetch", "--quiet", "--prune", "--no-tags", "--", r.url}, r.refspecs...)...)
	return err
}

// create makes the copy, with the remote's kind of hash: git cannot fetch across the two.
func (r *repository) create(ctx context.Context) error {
	listing, err := r.git(ctx, nil, nil, "ls-remote", "--", r.url)
	if err != nil {
		return err
	}
	args := []string{"init", "--quiet", "--bare", "--template="}
	const sha256Digits = 64
	if strings.IndexByte(listing, '\t') == sha256Digits {
		args = append(args, "--object-format=sha256")
	}
	_, err = r.git(ctx, nil, nil, args...)
	return err
}

// isEmpty reports a copy that has fetched nothing, which may have been made for the wrong kind of hash.
func (r *repository) isEmpty(ctx context.Context) bool {
	if r.current.Load() != nil && len(*r.current.Load()) > 0 {
		return false
	}
	found, err := r.readRefs(ctx)
	return err == nil && len(found) == 0
}

// lock waits for any other process that is fetching into the same copy.
func (r *repository) lock(ctx context.Context) (*store.Lock, error) {
	for {
		if lock, err := store.TryLock(filepath.Join(r.dir, "lock")); !errors.Is(err, store.ErrLocked) {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// removeStaleLocks clears what a killed git left; under our own lock no other is at work.
func (r *repository) removeStaleLocks() {
	_ = filepath.WalkDir(r.gitDir(), func(path string, entry fs.DirEntry, err error) error { // git reports what stays in its way
		if err == nil && path == filepath.Join(r.gitDir(), "objects") {
			return fs.SkipDir
		} else if err == nil && !entry.IsDir() && strings.HasSuffix(path, ".lock") {
			return os.Remove(path)
		}
		return nil
	})
}

// resolve returns the commit of a branch, a tag or a hash, trying the kinds in order; "" if there is none.
func (r *repository) resolve(ctx context.Context, known refs, name string, kinds []string) string {
	for _, kind := range kinds {
		commit := known[map[string]string{"branch": branchPrefix, "tag": tagPrefix}[kind]+name]
		if kind == "sha" && known != nil && len(name) >= 7 && strings.Trim(name, "0123456789abcdef") == "" {
			commit, _ = r.git(ctx, nil, nil, "rev-parse", "--verify", "--quiet", name+"^{commit}") // it fails for an unknown hash
		}
		if commit != "" {
			return strings.TrimSpace(commit)
		}
	}
	return ""
}
