package storage

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"salt/state/store"
	"salt/transport/pki"
	"salt/transport/wire"
)

// keyFolders keeps each key as a file named for its minion, in Salt's four folders.
// A file that the administrator adds or removes counts at once.
type keyFolders struct {
	dir   string
	seed  maphash.Seed
	locks [64]sync.Mutex

	mu       sync.Mutex
	listings map[wire.Standing]listing
}

type listing struct {
	ids      []wire.MinionID
	modified time.Time
}

// Standings lists the standings in the order in which Salt shows them.
func Standings() []wire.Standing {
	return []wire.Standing{wire.Accepted, wire.Pending, wire.Rejected, wire.Denied}
}

// FolderOf is Salt's name for the keys of a standing, on disk and in output.
func FolderOf(standing wire.Standing) string {
	switch standing {
	case wire.Accepted:
		return "minions"
	case wire.Pending:
		return "minions_pre"
	}
	return "minions_" + string(standing)
}

// openKeyFolders checks the folders under dir, creating those that are missing.
func openKeyFolders(dir string) (*keyFolders, error) {
	err := store.OwnDir(dir, 0o700)
	for _, standing := range Standings() {
		if err == nil {
			err = store.OwnDir(filepath.Join(dir, FolderOf(standing)), 0o755)
		}
	}
	return &keyFolders{dir: dir, seed: maphash.MakeSeed(), listings: map[wire.Standing]listing{}}, err
}

// KeyIDs implements Keys.
func (k *keyFolders) KeyIDs(_ context.Context, standing wire.Standing) ([]wire.MinionID, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	dir := filepath.Join(k.dir, FolderOf(standing))
	info, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	if known, ok := k.listings[standing]; ok && known.modified.Equal(info.ModTime()) {
		return known.ids, nil
	}
	// A folder changed again within its clock's resolution would show the same time.
	settled := time.Since(info.ModTime()) > 2*time.Second
	entries, err := os.ReadDir(dir)
	var ids []wire.MinionID
	for _, entry := range entries {
		if id := wire.MinionID(entry.Name()); id.Validate() == nil {
			ids = append(ids, id)
		}
	}
	if settled && err == nil {
		k.listings[standing] = listing{ids, info.ModTime()}
	}
	return ids, err
}

func (k *keyFolders) path(standing wire.Standing, id wire.MinionID) string {
	return filepath.Join(k.dir, FolderOf(standing), string(id))
}

// unreadable stands for a key file that holds no key of ours. It matches no minion, yet can be listed and deleted.
func unreadable() pki.PublicKey { return pki.PublicKey([]byte("this key file cannot be read ...")) }

func (k *keyFolders) read(id wire.MinionID) (record KeyRecord, _ error) {
	// Should an id be in two folders, the later one here wins.
	for _, standing := range []wire.Standing{wire.Denied, wire.Pending, wire.Accepted, wire.Rejected} {
		text, err := os.ReadFile(k.path(standing, id))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return record, err
		}
		key, err := pki.ParsePublicKey(text)
		if err != nil {
			key = unreadable()
		}
		if standing == wire.Denied {
			record.Denied = key
		} else {
			record.Standing, record.Key = standing, key
		}
	}
	return record, nil
}

// UpdateKey implements Keys.
func (k *keyFolders) UpdateKey(_ context.Context, id wire.MinionID, change func(*KeyRecord)) error {
	if err := id.Validate(); err != nil {
		return err
	}
	lock := &k.locks[maphash.String(k.seed, string(id))%uint64(len(k.locks))]
	lock.Lock()
	defer lock.Unlock()
	old, err := k.read(id)
	if err != nil {
		return err
	}
	record := old
	change(&record)
	if record.Standing != old.Standing || record.Key != old.Key {
		err = k.place(id, record.Standing, record.Key, wire.Accepted, wire.Pending, wire.Rejected)
	}
	if record.Denied != old.Denied && err == nil {
		err = k.place(id, wire.Denied, record.Denied, wire.Denied)
	}
	if err != nil {
		return fmt.Errorf("cannot store the key of %s: %w", id, err)
	}
	return nil
}

// place leaves key under standing, and nothing under the others of folders.
func (k *keyFolders) place(id wire.MinionID, standing wire.Standing, key pki.PublicKey, folders ...wire.Standing) error {
	keep := standing != "" && key != pki.PublicKey{}
	if keep {
		if err := store.WriteFile(k.path(standing, id), []byte(key.PEM()), 0o644); err != nil {
			return err
		}
	}
	for _, other := range folders {
		if keep && other == standing {
			continue
		}
		path := k.path(other, id)
		err := os.Remove(path)
		if err == nil {
			err = store.SyncDir(filepath.Dir(path))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
