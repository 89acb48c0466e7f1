package views

import (
	"context"
	"slices"
	"strings"

	"salt/modes/master/storage"
	"salt/transport/wire"
)

type keysArgs struct {
	Standing wire.Standing `arg:"show" default:"pending"`
	Search   string        `arg:"search"`
	paging
}

type keyRow struct {
	ID          wire.MinionID `salt:"id"`
	Fingerprint string        `salt:"fingerprint"`
}

type keysPage struct {
	Place  place                 `salt:"place"`
	Counts map[wire.Standing]int `salt:"counts"`
	Keys   []keyRow              `salt:"keys"`
}

func (r reader) keys(ctx context.Context, args keysArgs) (page keysPage, err error) {
	if err := r.mayRun("wheel", "key.finger"); err != nil {
		return page, err
	}
	var chosen []wire.MinionID
	page.Counts = map[wire.Standing]int{}
	for _, standing := range storage.Standings() {
		ids, err := r.master.Store.KeyIDs(ctx, standing)
		if err != nil {
			return page, err
		}
		ids = slices.DeleteFunc(slices.Clone(ids), func(id wire.MinionID) bool {
			return !strings.Contains(string(id), args.Search)
		})
		if page.Counts[standing] = len(ids); standing == args.Standing {
			chosen = ids
		}
	}
	chosen, page.Place = cut(chosen, args.paging, rowsOnPage)
	for _, id := range chosen {
		err := r.master.Store.UpdateKey(ctx, id, func(record *storage.KeyRecord) {
			page.Keys = append(page.Keys, keyRow{id, record.Shown(args.Standing).Fingerprint()})
		})
		if err != nil {
			return page, err
		}
	}
	return page, nil
}
