package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"salt/modes/master/storage"
	"salt/state/secret"
	"salt/state/value"
	"salt/transport/wire"
)

// A minion's history is bounded, since nothing else prunes it.
const (
	mostRuns     = 200
	historyBytes = 1 << 20
	longestText  = 32 << 10
	// runBytes is how much of one run keeps its changes whole.
	runBytes = historyBytes / 4
)

// Entry is what one run changed on one minion. It is stored.
type Entry struct {
	JID      wire.JID  `msgpack:"jid" salt:"jid"`
	Time     time.Time `msgpack:"time"`
	User     string    `msgpack:"user" salt:"user"`
	Function string    `msgpack:"fun" salt:"fun"`
	States   []State   `msgpack:"states" salt:"states"`
}

// indexed is a line of a minion's index, which lists its entries from the oldest on.
type indexed struct {
	Key  string `msgpack:"key"`
	Size int    `msgpack:"size"`
}

// indexKey also begins the keys of the minion's entries.
func indexKey(id wire.MinionID) string { return string(id) + "/" }

func enterChanges(ctx context.Context, table draft, r run) error {
	entry, room := Entry{JID: r.job.JID, Time: r.at, User: r.job.User, Function: r.function}, runBytes
	for _, state := range r.states {
		// A state that failed may have changed something first.
		if r.pretends || state.Outcome == Differs || len(state.Changes) == 0 {
			continue
		}
		if len(state.Changes) > longestText {
			cut := secret.Rewrite(state.Changes.Value(), func(text string) string { return shortened(text, longestText) })
			state.Changes, _ = wire.Pack(cut) // it was packed before
		}
		if len(state.Changes) > room {
			state.Changes, _ = wire.Pack(value.NewDict("omitted", "Too large for the history; see the job."))
		}
		room -= len(state.Changes)
		state.Comment = shortened(state.Comment, longestComment)
		entry.States = append(entry.States, state)
	}
	if len(entry.States) == 0 {
		return nil
	}
	key := indexKey(r.minion) + string(r.job.JID) + r.function
	index, err := read[[]indexed](ctx, table, indexKey(r.minion))
	if err := cmp.Or(err, write(table, key, entry)); err != nil {
		return err
	}
	index = slices.DeleteFunc(index, func(line indexed) bool { return line.Key == key })
	index = append(index, indexed{key, len(table.records[key])})
	size := 0
	for _, line := range index {
		size += line.Size
	}
	for len(index) > mostRuns || size > historyBytes && len(index) > 1 {
		table.records[index[0].Key] = nil
		size, index = size-index[0].Size, index[1:]
	}
	return write(table, indexKey(r.minion), index)
}

// Changes returns a minion's history, newest first.
func (l *Ledger) Changes(ctx context.Context, id wire.MinionID) (entries []Entry, err error) {
	l.catchUp(ctx)
	err = storage.GroupsOf(l.store).ScanPrefix(ctx, storage.Changes, indexKey(id), func(key string, data []byte) {
		if key != indexKey(id) {
			entries = append(entries, decode[Entry](slices.Clone(data)))
		}
	})
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.JID == "" })
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(b.JID, a.JID)) })
	return entries, err
}

// Stamp is the entry's time as text.
func (e Entry) Stamp() value.Value { return stamp(e.Time) }
