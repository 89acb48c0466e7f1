package jobs

import (
	"context"
	"errors"
	"time"

	"salt/modes/master/events"
	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/transport/wire"
)

// Answer is a return on its way into the store.
type Answer struct {
	Minion      wire.MinionID  `msgpack:"minion"`
	Origin      storage.Origin `msgpack:"origin,omitempty"`
	Retcode     int            `msgpack:"retcode,omitempty"`
	Outputter   string         `msgpack:"out,omitempty"`
	Interrupted bool           `msgpack:"interrupted,omitempty"`
	// Data is the encoded wire.Return; nil if it was so large that it is stored already.
	Data []byte `msgpack:"data,omitempty"`
}

// shown returns the answer's value for an event.
func (a Answer) shown() wire.Packed {
	if a.Data == nil {
		return wire.PackText(events.Trimmed)
	}
	return storage.DecodeReturn("", a.Data, nil).Value
}

func open(minion wire.MinionID, data []byte) (ret wire.Return, _ Answer, err error) {
	if err = wire.Adopt(data, &ret); err == nil {
		err = ret.JID.Validate()
	}
	return ret, Answer{Minion: minion, Retcode: ret.Retcode, Outputter: ret.Outputter, Interrupted: ret.Interrupted, Data: data}, err
}

// masked hides the secrets of other minions, which this one could not know to be any.
func (c *Coordinator) masked(ret wire.Return, answer Answer) Answer {
	if !c.Secrets.MayBeIn(answer.Data) {
		return answer
	}
	ret.Value, _ = wire.Pack(c.Secrets.Value(ret.Value.Value())) // it was packed before; if it fails now, None hides it
	ret.Own = nil
	answer.Data, _ = wire.Marshal(ret) // it was decoded from such data
	return answer
}

// Return takes an encoded wire.Return from a minion, and acknowledges it once it is stored or of no use.
// If it cannot be stored, the minion hears nothing and sends it again. It fails only for a malformed one.
func (c *Coordinator) Return(ctx context.Context, minion wire.MinionID, data []byte) error {
	ret, answer, err := open(minion, data)
	if err != nil {
		return err
	}
	if ret.Own != nil {
		err = c.recordOwn(ctx, ret, answer)
		if err == nil {
			c.post(wire.KindAck, ret.JID, minion)
		}
	} else {
		err = c.pass(ctx, ret.JID, c.masked(ret, answer))
	}
	if err != nil {
		c.Log.Error("cannot store a return", "jid", ret.JID, "minion", minion, "error", err)
	}
	return nil
}

// pass hands a published job's answer to its driver.
func (c *Coordinator) pass(ctx context.Context, jid wire.JID, answer Answer) error {
	err := c.stage(ctx, jid, &answer)
	if err == nil {
		c.Obey(Order{JID: jid, Answer: &answer})
	} else if f, watched := c.feeds.Load(jid); watched {
		f.(*feed).setTrouble(errors.New("the master cannot write a large return to its store; see its log"))
	}
	return err
}

// Finish stores the return of a job that the master ran itself, under the name that it was submitted for.
func (c *Coordinator) Finish(ctx context.Context, name wire.MinionID, ret wire.Return) error {
	data, err := wire.Marshal(ret)
	if err != nil {
		return err
	}
	answer := Answer{Minion: name, Origin: storage.Runner, Retcode: ret.Retcode, Interrupted: ret.Interrupted, Data: data}
	if err := c.stage(ctx, ret.JID, &answer); err != nil {
		return err
	}
	_, err = ask(ctx, c, func(reply func(bool, error)) { c.obey(Order{JID: ret.JID, Answer: &answer}, reply) })
	return err
}

// stage stores a large return by itself, and only if it is awaited, so that a repeat cannot replace the first.
func (c *Coordinator) stage(ctx context.Context, jid wire.JID, answer *Answer) error {
	if len(answer.Data) < storage.LargeReturn {
		return nil
	}
	data := answer.Data
	answer.Data = nil
	stored, err := c.Store.Load(ctx, jid)
	if useless(err) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, t := range stored.Targets {
		if t.Minion == answer.Minion && stored.Origin == answer.Origin && (t.Status == wire.StatusSent || t.Status == wire.StatusSilent) {
			return c.Store.PutLarge(ctx, jid, storage.Answer{Minion: answer.Minion, Data: data})
		}
	}
	return nil
}

func useless(err error) bool {
	return errors.Is(err, storage.ErrNotFound) || errors.Is(err, storage.ErrDamaged)
}

// take gives an answer to j, unless obstacle says why it cannot be had.
func (c *Coordinator) take(j *job, jid wire.JID, answer Answer, obstacle error, reply func(bool, error)) {
	var taken bool
	switch {
	case useless(obstacle):
		c.Log.Warn("dropped a return", "minion", answer.Minion, "error", obstacle)
	case obstacle != nil && (j == nil || answer.Origin != storage.Runner): // a runner, unlike a minion, cannot send it again
		reply(false, obstacle)
		return
	case j.record.Origin == answer.Origin:
		taken = c.accept(j, answer)
	}
	if obstacle != nil {
		reply(false, obstacle)
	}
	c.later(nil, func() {
		if answer.Origin == storage.Published && !taken { // those that are taken are acknowledged together
			c.post(wire.KindAck, jid, answer.Minion)
		}
		reply(taken, nil)
	})
}

func (c *Coordinator) accept(j *job, answer Answer) bool {
	if !j.rollout.Answered(answer.Minion, answer.Retcode, answer.Interrupted, time.Now()) {
		if _, isTarget := j.rollout.Status(answer.Minion); !isTarget {
			c.Log.Warn("dropped a return from a minion that the job was not for", "jid", j.id(), "minion", answer.Minion)
		}
		return false
	}
	if j.state.Killed {
		j.rollout.DropGates(time.Now()) // what killed it was no reboot
	}
	if j.answers == nil {
		j.answers = map[wire.MinionID]Answer{}
	}
	j.answers[answer.Minion] = answer
	c.touch(j)
	return true
}

// interrupt ends a target for which no return will come.
func (c *Coordinator) interrupt(j *job, minion wire.MinionID, why string) {
	data, _ := wire.Marshal(wire.Interruption(j.id(), why)) // it holds only text
	c.accept(j, Answer{Minion: minion, Retcode: 1, Interrupted: true, Data: data})
}

// Record stores a job that a minion ran by itself.
func (c *Coordinator) Record(ctx context.Context, minion wire.MinionID, ret wire.Return) error {
	data, err := wire.Marshal(ret)
	if err != nil {
		return err
	}
	_, answer, err := open(minion, data)
	if err != nil || ret.Own == nil {
		return errors.Join(err, errors.New("the job is not described"))
	}
	return c.recordOwn(ctx, ret, answer)
}

// recordOwn proposes the minion's job id.
func (c *Coordinator) recordOwn(ctx context.Context, ret wire.Return, answer Answer) error {
	record := storage.Record{Job: *ret.Own, Origin: storage.Own, Key: c.Key([]byte(answer.Minion), answer.Data)}
	answer = c.masked(ret, answer)
	record.Job.Target = wire.Target{Kind: "glob", Expression: wire.PackText(string(answer.Minion))}
	record.Job.Orchestration = ""
	target := rollout.Target{Minion: answer.Minion, Status: wire.StatusReturned, Retcode: ret.Retcode, Ended: time.Now()}
	if ret.Interrupted {
		target.Status = wire.StatusInterrupted
	}
	proposed := ret.JID
	if started := proposed.Time(); started.IsZero() || time.Until(started) > time.Hour {
		proposed = c.NextID() // an id in the future would never age out
	}
	isRepeat := func(other *storage.Job) bool {
		// The first release stored no keys.
		keyless := other.Key == "" && other.Origin == storage.Own && other.Job.JID == ret.JID
		return other.Key == record.Key || keyless && other.Targets[0].Minion == answer.Minion
	}
	_, fresh, err := c.allocate(ctx, proposed, isRepeat, func(jid wire.JID) error {
		record.Job.JID = jid
		inserted, err := c.Store.Insert(ctx, storage.Change{
			JID: jid, Create: &record, State: &storage.State{}, Targets: []rollout.Target{target},
			Answers: []storage.Answer{{Minion: answer.Minion, Data: answer.Data}},
		})
		if err == nil && !inserted {
			return &storage.TakenError{JID: jid}
		}
		return err
	})
	if fresh {
		if len(answer.Data) >= storage.LargeReturn {
			answer.Data = nil
		}
		c.announceReturn(record.Job, answer, c.Cluster != nil)
	}
	return err
}
