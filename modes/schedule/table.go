package schedule

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"salt/state/bind"
	"salt/state/value"
)

// entry is one job of the schedule.
type entry struct {
	Job
	timing
	Enabled      bool   `arg:"enabled" default:"true"`
	MaxRunning   int    `arg:"maxrunning" default:"1"`
	Counted      bool   `arg:"jid_include" default:"true"`
	SkipFunction string `arg:"skip_function"`
	DryRun       bool   `arg:"dry_run"`

	SkipExplicit value.Value `arg:"skip_explicit,unsupported"`
	RunExplicit  value.Value `arg:"run_explicit,unsupported"`

	rhythm   string    // differs between any two timings
	due      time.Time // zero if it never runs again
	starting bool      // run_on_start is still to be honoured
}

// isSetting reports a key of the schedule that is no job, but a setting for all of them.
func isSetting(key value.Value) bool {
	return slices.Contains([]value.Value{"enabled", "splay", "skip_during_range", "skip_function"}, key)
}

// parseEntry reads a job's definition, which schedule gives defaults to.
func parseEntry(name string, definition value.Value, schedule, whens *value.Dict) (*entry, error) {
	written, ok := definition.(*value.Dict)
	if !ok {
		return nil, errors.New("its definition must be a dict")
	}
	settings := value.NewDict("splay", schedule.Get("splay"), "skip_during_range", schedule.Get("skip_during_range"), "skip_function", schedule.Get("skip_function"))
	for key, v := range written.All() {
		if v != nil {
			settings.Set(key, v)
		}
	}
	when := value.NewList()
	for _, m := range value.Listify(settings.Get("when")) {
		when.Append(cmp.Or(whens.Get(value.Str(m)), m))
	}
	settings.Set("when", when)
	if returns := settings.Get("return_job"); returns == "nocache" {
		settings.Set("return_job", false)
	}
	e := &entry{Job: Job{Name: name}}
	if err := bind.Settings(e, settings); err != nil {
		return nil, err
	} else if e.Function == "" {
		return nil, errors.New("it needs a function")
	}
	e.Enabled = e.Enabled && schedule.Get("enabled") != false
	var rhythm []value.Value
	for _, key := range []string{"seconds", "minutes", "hours", "days", "when", "cron", "once", "once_fmt", "splay"} {
		rhythm = append(rhythm, settings.Get(key))
	}
	e.rhythm = fmt.Sprintf("%.8x", sha256.Sum256([]byte(value.Repr(value.Tuple(rhythm)))))
	return e, e.settle()
}

// turn is when a job is next due, as it is kept across restarts.
type turn struct {
	Rhythm string    `json:"rhythm"`
	Due    time.Time `json:"due"`
}

// table decides which jobs are due. It does no I/O, and reads no clock.
type table struct {
	entries []*entry
	// share returns a number from 0 to 1, for a splay.
	share func() float64
	// earlier holds the turns from before a restart, until their jobs appear: the pillar's come late.
	earlier map[string]turn
}

func (t *table) find(name string) *entry {
	if i := slices.IndexFunc(t.entries, func(e *entry) bool { return e.Name == name }); i >= 0 {
		return t.entries[i]
	}
	return nil
}

// replace makes these the jobs. One whose timing has not changed keeps its turn.
func (t *table) replace(entries []*entry, now time.Time) {
	for _, e := range entries {
		old, kept := t.find(e.Name), t.earlier[e.Name]
		delete(t.earlier, e.Name)
		e.starting = e.RunOnStart && (old == nil || old.starting)
		switch {
		case old != nil && old.rhythm == e.rhythm:
			e.due = old.due
		// An interval that ran out while we were down is due at once; a time of day that passed is over.
		case kept.Rhythm == e.rhythm && (e.seconds() > 0 || kept.Due.After(now)) && kept.Due.Sub(now) <= cmp.Or(e.interval(), longest)+e.Splay.Most:
			e.due = kept.Due
		default:
			t.advance(e, now)
		}
	}
	t.entries = entries
}

func (t *table) advance(e *entry, now time.Time) {
	e.due = time.Time{}
	if next, comes := e.next(now); comes {
		e.due = next.Add(e.Splay.delay(t.share()))
	}
}

// take returns the jobs to start now, and gives each its next turn. Turns that were missed count as one.
func (t *table) take(now time.Time) (due []entry) {
	for _, e := range t.entries {
		if !e.starting && (e.due.IsZero() || e.due.After(now)) {
			continue
		}
		run, objection := *e, e.objection(now)
		if e.starting {
			objection, e.starting = noObjection, false
		}
		t.advance(e, now)
		if objection == inSkipRange && e.RunAfterSkip {
			end, _ := e.Skip.End.next(now.Add(-time.Second))
			if end = end.Add(time.Second); e.due.IsZero() || end.Before(e.due) {
				e.due = end
			}
		}
		if (objection == outOfRange || objection == inSkipRange) && e.SkipFunction != "" {
			run.Function, run.Args, run.Kwargs, objection = e.SkipFunction, nil, nil, noObjection
		}
		if e.Enabled && objection == noObjection {
			due = append(due, run)
		}
	}
	return due
}

// wake returns when take next has work, if ever.
func (t *table) wake(now time.Time) (soonest time.Time, ok bool) {
	for _, e := range t.entries {
		if e.starting {
			return now, true
		} else if !e.due.IsZero() && (!ok || e.due.Before(soonest)) {
			soonest, ok = e.due, true
		}
	}
	return soonest, ok
}

// turns returns what is worth keeping across a restart: a short interval loses little by starting afresh.
func (t *table) turns() map[string]turn {
	turns := map[string]turn{}
	for name, kept := range t.earlier {
		turns[name] = kept
	}
	for _, e := range t.entries {
		if !e.due.IsZero() && (e.interval() > time.Minute || e.seconds() == 0 && e.Splay.Most > 0) {
			turns[e.Name] = turn{e.rhythm, e.due.Round(0).UTC()}
		}
	}
	return turns
}

// Faults says, for each job of a schedule that could not run, why not. It knows no "whens".
func Faults(schedule *value.Dict) map[string]error {
	faults := map[string]error{}
	for name, definition := range schedule.All() {
		if _, err := parseEntry(value.Str(name), definition, schedule, nil); err != nil && !isSetting(name) {
			faults[value.Str(name)] = err
		}
	}
	return faults
}
