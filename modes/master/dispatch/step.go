package dispatch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/state/engine"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

// Step is Collect for a step of an orchestration. It waits out a batch's pause. Given the step's turn,
// it attaches to the job that an earlier master started for it, and never starts that twice.
func (d *Dispatcher) Step(ctx context.Context, user string, p wire.Publication, turn *engine.Turn) (*wire.Tally, error) {
	jid, attached, err := d.startStep(ctx, user, p, turn)
	if err != nil {
		return &wire.Tally{}, err
	}
	if attached {
		err = d.undoInterruption(ctx, jid)
	}
	if err != nil {
		return &wire.Tally{}, err
	}
	leaves := func() bool {
		r, ok := ctx.Value(runKey{}).(*run)
		return turn != nil && ok && r.handedOver()
	}
	tally, err := collect(ctx, leaves, func(ctx context.Context, send func(wire.Update) error) error {
		return d.watchStep(ctx, jid, send)
	})
	if err == nil && attached {
		turn.EndedAt(d.endOf(ctx, jid))
	}
	return tally, err
}

// startStep makes two notes: the id and key that it is about to use, and what came of that.
func (d *Dispatcher) startStep(
	ctx context.Context, user string, p wire.Publication, turn *engine.Turn,
) (jid wire.JID, attached bool, err error) {
	ticket := turn.Recall()
	if outcome := turn.Recall(); outcome.Has("error") {
		return "", true, &wire.Error{Code: wire.Code(outcome.Text("code")), Message: outcome.Text("error")}
	} else if outcome != nil {
		return wire.JID(outcome.Text("jid")), true, nil
	}
	note := func(data *value.Dict) error {
		if turn == nil {
			return nil
		}
		return turn.Note(ctx, data)
	}
	attached = ticket != nil
	if !attached {
		ticket = value.NewDict("jid", string(d.Jobs.NextID()), "key", rand.Text())
		if err := note(ticket); err != nil {
			return "", false, err
		}
	}
	p.Job.JID, p.Job.User = wire.JID(ticket.Text("jid")), user
	err = persist(ctx, func() (err error) {
		jid, err = d.startOnce(ctx, p, ticket.Text("key"), attached)
		return err
	})
	outcome := value.NewDict("jid", string(jid))
	if err != nil {
		outcome = value.NewDict("error", err.Error(), "code", string(wire.CodeOf(err)))
	}
	// A job that has started must be watched even if the run is ending, or its batch would not be halted.
	if noteErr := note(outcome); ctx.Err() == nil && noteErr != nil {
		return jid, attached, noteErr
	}
	return jid, attached, err
}

func (d *Dispatcher) startOnce(ctx context.Context, p wire.Publication, key string, mayExist bool) (wire.JID, error) {
	// Its target may no longer match what it did.
	if mayExist {
		earlier, err := d.Jobs.Find(ctx, p.Job.JID, key)
		if err == nil {
			return earlier.Job.JID, nil
		}
		if !errors.Is(err, storage.ErrNotFound) {
			return "", err
		}
	}
	who := d.Access.Master(p.Job.User)
	if err := screen(ctx, who, p); err != nil {
		return "", err
	}
	request, err := d.plan(ctx, who, p)
	if err := errors.Join(err, context.Cause(ctx)); err != nil {
		return "", err
	}
	request.Key = key
	jid, err := d.start(ctx, request)
	d.recordJob(who, p, wire.Update{JID: jid, Targets: request.Targets}, err)
	return jid, err
}

func (d *Dispatcher) load(ctx context.Context, jid wire.JID) (stored *storage.Job, err error) {
	err = persist(ctx, func() error {
		stored, err = d.Store.Load(ctx, jid)
		return err
	})
	if errors.Is(err, storage.ErrNotFound) {
		err = fmt.Errorf("the step's job was sent, but has left the job cache: %w", err)
	}
	return stored, err
}

// undoInterruption goes on with a batch that halted only because its orchestration was away.
func (d *Dispatcher) undoInterruption(ctx context.Context, jid wire.JID) error {
	stored, err := d.load(ctx, jid)
	if err != nil || stored.State.Halted != rollout.ReasonInterrupted {
		return err
	}
	return persist(ctx, func() error {
		_, err := d.Jobs.Resume(ctx, jid)
		return err
	})
}

func (d *Dispatcher) watchStep(ctx context.Context, jid wire.JID, send func(wire.Update) error) error {
	for {
		var halted string
		err := d.Jobs.Watch(ctx, wire.WatchQuery{JID: jid, Driver: true}, func(update wire.Update) error {
			halted = update.Halted
			return send(update)
		})
		if err != nil || halted != rollout.ReasonPaused {
			return err
		}
		for halted == rollout.ReasonPaused {
			if err := function.Sleep(ctx, 500*time.Millisecond); err != nil {
				return err
			}
			stored, err := d.load(ctx, jid)
			if err != nil {
				return err
			}
			halted = stored.State.Halted
		}
	}
}

// endOf is when a job's last target ended; the zero time if that is not known.
func (d *Dispatcher) endOf(ctx context.Context, jid wire.JID) (end time.Time) {
	stored, _ := d.Store.Load(ctx, jid)
	for i := 0; stored != nil && i < len(stored.Targets); i++ {
		if ended := stored.Targets[i].Ended; ended.After(end) {
			end = ended
		}
	}
	return end
}

// StepOverSSH is Step for the hosts of a roster. Its job ends with the master, so it cannot be taken up again.
func (d *Dispatcher) StepOverSSH(ctx context.Context, user, roster string, p wire.Publication) (*wire.Tally, error) {
	return collect(ctx, func() bool { return false }, func(ctx context.Context, send func(wire.Update) error) error {
		return d.OverSSH(ctx, d.Access.Master(user), roster, p, send)
	})
}
