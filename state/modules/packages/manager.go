// Package packages is the pkg module, for apt, dnf or yum, zypper, apk, pacman and winrepo,
// and for the states over a tree's own pkg functions.
//
// A job reads the package database again only when that has changed, and
// refreshes the lists of available packages once, unless it is told to or the
// repositories change. Changes take turns, and wait for another program's lock.
package packages

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"salt/state/function"
	"salt/state/platform"
	"salt/state/value"
)

// knowledge is what a job remembers between states.
type knowledge struct {
	mu        sync.Mutex
	inventory *inventory
	readAt    string // the database's stamp
	freshAt   string // the repositories' stamp at the last refresh
}

// session is one function's or state's use of the manager.
type session struct {
	manager
	can   abilities
	env   *function.Env
	known *knowledge
	// layer tells a tree's own functions from ours. Theirs may call ours, so each has its own memory and turn.
	layer layer
}

type layer int

const (
	builtIn layer = iota
	overlaid
)

type (
	knowledgeKey layer
	turnKey      layer
)

func newSession(env *function.Env, m manager, l layer) session {
	known, _ := function.Remember(env.Memo, knowledgeKey(l), func() (*knowledge, error) { return &knowledge{}, nil })
	return session{manager: m, can: m.abilities(), env: env, known: known, layer: l}
}

func open(env *function.Env) (session, error) {
	m, err := managerOf(env)
	if err != nil {
		return session{}, err
	}
	return newSession(env, m, builtIn), nil
}

// openForState is open, with the tree's own functions in place of ours.
func openForState(ctx context.Context, env *function.Env) (session, error) {
	s, err := open(env)
	provider := env.Provider("pkg")
	if !provider.Has(customFunctions()...) {
		return s, err
	}
	if err != nil || env.Opts.Dict("providers").Has("pkg") && provider.BuiltIn() == "" && provider.Has("list_pkgs") {
		s.manager = unmanaged{errors.New("this tree's own pkg module lacks a function that the state needs")}
	}
	return newSession(env, newCustom(ctx, s.manager, provider), overlaid), nil
}

// planned opens a session for a state.
func planned[A any](
	plan func(context.Context, session, A) (function.Plan, error),
) func(context.Context, *function.Env, A) (function.Plan, error) {
	return func(ctx context.Context, env *function.Env, a A) (function.Plan, error) {
		s, err := openForState(ctx, env)
		if err != nil {
			return function.Plan{}, err
		}
		return plan(ctx, s, a)
	}
}

// with opens a session for a function.
func with[A, R any](run func(context.Context, session, A) (R, error)) func(context.Context, *function.Env, A) (R, error) {
	return func(ctx context.Context, env *function.Env, a A) (none R, _ error) {
		s, err := open(env)
		if err != nil {
			return none, err
		}
		return run(ctx, s, a)
	}
}

// stamp differs whenever one of the files does.
func stamp(globs []string) string {
	text := []byte("files:")
	for _, glob := range globs {
		paths, _ := filepath.Glob(glob)
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.Size() > 0 {
				text = fmt.Appendf(text, " %s %d %d", path, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	return string(text)
}

func (s session) inventory(ctx context.Context) (*inventory, error) {
	s.known.mu.Lock()
	defer s.known.mu.Unlock()
	if now := stamp(s.can.database); now != s.known.readAt || s.can.database == nil {
		have, err := s.read(ctx)
		if err != nil {
			return nil, err
		}
		s.known.inventory, s.known.readAt = have, now
	}
	return s.known.inventory, nil
}

// freshen refreshes the lists if wanted says so, or if it is nil and this job has not done so for these repositories.
// It returns nil if it did not.
func (s session) freshen(ctx context.Context, wanted *bool, o repoOptions) (*value.Dict, error) {
	s.known.mu.Lock()
	defer s.known.mu.Unlock()
	now := stamp(s.can.repositories)
	if s.env.Inert || wanted != nil && !*wanted || wanted == nil && now == s.known.freshAt {
		return nil, nil
	}
	report, err := s.refresh(ctx, o)
	if err == nil {
		s.known.freshAt = now
	}
	return report, err
}

// Refresh updates the lists of available packages, and counts as the job's one refresh.
func Refresh(ctx context.Context, env *function.Env) error {
	s, err := openForState(ctx, env)
	if err == nil {
		_, err = s.freshen(ctx, new(true), repoOptions{})
	}
	return err
}

// busy reports whether another program is known to be changing the database.
func (s session) busy() bool { return slices.ContainsFunc(s.can.locks, platform.RecordLocked) }

// transact runs work in its turn. It returns the database before and after, also if work failed.
func (s session) transact(ctx context.Context, work func(have *inventory) error) (before, after *inventory, err error) {
	turn, _ := function.Remember(&s.env.Shared, turnKey(s.layer), func() (chan struct{}, error) {
		return make(chan struct{}, 1), nil
	})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return &inventory{}, &inventory{}, context.Cause(ctx)
	}
	// What another program is installing must not be reported as this change.
	if err = patiently(ctx, s.env, s.busy); err == nil {
		before, err = s.inventory(ctx)
	}
	if err != nil {
		return &inventory{}, &inventory{}, err
	}
	failure := work(before)
	s.known.mu.Lock()
	s.known.readAt = ""
	s.known.mu.Unlock()
	if after, err = s.inventory(context.WithoutCancel(ctx)); err != nil {
		after = before
	}
	return before, after, errors.Join(failure, err)
}

// TrustRepository has zypper fetch one repository's lists, and trust the key that comes with them.
func TrustRepository(ctx context.Context, env *function.Env, name string) error {
	_, err := zypper{rpm{env}}.refresh(ctx, repoOptions{FromRepo: name, ImportKeys: true})
	return err
}
