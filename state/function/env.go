package function

import (
	"context"
	"fmt"
	"log/slog"

	"salt/state/bind"
	"salt/state/files"
	"salt/state/proc"
	"salt/state/value"
)

// Host is what a daemon, or one salt-call, lends to all of its jobs.
type Host struct {
	ID       string
	CacheDir string
	ConfDir  string
	// Opts is the whole config, defaults included. It is shared: Clone what you hand to a template or return.
	Opts *value.Dict
	// MasterOpts returns the master's settings that shape a state run, such as state_top and nodegroups.
	// It is nil where there is no master to ask.
	MasterOpts func(context.Context) (*value.Dict, error)
	// Functions returns the current registry; a reload makes it return a new one.
	Functions func() *Registry

	GrainSource  GrainSource
	PillarSource PillarSource
	FileSource   files.Source
	Events       EventSink
	Environ      *proc.Environ
	Log          *slog.Logger
	// Via becomes the Via of every job's Proc.
	Via func(proc.Command) proc.Command
	// Restart, in a minion daemon, makes it execute itself afresh once its jobs have returned. Elsewhere it is nil.
	Restart func()
	// TryRestart, if not nil, fails if the minion would not come back from a Restart.
	TryRestart func(context.Context) error
	// OnSecret, if not nil, is told of the texts that jobs Conceal.
	OnSecret func(texts ...string)
	// Shared outlives jobs, so it holds only what is bounded and safe to share, such as compiled templates.
	Shared Memo
}

// EventSink sends events to the master's bus, or nowhere when masterless.
type EventSink interface {
	Fire(ctx context.Context, tag string, data *value.Dict) error
}

// Job describes the job that an Env belongs to.
type Job struct {
	JID      string
	Function string
	User     string
	// Peer is the minion that asked for the job through publish, as the master vouches, or "".
	Peer string
	// OrchestrationJID is set in an orchestration, and in the jobs that it starts.
	OrchestrationJID string
	// Progress, if not nil, is told as each state starts and ends. It does not block.
	Progress func(Progress)
}

// Progress is news of one state in a run.
type Progress struct {
	ID       string  `msgpack:"id"`
	Function string  `msgpack:"fun"`
	Finished bool    `msgpack:"finished,omitempty"`
	Verdict  Verdict `msgpack:"verdict,omitempty"`
	Changed  bool    `msgpack:"changed,omitempty"`
	Done     int     `msgpack:"done"`
	Total    int     `msgpack:"total"`
}

// Env is everything that a job may touch. To vary it for a part of the job,
// change the copy that Derive returns.
type Env struct {
	*Host
	Job      Job
	Registry *Registry
	Files    *files.Client
	// Proc starts children, and carries the umask, user and environment that they get.
	Proc proc.Context
	// Memo lasts for the job, like Salt's __context__.
	Memo *Memo

	// Saltenv is the saltenv of the state or template in hand; "" outside a run.
	Saltenv string
	// Test is set in a dry run.
	Test bool
	// Inert is set under "salt check": Call then runs only ReadOnly functions.
	Inert bool
	// Withheld, if not nil, is told of each function that Call did not run for that reason.
	Withheld func(name string)
	// Step is set while a state is planned or applied.
	Step *Step

	grains *grainView
	pillar *pillarView
}

// NewEnv starts a job's environment. It is cheap: grains and pillar are copied on first use.
func (h *Host) NewEnv(job Job) *Env {
	return &Env{
		Host:     h,
		Job:      job,
		Registry: h.Functions(),
		Files:    files.NewClient(h.FileSource, h.CacheDir),
		Proc:     proc.Context{Environ: h.Environ.Child(), Via: h.Via, Log: h.Log},
		Memo:     &Memo{},
		grains:   &grainView{source: h.GrainSource},
		pillar:   &pillarView{},
	}
}

// Derive returns a copy that still shares the job's grains, pillar, files and Memo.
func (e *Env) Derive() *Env {
	derived := *e
	return &derived
}

// ErrInert reports a function that "salt check" did not run because it could change something.
var ErrInert = fmt.Errorf("not run, since it could change the machine")

// Call runs a function by name, for a template or for module.run. Go code calls Go functions instead.
func (e *Env) Call(ctx context.Context, name string, args []value.Value, kwargs *value.Dict) (Result, error) {
	f, err := e.Registry.Function(name)
	if err != nil {
		return Result{}, err
	}
	if e.Inert && !f.ReadOnly {
		if e.Withheld != nil {
			e.Withheld(name)
		}
		return Result{}, fmt.Errorf("%s was %w", name, ErrInert)
	}
	return f.Call(ctx, e, args, kwargs)
}

// SaltenvOr returns the saltenv to use: the one given, else the run's, else the config's, else "base".
func (e *Env) SaltenvOr(given string) string {
	for _, saltenv := range []string{given, e.Saltenv, e.Opts.Text("saltenv")} {
		if saltenv != "" {
			return saltenv
		}
	}
	return "base"
}

// Settings returns the config keys that the struct T declares, bound once per Host.
func Settings[T any](h *Host) (T, error) {
	return Remember(&h.Shared, settingsKey[T]{}, func() (T, error) {
		var settings T
		if err := bind.Settings(&settings, h.Opts); err != nil {
			return settings, fmt.Errorf("in the config: %w", err)
		}
		return settings, nil
	})
}

type settingsKey[T any] struct{}
