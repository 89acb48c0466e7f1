package roster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"salt/modes/master/storage"
	"salt/transport/wire"
)

// A minion's first entries share one record, under its id. Each further one
// has a record of its own, so that a change costs the same however many there are.

const (
	// maxMine bounds one minion's part of the mine.
	maxMine = 16 << 20
	// sharedEntries is how many entries share the first record.
	sharedEntries = 32
)

// minePart is held while one minion's entries change.
type minePart struct {
	sync.Mutex
	// apart is the bytes of the records other than the first, if counted is set.
	apart   int
	counted bool
}

func apartPrefix(id wire.MinionID) string { return string(id) + "/" }

func apartKey(id wire.MinionID, name string) string {
	sum := sha256.Sum256([]byte(name))
	return apartPrefix(id) + hex.EncodeToString(sum[:16])
}

func decodeMine(data []byte) (entries []wire.MineEntry) {
	if wire.Unmarshal(data, &entries) != nil {
		return nil // a damaged part is empty until the minion's next update replaces it
	}
	return entries
}

func (r *Roster) groups() storage.Groups { return storage.GroupsOf(r.Store) }

// Mine returns a minion's entries.
func (r *Roster) Mine(ctx context.Context, id wire.MinionID) ([]wire.MineEntry, error) {
	data, err := r.Store.Get(ctx, storage.Mine, string(id))
	if err != nil {
		return nil, err
	}
	var apart []wire.MineEntry
	err = r.groups().ScanPrefix(ctx, storage.Mine, apartPrefix(id), func(_ string, data []byte) {
		apart = append(apart, decodeMine(data)...)
	})
	slices.SortFunc(apart, func(a, b wire.MineEntry) int { return strings.Compare(a.Name, b.Name) })
	return append(decodeMine(data), apart...), err
}

// mineEdit is one change on its way to the store.
type mineEdit struct {
	*Roster
	id      wire.MinionID
	shared  []wire.MineEntry
	apart   int               // the bytes of the other records, as they will be
	records map[string][]byte // to be written; nil deletes
}

// ChangeMine changes a minion's own entries.
func (r *Roster) ChangeMine(ctx context.Context, id wire.MinionID, change wire.MineChange) error {
	found, _ := r.mining.LoadOrStore(id, &minePart{})
	part := found.(*minePart)
	part.Lock()
	defer part.Unlock()

	e := mineEdit{Roster: r, id: id, apart: part.apart, records: map[string][]byte{}}
	if !part.counted || change.Clear {
		if err := e.count(ctx, change.Clear); err != nil {
			return err
		}
	}
	part.counted = false // unless all goes well, since the minion may have changed it through another master
	if err := e.apply(ctx, change); err != nil {
		return err
	}
	if err := r.groups().PutAll(ctx, storage.Mine, e.records); err != nil {
		return err
	}
	part.apart, part.counted = e.apart, true
	return nil
}

func (e *mineEdit) count(ctx context.Context, clearing bool) error {
	e.apart = 0
	return e.groups().ScanPrefix(ctx, storage.Mine, apartPrefix(e.id), func(key string, data []byte) {
		if clearing {
			e.records[key] = nil
		} else {
			e.apart += len(data)
		}
	})
}

func (e *mineEdit) apply(ctx context.Context, change wire.MineChange) error {
	if !change.Clear {
		data, err := e.Store.Get(ctx, storage.Mine, string(e.id))
		if err != nil {
			return err
		}
		e.shared = decodeMine(data)
	}
	e.shared = wire.MineChange{Delete: change.Delete}.Apply(e.shared)
	for _, name := range change.Delete {
		if err := e.putApart(ctx, name, nil); err != nil {
			return err
		}
	}
	for _, entry := range change.Set {
		if err := e.set(ctx, entry); err != nil {
			return err
		}
	}
	data, err := wire.Marshal(e.shared)
	if len(e.shared) == 0 {
		data = nil
	}
	if len(data)+e.apart > maxMine {
		return fmt.Errorf("a minion's mine may hold at most %d MiB", maxMine>>20)
	}
	e.records[string(e.id)] = data
	return err
}

func (e *mineEdit) set(ctx context.Context, entry wire.MineEntry) error {
	if i := slices.IndexFunc(e.shared, func(old wire.MineEntry) bool { return old.Name == entry.Name }); i >= 0 {
		e.shared[i] = entry
		return nil
	}
	if len(e.shared) < sharedEntries {
		e.shared = append(e.shared, entry)
		return e.putApart(ctx, entry.Name, nil)
	}
	data, err := wire.Marshal([]wire.MineEntry{entry})
	if err != nil {
		return err
	}
	return e.putApart(ctx, entry.Name, data)
}

func (e *mineEdit) putApart(ctx context.Context, name string, data []byte) (err error) {
	key := apartKey(e.id, name)
	old, edited := e.records[key]
	if !edited {
		if old, err = e.Store.Get(ctx, storage.Mine, key); err != nil {
			return err
		}
	}
	if old != nil || data != nil {
		e.records[key] = data
		e.apart += len(data) - len(old)
	}
	return nil
}

// mineReading is one query at work.
type mineReading struct {
	*Roster
	asker   wire.MinionID
	names   []string // sorted
	allowed map[[3]string]bool
	found   map[wire.MinionID][]wire.MineEntry
}

// ReadMine returns the entries that query asks for and reader may see. The master, whose id is "", sees all.
// A minion's target is tried on the grains and pillars of those alone that have such an entry.
func (r *Roster) ReadMine(ctx context.Context, reader wire.MinionID, query wire.MineQuery) (results []wire.MineResult, err error) {
	m := mineReading{
		Roster: r, asker: reader, allowed: map[[3]string]bool{},
		names: slices.Compact(slices.Sorted(slices.Values(query.Names))),
	}
	if len(m.names) > maxNames {
		return nil, wire.Errorf(wire.CodeInvalid, "the mine may be asked for at most %d names at once", maxNames)
	}
	var narrow Narrower
	if reader != "" {
		narrow = m.gather
		if query.Target, err = ForMinion(query.Target); err != nil {
			return nil, err
		}
	}
	minions, _, err := r.ResolveAmong(ctx, query.Target, narrow)
	if err == nil && m.found == nil {
		_, err = m.gather(ctx, minions)
	}
	if err != nil {
		return nil, err
	}
	for _, id := range minions {
		for _, entry := range m.found[id] {
			results = append(results, wire.MineResult{
				Minion: id, Name: entry.Name, Value: entry.Value, Secrets: entry.Secrets,
			})
		}
	}
	return results, nil
}

const maxNames = 1000

// gather finds what the asker may read of minions, and returns those of which there is anything.
func (m *mineReading) gather(ctx context.Context, minions []wire.MinionID) ([]wire.MinionID, error) {
	m.found = map[wire.MinionID][]wire.MineEntry{}
	get := m.reader(ctx, len(minions))
	for _, id := range minions {
		data, err := get(storage.Mine, id)
		entries := decodeMine(data)
		for i := 0; i < len(m.names) && err == nil; i++ {
			if !slices.ContainsFunc(entries, func(entry wire.MineEntry) bool { return entry.Name == m.names[i] }) {
				data, err = get(storage.Mine, wire.MinionID(apartKey(id, m.names[i])))
				entries = append(entries, decodeMine(data)...)
			}
		}
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if _, asked := slices.BinarySearch(m.names, entry.Name); asked && m.mayRead(ctx, entry.Allow) {
				m.found[id] = append(m.found[id], entry)
			}
		}
	}
	return slices.Sorted(maps.Keys(m.found)), nil
}

func (m *mineReading) mayRead(ctx context.Context, allow *wire.Target) bool {
	if m.asker == "" || allow == nil {
		return true
	}
	key := [3]string{allow.Kind, allow.Delimiter, string(allow.Expression)}
	if _, judged := m.allowed[key]; !judged {
		matched, err := m.Filter(ctx, *allow, []wire.MinionID{m.asker})
		m.allowed[key] = err == nil && len(matched) == 1
	}
	return m.allowed[key]
}

// ForMinion returns a target as a minion may use it. With patterns, it could spell out another's pillar letter by letter.
func ForMinion(target wire.Target) (wire.Target, error) {
	switch target.Kind {
	case "pillar":
		target.Kind = "pillar_exact"
	case "compound":
		target.Kind = "compound_pillar_exact"
	case "pillar_pcre":
		return target, wire.Errorf(wire.CodeDenied,
			"without the right to read pillars, their values are matched only exactly")
	}
	return target, nil
}
