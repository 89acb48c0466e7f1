package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"

	"salt/modes/master/rollout"
	"salt/state/store"
	"salt/transport/wire"
)

// The first three buckets are keyed by job id, and the last two by job id followed by minion id.
const (
	recordBucket = "jobs"
	stateBucket  = "states"
	openBucket   = "open"
	targetBucket = "targets"
	returnBucket = "returns"
)

func jobBuckets() []string {
	return []string{recordBucket, stateBucket, openBucket, targetBucket, returnBucket}
}

func targetKey(jid wire.JID, minion wire.MinionID) []byte {
	return []byte(string(jid) + string(minion))
}

func put(b *bbolt.Bucket, key []byte, record any) error {
	data, err := wire.Marshal(record)
	if err != nil {
		return err
	}
	return b.Put(key, data)
}

// Commit implements Jobs.
func (e *Embedded) Commit(_ context.Context, changes []Change) error {
	return e.update(func(tx *bbolt.Tx) error {
		for _, change := range changes {
			if err := apply(tx, change); err != nil {
				return err
			}
		}
		return nil
	})
}

// Insert implements Jobs.
func (e *Embedded) Insert(_ context.Context, change Change) (inserted bool, err error) {
	err = e.update(func(tx *bbolt.Tx) error {
		inserted = bucket(tx, recordBucket).Get([]byte(change.JID)) == nil
		if !inserted {
			return nil
		}
		return apply(tx, change)
	})
	return inserted, err
}

func applyDeletion(tx *bbolt.Tx, change Change) error {
	if change.Create != nil {
		record, err := wire.Marshal(change.Create)
		if err != nil || !bytes.Equal(record, bucket(tx, recordBucket).Get([]byte(change.JID))) {
			return err
		}
	}
	return erase(tx, change.JID)
}

func apply(tx *bbolt.Tx, change Change) (err error) {
	key := []byte(change.JID)
	if change.Delete {
		return applyDeletion(tx, change)
	}
	if change.Create != nil {
		if bucket(tx, recordBucket).Get(key) != nil {
			return &TakenError{JID: change.JID}
		}
		err = put(bucket(tx, recordBucket), key, change.Create)
	}
	if state := change.State; state != nil && state.Open {
		err = errors.Join(err, put(bucket(tx, stateBucket), key, state), bucket(tx, openBucket).Put(key, nil))
	} else if state != nil {
		err = errors.Join(err, put(bucket(tx, stateBucket), key, state), bucket(tx, openBucket).Delete(key))
	}
	targets, returns := bucket(tx, targetBucket), bucket(tx, returnBucket)
	targets.FillPercent, returns.FillPercent = 0.9, 0.9 // keys mostly grow
	for _, target := range change.Targets {
		err = errors.Join(err, put(targets, targetKey(change.JID, target.Minion), &target))
	}
	for _, answer := range change.Answers {
		if answer.Data != nil {
			err = errors.Join(err, returns.Put(targetKey(change.JID, answer.Minion), answer.Data))
		}
	}
	return err
}

func erase(tx *bbolt.Tx, jid wire.JID) error {
	for _, name := range jobBuckets() {
		// A cursor skips keys if it deletes as it goes.
		var keys [][]byte
		cursor := bucket(tx, name).Cursor()
		for key, _ := cursor.Seek([]byte(jid)); bytes.HasPrefix(key, []byte(jid)); key, _ = cursor.Next() {
			keys = append(keys, bytes.Clone(key))
		}
		for _, key := range keys {
			if err := cursor.Bucket().Delete(key); err != nil {
				return err
			}
		}
	}
	return nil
}

// Load implements Jobs.
func (e *Embedded) Load(_ context.Context, jid wire.JID) (*Job, error) {
	job, key := &Job{}, []byte(jid)
	err := e.view(func(tx *bbolt.Tx) error {
		record := bucket(tx, recordBucket).Get(key)
		if record == nil {
			return ErrNotFound
		}
		err := errors.Join(wire.Unmarshal(record, &job.Record), wire.Unmarshal(bucket(tx, stateBucket).Get(key), &job.State))
		cursor := bucket(tx, targetBucket).Cursor()
		for name, data := cursor.Seek(key); err == nil && bytes.HasPrefix(name, key); name, data = cursor.Next() {
			var target rollout.Target
			err = wire.Unmarshal(data, &target)
			target.Minion = wire.MinionID(name[len(key):])
			job.Targets = append(job.Targets, target)
		}
		if err != nil {
			return fmt.Errorf("%w: %v", ErrDamaged, err)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("job %s is %w", jid, err)
	}
	return job, nil
}

// Open implements Jobs.
func (e *Embedded) Open(context.Context) (jids []wire.JID, err error) {
	err = e.view(func(tx *bbolt.Tx) error {
		return bucket(tx, openBucket).ForEach(func(key, _ []byte) error {
			jids = append(jids, wire.JID(key))
			return nil
		})
	})
	return jids, err
}

// Newest implements Jobs. It reads a page at a time, since a long transaction would stall the file's growth.
func (e *Embedded) Newest(_ context.Context, yield func(Record) bool) error {
	for below := []byte("~"); below != nil; {
		var page []Record
		err := e.view(func(tx *bbolt.Tx) error {
			cursor := bucket(tx, recordBucket).Cursor()
			back := cursor.Prev
			if found, _ := cursor.Seek(below); found == nil {
				back = cursor.Last
			}
			key, data := back()
			for below = nil; key != nil && len(page) < 128; key, data = cursor.Prev() {
				var record Record
				if below = bytes.Clone(key); wire.Unmarshal(data, &record) == nil {
					page = append(page, record)
				} else {
					e.log.Error("passing over a damaged job record", "jid", string(key))
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, record := range page {
			if !yield(record) {
				return nil
			}
		}
	}
	return nil
}

// Returns implements Jobs.
func (e *Embedded) Returns(ctx context.Context, jid wire.JID, minions []wire.MinionID, receive func(wire.MinionID, wire.Return) error) error {
	for _, minion := range minions {
		data, err := e.Get(ctx, returnBucket, string(targetKey(jid, minion)))
		if data == nil && err == nil {
			data, err = os.ReadFile(filepath.Join(e.largeDir, string(jid), string(minion)))
		}
		if err := receive(minion, DecodeReturn(jid, data, err)); err != nil {
			return err
		}
	}
	return nil
}

// PutLarge implements Jobs.
func (e *Embedded) PutLarge(_ context.Context, jid wire.JID, answer Answer) error {
	dir := filepath.Join(e.largeDir, string(jid))
	if err := errors.Join(os.MkdirAll(dir, 0o700), store.SyncDir(e.largeDir)); err != nil {
		return err
	}
	return store.WriteFile(filepath.Join(dir, string(answer.Minion)), answer.Data, 0o600)
}

func (e *Embedded) largeSize() int64 { return treeSize(e.largeDir) }

func treeSize(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// Prune implements Jobs. It works in small commits, so that jobs go on meanwhile.
func (e *Embedded) Prune(ctx context.Context, before time.Time, maxBytes int64) error {
	size, err := e.Size(ctx)
	for excess := size - maxBytes; err == nil && ctx.Err() == nil; {
		var doomed []wire.JID
		if doomed, excess, err = e.oldest(wire.JIDAt(before), excess); len(doomed) == 0 {
			break
		}
		err = e.update(func(tx *bbolt.Tx) (err error) {
			for _, jid := range doomed {
				if !isOpen(tx, jid) {
					err = errors.Join(err, erase(tx, jid))
				}
			}
			return err
		})
		for _, jid := range doomed {
			if _, gone := e.Load(ctx, jid); errors.Is(gone, ErrNotFound) {
				err = errors.Join(err, os.RemoveAll(filepath.Join(e.largeDir, string(jid))))
			}
		}
	}
	return err
}

func isOpen(tx *bbolt.Tx, jid wire.JID) bool {
	key, _ := bucket(tx, openBucket).Cursor().Seek([]byte(jid))
	return string(key) == string(jid)
}

// oldest chooses one commit's worth of jobs to delete, and returns what excess would then remain.
func (e *Embedded) oldest(before wire.JID, excess int64) (doomed []wire.JID, _ int64, err error) {
	const keysPerCommit, keyOverhead = 5000, 16
	err = e.view(func(tx *bbolt.Tx) error {
		jobs, keys := bucket(tx, recordBucket).Cursor(), 0
		for key, _ := jobs.First(); key != nil && keys < keysPerCommit && (wire.JID(key) < before || excess > 0); key, _ = jobs.Next() {
			if isOpen(tx, wire.JID(key)) {
				continue
			}
			doomed = append(doomed, wire.JID(key))
			excess -= treeSize(filepath.Join(e.largeDir, string(key)))
			for _, name := range jobBuckets() {
				cursor := bucket(tx, name).Cursor()
				for part, data := cursor.Seek(key); bytes.HasPrefix(part, key); part, data = cursor.Next() {
					excess -= int64(len(part) + len(data) + keyOverhead)
					keys++
				}
			}
		}
		return nil
	})
	return doomed, excess, err
}
