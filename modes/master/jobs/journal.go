package jobs

import (
	"context"
	"errors"
	"strconv"

	"salt/modes/master/storage"
	"salt/state/value"
	"salt/transport/wire"
)

// Journal is what a runner writes down so that any master can carry it on. A runner that has written
// nothing ends as interrupted with its master. One that has is handed to Options.Revive instead.
//
// Entries are sealed, stored in order with the job, and pruned with it. Only the job's driver can add one.
type Journal struct {
	coordinator *Coordinator
	job         *job
}

// ErrNotDriven reports a job that this master has let go of.
var ErrNotDriven = errors.New("this master no longer drives the job")

// Journal returns that of a runner which this master has just started.
func (c *Coordinator) Journal(ctx context.Context, jid wire.JID) (*Journal, error) {
	return ask(ctx, c, func(reply func(*Journal, error)) {
		if j := c.jobs[jid]; j != nil && j.record.Origin == storage.Runner {
			reply(&Journal{c, j}, nil)
		} else {
			reply(nil, ErrNotDriven)
		}
	})
}

// JID is the runner's id.
func (n *Journal) JID() wire.JID { return n.job.id() }

// Driven ends when this master lets go of the job.
func (n *Journal) Driven() context.Context { return n.job.ctx }

func entryLabel(jid wire.JID) []byte { return []byte(jid + " journal") }

// Write returns once entry is stored, however long the store is away. Watchers are told of steps, which must be masked.
func (n *Journal) Write(ctx context.Context, entry []byte, steps ...wire.Step) error {
	// What a run writes while it is being stopped tells of the stop, and not of its work.
	if err := context.Cause(ctx); err != nil {
		return err
	}
	c, j := n.coordinator, n.job
	sealed, err := noteOf(value.Bytes(c.sealer().Seal(nil, nil, entry, entryLabel(j.id()))))
	if err != nil {
		return err
	}
	news, err := wire.Marshal(steps)
	if err != nil {
		return err
	}
	if news, err = noteOf(wire.Packed(news)); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(j.ctx, func() { cancel(ErrNotDriven) })()
	_, err = ask(ctx, c, func(reply func(struct{}, error)) {
		if c.jobs[j.id()] != j {
			reply(struct{}{}, ErrNotDriven)
			return
		}
		entryName, newsName := storage.NoteNames(j.state.Notes)
		j.notes = append(j.notes, storage.Answer{Minion: entryName, Data: sealed},
			storage.Answer{Minion: newsName, Data: news})
		j.noted = append(j.noted, func() { reply(struct{}{}, nil) })
		j.state.Notes++
		c.touch(j)
	})
	return err
}

// noteOf shapes content as a return, since it is stored among them.
func noteOf(content value.Value) ([]byte, error) {
	packed, err := wire.Pack(content)
	if err != nil {
		return nil, err
	}
	if len(packed) > wire.MaxReturn {
		return nil, errors.New("it is over " + strconv.Itoa(wire.MaxReturn>>20) + " MiB")
	}
	return wire.Marshal(wire.Return{Value: packed})
}

// Entries returns what a runner has written.
func (c *Coordinator) Entries(ctx context.Context, stored *storage.Job) (entries [][]byte, err error) {
	names := make([]wire.MinionID, stored.State.Notes)
	for i := range names {
		names[i], _ = storage.NoteNames(i)
	}
	jid := stored.Job.JID
	err = c.Store.Returns(ctx, jid, names, func(_ wire.MinionID, note wire.Return) error {
		sealed, _ := note.Value.Value().(value.Bytes)
		entry, err := c.sealer().Open(nil, nil, []byte(sealed), entryLabel(jid))
		if err != nil {
			return errUnsealable(jid)
		}
		entries = append(entries, entry)
		return nil
	})
	return entries, err
}

// Steps returns the news that came with a runner's entries, from one up to another.
func (c *Coordinator) Steps(ctx context.Context, jid wire.JID, from, to int) (steps []wire.Step, err error) {
	var names []wire.MinionID
	for i := from; i < to; i++ {
		_, name := storage.NoteNames(i)
		names = append(names, name)
	}
	err = c.Store.Returns(ctx, jid, names, func(_ wire.MinionID, note wire.Return) error {
		var some []wire.Step
		if wire.Unmarshal(note.Value, &some) == nil { // news that is damaged is only missed
			steps = append(steps, some...)
		}
		return nil
	})
	return steps, err
}
