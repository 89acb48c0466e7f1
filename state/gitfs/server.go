// Package gitfs assembles the file server from fileserver_backend, and serves
// states and pillar from git repositories through the system's git.
//
// A job sees one commit of each remote from its first request to its last. An
// unreachable remote keeps its last good copy, and the log says why. Nothing is
// checked out, so no symlink in a repository can lead to a file of this machine.
// The only lock is a flock, and what a killed git left behind is cleared under it.
package gitfs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"salt/state/files"
	"salt/state/function"
	"salt/state/value"
)

// Server is a files.Source of all the configured backends.
// Unless Keep is running, a remote is fetched when it is used and its update interval has passed.
type Server struct {
	host     *function.Host
	backends []func() files.Source
	kept     atomic.Bool
	warned   sync.Map

	mu           sync.Mutex
	repositories map[string]*repository
	views, older map[string]files.Source
}

// NewServer reads host's config, and does no I/O.
func NewServer(host *function.Host) (*Server, error) {
	s := &Server{host: host, repositories: map[string]*repository{}}
	backends := value.Listify(host.Opts.Get("fileserver_backend"))
	if backends == nil {
		backends = []value.Value{"roots"}
	}
	for _, backend := range value.Texts(backends) {
		var err error
		switch backend {
		case "roots":
			var roots *files.Roots
			roots, err = files.NewRoots(host.Opts.Dict("file_roots"), host.Opts)
			s.backends = append(s.backends, func() files.Source { return roots })
		case "gitfs", "git":
			err = s.addRemotes()
		default:
			s.warnOnce("fileserver_backend '" + backend + "' is not supported, and serves nothing; use roots or gitfs")
		}
		if err != nil {
			return nil, fmt.Errorf("in the config: %w", err)
		}
	}
	for _, entry := range value.Listify(host.Opts.Get("ext_pillar")) {
		kinds, _ := entry.(*value.Dict)
		if _, err := s.pillarRemotes(kinds.Get("git")); err != nil {
			return nil, fmt.Errorf("in the config: %w", err)
		}
	}
	return s, nil
}

func (s *Server) addRemotes() error {
	ignore, err := files.NewIgnore(s.host.Opts)
	if err != nil {
		return err
	}
	for _, item := range value.Listify(s.host.Opts.Get("gitfs_remotes")) {
		url, o, err := s.parseRemote(item, "gitfs_")
		r := &remote{options: o, ignore: ignore}
		if err == nil {
			r.mappings, err = parseMappings(s.host.Opts.Get("gitfs_saltenv"), o.Saltenvs)
		}
		if err != nil {
			return fmt.Errorf("gitfs_remotes: %s: %w", files.RedactURL(url), err)
		}
		r.repository = s.repository(url, o)
		s.backends = append(s.backends, func() files.Source { return &view{remote: r} })
	}
	return nil
}

// repository returns the one copy that all remotes which fetch alike share.
func (s *Server) repository(url string, o options) *repository {
	key := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, url, o.Refspecs, o.VerifySSL)))[:32]
	s.mu.Lock()
	defer s.mu.Unlock()
	r, interval := s.repositories[key], max(o.Interval, time.Second)
	if r == nil {
		r = &repository{
			server: s, url: url, dir: filepath.Join(s.host.CacheDir, "git", key), insecure: !o.VerifySSL, refspecs: o.Refspecs, interval: interval,
			turn: make(chan struct{}, 1), trees: map[string]*tree{}, sums: map[string]string{},
		}
		s.repositories[key] = r
	} else if interval < r.interval {
		r.interval = interval // only while NewServer reads the config
	}
	return r
}

func (s *Server) all() []*repository {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.repositories))
}

func always() bool { return true }

// Update fetches every remote now, those of the pillar too.
func (s *Server) Update(ctx context.Context) error {
	repositories := s.all()
	faults := make([]error, len(repositories))
	var fetching sync.WaitGroup
	for i, r := range repositories {
		fetching.Go(func() { faults[i] = r.update(ctx, always) })
	}
	fetching.Wait()
	s.complain(ctx, errors.Join(faults...))
	return errors.Join(faults...)
}

// Keep fetches each remote at its update interval until ctx ends, so that no request waits for a fetch but the very first.
func (s *Server) Keep(ctx context.Context) {
	s.kept.Store(true)
	var keeping sync.WaitGroup
	for _, r := range s.all() {
		keeping.Go(func() {
			for ctx.Err() == nil {
				s.complain(ctx, r.update(ctx, always))
				select {
				case <-ctx.Done():
				case <-time.After(r.interval):
				}
			}
		})
	}
	keeping.Wait()
}

func (s *Server) complain(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		s.host.Log.Error(err.Error())
	}
}

func (s *Server) warnOnce(text string) {
	if _, said := s.warned.LoadOrStore(text, true); !said {
		s.host.Log.Warn(text)
	}
}

func (s *Server) announce(ctx context.Context, r *repository) {
	if value.Truthy(s.host.Opts.Get("fileserver_events")) {
		s.complain(ctx, s.host.Events.Fire(ctx, "salt/fileserver/gitfs/update", value.NewDict("backend", "gitfs", "changed", true, "remote", r.String())))
	}
}

// Pin implements files.Pinner.
func (s *Server) Pin() files.Source {
	if len(s.backends) == 1 {
		return s.backends[0]()
	}
	layers := make(files.Layers, len(s.backends))
	for i, backend := range s.backends {
		layers[i] = backend()
	}
	return layers
}

// mostViews bounds the views that are remembered; one is dropped only after so many others were used since.
const mostViews = 20_000

// View is Pin for a job on another machine, whose every request carries the same key.
func (s *Server) View(key string) files.Source {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.repositories) == 0 {
		return s.Pin()
	}
	source := s.views[key]
	if source == nil {
		if source = s.older[key]; source == nil {
			source = s.Pin()
		}
		if s.views == nil || len(s.views) >= mostViews {
			s.views, s.older = map[string]files.Source{}, s.views
		}
		s.views[key] = source
	}
	return source
}

// Envs implements files.Source.
func (s *Server) Envs(ctx context.Context) ([]string, error) { return s.Pin().Envs(ctx) }

// List implements files.Source.
func (s *Server) List(ctx context.Context, saltenv, prefix string, hashes bool) ([]files.Entry, error) {
	return s.Pin().List(ctx, saltenv, prefix, hashes)
}

// Stat implements files.Source.
func (s *Server) Stat(ctx context.Context, saltenv, path string) (files.Entry, error) {
	return s.Pin().Stat(ctx, saltenv, path)
}

// Open implements files.Source.
func (s *Server) Open(ctx context.Context, saltenv, path string) (io.ReadCloser, error) {
	return s.Pin().Open(ctx, saltenv, path)
}
