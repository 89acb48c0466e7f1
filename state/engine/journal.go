package engine

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/sls"
	"salt/state/value"
)

// Journal lets a run go on in another process. It holds the plan, and of each state that it began, what it
// noted and how it ended. A run that is given an earlier run's entries does not repeat a state that
// ended. One that was cut short is entered again if it made notes, and otherwise fails as interrupted.
type Journal struct {
	// Write keeps an entry. Unless it fails, the entry must be there for whoever takes the run up.
	Write func(context.Context, Entry) error
	// Wants, if set, says which plans are worth a journal.
	Wants func(*sls.Plan) bool
	// Repeatable, if set, names the states that change nothing before their first note.
	Repeatable func(*sls.Chunk) bool

	plan *value.Dict
	// past is what the earlier entries say of each turn. It does not change once the run has begun.
	past map[string]*pastTurn
	// running is shared by the states at work, for Turn.Alone.
	running sync.RWMutex

	unreached atomic.Int64 // the turns in past that the run has not come to
	caughtUp  chan struct{}
}

// Entry is one thing to keep. Data is plain values; the rest is for the keeper.
type Entry struct {
	Data *value.Dict
	// Note is set for a state's own note.
	Note bool
	News []StepNews
}

// StepNews says where a state stands: pending, running, succeeded, changed, failed or skipped.
type StepNews struct{ Turn, ID, Function, Status string }

// record is an entry's Data. It is stored, so its names are part of a store's format.
type record struct {
	Plan  *value.Dict `arg:"plan" salt:"plan,omitempty"`
	Turn  string      `arg:"turn" salt:"turn,omitempty"`
	Began int         `arg:"began" salt:"began,omitempty"` // microseconds since 1970
	Note  *value.Dict `arg:"note" salt:"note,omitempty"`
	End   *endRecord  `arg:"end" salt:"end,omitempty"`
}

type endRecord struct {
	Verdict  int         `arg:"verdict" salt:"verdict"`
	Comment  string      `arg:"comment" salt:"comment"`
	Changes  *value.Dict `arg:"changes" salt:"changes,omitempty"`
	Warnings []string    `arg:"warnings" salt:"warnings,omitempty"`
	Extra    *value.Dict `arg:"extra" salt:"extra,omitempty"`
	Name     value.Value `arg:"name" salt:"name"`
	Held     bool        `arg:"held" salt:"held,omitempty"`
	Parallel bool        `arg:"parallel" salt:"parallel,omitempty"`
	Calls    int         `arg:"calls" salt:"calls"`
	Took     int         `arg:"took" salt:"took"` // microseconds
}

type pastTurn struct {
	began time.Time
	notes []*value.Dict
	end   *endRecord
}

// Load takes the entries of an earlier run. Call it before the journal is used.
func (j *Journal) Load(entries []*value.Dict) error {
	j.past = map[string]*pastTurn{}
	for _, entry := range entries {
		var r record
		if err := bind.Settings(&r, entry); err != nil {
			return fmt.Errorf("the run's journal is damaged: %w", err)
		}
		switch turn := j.past[r.Turn]; {
		case r.Plan != nil:
			j.plan = r.Plan
		case r.Began != 0:
			j.past[r.Turn] = &pastTurn{began: time.UnixMicro(int64(r.Began))}
		case turn == nil:
		case r.Note != nil:
			turn.notes = append(turn.notes, r.Note)
		case r.End != nil:
			turn.end = r.End
		}
	}
	return nil
}

// WithoutFailures returns the entries that leave a run to try again each state that failed or was interrupted.
func WithoutFailures(entries []*value.Dict) ([]*value.Dict, error) {
	var j Journal
	if err := j.Load(entries); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(entries), func(entry *value.Dict) bool {
		turn := j.past[entry.Text("turn")]
		return turn != nil && (turn.end == nil && turn.notes == nil || turn.end.failed())
	}), nil
}

func (e *endRecord) failed() bool { return e != nil && function.Verdict(e.Verdict) == function.Failure }

// Plan returns the earlier run's; nil if there is none, or no journal.
func (j *Journal) Plan() (*sls.Plan, error) {
	if j == nil || j.plan == nil {
		return nil, nil
	}
	return sls.Restore(j.plan)
}

// open returns nil if the run is to go without a journal.
func (j *Journal) open(ctx context.Context, plan *sls.Plan) (*Journal, error) {
	if j == nil || j.plan == nil && j.Wants != nil && !j.Wants(plan) {
		return nil, nil
	}
	var first Entry
	for i, step := range plan.Steps {
		status, past := "pending", j.past[turnKey(i, step, false)]
		if past != nil {
			j.unreached.Add(1)
			status = past.end.status()
		}
		first.News = append(first.News, newsOf(turnKey(i, step, false), step, status)...)
	}
	j.caughtUp = make(chan struct{})
	first.Data = value.NewDict()
	if j.plan == nil {
		first.Data = value.DictFrom(record{Plan: plan.Snapshot()})
	}
	if err := j.Write(ctx, first); err != nil {
		return nil, fmt.Errorf("no state was run, since the plan could not be stored: %w", err)
	}
	return j, nil
}

func turnKey(i int, step sls.Step, listening bool) string {
	if listening {
		return step.Tag() // which listeners are due may differ from run to run
	}
	return strconv.Itoa(i)
}

func newsOf(key string, step sls.Step, status string) []StepNews {
	if step.Probe {
		return nil
	}
	return []StepNews{{Turn: key, ID: step.ID, Function: step.FullName(), Status: status}}
}

func (e *endRecord) status() string {
	switch {
	case e == nil:
		return "running"
	case e.failed():
		return "failed"
	case e.Changes.Len() > 0:
		return "changed"
	}
	return "succeeded"
}

// skip tells of a state that its requisites kept from running. Any later run decides the same, so nothing need be kept.
func (j *Journal) skip(ctx context.Context, i int, step sls.Step, listening bool) {
	if j != nil && !step.Probe {
		_ = j.Write(ctx, Entry{Data: value.NewDict(), News: newsOf(turnKey(i, step, listening), step, "skipped")})
	}
}
