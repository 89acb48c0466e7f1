package engine

import (
	"cmp"
	"context"
	"time"

	"salt/state/function"
	"salt/state/value"
)

// Turn is one state's part of a Journal. Only that state's goroutine may use it.
//
// A state that notes what it is about to do, before it does so, can finish that work in a later process.
// It is then run again without its conditions, and must Recall its notes in the order in which it made them.
type Turn struct {
	journal *Journal
	key     string
	notes   []*value.Dict // from an earlier process, and not yet recalled
	ended   time.Time
}

type turnContext struct{}

// TurnOf returns the turn of the state that was given ctx and env; nil if its run has no journal.
func TurnOf(ctx context.Context, env *function.Env) *Turn {
	// A state may start a run of its own, whose states are not the journal's.
	if held, _ := ctx.Value(turnContext{}).(heldTurn); held.step == env.Step {
		return held.turn
	}
	return nil
}

type heldTurn struct {
	turn *Turn
	step *function.Step
}

func (t *Turn) resuming() bool { return t != nil && len(t.notes) > 0 }

// Recall returns the next note that an earlier process made, or nil.
func (t *Turn) Recall() (note *value.Dict) {
	if t.resuming() {
		note, t.notes = t.notes[0], t.notes[1:]
	}
	return note
}

// Note returns once note, which must not be empty, is kept.
func (t *Turn) Note(ctx context.Context, note *value.Dict) error {
	return t.journal.Write(ctx, Entry{Data: value.DictFrom(record{Turn: t.key, Note: note}), Note: true})
}

// EndedAt says when the state's work ended, if that was before this process learnt of it.
func (t *Turn) EndedAt(when time.Time) { t.ended = when }

// Alone runs work once the states that run beside this one have ended. No other starts meanwhile.
func (t *Turn) Alone(work func()) {
	t.journal.running.RUnlock()
	defer t.journal.running.RLock()
	t.journal.running.Lock()
	defer t.journal.running.Unlock()
	work()
}

// perform does a task, or recalls how it ended. A nil Journal just does it.
func (j *Journal) perform(ctx context.Context, i int, t *task) *result {
	if j == nil {
		return t.perform(ctx)
	}
	t.turn = &Turn{journal: j, key: turnKey(i, t.Step, t.listening)}
	past := j.past[t.turn.key]
	if past != nil && !t.listening {
		j.reach()
	}
	if past != nil && past.end != nil {
		return j.recall(ctx, t, past)
	}
	j.running.RLock()
	defer j.running.RUnlock()

	var r *result
	switch {
	case past != nil && past.notes != nil:
		t.turn.notes = past.notes
		r = t.performTurn(ctx)
		r.start, r.duration = past.began, cmp.Or(t.turn.ended, time.Now()).Sub(past.began)
	case past != nil && (j.Repeatable == nil || !j.Repeatable(t.Chunk)):
		r = t.unperformed(past.began, "The state was interrupted: the process that ran it stopped.")
	default:
		began := record{Turn: t.turn.key, Began: int(time.Now().UnixMicro())}
		if err := j.write(ctx, t, began, "running"); err != nil {
			return t.unperformed(time.Now(), "The state was not run, since its start could not be recorded: "+err.Error())
		}
		r = t.performTurn(ctx)
	}
	j.end(ctx, t, r)
	return r
}

func (t *task) performTurn(ctx context.Context) *result {
	return t.perform(context.WithValue(ctx, turnContext{}, heldTurn{t.turn, t.env.Step}))
}

func (t *task) unperformed(began time.Time, why string) *result {
	return &result{Outcome: function.Failed("%s", why), name: t.Get("name"), start: began}
}

func (j *Journal) write(ctx context.Context, t *task, r record, status string) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return j.Write(ctx, Entry{Data: value.DictFrom(r), News: newsOf(r.Turn, t.Step, status)})
}

// end keeps a result, unless the run is being stopped: that says nothing of how the state's work will end.
func (j *Journal) end(ctx context.Context, t *task, r *result) {
	end := &endRecord{
		Verdict: int(r.Verdict), Comment: r.Comment, Changes: r.Changes, Warnings: r.Warnings, Extra: r.Extra,
		Name: r.name, Held: r.held, Parallel: r.parallel, Calls: r.calls, Took: int(r.duration.Microseconds()),
	}
	err := j.write(ctx, t, record{Turn: t.turn.key, End: end}, end.status())
	if err != nil && ctx.Err() == nil && r.changed() {
		end.Changes = value.NewDict("omitted", "The changes could not be stored: "+err.Error())
		err = j.write(ctx, t, record{Turn: t.turn.key, End: end}, end.status())
	}
	if err != nil && ctx.Err() == nil {
		r.Warnings = append(r.Warnings, "The state's end was not recorded: "+err.Error())
	}
}

func (j *Journal) reach() {
	if j.unreached.Add(-1) == 0 {
		close(j.caughtUp)
	}
}

func (j *Journal) recall(ctx context.Context, t *task, past *pastTurn) *result {
	e := past.end
	// A hard failure must not now stop the states that had started before it came. A pause may keep one from coming.
	if e.failed() && t.parallel && !t.listening {
		select {
		case <-j.caughtUp:
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
	return &result{
		Outcome: function.Outcome{
			Verdict: function.Verdict(e.Verdict), Comment: e.Comment, Changes: e.Changes,
			Warnings: e.Warnings, Extra: e.Extra,
		},
		name: e.Name, held: e.Held, parallel: e.Parallel, calls: e.Calls, recalled: true,
		start: past.began, duration: time.Duration(e.Took) * time.Microsecond,
	}
}
