package roster

import (
	"context"
	"sync"

	"salt/modes/master/storage"
	"salt/transport/wire"
)

type slot struct {
	table storage.Table
	id    wire.MinionID
}

// backlog holds the grains and pillars that the store failed to take. A minion does not send them again, and targets would miss it.
type backlog struct {
	// writing is shared by all writes but CatchUp's, which must not overtake a newer one.
	writing sync.RWMutex
	data    sync.Map // []byte by slot
}

func (r *Roster) write(ctx context.Context, to slot, data []byte) error {
	r.backlog.writing.RLock()
	defer r.backlog.writing.RUnlock()
	r.backlog.data.Delete(to)
	err := r.Store.Put(ctx, to.table, string(to.id), data)
	// A minion that lost its link asks again, and a late deletion could take a successor's data.
	if err != nil && ctx.Err() == nil && data != nil {
		r.backlog.data.Store(to, data)
	}
	return err
}

// CatchUp stores what failed to be stored, until that fails again. It drops what
// is of a minion that is not connected here, which may have told another master more.
func (r *Roster) CatchUp(ctx context.Context, connected func(wire.MinionID) bool) {
	r.backlog.data.Range(func(key, _ any) bool {
		r.backlog.writing.Lock()
		defer r.backlog.writing.Unlock()
		to := key.(slot)
		if data, due := r.backlog.data.Load(to); due && connected(to.id) && r.Store.Put(ctx, to.table, string(to.id), data.([]byte)) != nil {
			return false
		}
		r.backlog.data.Delete(to)
		return true
	})
}
