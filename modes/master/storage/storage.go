// Package storage is everything that a master remembers, behind narrow interfaces,
// and their embedded implementation: bbolt for data, and Salt's folders for keys.
//
// A write that returns nil is durable, and a Commit is all or nothing. Records
// are msgpack with named fields, under one format version for the whole store.
// A damaged record fails only the reads that need it.
package storage

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"salt/modes/master/rollout"
	"salt/transport/pki"
	"salt/transport/wire"
)

// formatVersion is the layout of stored data. A store with a higher one is refused. 1 is the first.
const formatVersion = 1

// ErrDamaged reports a job whose records cannot be read.
var ErrDamaged = errors.New("damaged in the master's store")

// ErrNotFound reports a job or a record that the store does not have.
var ErrNotFound = errors.New("not in the master's store")

// TakenError reports a Commit that failed as a whole, because the id of a job that it creates belongs to another.
type TakenError struct{ JID wire.JID }

func (e *TakenError) Error() string { return "the job id " + string(e.JID) + " is taken" }

// Store is a master's whole memory. It is safe for concurrent use.
type Store interface {
	Jobs
	Records
	Keys
	// Name identifies the store to minions, which hand a return only to the store that sent the job.
	Name() string
	// Size is the bytes in use.
	Size(ctx context.Context) (int64, error)
	Close() error
}

// Origin says where a job ran.
type Origin uint8

// The origins. Their numbers are stored.
const (
	Published Origin = iota // sent to minions by a master
	Runner                  // run by a master itself
	Own                     // started by a minion, which reported it afterwards
)

// Record is what never changes about a job.
type Record struct {
	// Job has its secrets masked. If that changed it, Sealed is the real one.
	Job     wire.Job        `msgpack:"job"`
	Sealed  []byte          `msgpack:"sealed,omitempty"`
	Origin  Origin          `msgpack:"origin,omitempty"`
	Policy  rollout.Policy  `msgpack:"policy"`
	Missing []wire.MinionID `msgpack:"missing,omitempty"` // named in a list, but not accepted
	// Key stands for the request that started the job, so that a repeat of it can be told from another job.
	Key string `msgpack:"key,omitempty"`
	// Gates are masked like Job, and always sealed with it.
	Gates *wire.Gates `msgpack:"gates,omitempty"`
}

// Batch reports whether the job rolls out in steps.
func (r Record) Batch() bool { return len(r.Policy.Steps) > 0 }

// State is what changes about a job as a whole.
type State struct {
	rollout.Control
	// Open is set while a master must still drive the job.
	Open   bool `msgpack:"open,omitempty"`
	Killed bool `msgpack:"killed,omitempty"`
	// Watched is set while a synchronous client's death should halt the batch.
	Watched bool `msgpack:"watched,omitempty"`
	// Revert is the id proposed for a batch's revert, and once that has ended and Reverted is set, its job's.
	Revert   wire.JID `msgpack:"revert,omitempty"`
	Reverted bool     `msgpack:"reverted,omitempty"`
	// Notes counts the entries of a runner's journal.
	Notes int `msgpack:"notes,omitempty"`
}

// Reverting reports whether a revert has been decided on, and has not ended.
func (s State) Reverting() bool { return s.Revert != "" && !s.Reverted }

// NoteNames are the names under which a journal's nth entry and its news are kept among the job's returns.
// No minion has them.
func NoteNames(n int) (entry, news wire.MinionID) {
	entry = wire.MinionID("." + strconv.Itoa(n))
	return entry, entry + ".news"
}

// Job is a stored job, its targets in the order of their ids.
type Job struct {
	Record
	State   State
	Targets []rollout.Target
}

// Answered lists the targets that have a return.
func (j *Job) Answered() (minions []wire.MinionID) {
	for _, target := range j.Targets {
		if target.Status.Answered() {
			minions = append(minions, target.Minion)
		}
	}
	return minions
}

// Answer is one target's encoded wire.Return. Data is nil if PutLarge has stored it.
type Answer struct {
	Minion wire.MinionID
	Data   []byte
}

// LargeReturn is the size from which a return goes through PutLarge.
const LargeReturn = 1 << 20

// Change is what happened to one job. Create never replaces a job. Together with Delete, it names the
// only record that may be deleted.
type Change struct {
	JID     wire.JID
	Create  *Record
	State   *State
	Targets []rollout.Target
	Answers []Answer
	Delete  bool
}

// Jobs keeps jobs, statuses and returns.
type Jobs interface {
	Commit(ctx context.Context, changes []Change) error
	// Insert stores a finished job, unless its id is taken.
	Insert(ctx context.Context, change Change) (inserted bool, err error)
	// PutLarge stores a return ahead of its Commit, so that it holds up no other job's.
	PutLarge(ctx context.Context, jid wire.JID, answer Answer) error

	Load(ctx context.Context, jid wire.JID) (*Job, error)
	// Open lists the jobs whose State is Open.
	Open(ctx context.Context) ([]wire.JID, error)
	// Newest yields records from the newest back, until yield returns false. yield may use the store.
	Newest(ctx context.Context, yield func(Record) bool) error
	// Returns reads what Answer stored for each of the minions, in order, and hands it to receive.
	Returns(ctx context.Context, jid wire.JID, minions []wire.MinionID, receive func(wire.MinionID, wire.Return) error) error
	// Prune deletes jobs that are not open: those older than before, then the oldest until they take at most maxBytes.
	Prune(ctx context.Context, before time.Time, maxBytes int64) error
}

// Table is a kind of small record.
type Table string

// The tables. Their keys begin with a minion's id, but for tokens, which are kept by their hash.
// The first release has neither Drift nor Changes, and passes them over.
const (
	Grains Table = "grains"
	Pillar Table = "pillar"
	Mine   Table = "mine"
	Tokens Table = "tokens"

	Drift   Table = "drift"
	Changes Table = "changes"
)

// Tables lists every table.
func Tables() []Table { return []Table{Grains, Pillar, Mine, Tokens, Drift, Changes} }

// Records keeps data by key.
type Records interface {
	// Get returns nil for a key that has no record.
	Get(ctx context.Context, table Table, key string) ([]byte, error)
	// Put deletes the record if data is nil.
	Put(ctx context.Context, table Table, key string, data []byte) error
	// Scan yields every record. data is valid only during the call, which must not use the store.
	Scan(ctx context.Context, table Table, yield func(key string, data []byte)) error
}

// KeyRecord is what is known under one minion id. Standing is "" if there is no key; Denied is the last impostor's.
type KeyRecord struct {
	Standing wire.Standing
	Key      pki.PublicKey
	Denied   pki.PublicKey
	// RSA and DeniedRSA are Python Salt's keys, in place of those or beside them. Only an embedded store keeps them.
	RSA, DeniedRSA pki.RSAKey
}

// Holds reports whether the id's key is one of these two, of which either may be none.
func (r KeyRecord) Holds(key pki.PublicKey, rsa pki.RSAKey) bool {
	return key != pki.PublicKey{} && r.Key == key || rsa != "" && r.RSA == rsa
}

// Shown is the key that is listed under a standing.
func (r KeyRecord) Shown(standing wire.Standing) pki.EitherKey {
	if standing == wire.Denied {
		return pki.Either(r.Denied, r.DeniedRSA)
	}
	return pki.Either(r.Key, r.RSA)
}

// Keys keeps minions' keys.
type Keys interface {
	// KeyIDs lists the ids that have a key of that standing, sorted. The caller must not change the list.
	KeyIDs(ctx context.Context, standing wire.Standing) ([]wire.MinionID, error)
	// UpdateKey lets change edit an id's record, with no other update between its reading and its writing.
	UpdateKey(ctx context.Context, id wire.MinionID, change func(*KeyRecord)) error
}

// NamedKeys is what Keys may offer besides, if listing them all is costly.
type NamedKeys interface {
	// AcceptedAmong returns those of the sorted ids whose key is accepted.
	AcceptedAmong(ctx context.Context, ids []wire.MinionID) ([]wire.MinionID, error)
}

// AcceptedAmong is NamedKeys' method, for any Keys.
func AcceptedAmong(ctx context.Context, keys Keys, ids []wire.MinionID) ([]wire.MinionID, error) {
	if named, ok := keys.(NamedKeys); ok {
		return named.AcceptedAmong(ctx, ids)
	}
	accepted, err := keys.KeyIDs(ctx, wire.Accepted)
	return slices.DeleteFunc(slices.Clone(ids), func(id wire.MinionID) bool {
		_, found := slices.BinarySearch(accepted, id)
		return !found
	}), err
}

// DecodeReturn reads Answer.Data, which must not change afterwards. A damaged
// return becomes a failure that says so, and the job's others stay readable.
func DecodeReturn(jid wire.JID, data []byte, err error) wire.Return {
	var ret wire.Return
	if err == nil {
		err = wire.Adopt(data, &ret)
	}
	if err != nil {
		return wire.Return{JID: jid, Retcode: 1, Value: wire.PackText("ERROR: the stored return is damaged: " + err.Error())}
	}
	ret.JID, ret.Own = jid, nil
	return ret
}
