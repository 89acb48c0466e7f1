package storage

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"salt/state/store"
)

// Embedded is the store of a master that stands alone.
type Embedded struct {
	*keyFolders
	db       *bbolt.DB
	name     string
	largeDir string
	log      *slog.Logger

	mu      sync.Mutex
	waiting []write
	writing bool
}

type write struct {
	apply func(*bbolt.Tx) error
	done  chan error
}

// EmbeddedFile is the store's name in the master's cachedir.
const EmbeddedFile = "master.db"

const metaBucket = "meta"

// OpenEmbedded opens or creates the store under cacheDir, with the keys in keyDir.
func OpenEmbedded(cacheDir, keyDir string, log *slog.Logger) (*Embedded, error) {
	return open(cacheDir, keyDir, log, true)
}

// OpenScratch makes a store in dir that need not outlive this process, and so waits for no disk.
func OpenScratch(dir string, log *slog.Logger) (*Embedded, error) { return open(dir, dir, log, false) }

func open(cacheDir, keyDir string, log *slog.Logger, durable bool) (*Embedded, error) {
	keys, err := openKeyFolders(keyDir)
	if err != nil {
		return nil, err
	}
	e := &Embedded{keyFolders: keys, largeDir: filepath.Join(cacheDir, "returns"), log: log}
	if err := store.OwnDir(e.largeDir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(cacheDir, EmbeddedFile)
	err = guarded(func() (err error) {
		// bbolt would take it for a new one, and every job and held return would be lost without a word.
		if info, err := os.Stat(path); err == nil && info.Size() == 0 {
			return errors.New("the store is damaged: the file is empty")
		}
		options := &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType, NoSync: !durable, NoGrowSync: !durable}
		if e.db, err = bbolt.Open(path, 0o600, options); err != nil {
			return err
		}
		return e.prepare(cacheDir)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open the store %s: %w; if it is damaged, restore a backup, or move it away to start with an empty job cache (keys are kept apart)", path, err)
	}
	return e, nil
}

// prepare writes only to a new store, so that an old one opens on a full disk.
func (e *Embedded) prepare(cacheDir string) error {
	var format string
	_ = e.db.View(func(tx *bbolt.Tx) error {
		if meta := tx.Bucket([]byte(metaBucket)); meta != nil {
			format, e.name = string(meta.Get([]byte("format"))), string(meta.Get([]byte("name")))
		}
		return nil
	})
	if format == strconv.Itoa(formatVersion) {
		return nil
	}
	if format != "" {
		e.db.Close()
		return fmt.Errorf("it has format %s, from a later release, and this one reads format %d", format, formatVersion)
	}
	e.name = rand.Text()
	err := e.db.Update(func(tx *bbolt.Tx) error {
		names := append(jobBuckets(), metaBucket)
		for _, table := range Tables() {
			names = append(names, string(table))
		}
		for _, name := range names {
			if _, err := tx.CreateBucket([]byte(name)); err != nil {
				return err
			}
		}
		if err := bucket(tx, metaBucket).Put([]byte("name"), []byte(e.name)); err != nil {
			return err
		}
		return bucket(tx, metaBucket).Put([]byte("format"), []byte(strconv.Itoa(formatVersion)))
	})
	if err != nil || e.db.NoSync {
		return err
	}
	return store.SyncDir(cacheDir)
}

func bucket[S ~string](tx *bbolt.Tx, name S) *bbolt.Bucket { return tx.Bucket([]byte(name)) }

// guarded turns into an error the panic or the fault with which bbolt meets a damaged page.
func guarded(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the store is damaged: %v", cause)
		}
	}()
	return work()
}

func (e *Embedded) view(read func(*bbolt.Tx) error) error {
	return guarded(func() error { return e.db.View(read) })
}

// update commits apply together with whatever else is waiting. apply may run twice.
func (e *Embedded) update(apply func(*bbolt.Tx) error) error {
	w := write{apply, make(chan error, 1)}
	e.mu.Lock()
	e.waiting = append(e.waiting, w)
	lead := !e.writing
	e.writing = true
	e.mu.Unlock()
	if lead {
		e.commitWaiting()
	}
	return <-w.done
}

// commitWaiting commits one group, and leaves any that has formed meanwhile to another goroutine.
func (e *Embedded) commitWaiting() {
	e.mu.Lock()
	group := e.waiting
	e.waiting = nil
	e.mu.Unlock()
	err := e.commit(group)
	for i, w := range group {
		if err != nil && len(group) > 1 {
			w.done <- e.commit(group[i : i+1]) // so that one bad write fails no other
		} else {
			w.done <- err
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.writing = len(e.waiting) > 0; e.writing {
		go e.commitWaiting()
	}
}

func (e *Embedded) commit(group []write) error {
	return guarded(func() error {
		return e.db.Update(func(tx *bbolt.Tx) error {
			for _, w := range group {
				if err := w.apply(tx); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// Name implements Store.
func (e *Embedded) Name() string { return e.name }

// Close implements Store.
func (e *Embedded) Close() error { return e.db.Close() }

// Size implements Store.
func (e *Embedded) Size(context.Context) (size int64, err error) {
	err = e.view(func(tx *bbolt.Tx) error {
		stats := e.db.Stats()
		size = tx.Size() - int64(stats.FreeAlloc)
		return nil
	})
	return size + e.largeSize(), err
}

// Get implements Records.
func (e *Embedded) Get(_ context.Context, table Table, key string) (data []byte, err error) {
	err = e.view(func(tx *bbolt.Tx) error {
		if records := bucket(tx, table); records != nil {
			data = bytes.Clone(records.Get([]byte(key)))
		}
		return nil
	})
	return data, err
}

// Put implements Records. It spares the disk a record that has not changed.
func (e *Embedded) Put(ctx context.Context, table Table, key string, data []byte) error {
	if old, err := e.Get(ctx, table, key); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return e.update(func(tx *bbolt.Tx) error { return putRecord(tx, table, key, data) })
}

// putRecord adds a table that the store's first release did not make.
func putRecord(tx *bbolt.Tx, table Table, key string, data []byte) error {
	records, err := tx.CreateBucketIfNotExists([]byte(table))
	if err != nil {
		return err
	}
	if data == nil {
		return records.Delete([]byte(key))
	}
	return records.Put([]byte(key), data)
}

// Scan implements Records.
func (e *Embedded) Scan(ctx context.Context, table Table, yield func(string, []byte)) error {
	return e.ScanPrefix(ctx, table, "", yield)
}
