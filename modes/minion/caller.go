package minion

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"salt/modes/config"
	"salt/modes/invoke"
	"salt/state/function"
	"salt/state/store"
	"salt/state/value"
	"salt/transport/link"
	"salt/transport/wire"
)

// Caller runs functions in this process, for salt-call. It shares the minion's key, but gets no jobs and displaces nobody.
type Caller struct {
	*agent
	hangUp func()
}

// NewCaller connects to a master, unless the config is masterless. Close it when done.
func NewCaller(ctx context.Context, settings *config.Minion, console io.Writer) (*Caller, error) {
	return newCaller(ctx, settings, console, lentKeys{})
}

func newCaller(ctx context.Context, settings *config.Minion, console io.Writer, lent lentKeys) (*Caller, error) {
	settings.SudoUser = "" // whoever runs salt-call has chosen the user already
	a, err := newAgent(settings, console)
	if err != nil {
		return nil, err
	}
	a.lent = lent
	c := &Caller{agent: a, hangUp: func() {}}
	a.install(append(daemonModules(nil), c.automationModules()...)...)
	a.grains.refreshed = c.tellDaemon("saltutil.refresh_grains", "refresh_pillar", false)
	a.pillar.refreshed = c.tellDaemon("saltutil.refresh_pillar")
	a.custom.synced = c.tellDaemon("saltutil.refresh_modules")
	if a.uplink == nil {
		a.startCustomCode(ctx, true)
		return c, nil
	}
	d, err := a.newDialer(wire.RoleCaller)
	if err != nil {
		return nil, err
	}
	addresses := d.addresses()
	s, err := d.first(ctx, addresses)
	if err != nil {
		return nil, err
	}
	links, closeLinks := context.WithCancel(context.WithoutCancel(ctx))
	c.hangUp = closeLinks
	hold := func(s *session) {
		defer s.Close()
		select {
		case <-s.Done():
		case <-links.Done():
		}
	}
	go func() {
		if hold(s); links.Err() == nil {
			d.maintain(links, addresses, hold)
		}
	}()
	a.startCustomCode(ctx, true)
	return c, nil
}

// Close ends the link to the master.
func (c *Caller) Close() { c.hangUp() }

// Host is what the caller's functions run on.
func (c *Caller) Host() *function.Host { return c.host }

// Own completes job as one of this minion's own, which makes call for user.
func (c *Caller) Own(job wire.Job, user string, call wire.Call) wire.Job {
	own := c.ownJob(user, call)
	job.JID, job.Calls, job.Target, job.User = own.JID, own.Calls, own.Target, own.User
	return job
}

// Run runs a job of one call. With record, the master, if there is one, then stores it.
func (c *Caller) Run(ctx context.Context, job wire.Job, record bool, progress func(function.Progress)) invoke.Outcome {
	outcome := c.route(ctx, job, progress)
	if outcome.Err != nil {
		outcome.Err = maskedError{outcome.Err, c.secrets.Text(outcome.Err.Error())}
		return outcome
	}
	if record = record && c.uplink != nil; !record && len(job.Returners)+len(c.config.Returners) == 0 {
		return outcome
	}
	ret := outcome.Return(job.JID)
	c.copyToReturners(job, ret)
	if own := c.masked(job); record {
		ret.Own = &own
		if _, err := ask(ctx, c.uplink, wire.RecordJob, ret); err != nil {
			c.host.Log.Warn("the master did not record this job", "error", err)
		}
	}
	return outcome
}

// Mask returns v as it may be shown.
func (c *Caller) Mask(v value.Value) value.Value { return c.secrets.Value(v) }

type maskedError struct {
	error
	text string
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.error }

// route hands a function that concerns the daemon to the daemon, if one is running.
func (c *Caller) route(ctx context.Context, job wire.Job, progress func(function.Progress)) invoke.Outcome {
	call := job.Calls[0]
	if daemonOwns(call.Function) {
		ret, err := wire.CallDaemon.Call(ctx, c.config.Socket(), call)
		if err == nil {
			return invoke.Outcome{Result: function.Result{Value: ret.Value.Value(), Retcode: ret.Retcode, Outputter: ret.Outputter}}
		}
		if !errors.Is(err, link.ErrNotListening) {
			return invoke.Failure(call.Function, err)
		}
	}
	if !c.changesNothing(call.Function) {
		if err := store.OwnDir(c.config.CacheDir, 0o755); err != nil {
			return invoke.Failure(call.Function, err)
		}
	}
	if c.lacksLentGrains(call) {
		c.refreshLentGrains(ctx)
		c.gatherCustomGrains(ctx)
	}
	return c.execute(ctx, job, hooks{progress: progress})
}

// tellDaemon returns a hook that repeats a refresh in the running minion, if there is one.
func (c *Caller) tellDaemon(name string, kwargs ...value.Value) func(context.Context) {
	return func(ctx context.Context) {
		call, err := invoke.NewCall(name, nil, value.NewDict(kwargs...))
		if err == nil {
			_, err = wire.CallDaemon.Call(ctx, c.config.Socket(), call)
		}
		if err != nil && !errors.Is(err, link.ErrNotListening) {
			c.host.Log.Warn("the running minion was not told to refresh", "error", err)
		}
	}
}

// daemonOwns reports whether a function concerns what only the running minion has.
func daemonOwns(name string) bool {
	module, _, _ := strings.Cut(name, ".")
	return slices.Contains([]string{"schedule", "beacons"}, module) || slices.Contains([]string{
		"minion.restart", "saltutil.running", "saltutil.is_running", "saltutil.find_job",
		"saltutil.signal_job", "saltutil.term_job", "saltutil.kill_job", "saltutil.term_all_jobs", "saltutil.kill_all_jobs",
	}, name)
}
