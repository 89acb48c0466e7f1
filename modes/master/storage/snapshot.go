package storage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"

	"salt/modes/master/rollout"
	"salt/transport/wire"
)

// HoldKeys runs work while no key changes.
func (k *keyFolders) HoldKeys(work func() error) error {
	for i := range k.locks {
		k.locks[i].Lock()
		defer k.locks[i].Unlock()
	}
	return work()
}

// Snapshot copies the store of one moment into dir, an empty folder on the same file system. Minions go on
// from that moment, so in the copy every job has ended and none can be sent again. It holds no sessions.
func (e *Embedded) Snapshot(ctx context.Context, dir string) error {
	err := e.view(func(tx *bbolt.Tx) error { return tx.CopyFile(filepath.Join(dir, EmbeddedFile), 0o600) })
	if err != nil {
		return err
	}
	keyDir := filepath.Join(dir, "no-keys")
	defer os.RemoveAll(keyDir)
	copied, err := OpenEmbedded(dir, keyDir, e.log)
	if err != nil {
		return err
	}
	return errors.Join(e.linkLarge(copied.largeDir), copied.endJobs(ctx), copied.dropTokens(), copied.Close())
}

// linkLarge costs no room, since a large return never changes.
func (e *Embedded) linkLarge(to string) error {
	return fs.WalkDir(os.DirFS(e.largeDir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir():
			err = os.MkdirAll(filepath.Join(to, name), 0o700)
		case wire.MinionID(entry.Name()).Validate() == nil: // else it is a draft
			err = os.Link(filepath.Join(e.largeDir, name), filepath.Join(to, name))
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // its job has just been pruned
		}
		return err
	})
}

func (e *Embedded) endJobs(ctx context.Context) error {
	open, err := e.Open(ctx)
	if err != nil {
		return err
	}
	var changes []Change
	for _, jid := range open {
		job, err := e.Load(ctx, jid)
		if errors.Is(err, ErrDamaged) {
			continue // no master can drive it
		}
		if err != nil {
			return err
		}
		job.State.Open, job.State.Watched = false, false
		changes = append(changes, Change{JID: jid, State: &job.State, Targets: rollout.Abandon(job.Targets, time.Now())})
	}
	return e.Commit(ctx, changes)
}

func (e *Embedded) dropTokens() error {
	return e.update(func(tx *bbolt.Tx) error {
		if err := tx.DeleteBucket([]byte(Tokens)); err != nil {
			return err
		}
		_, err := tx.CreateBucket([]byte(Tokens))
		return err
	})
}
