package roster

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"salt/modes/master/storage"
	"salt/transport/wire"
)

// maxMine bounds one minion's part of the mine.
const maxMine = 16 << 20

// Mine returns a minion's entries.
func (r *Roster) Mine(ctx context.Context, id wire.MinionID) (entries []wire.MineEntry, err error) {
	data, err := r.Store.Get(ctx, storage.Mine, string(id))
	return decodeMine(data), err
}

func decodeMine(data []byte) (entries []wire.MineEntry) {
	if wire.Unmarshal(data, &entries) != nil {
		return nil // a damaged part is empty until the minion's next update replaces it
	}
	return entries
}

// ChangeMine changes a minion's own entries.
func (r *Roster) ChangeMine(ctx context.Context, id wire.MinionID, change wire.MineChange) error {
	lock, _ := r.mining.LoadOrStore(id, &sync.Mutex{})
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	entries, err := r.Mine(ctx, id)
	if err != nil {
		return err
	}
	data, err := wire.Marshal(change.Apply(entries))
	if err != nil {
		return err
	}
	if len(data) > maxMine {
		return fmt.Errorf("a minion's mine may hold at most %d MiB", maxMine>>20)
	}
	return r.Store.Put(ctx, storage.Mine, string(id), data)
}

// ReadMine returns the entries that query asks for and reader may see. The master, whose id is "", sees all.
func (r *Roster) ReadMine(ctx context.Context, reader wire.MinionID, query wire.MineQuery) (results []wire.MineResult, err error) {
	if reader != "" {
		if query.Target, err = ForMinion(query.Target); err != nil {
			return nil, err
		}
	}
	minions, _, err := r.Resolve(ctx, query.Target)
	get := r.reader(ctx, len(minions))
	for _, id := range minions {
		data, err := get(storage.Mine, id)
		if err != nil {
			return nil, err
		}
		for _, entry := range decodeMine(data) {
			if slices.Contains(query.Names, entry.Name) && r.mayRead(ctx, reader, entry) {
				results = append(results, wire.MineResult{Minion: id, Name: entry.Name, Value: entry.Value})
			}
		}
	}
	return results, err
}

func (r *Roster) mayRead(ctx context.Context, reader wire.MinionID, entry wire.MineEntry) bool {
	if reader == "" || entry.Allow == nil {
		return true
	}
	allowed, err := r.Filter(ctx, *entry.Allow, []wire.MinionID{reader})
	return err == nil && len(allowed) == 1
}

// ForMinion returns a target as a minion may use it. With patterns, it could spell out another's pillar letter by letter.
func ForMinion(target wire.Target) (wire.Target, error) {
	switch target.Kind {
	case "pillar":
		target.Kind = "pillar_exact"
	case "compound":
		target.Kind = "compound_pillar_exact"
	case "pillar_pcre":
		return target, wire.Errorf(wire.CodeDenied, "without the right to read pillars, their values may be matched only exactly")
	}
	return target, nil
}
