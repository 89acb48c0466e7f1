package minion

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"salt/modes/config"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

// restartPatience is how long a master's new jobs wait for a minion that is restarting.
const restartPatience = 15 * time.Second

// Check fails if a daemon could not start with settings. It claims nothing, so one may be running.
func Check(settings *config.Minion) error {
	a, err := newAgent(settings, io.Discard)
	if err != nil || a.uplink == nil {
		return err
	}
	_, err = a.newDialer(wire.RoleDaemon)
	return err
}

// Restart makes Run end with ErrRestart as soon as no job is running, unless Options.Trial fails then.
func (d *Daemon) Restart() {
	d.host.Log.Info("restarting once the running jobs have returned")
	d.jobs.closeWhenIdle(func() {
		select {
		case d.restartAt <- struct{}{}:
		default:
		}
	})
}

func (d *Daemon) tryRestart(ctx context.Context) error {
	if d.trial == nil {
		return nil
	}
	if err := d.trial(ctx); err != nil {
		return fmt.Errorf("the minion was not restarted, since it would not come back: %w", err)
	}
	return nil
}

// awaitEnd returns nil when ctx ends, or ErrRestart.
func (d *Daemon) awaitEnd(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-d.restartAt:
		}
		// The files may have changed since a job asked, and a signal asks without trying.
		err := d.tryRestart(ctx)
		if err == nil {
			d.announceLeave(ctx, wire.Leave{Within: restartPatience})
			return ErrRestart
		}
		d.host.Log.Error(err.Error())
		turnedAway := d.jobs.reopen(func() {
			select {
			case <-d.restartAt:
			default:
			}
		})
		if turnedAway {
			// A master repeats its jobs to a minion that connects.
			for _, s := range d.sessions() {
				s.Close()
			}
		}
	}
}

func (a *agent) sessions() []*session {
	if a.uplink == nil {
		return nil
	}
	live, _ := a.uplink.current()
	return live
}

// announceLeave does its best: a master that does not hear of it merely waits less.
func (a *agent) announceLeave(ctx context.Context, leave wire.Leave) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var telling sync.WaitGroup
	for _, s := range slices.DeleteFunc(a.sessions(), func(s *session) bool { return !s.Can.Has(wire.CanAwait) }) {
		telling.Go(func() { _, _ = wire.AnnounceLeave.Call(ctx, s, leave) })
	}
	telling.Wait()
}

func restart(ctx context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	if env.Restart == nil {
		return nil, errors.New("no minion is running here that could restart itself")
	}
	if err := env.TryRestart(ctx); err != nil {
		return nil, err
	}
	env.Restart()
	return value.NewDict("comment", "The minion restarts once its running jobs have returned.", "retcode", 0), nil
}
