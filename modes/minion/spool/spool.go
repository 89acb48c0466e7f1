// Package spool is a minion's memory of its jobs across crashes. A job is marked
// before it may change anything, and its return is kept until the master has
// stored it. The spool never holds more than its limit of returns.
//
// Each job has up to two files. KEY.started lists its process groups; it counts
// even when empty, so a job can be marked on a full disk. KEY.return is a
// format version byte and a wire.Return.
package spool

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"salt/state/proc"
	"salt/state/store"
	"salt/transport/wire"
)

const (
	formatVersion = 1
	startedSuffix = ".started"
	returnSuffix  = ".return"
	// blockSize is the least that a file takes on disk, which bounds the number of small returns too.
	blockSize = 4096
)

// errFull reports a return that the limit has no room for.
var errFull = errors.New("the return spool is full; bring the master back, or raise return_spool_bytes")

// Key names a job. Master is empty for a job of the minion's own, which any master may record.
type Key struct {
	Master string
	JID    wire.JID
}

// Spool is one minion's folder of jobs. It is safe for concurrent use on different keys.
type Spool struct {
	dir   string
	limit int

	mu    sync.Mutex
	sizes map[Key]int
	total int
}

// Open returns the spool in dir and the jobs in it, having ended what is left of their processes.
func Open(dir string, limit int) (*Spool, []Key, error) {
	if err := store.OwnDir(dir, 0o700); err != nil {
		return nil, nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, nil, err
	}
	s := &Spool{dir: dir, limit: limit, sizes: map[Key]int{}}
	var keys []Key
	var ending sync.WaitGroup
	defer ending.Wait()
	for _, entry := range entries {
		suffix := filepath.Ext(entry.Name())
		jid, master, _ := strings.Cut(strings.TrimSuffix(entry.Name(), suffix), "-")
		key := Key{Master: master, JID: wire.JID(jid)}
		if key.JID.Validate() != nil {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // a draft that a crash left
			continue
		}
		if len(keys) == 0 || keys[len(keys)-1] != key {
			keys = append(keys, key)
		}
		if info, err := entry.Info(); err == nil && suffix == returnSuffix {
			s.account(key, int(info.Size()))
		} else {
			s.endRemnants(key, &ending)
		}
	}
	return s, keys, nil
}

func (s *Spool) path(key Key, suffix string) string {
	return filepath.Join(s.dir, string(key.JID)+"-"+key.Master+suffix)
}

// MarkStarted durably records that the job has begun.
func (s *Spool) MarkStarted(key Key) error {
	file, err := os.OpenFile(s.path(key, startedSuffix), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	file.Close()
	return store.SyncDir(s.dir)
}

// Tracker returns what records a marked job's process groups.
func (s *Spool) Tracker(key Key) proc.Tracker { return tracker(s.path(key, startedSuffix)) }

// tracker does not sync: processes do not outlive the crash that would lose its lines.
type tracker string

func (t tracker) Started(group int) { t.note(group, proc.Stamp(group)) }
func (t tracker) Ended(group int)   { t.note(group, "ended") }

func (t tracker) note(group int, word string) {
	if file, err := os.OpenFile(string(t), os.O_WRONLY|os.O_APPEND, 0); err == nil {
		_, _ = fmt.Fprintln(file, group, word)
		file.Close()
	}
}

func (s *Spool) endRemnants(key Key, ending *sync.WaitGroup) {
	notes, _ := os.ReadFile(s.path(key, startedSuffix))
	stamps := map[int]string{}
	for line := range strings.Lines(string(notes)) {
		var group int
		var word string
		if _, err := fmt.Sscan(line, &group, &word); err == nil {
			stamps[group] = word
		}
	}
	for group, stamp := range stamps {
		if stamp != "ended" {
			ending.Go(func() { proc.EndRemnant(group, stamp) })
		}
	}
}

// account sets what key takes of the limit.
func (s *Spool) account(key Key, size int) (total int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total -= s.sizes[key]
	delete(s.sizes, key)
	if size > 0 {
		s.sizes[key] = max(size, blockSize)
		s.total += s.sizes[key]
	}
	return s.total
}

// Keep durably stores a job's return.
func (s *Spool) Keep(key Key, ret wire.Return) error {
	encoded, err := wire.Marshal(ret)
	if err != nil {
		return err
	}
	if err = errFull; s.account(key, len(encoded)) <= s.limit {
		err = store.WriteFile(s.path(key, returnSuffix), append([]byte{formatVersion}, encoded...), 0o600)
	}
	if err != nil {
		s.account(key, 0)
	}
	return err
}

// Load returns what Keep stored. For a job that was only marked, the error wraps fs.ErrNotExist.
func (s *Spool) Load(key Key) (wire.Return, error) {
	var ret wire.Return
	path := s.path(key, returnSuffix)
	data, err := os.ReadFile(path)
	if err != nil {
		return ret, err
	}
	if len(data) == 0 || data[0] != formatVersion || wire.Unmarshal(data[1:], &ret) != nil || ret.JID != key.JID {
		return wire.Return{}, fmt.Errorf("%s is damaged, or was written by a later release", path)
	}
	return ret, nil
}

// Forget drops a job. It need not sync: should the files come back, the master ignores the repeat.
func (s *Spool) Forget(key Key) {
	_ = os.Remove(s.path(key, startedSuffix))
	_ = os.Remove(s.path(key, returnSuffix))
	s.account(key, 0)
}
