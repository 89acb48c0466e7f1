package cluster

import (
	"bytes"
	"context"
	"errors"

	"salt/modes/master/storage"
	"salt/transport/pki"
	"salt/transport/wire"
)

// Copied counts what Import took.
type Copied struct {
	Keys, Records, Jobs int
	// OnlyRSA counts the minions that were left out, since the database holds no RSA key.
	OnlyRSA int
}

// Import copies another store into a cluster that has no master running and no jobs of its own. It can be run again after a failure.
func (s *Store) Import(ctx context.Context, from storage.Store) (copied Copied, err error) {
	// The cluster takes the store's name, by which minions know where their held returns belong.
	renamed, err := column[string](ctx, s.pool, `UPDATE salt_meta SET name = $1
		WHERE NOT EXISTS (SELECT FROM salt_masters WHERE expires > now()) AND (name = $1 OR NOT EXISTS (SELECT FROM salt_jobs)) RETURNING name`, from.Name())
	if err == nil && len(renamed) == 0 {
		err = errors.New("the database has a master running on it, or jobs of its own; stop its masters, or use an empty database")
	}
	if err != nil {
		return copied, err
	}
	s.name = from.Name()
	if copied.Keys, copied.OnlyRSA, err = s.importKeys(ctx, from); err != nil {
		return copied, err
	}
	if copied.Records, err = s.importRecords(ctx, from); err != nil {
		return copied, err
	}
	listErr := from.Newest(ctx, func(record storage.Record) bool {
		copied.Jobs++
		err = s.importJob(ctx, from, record.Job.JID)
		return err == nil
	})
	return copied, errors.Join(err, listErr)
}

func (s *Store) importKeys(ctx context.Context, from storage.Keys) (n, onlyRSA int, err error) {
	for _, standing := range storage.Standings() {
		ids, err := from.KeyIDs(ctx, standing)
		for i := 0; i < len(ids) && err == nil; i++ {
			var found storage.KeyRecord
			err = from.UpdateKey(ctx, ids[i], func(record *storage.KeyRecord) { found = *record })
			if found.RSA != "" && found.Key == (pki.PublicKey{}) {
				found.Standing = ""
				n, onlyRSA = n-1, onlyRSA+1
			}
			found.RSA, found.DeniedRSA = "", ""
			if err == nil {
				err = s.UpdateKey(ctx, ids[i], func(record *storage.KeyRecord) { *record = found })
			}
		}
		if n += len(ids); err != nil {
			return n, onlyRSA, err
		}
	}
	return n, onlyRSA, nil
}

func (s *Store) importRecords(ctx context.Context, from storage.Records) (n int, err error) {
	for _, table := range storage.Tables() {
		scanErr := from.Scan(ctx, table, func(key string, data []byte) {
			if n++; err == nil {
				err = s.Put(ctx, table, key, bytes.Clone(data))
			}
		})
		err = errors.Join(err, scanErr)
	}
	return n, err
}

func (s *Store) importJob(ctx context.Context, from storage.Jobs, jid wire.JID) error {
	job, err := from.Load(ctx, jid)
	if err != nil {
		return err
	}
	if _, err := s.Insert(ctx, storage.Change{JID: jid, Create: &job.Record, State: &job.State, Targets: job.Targets}); err != nil {
		return err
	}
	names := job.Answered()
	for i := range job.State.Notes {
		entry, news := storage.NoteNames(i)
		names = append(names, entry, news)
	}
	err = from.Returns(ctx, jid, names, func(minion wire.MinionID, ret wire.Return) error {
		data, err := wire.Marshal(ret)
		return errors.Join(err, s.PutLarge(ctx, jid, storage.Answer{Minion: minion, Data: data}))
	})
	return errors.Join(err, exec(ctx, s.pool, `UPDATE salt_jobs SET bytes = `+jobBytes+` WHERE jid = $1`, jid))
}
