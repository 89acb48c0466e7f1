// Package packages is the pkg module, for apt and for dnf or yum.
//
// A job reads the package database again only when that has changed, and
// refreshes the lists of available packages once, unless it is told to or the
// repositories change. Changes take turns, and wait for another program's lock.
package packages

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"salt/state/function"
	"salt/state/modules/service"
	"salt/state/proc"
	"salt/state/value"
)

// manager is a system's package tools.
type manager interface {
	// watched returns globs of the files that change with the database, and with the repositories.
	watched() (database, repositories []string)
	read(ctx context.Context) (*inventory, error)
	// busy reports whether another program is known to be changing the database.
	busy() bool
	compare(a, b string) int
	// normalize drops an architecture that goes without saying.
	normalize(name string) string

	refresh(ctx context.Context, o repoOptions) (*value.Dict, error)
	// candidates returns the version that installing each name would choose.
	candidates(ctx context.Context, names []string, o repoOptions) (map[string]string, error)
	available(ctx context.Context, names []string, o repoOptions) (map[string][]string, error)
	upgrades(ctx context.Context, o upgradeOptions) (map[string]string, error)
	versionOfFile(ctx context.Context, path string) (string, error)
	owner(ctx context.Context, path string) (string, error)

	install(ctx context.Context, targets []target, have *inventory, o installOptions) error
	remove(ctx context.Context, targets []target, purge bool) error
	upgrade(ctx context.Context, names []string, o upgradeOptions) error
	autoremove(ctx context.Context, purge bool) error

	holds(ctx context.Context, have *inventory) ([]string, error)
	// setHold returns the word by which Salt reports a package that is not held.
	setHold(ctx context.Context, names []string, hold bool) (free string, err error)
}

// inventory is the package database. It never changes once read.
type inventory struct {
	installed versions
	leftover  versions // removed but for their config files
	broken    versions // on disk, but not or only partly set up
	held      []string
}

// onDisk returns the packages that removing would take files from.
func (have *inventory) onDisk() versions {
	all := versions{}
	maps.Copy(all, have.installed)
	maps.Copy(all, have.broken)
	return all
}

// versions holds each package's versions, oldest first.
type versions map[string][]string

func (v versions) text(name string) string { return strings.Join(v[name], ",") }

func (v versions) changesTo(after versions) *value.Dict {
	changes := value.NewDict()
	for _, name := range slices.Sorted(func(yield func(string) bool) {
		maps.Keys(v)(yield)
		maps.Keys(after)(yield)
	}) {
		if !slices.Equal(v[name], after[name]) {
			changes.Set(name, change(v.text(name), after.text(name)))
		}
	}
	return changes
}

func change(before, after string) *value.Dict { return value.NewDict("old", before, "new", after) }

// System names the tools that manage the machine's packages.
type System int

// The systems.
const (
	Apt System = iota
	Dnf
)

// SystemOf chooses by the config's providers, or else by the os_family grain.
func SystemOf(env *function.Env) (System, error) {
	choice := env.Opts.Dict("providers").Text("pkg")
	if choice == "" {
		choice = env.GrainText("os_family")
	}
	switch choice {
	case "Debian", "aptpkg":
		return Apt, nil
	case "RedHat", "yumpkg":
		return Dnf, nil
	}
	return 0, fmt.Errorf("packages are managed with apt, dnf and yum alone, so not on %s", choice)
}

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
	env   *function.Env
	known *knowledge
}

func open(env *function.Env) (session, error) {
	system, err := SystemOf(env)
	if err != nil {
		return session{}, err
	}
	s := session{manager: apt{env}, env: env, known: function.Instance[knowledge](env.Memo)}
	if system == Dnf {
		s.manager = dnf{env}
	}
	return s, nil
}

// with opens a session for a function or a state.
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
	database, _ := s.watched()
	if now := stamp(database); now != s.known.readAt {
		have, err := s.read(ctx)
		if err != nil {
			return nil, err
		}
		s.known.inventory, s.known.readAt = have, now
	}
	return s.known.inventory, nil
}

// freshen refreshes the lists if wanted says so, or if it is nil and this job has not done so for these repositories.
func (s session) freshen(ctx context.Context, wanted *bool, o repoOptions) (*value.Dict, error) {
	s.known.mu.Lock()
	defer s.known.mu.Unlock()
	_, repositories := s.watched()
	now := stamp(repositories)
	if s.env.Inert || wanted != nil && !*wanted || wanted == nil && now == s.known.freshAt {
		return value.NewDict(), nil
	}
	report, err := s.refresh(ctx, o)
	if err == nil {
		s.known.freshAt = now
	}
	return report, err
}

// Refresh updates the lists of available packages, and counts as the job's one refresh.
func Refresh(ctx context.Context, env *function.Env) error {
	s, err := open(env)
	if err == nil {
		_, err = s.freshen(ctx, new(true), repoOptions{})
	}
	return err
}

type turnKey struct{}

// transact runs work in its turn. It returns the database before and after, also if work failed.
func (s session) transact(ctx context.Context, work func(have *inventory) error) (before, after *inventory, err error) {
	turn, _ := function.Remember(&s.env.Shared, turnKey{}, func() (chan struct{}, error) { return make(chan struct{}, 1), nil })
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

// problem words a tool's failure as Salt does.
func problem(doing string, err error) error {
	if err == nil {
		return nil
	}
	detail := err.Error()
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && strings.TrimSpace(exit.Stderr) != "" {
		detail = exit.Stderr
	}
	detail = strings.ReplaceAll(strings.TrimSpace(detail), "\n", "\n      ")
	return fmt.Errorf("Problem encountered %s. Additional info follows:\n\nerrors:\n    - %s", doing, detail)
}

const lockWait = 10 * time.Minute

// patiently tries again for as long as try finds the database locked, up to lockWait.
func patiently(ctx context.Context, env *function.Env, try func() (locked bool)) error {
	for pause, deadline := 100*time.Millisecond, time.Now().Add(lockWait); try(); pause = min(2*pause, 3*time.Second) {
		if time.Now().After(deadline) {
			return fmt.Errorf("another program has kept the package database locked for %v", lockWait)
		}
		env.Log.Info("waiting for the package database, which another program has locked")
		if function.Sleep(ctx, pause) != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// transaction is a command that changes packages. Since half a change breaks the database, it goes on
// if the minion stops, and runs outside the minion's systemd unit, whose processes systemd may end.
func transaction(env *function.Env, argv []string) proc.Command {
	_, underSystemd := os.LookupEnv("INVOCATION_ID")
	if underSystemd && service.SystemdRuns() && os.Geteuid() == 0 && env.Opts.Get("systemd.scope") != false && env.Proc.Which("systemd-run") != "" {
		argv = append([]string{"systemd-run", "--scope", "--quiet", "--"}, argv...)
	}
	return proc.Command{Argv: argv, Durable: true}
}

// flags returns option if it is wanted.
func flags(wanted bool, option ...string) []string {
	if !wanted {
		return nil
	}
	return option
}
