// Package grains gathers the facts about this machine.
//
// Core grains come in groups, each read on first use, from files and system calls
// alone: no child process and no metadata service. Custom grains override core
// ones, the grains file overrides both, and the config's "grains" override all.
// A Set is safe for concurrent use.
package grains

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"salt/state/regex"
	"salt/state/value"
	"salt/state/yaml"
)

// Set is a machine's grains. It implements function.GrainSource.
type Set struct {
	opts    *value.Dict
	file    string
	mu      sync.Mutex // orders replacements of current
	current atomic.Pointer[snapshot]
}

// group is the grains that one reading of the machine gives.
type group struct {
	names  string // every grain that gather may return, between spaces
	gather func() *value.Dict
}

// snapshot is the grains between two refreshes.
type snapshot struct {
	opts   *value.Dict
	groups []group
	custom *value.Dict
	file   func() (*value.Dict, error)
	all    func() *value.Dict
}

// New returns the grains of this machine under the config opts. It reads nothing yet.
func New(opts *value.Dict, confDir string) *Set {
	s := &Set{opts: opts, file: FilePath(confDir)}
	s.current.Store(s.snapshot(nil))
	return s
}

func (s *Set) snapshot(custom *value.Dict) *snapshot {
	shot := &snapshot{opts: s.opts, custom: custom, groups: coreGroups(s.opts)}
	for i, g := range shot.groups {
		shot.groups[i].gather = sync.OnceValue(g.gather)
	}
	shot.file = sync.OnceValues(func() (*value.Dict, error) { return ReadFile(s.file) })
	shot.all = sync.OnceValue(shot.gatherAll)
	return shot
}

// Grain returns one top-level grain, and gathers only the group that holds it.
func (s *Set) Grain(name string) (value.Value, bool) { return s.current.Load().grain(name) }

// All returns every grain.
func (s *Set) All() *value.Dict { return s.current.Load().all() }

// Fault says why the grains file is being passed over, or is nil.
func (s *Set) Fault() error {
	_, err := s.current.Load().file()
	return err
}

// Refresh forgets what was gathered. If the grains file has become unreadable, it fails and the old grains stand.
func (s *Set) Refresh(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.snapshot(s.current.Load().custom)
	if _, err := next.file(); err != nil {
		return err
	}
	s.current.Store(next)
	return nil
}

// SetCustom replaces the custom grains, which it keeps.
func (s *Set) SetCustom(custom *value.Dict) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := *s.current.Load()
	next.custom = custom
	next.all = sync.OnceValue(next.gatherAll)
	s.current.Store(&next)
}

// Lacking returns those of the given grains that are not built in, and that grains_blacklist allows.
func (s *Set) Lacking(given *value.Dict) *value.Dict {
	shot, lacking := s.current.Load(), value.NewDict()
	for key, grain := range given.All() {
		name := value.Str(key)
		builtIn := slices.ContainsFunc(shot.groups, func(g group) bool { return strings.Contains(g.names, " "+name+" ") })
		if !builtIn && !shot.blacklisted(name) {
			lacking.Set(key, grain)
		}
	}
	return lacking
}

func (s *snapshot) blacklisted(name string) bool {
	return slices.ContainsFunc(value.Listify(s.opts.Get("grains_blacklist")), func(pattern value.Value) bool {
		return regex.GlobOrFull(value.Str(pattern), name)
	})
}

// layers returns what overrides the core grains, the weakest first.
func (s *snapshot) layers() []*value.Dict {
	file, _ := s.file()
	return []*value.Dict{s.custom, file, s.opts.Dict("grains")}
}

func (s *snapshot) grain(name string) (value.Value, bool) {
	var found value.Value
	var ok bool
	deep := value.Truthy(s.opts.Get("grains_deep_merge"))
	layers := s.layers()
	if deep || !slices.ContainsFunc(layers, func(d *value.Dict) bool { return d.Has(name) }) {
		found, ok = s.core(name)
	}
	for _, layer := range layers {
		if v, has := layer.Lookup(name); has {
			under, isDict := found.(*value.Dict)
			if over, both := v.(*value.Dict); deep && isDict && both {
				v = value.Merge(under.Clone(), over.Clone(), false)
			}
			found, ok = v, true
		}
	}
	return found, ok
}

func (s *snapshot) core(name string) (value.Value, bool) {
	if s.blacklisted(name) {
		return nil, false
	}
	word := " " + name + " "
	for _, g := range s.groups {
		if strings.Contains(g.names, word) {
			return g.gather().Lookup(name)
		}
	}
	return nil, false
}

// gatherBackwards meets gatherAll halfway, since most of the time goes in system calls.
func (s *snapshot) gatherBackwards() {
	defer func() { _ = recover() }() // a group that panics does so again for gatherAll, in its job
	for _, g := range slices.Backward(s.groups) {
		for name := range strings.FieldsSeq(g.names) {
			if _, found := s.grain(name); found {
				break
			}
		}
	}
}

func (s *snapshot) gatherAll() *value.Dict {
	go s.gatherBackwards()
	all := value.NewDict()
	add := func(name string) {
		if v, ok := s.grain(name); ok {
			all.Set(name, v)
		}
	}
	for _, g := range s.groups {
		for name := range strings.FieldsSeq(g.names) {
			add(name)
		}
	}
	for _, layer := range s.layers() {
		for key, v := range layer.All() {
			if name, isText := key.(string); isText {
				add(name)
			} else {
				all.Set(key, v)
			}
		}
	}
	return all
}

// FilePath is where the grains file of a config folder lies.
func FilePath(confDir string) string { return filepath.Join(confDir, "grains") }

// ReadFile reads a grains file. A missing one is empty.
func ReadFile(path string) (*value.Dict, error) { return yaml.ReadMapping("grains", path) }
