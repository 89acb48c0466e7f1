// Package roster is what the master knows of each minion: its grains, the pillar
// that it last got and its mine. It resolves targets from that, among accepted
// minions only. The id in a minion's grains is always that of its key, and a
// stored pillar holds secrets only as keyed hashes.
package roster

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"sync"

	"salt/modes/master/storage"
	"salt/state/match"
	"salt/state/secret"
	"salt/state/value"
	"salt/transport/wire"
)

// Roster is safe for concurrent use.
type Roster struct {
	Store interface {
		storage.Keys
		storage.Records
	}
	Nodegroups *value.Dict
	// HashKey makes the hashes of secrets useless to whoever has only the store.
	HashKey []byte

	backlog backlog
	mining  sync.Map // a *minePart for each minion that has changed its mine
}

// Data returns a minion's grains or pillar; an empty dict if none is stored.
func (r *Roster) Data(ctx context.Context, table storage.Table, id wire.MinionID) (*value.Dict, error) {
	data, err := r.Store.Get(ctx, table, string(id))
	return wire.Packed(data).Dict(), err
}

// Grain returns each minion's value of a grain, whose path has colons. It is nil for one that has none.
func (r *Roster) Grain(ctx context.Context, path string, minions []wire.MinionID) ([]value.Value, error) {
	values, get := make([]value.Value, len(minions)), r.reader(ctx, len(minions))
	for i, id := range minions {
		data, err := get(storage.Grains, id)
		if err != nil {
			return nil, err
		}
		values[i], _ = value.Traverse(wire.Packed(data).Dict(), path, ":")
	}
	return values, nil
}

// OwnGrains returns the grains that a minion sent, under its true id.
func OwnGrains(id wire.MinionID, sent wire.Packed) *value.Dict {
	grains := sent.Dict()
	grains.Set("id", string(id))
	return grains
}

// PutGrains stores OwnGrains. A fleet that reconnects sends what is stored already, which is not worth decoding.
func (r *Roster) PutGrains(ctx context.Context, id wire.MinionID, sent wire.Packed) error {
	if _, behind := r.backlog.data.Load(slot{storage.Grains, id}); !behind {
		if stored, err := r.Store.Get(ctx, storage.Grains, string(id)); err == nil && stored != nil && bytes.Equal(stored, sent) {
			return nil
		}
	}
	return r.put(ctx, storage.Grains, id, OwnGrains(id, sent))
}

// PutPillar stores a pillar, with each text in which secrets finds something replaced by its hash.
func (r *Roster) PutPillar(ctx context.Context, id wire.MinionID, pillar *value.Dict, secrets *secret.Masker) error {
	if !secrets.Active() {
		return r.put(ctx, storage.Pillar, id, pillar)
	}
	return r.put(ctx, storage.Pillar, id, secret.Rewrite(pillar, func(text string) string {
		if secrets.Text(text) != text {
			return r.hash(text)
		}
		return text
	}))
}

func (r *Roster) hash(text string) string {
	mac := hmac.New(sha256.New, r.HashKey)
	mac.Write([]byte(text))
	return "hashed-" + hex.EncodeToString(mac.Sum(nil))
}

func (r *Roster) put(ctx context.Context, table storage.Table, id wire.MinionID, data value.Value) error {
	packed, err := wire.Pack(data)
	if err != nil {
		return err
	}
	return r.write(ctx, slot{table, id}, packed)
}

// Forget drops all that is known of a minion, so that a later one with its id inherits nothing.
func (r *Roster) Forget(ctx context.Context, id wire.MinionID) error {
	return r.Clear(ctx, id, storage.Grains, storage.Pillar, storage.Mine)
}

// Clear drops a minion's records in the tables.
func (r *Roster) Clear(ctx context.Context, id wire.MinionID, tables ...storage.Table) (err error) {
	for _, table := range tables {
		if table == storage.Mine {
			err = errors.Join(err, r.ChangeMine(ctx, id, wire.MineChange{Clear: true}))
		} else {
			err = errors.Join(err, r.write(ctx, slot{table, id}, nil))
		}
	}
	return err
}

// Resolve returns the accepted minions that target matches, sorted, and the ids that a list names in vain.
func (r *Roster) Resolve(ctx context.Context, target wire.Target) (matched, missing []wire.MinionID, err error) {
	return r.ResolveAmong(ctx, target, nil)
}

// Narrower returns some of minions, in their order. It does not change the list.
type Narrower func(ctx context.Context, minions []wire.MinionID) ([]wire.MinionID, error)

// ResolveAmong is Resolve for someone who must learn nothing of some minions' grains
// and pillars. A target that reads those is tried only on the minions that narrow leaves.
func (r *Roster) ResolveAmong(
	ctx context.Context, target wire.Target, narrow Narrower,
) (matched, missing []wire.MinionID, err error) {
	compiled, err := r.compile(target)
	if err != nil {
		return nil, nil, err
	}
	accepted, err := r.candidates(ctx, compiled)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range compiled.Listed() {
		id := wire.MinionID(name)
		if _, known := slices.BinarySearch(accepted, id); !known && id.Validate() == nil {
			missing = append(missing, id)
		}
	}
	if narrow != nil && compiled.ReadsData() {
		if accepted, err = narrow(ctx, accepted); err != nil {
			return nil, nil, err
		}
	}
	matched, err = r.filter(ctx, compiled, target, accepted)
	return matched, missing, err
}

// candidates returns the accepted minions that a target could match, sorted. One that names them costs the same in any fleet.
func (r *Roster) candidates(ctx context.Context, compiled *match.Target) ([]wire.MinionID, error) {
	names, all := compiled.Named()
	if !all {
		return r.Store.KeyIDs(ctx, wire.Accepted)
	}
	var ids []wire.MinionID
	for _, name := range slices.Sorted(slices.Values(names)) {
		if id := wire.MinionID(name); id.Validate() == nil {
			ids = append(ids, id)
		}
	}
	return storage.AcceptedAmong(ctx, r.Store, ids)
}

// Filter returns those of candidates that target matches.
func (r *Roster) Filter(ctx context.Context, target wire.Target, candidates []wire.MinionID) ([]wire.MinionID, error) {
	compiled, err := r.compile(target)
	if err != nil {
		return nil, err
	}
	return r.filter(ctx, compiled, target, candidates)
}

func (r *Roster) compile(target wire.Target) (*match.Target, error) {
	compiled, err := match.Compile(target.Kind, target.Expression.Value(), match.Options{Delimiter: target.Delimiter, Nodegroups: r.Nodegroups})
	if err != nil {
		return nil, wire.Errorf(wire.CodeInvalid, "invalid target: %v", err)
	}
	return compiled, nil
}

// filter fails if any data that it needed could not be read: "not G@role:db" must not match for want of grains.
func (r *Roster) filter(ctx context.Context, compiled *match.Target, target wire.Target, candidates []wire.MinionID) (matched []wire.MinionID, err error) {
	guesses := sync.OnceValue(func() map[string]string { return r.guesses(target) })
	get := r.reader(ctx, len(candidates))
	for _, id := range candidates {
		unknown := false
		read := func(table storage.Table) *value.Dict {
			data, failure := get(table, id)
			err, unknown = errors.Join(err, failure), unknown || data == nil
			if table == storage.Pillar && strings.Contains(string(data), "hashed-") {
				return reveal(wire.Packed(data).Dict(), guesses())
			}
			return wire.Packed(data).Dict()
		}
		minion := match.Minion{
			ID:     string(id),
			Grains: func() *value.Dict { return read(storage.Grains) },
			Pillar: func() *value.Dict { return read(storage.Pillar) },
			Grain: func(name string) *value.Dict {
				data, failure := get(storage.Grains, id)
				err, unknown = errors.Join(err, failure), unknown || data == nil
				return wire.Packed(data).Only(name)
			},
		}
		matches, fault := compiled.Test(minion)
		if err != nil {
			return nil, err
		}
		if fault != nil {
			return nil, wire.Errorf(wire.CodeInvalid, "invalid target: for the minion %s, %v", id, fault)
		}
		if matches && !unknown {
			matched = append(matched, id)
		}
	}
	return matched, nil
}

// reader returns how to read the records of n minions: for many, a whole table at once, since the store may be a network away.
func (r *Roster) reader(ctx context.Context, n int) func(storage.Table, wire.MinionID) ([]byte, error) {
	const few = 64
	tables := map[storage.Table]map[wire.MinionID][]byte{}
	return func(table storage.Table, id wire.MinionID) (data []byte, err error) {
		if n <= few {
			return r.Store.Get(ctx, table, string(id))
		}
		if tables[table] == nil {
			tables[table] = make(map[wire.MinionID][]byte, n)
			err = r.Store.Scan(ctx, table, func(key string, data []byte) { tables[table][wire.MinionID(key)] = slices.Clone(data) })
		}
		return tables[table][id], err
	}
}

// guesses maps the hash of every value that target could be naming to that value, so a secret can still be matched exactly.
func (r *Roster) guesses(target wire.Target) map[string]string {
	delimiter, expression := target.Delimiter, value.Str(target.Expression.Value())
	if delimiter == "" {
		delimiter = ":"
	}
	guesses := map[string]string{}
	for _, word := range append(strings.Fields(expression), expression) {
		for found := true; found; _, word, found = strings.Cut(word, delimiter) {
			guesses[r.hash(word)] = word
		}
	}
	return guesses
}

func reveal(pillar *value.Dict, guesses map[string]string) *value.Dict {
	return secret.Rewrite(pillar, func(text string) string {
		if guess, ok := guesses[text]; ok {
			return guess
		}
		return text
	}).(*value.Dict)
}
