// Package client asks a master over its Unix socket, for the command-line tools
// and salt-api. It writes nothing. A job that it is following survives the
// master's restart: it reconnects, and reports each result exactly once.
package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"salt/transport/link"
	"salt/transport/wire"
)

// outagePatience is how long a waiting client gives the master to come back.
const outagePatience = 10 * time.Minute

// Client is one requester's way to a master.
type Client struct {
	Socket    link.Socket
	Requester wire.Requester
	// Lost, if set, is told when the master goes away during a wait.
	Lost func()
}

// Explain words the error of a call that found no master.
func (c Client) Explain(err error) error {
	if errors.Is(err, link.ErrNotListening) {
		return fmt.Errorf("the master is not running: %w on %s; start salt-master, or name its config with -c", err, c.Socket)
	}
	return err
}

// Publish starts a job, and hands report what is new until the job is settled, or for an asynchronous one stored.
func (c Client) Publish(ctx context.Context, p wire.Publication, report func(*wire.Tally, wire.Update) error) (*wire.Tally, error) {
	p.Requester = c.Requester
	f := follower{Client: c, report: report, async: p.Async}
	method := wire.Publish
	if p.Batch != nil && p.Batch.Gates != nil {
		method = wire.PublishGated
	}
	err := method.Stream(ctx, c.Socket, p, f.take)
	if f.tally.JID != "" {
		err = f.rejoin(ctx, err, wire.WatchQuery{
			JID: f.tally.JID, Key: f.tally.Key, Progress: p.Job.Progress, Driver: !p.Async,
		})
	}
	if wire.CodeOf(err) == wire.CodeNotFound && f.tally.Targets == nil {
		err = errors.New("the master stopped before it had stored the job, so nothing ran")
	}
	return &f.tally, c.Explain(err)
}

// Watch is Publish for a job that has been started already.
func (c Client) Watch(ctx context.Context, jid wire.JID, report func(*wire.Tally, wire.Update) error) (*wire.Tally, error) {
	f := follower{Client: c, report: report}
	query := wire.WatchQuery{Requester: c.Requester, JID: jid, Progress: true}
	err := f.rejoin(ctx, wire.Watch.Stream(ctx, c.Socket, query, f.take), query)
	return &f.tally, c.Explain(err)
}

type follower struct {
	Client
	report func(*wire.Tally, wire.Update) error
	async  bool
	tally  wire.Tally
	heard  bool
}

// done ends a stream from our side, with the report's error or none.
type done struct{ error }

func (f *follower) take(update wire.Update) error {
	f.heard = true
	if err := f.report(&f.tally, f.tally.Take(update)); err != nil || f.async && f.tally.Targets != nil {
		return done{err}
	}
	return nil
}

// rejoin watches again for as long as the last attempt ended in a lost connection.
func (f *follower) rejoin(ctx context.Context, err error, query wire.WatchQuery) error {
	query.Requester = f.Requester
	pause := link.Backoff{First: 20 * time.Millisecond, Cap: 500 * time.Millisecond}
	var lost time.Time
	for {
		if ended, ok := errors.AsType[done](err); ok {
			return ended.error
		}
		// A master that has just come back may not reach its store yet.
		if away := errors.Is(err, wire.ErrBroken) || !lost.IsZero() && err != nil && wire.CodeOf(err) == ""; !away || ctx.Err() != nil {
			return err
		}
		if f.heard || lost.IsZero() {
			if lost, f.heard = time.Now(), false; f.Lost != nil {
				f.Lost()
			}
		}
		if time.Since(lost) > outagePatience || !pause.Wait(ctx) {
			return fmt.Errorf("the master did not come back; once it does, see: salt-run jobs.lookup_jid %s", query.JID)
		}
		err = wire.Watch.Stream(ctx, f.Socket, query, f.take)
	}
}

// Run runs a runner or a wheel function, hands report each update, and returns the last.
// It follows an orchestration across its master's restart.
func (c Client) Run(ctx context.Context, call wire.MasterCall, report func(wire.MasterUpdate) error) (last wire.MasterUpdate, err error) {
	call.Requester = c.Requester
	var durable wire.MasterUpdate
	take := func(update wire.MasterUpdate) error {
		last = update
		if update.Durable {
			durable = update
		}
		if report == nil {
			return nil
		}
		return report(update)
	}
	err = wire.RunOnMaster.Stream(ctx, c.Socket, call, take)
	if durable.Durable && last.Return == nil && (err == nil || errors.Is(err, wire.ErrBroken)) {
		f := follower{Client: c, report: func(_ *wire.Tally, news wire.Update) error {
			for i := range news.Progress {
				if err := take(wire.MasterUpdate{Progress: &news.Progress[i]}); err != nil {
					return err
				}
			}
			if len(news.Results) == 0 {
				return nil
			}
			return take(wire.MasterUpdate{JID: durable.JID, User: durable.User, Return: &news.Results[0].Return})
		}}
		err = f.rejoin(ctx, wire.ErrBroken, wire.WatchQuery{JID: durable.JID, Progress: call.Progress})
		if last.Return != nil {
			err = nil
		}
	}
	if err == nil && last.Return == nil && !call.Async {
		err = wire.ErrBroken
	}
	return last, c.Explain(err)
}

// Preview returns the accepted minions that a target matches.
func (c Client) Preview(ctx context.Context, target wire.Target) ([]wire.MinionID, error) {
	matched, err := wire.Preview.Call(ctx, c.Socket, wire.TargetQuery{Requester: c.Requester, Target: target})
	return matched, c.Explain(err)
}

// Halt stops a batch that this requester started.
func (c Client) Halt(ctx context.Context, jid wire.JID) error {
	_, err := wire.Halt.Call(ctx, c.Socket, wire.WatchQuery{Requester: c.Requester, JID: jid})
	return c.Explain(err)
}
