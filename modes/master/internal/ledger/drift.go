package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"salt/modes/master/storage"
	"salt/state/value"
	"salt/transport/wire"
)

// Status says how a minion stood at its last full highstate.
type Status string

// The statuses.
const (
	Clean   Status = "clean"
	Drifted Status = "drifted"
	Failed  Status = "failed"
	Unknown Status = "unknown"
)

// Statuses lists them, worst first.
func Statuses() []Status { return []Status{Failed, Drifted, Unknown, Clean} }

const (
	mostStates     = 200
	longestComment = 200
	longestFault   = 2000
)

// Drift is one minion's record. It is stored.
type Drift struct {
	Status  Status    `msgpack:"status"`
	Checked time.Time `msgpack:"checked"`
	// Since is when the minion was first found not to be clean.
	Since time.Time `msgpack:"since,omitempty"`
	JID   wire.JID  `msgpack:"jid"`
	// States are those that differ or failed, without their changes. More counts any beyond them.
	States []State `msgpack:"states,omitempty"`
	More   int     `msgpack:"more,omitempty"`
	Fault  string  `msgpack:"fault,omitempty"`
}

func stamp(t time.Time) value.Value {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Format(time.RFC3339)
}

// Value implements value.Valuer.
func (d Drift) Value() value.Value {
	var ids []string
	for _, state := range d.States {
		if !slices.Contains(ids, state.ID) {
			ids = append(ids, state.ID)
		}
	}
	shown := value.NewDict("status", string(d.Status), "checked", stamp(d.Checked), "since", stamp(d.Since),
		"states", value.Strings(ids))
	for key, optional := range value.NewDict("more_states", d.More, "error", d.Fault, "jid", string(d.JID)).All() {
		if value.Truthy(optional) {
			shown.Set(key, optional)
		}
	}
	return shown
}

// after returns the record that a full highstate leaves.
func (d Drift) after(r run) Drift {
	next := Drift{Status: Clean, Checked: r.at, JID: r.job.JID, Fault: shortened(r.fault, longestFault)}
	for _, state := range r.states {
		if state.Outcome == Changed && r.pretends {
			state.Outcome = Differs
		}
		if state.Outcome != Changed {
			state.Changes, state.Comment = nil, shortened(state.Comment, longestComment)
			state.Name = shortened(state.Name, longestComment)
			next.States, next.Status = append(next.States, state), Drifted
		}
	}
	if r.fault != "" || slices.ContainsFunc(next.States, func(s State) bool { return s.Outcome == Broke }) {
		next.Status = Failed
	}
	if next.More = max(len(next.States)-mostStates, 0); next.More > 0 {
		next.States = next.States[:mostStates]
	}
	if next.Status != Clean {
		if next.Since = d.Since; next.Since.IsZero() {
			next.Since = r.at
		}
	}
	return next
}

// shift is a change of status.
type shift struct {
	minion wire.MinionID
	from   Status
	to     Drift
}

func enterDrift(ctx context.Context, table draft, r run) ([]shift, error) {
	if !r.whole {
		return nil, nil
	}
	old, err := read[Drift](ctx, table, string(r.minion))
	// A run that a minion's spool held back must not hide a later one.
	if err != nil || r.job.Schedule != "" && r.at.Before(old.Checked) {
		return nil, err
	}
	next := old.after(r)
	if err := write(table, string(r.minion), next); err != nil || next.Status == old.Status {
		return nil, err
	}
	return []shift{{r.minion, cmp.Or(old.Status, Unknown), next}}, nil
}

func (l *Ledger) announce(s shift) {
	if tag := "salt/drift/" + string(s.minion); l.bus.Wanted(tag) {
		data := value.NewDict("id", string(s.minion), "previous", string(s.from))
		data.Update(value.DictFrom(s.to))
		l.bus.Publish(tag, data)
	}
}

// Report is each minion's record.
type Report map[wire.MinionID]Drift

// Report returns the records of minions, asking none of them.
func (l *Ledger) Report(ctx context.Context, minions []wire.MinionID) (report Report, err error) {
	const few = 64
	l.catchUp(ctx)
	report = make(Report, len(minions))
	take := func(id wire.MinionID, record Drift) {
		record.Status = cmp.Or(record.Status, Unknown)
		report[id] = record
	}
	for _, id := range minions {
		var record Drift
		if len(minions) <= few && err == nil {
			record, err = read[Drift](ctx, l.draftOf(storage.Drift), string(id))
		}
		take(id, record)
	}
	if len(minions) <= few {
		return report, err
	}
	return report, l.store.Scan(ctx, storage.Drift, func(key string, data []byte) {
		if _, wanted := report[wire.MinionID(key)]; wanted {
			take(wire.MinionID(key), decode[Drift](data))
		}
	})
}

// Counts says how many minions have each status.
func (r Report) Counts() map[Status]int {
	counts := map[Status]int{Clean: 0, Drifted: 0, Failed: 0, Unknown: 0}
	for _, record := range r {
		counts[record.Status]++
	}
	return counts
}

// Cause is one reason for which minions are not clean.
type Cause struct {
	Title    string          `salt:"title"`
	Status   Status          `salt:"status"`
	Function string          `salt:"function"`
	SLS      string          `salt:"sls"`
	Count    int             `salt:"count"`
	Minions  []wire.MinionID `salt:"minions"`
}

// Causes groups the minions by the states that differ, the commonest first. Each title is the cause's alone.
func (r Report) Causes() []Cause {
	byTitle := map[string]*Cause{}
	for id, record := range r {
		for _, found := range record.causes() {
			known := byTitle[found.Title]
			if known == nil {
				known, byTitle[found.Title] = &found, &found
			}
			// Under one ID there may be several functions; the first in order stands for them all.
			if found.Function+found.SLS < known.Function+known.SLS {
				known.Function, known.SLS = found.Function, found.SLS
			}
			if !slices.Contains(known.Minions[max(len(known.Minions)-1, 0):], id) {
				known.Minions, known.Count = append(known.Minions, id), known.Count+1
			}
		}
	}
	var causes []Cause
	for _, title := range sortedKeys(byTitle) {
		slices.Sort(byTitle[title].Minions)
		causes = append(causes, *byTitle[title])
	}
	slices.SortStableFunc(causes, func(a, b Cause) int { return cmp.Compare(b.Count, a.Count) })
	return causes
}

// Has reports whether the cause with that title is among the record's.
func (d Drift) Has(title string) bool {
	return slices.ContainsFunc(d.causes(), func(c Cause) bool { return c.Title == title })
}

func (d Drift) causes() (causes []Cause) {
	switch {
	case d.Status == Unknown:
		return []Cause{{Title: "(not checked)", Status: Unknown}}
	case d.Fault != "":
		return []Cause{{Title: "(no state ran)", Status: Failed}}
	}
	for _, state := range d.States {
		cause := Cause{Title: state.ID, Status: Drifted, Function: state.Function, SLS: state.SLS}
		if state.Outcome == Broke {
			cause.Title, cause.Status = state.ID+" (failed)", Failed
		}
		causes = append(causes, cause)
	}
	return causes
}
