package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"salt/state/store"
	"salt/transport/pki"
	"salt/transport/wire"
)

// keyFolders keeps each key as a file named for its minion, in Salt's four folders.
// A file that the administrator adds or removes counts at once. RSA keys
// stay where Python Salt keeps them, so that its master can take over again.
type keyFolders struct {
	dir    string
	rsaDir string // dir, or pki_dir if pki.Folder has put ours beneath that
	seed   maphash.Seed
	locks  [64]sync.Mutex

	mu       sync.Mutex
	listings map[string]listing // by folder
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
	k := &keyFolders{dir: dir, rsaDir: dir, seed: maphash.MakeSeed(), listings: map[string]listing{}}
	if pkiDir := filepath.Dir(dir); pki.Folder(pkiDir, "master") == dir {
		k.rsaDir = pkiDir
	}
	var err error
	for _, dir := range k.dirs() {
		err = cmp.Or(err, store.OwnDir(dir, 0o700))
		for _, standing := range Standings() {
			if err == nil {
				err = store.OwnDir(filepath.Join(dir, FolderOf(standing)), 0o755)
			}
		}
	}
	return k, err
}

func (k *keyFolders) dirs() []string { return slices.Compact([]string{k.rsaDir, k.dir}) }

// KeyIDs implements Keys.
func (k *keyFolders) KeyIDs(_ context.Context, standing wire.Standing) ([]wire.MinionID, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	ours, err := k.listLocked(filepath.Join(k.dir, FolderOf(standing)))
	if err != nil || k.rsaDir == k.dir {
		return ours, err
	}
	theirs, err := k.listLocked(filepath.Join(k.rsaDir, FolderOf(standing)))
	if len(ours) == 0 {
		return theirs, err
	}
	both := slices.Concat(ours, theirs)
	slices.Sort(both)
	return slices.Compact(both), err
}

func (k *keyFolders) listLocked(dir string) ([]wire.MinionID, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	if known, ok := k.listings[dir]; ok && known.modified.Equal(info.ModTime()) {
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
		k.listings[dir] = listing{ids, info.ModTime()}
	}
	return ids, err
}

func keyPath(dir string, standing wire.Standing, id wire.MinionID) string {
	return filepath.Join(dir, FolderOf(standing), string(id))
}

// unreadable stands for a key file that holds no key of ours. It matches no minion, yet can be listed and deleted.
func unreadable() pki.PublicKey { return pki.PublicKey([]byte("this key file cannot be read ...")) }

// read joins the two kinds of key. Where their standings differ ours decides, unless it only waits,
// and the other is left out: a key must never gain a standing that was given to another.
func (k *keyFolders) read(id wire.MinionID) (KeyRecord, error) {
	ours, err := readKeys(k.dir, id)
	if err != nil || k.rsaDir == k.dir {
		return ours, err
	}
	theirs, err := readKeys(k.rsaDir, id)
	ours.DeniedRSA = theirs.DeniedRSA
	switch {
	case theirs.Standing == "":
	case theirs.Standing == ours.Standing && ours.Standing != wire.Pending:
		ours.RSA = theirs.RSA
	case ours.Standing == "" || ours.Standing == wire.Pending && theirs.Standing != wire.Pending:
		ours.Standing, ours.Key, ours.RSA = theirs.Standing, theirs.Key, theirs.RSA
	}
	return ours, err
}

func readKeys(dir string, id wire.MinionID) (record KeyRecord, _ error) {
	// Should an id be in two folders, the later one here wins.
	for _, standing := range []wire.Standing{wire.Denied, wire.Pending, wire.Accepted, wire.Rejected} {
		text, err := os.ReadFile(keyPath(dir, standing, id))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return record, err
		}
		var rsa pki.RSAKey
		key, err := pki.ParsePublicKey(text)
		if err != nil {
			rsa, err = pki.ParseRSAKey(text)
		}
		if err != nil {
			key = unreadable()
		}
		if standing == wire.Denied {
			record.Denied, record.DeniedRSA = key, rsa
		} else {
			record.Standing, record.Key, record.RSA = standing, key, rsa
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
	if record.Standing != old.Standing || record.Key != old.Key || record.RSA != old.RSA {
		err = k.place(id, record.Standing, record.Key, record.RSA, wire.Accepted, wire.Pending, wire.Rejected)
	}
	if (record.Denied != old.Denied || record.DeniedRSA != old.DeniedRSA) && err == nil {
		err = k.place(id, wire.Denied, record.Denied, record.DeniedRSA, wire.Denied)
	}
	if err != nil {
		return fmt.Errorf("cannot store the key of %s: %w", id, err)
	}
	return nil
}

// place leaves the keys under standing, and nothing under the others of folders.
func (k *keyFolders) place(id wire.MinionID, standing wire.Standing, key pki.PublicKey, rsa pki.RSAKey, folders ...wire.Standing) error {
	texts := map[string]string{}
	if rsa != "" {
		texts[k.rsaDir] = rsa.PEM()
	}
	if key != (pki.PublicKey{}) {
		texts[k.dir] = key.PEM()
	}
	for _, dir := range k.dirs() {
		if err := placeIn(dir, id, standing, texts[dir], folders); err != nil {
			return err
		}
	}
	return nil
}

func placeIn(dir string, id wire.MinionID, standing wire.Standing, text string, folders []wire.Standing) error {
	keep := standing != "" && text != ""
	if keep {
		if err := store.WriteFile(keyPath(dir, standing, id), []byte(text), 0o644); err != nil {
			return err
		}
	}
	for _, other := range folders {
		if keep && other == standing {
			continue
		}
		path := keyPath(dir, other, id)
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
