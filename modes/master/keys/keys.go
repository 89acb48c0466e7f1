// Package keys decides which key speaks for which minion id. An id belongs to
// the first key that claims it, until that key is deleted. Every change is logged
// with its author and announced, and a key that stops being accepted is cut off at once.
package keys

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"salt/modes/config"
	"salt/modes/logging"
	"salt/modes/master/access"
	"salt/modes/master/events"
	"salt/modes/master/storage"
	"salt/state/source"
	"salt/state/value"
	"salt/transport/pki"
	"salt/transport/wire"
)

// maxPending bounds what strangers can make the master store.
const maxPending = 20_000

// Ring is a master's keys.
type Ring struct {
	Config *config.Master
	Own    pki.PublicKey
	// OwnRSA is the key by which Python minions know this master, if it has one.
	OwnRSA pki.RSAKey
	Store  storage.Keys
	Bus    *events.Bus
	Log    *slog.Logger
	// Revoked is called once id's key is no longer accepted.
	Revoked func(ctx context.Context, id wire.MinionID)

	odd          sync.Map     // the accepted ids that were warned of
	refusedOddAt atomic.Int64 // in minutes

	mu        sync.Mutex
	pending   int
	countedAt time.Time
}

// Admit judges the key of a minion that connects from address, and records a new one.
func (r *Ring) Admit(ctx context.Context, id wire.MinionID, key pki.PublicKey, address string) (wire.Standing, error) {
	return r.AdmitEither(ctx, id, key, "", address)
}

// AdmitEither is Admit for a minion that has an RSA key, alone or vouching for key. Either may be the one that
// is known. Of a new minion, key is recorded if it has one.
func (r *Ring) AdmitEither(
	ctx context.Context, id wire.MinionID, key pki.PublicKey, rsa pki.RSAKey, address string,
) (wire.Standing, error) {
	recordedRSA := rsa
	if key != (pki.PublicKey{}) {
		recordedRSA = ""
	}
	presented := pki.Either(key, recordedRSA)
	var standing wire.Standing
	var changed bool
	var refusal error
	odd := id.CheckPlain()
	err := r.Store.UpdateKey(ctx, id, func(record *storage.KeyRecord) {
		old := *record
		switch {
		case record.Standing == wire.Rejected:
		case record.Standing != "" && !record.Holds(key, rsa):
			record.Denied, record.DeniedRSA = key, recordedRSA
		case record.Standing != wire.Accepted && odd != nil:
			refusal = odd
		case record.Standing != wire.Accepted:
			if record.Standing == "" {
				record.Key, record.RSA = key, recordedRSA
			}
			record.Standing = r.automatic(id)
			if old.Standing == "" && record.Standing != wire.Accepted && !r.roomForStranger(ctx) {
				*record, refusal = old, fmt.Errorf("%d keys are waiting already; accept or delete them with salt-key", maxPending)
			}
		}
		if standing, changed = record.Standing, *record != old; standing != wire.Rejected && !record.Holds(key, rsa) {
			standing = wire.Denied
		}
	})
	if odd != nil && err == nil {
		r.warnOfOdd(id, standing, odd)
	}
	if err := errors.Join(err, refusal); err != nil {
		return "", err
	}
	if changed {
		r.Log.Log(ctx, logging.Audit, "a minion presented a new key", "id", id, "standing", standing, "address", address, "fingerprint", presented.Fingerprint())
	}
	if r.Bus.Wanted("salt/auth") {
		act := map[wire.Standing]string{wire.Accepted: "accept", wire.Pending: "pend", wire.Rejected: "reject", wire.Denied: "denied"}[standing]
		r.Bus.Publish("salt/auth", value.NewDict("result", standing == wire.Accepted || standing == wire.Pending, "act", act, "id", string(id), "pub", presented.PEM()))
	}
	return standing, nil
}

// warnOfOdd speaks once of each accepted id, and of strangers' only now and then.
func (r *Ring) warnOfOdd(id wire.MinionID, standing wire.Standing, odd error) {
	if standing != wire.Accepted {
		if now := time.Now().Unix() / 60; r.refusedOddAt.Swap(now) != now {
			r.Log.Warn("refused a new key: " + odd.Error())
		}
		return
	}
	if _, warned := r.odd.LoadOrStore(id, true); !warned {
		r.Log.Warn("an accepted minion should be renamed: " + odd.Error())
	}
}

// roomForStranger counts afresh only now and then, since counting reads every id.
func (r *Ring) roomForStranger(ctx context.Context) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.countedAt) > 5*time.Second {
		ids, _ := r.Store.KeyIDs(ctx, wire.Pending) // a store that fails here fails the update too
		r.pending, r.countedAt = len(ids), time.Now()
	}
	r.pending++
	return r.pending <= maxPending
}

func (r *Ring) automatic(id wire.MinionID) wire.Standing {
	switch {
	case r.listedIn(r.Config.AutorejectFile, id):
		return wire.Rejected
	case r.Config.AutoAccept || r.listedIn(r.Config.AutosignFile, id):
		return wire.Accepted
	}
	return wire.Pending
}

// listedIn reads a file of ids, globs and regular expressions, one a line.
func (r *Ring) listedIn(path string, id wire.MinionID) bool {
	if path == "" {
		return false
	}
	info, err := os.Stat(path)
	if err == nil && info.Mode()&0o022 != 0 {
		err = fmt.Errorf("other users can write it; run: chmod go-w %s", path)
	}
	var text []byte
	if err == nil {
		text, err = os.ReadFile(path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.Log.Error("passing over "+path, "error", err)
	}
	return slices.ContainsFunc(strings.Split(source.Decode(text), "\n"), func(line string) bool {
		line = strings.TrimSpace(line)
		return line != "" && line[0] != '#' && access.NameMatches(line, string(id))
	})
}

// Lookup returns what is known under id.
func (r *Ring) Lookup(ctx context.Context, id wire.MinionID) (found storage.KeyRecord, err error) {
	err = r.Store.UpdateKey(ctx, id, func(record *storage.KeyRecord) { found = *record })
	return found, err
}

// move gives the key that id has under from the standing to, or deletes it if that is "". It reports whether there was such a key.
func (r *Ring) move(ctx context.Context, user string, id wire.MinionID, from, to wire.Standing) (moved bool, err error) {
	if err := id.CheckPlain(); err != nil && to == wire.Accepted {
		return false, err
	}
	var revoked bool
	var key pki.EitherKey
	err = r.Store.UpdateKey(ctx, id, func(record *storage.KeyRecord) {
		old := *record
		if from == wire.Denied && (record.Denied != pki.PublicKey{} || record.DeniedRSA != "") {
			key = old.Shown(from)
			record.Denied, record.DeniedRSA = pki.PublicKey{}, ""
			if to != "" {
				record.Standing, record.Key, record.RSA = to, old.Denied, old.DeniedRSA
			}
		} else if record.Standing == from {
			key, record.Standing = old.Shown(from), to
		}
		moved = *record != old
		revoked = old.Standing == wire.Accepted && (record.Standing != wire.Accepted || record.Key != old.Key || record.RSA != old.RSA)
	})
	if err != nil || !moved {
		return false, err
	}
	r.announce(ctx, user, id, key, to, revoked)
	return true, nil
}

func (r *Ring) announce(ctx context.Context, user string, id wire.MinionID, key pki.EitherKey, to wire.Standing, revoked bool) {
	if revoked {
		r.Revoked(ctx, id)
	}
	act := map[wire.Standing]string{wire.Accepted: "accept", wire.Rejected: "reject", "": "delete"}[to]
	r.Log.Log(ctx, logging.Audit, "key changed", "act", act, "id", id, "user", user, "fingerprint", key.Fingerprint())
	r.Bus.Publish("salt/key", value.NewDict("result", true, "act", act, "id", string(id)))
}
