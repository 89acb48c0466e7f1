// Package schedule runs jobs at set times, for a minion or a master.
//
// A turn starts a job at most once, across restarts and changes of the clocks.
// A faulty job is logged and stops no other. Jobs from the pillar are never written to disk.
package schedule

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"salt/modes/editable"
	"salt/state/function"
	"salt/state/store"
	"salt/state/value"
)

// Starter starts a job without waiting for it. Its channel closes when the job ends, and is nil if it did not start.
type Starter func(Job) <-chan struct{}

// Scheduler holds a schedule.
type Scheduler struct {
	host  *function.Host
	start Starter

	entries *editable.Setting // its lock guards the rest
	whens   *value.Dict
	table   table
	stored  map[string]turn
	running map[string][]<-chan struct{}
	faults  map[string]string // as last logged
	active  bool
}

// New returns the host's scheduler. With a nil Starter it only edits the saved schedule, for a daemon that is not running.
func New(host *function.Host, start Starter) *Scheduler {
	s := &Scheduler{host: host, start: start, table: table{share: rand.Float64}, running: map[string][]<-chan struct{}{}}
	s.entries = editable.New(host, savedFile(), start == nil, func(pillar *value.Dict) {
		if pillar != nil {
			s.whens = pillar.Dict("whens").Clone()
		}
		s.rebuildLocked()
	})
	return s
}

// SetPillar takes the "schedule" and "whens" of a new pillar.
func (s *Scheduler) SetPillar(pillar *value.Dict) { s.entries.SetPillar(pillar) }

func (s *Scheduler) parseLocked(name string, definition value.Value, schedule *value.Dict) (*entry, error) {
	whens := s.whens
	if written, _ := definition.(*value.Dict); written.Has("when") && s.host.GrainSource != nil {
		grain, _ := s.host.GrainSource.Grain("whens")
		whens, _ = grain.(*value.Dict)
		whens = whens.Copy()
		whens.Update(s.whens)
	}
	return parseEntry(name, definition, schedule, whens)
}

func (s *Scheduler) rebuildLocked() {
	if !s.active {
		return
	}
	var entries []*entry
	schedule, faults := s.entries.Merged(), map[string]string{}
	for key, definition := range schedule.All() {
		if isSetting(key) {
			continue
		}
		name := value.Str(key)
		e, err := s.parseLocked(name, definition, schedule)
		if err == nil {
			entries = append(entries, e)
		} else if faults[name] = err.Error(); faults[name] != s.faults[name] {
			s.host.Log.Error(fmt.Sprintf("the scheduled job '%s' will not run: %v", name, err))
		}
	}
	s.faults = faults
	s.table.replace(entries, time.Now())
}

// longestSleep bounds how late a job can be after the clock is set or the machine resumes.
const longestSleep = 30 * time.Second

// Run starts each job at its time, until ctx ends.
func (s *Scheduler) Run(ctx context.Context) {
	s.entries.Lock()
	s.stored = s.loadTurns()
	s.table.earlier, s.active = maps.Clone(s.stored), true
	s.rebuildLocked()
	s.entries.Unlock()
	for ctx.Err() == nil {
		var alarm <-chan time.Time
		if at, ok := s.tick(time.Now()); ok {
			alarm = time.After(min(time.Until(at), longestSleep))
		}
		select {
		case <-ctx.Done():
		case <-s.entries.Changed:
		case <-alarm:
		}
	}
}

func (s *Scheduler) tick(now time.Time) (time.Time, bool) {
	s.entries.Lock()
	defer s.entries.Unlock()
	due := s.table.take(now)
	// Stored first, so that a crash cannot make a turn count twice.
	if turns := s.table.turns(); !maps.Equal(turns, s.stored) {
		s.storeTurnsLocked(turns)
	}
	for _, e := range due {
		if !s.launchLocked(&e) {
			s.host.Log.Info(fmt.Sprintf("the scheduled job '%s' misses its turn: maxrunning is %d", e.Name, e.MaxRunning))
		}
	}
	return s.table.wake(now)
}

// launchLocked reports false if maxrunning holds the job back.
func (s *Scheduler) launchLocked(e *entry) bool {
	if e.DryRun {
		s.host.Log.Debug(fmt.Sprintf("the scheduled job '%s' would run now, but has dry_run", e.Name))
		return true
	}
	for name, runs := range s.running {
		if s.running[name] = slices.DeleteFunc(runs, isOver); len(s.running[name]) == 0 {
			delete(s.running, name)
		}
	}
	if e.Counted && len(s.running[e.Name]) >= max(e.MaxRunning, 1) {
		return false
	}
	job := e.Job
	job.Returners = slices.Concat(job.Returners, value.Texts(value.Listify(s.host.Opts.Get("schedule_returner"))))
	if done := s.start(job); done != nil {
		s.running[e.Name] = append(s.running[e.Name], done)
	}
	return true
}

func isOver(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

const turnsFormat = 1

type storedTurns struct {
	Format int             `json:"format"`
	Turns  map[string]turn `json:"turns"`
}

func (s *Scheduler) turnsPath() string { return filepath.Join(s.host.CacheDir, "schedule.json") }

// loadTurns never fails: without the file, each interval starts afresh.
func (s *Scheduler) loadTurns() map[string]turn {
	var stored storedTurns
	text, err := os.ReadFile(s.turnsPath())
	if err != nil || json.Unmarshal(text, &stored) != nil || stored.Format != turnsFormat {
		return nil
	}
	// A job that has been gone for this long is not coming back.
	maps.DeleteFunc(stored.Turns, func(_ string, t turn) bool { return time.Since(t.Due) > 365*24*time.Hour })
	return stored.Turns
}

func (s *Scheduler) storeTurnsLocked(turns map[string]turn) {
	s.stored = turns
	text, err := json.Marshal(storedTurns{turnsFormat, turns})
	if err == nil {
		err = store.WriteFile(s.turnsPath(), text, 0o600)
	}
	if err != nil {
		s.host.Log.Warn("a restart will start the schedule's intervals afresh", "error", err)
	}
}

// savedFile holds the jobs which functions and states have added.
func savedFile() editable.File { return editable.File{Name: "_schedule.conf", Key: "schedule"} }

// setLocked replaces one key of the schedule, in the config's or the pillar's, wherever it is. A nil v removes it.
func (s *Scheduler) setLocked(key string, v value.Value, persist bool) error {
	if !s.entries.Pillar.Has(key) || s.entries.Own.Has(key) || isSetting(key) {
		return s.entries.Set(key, v, persist)
	}
	s.entries.SetInPillar(key, v)
	return nil
}
