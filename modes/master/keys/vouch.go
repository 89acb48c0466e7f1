package keys

import (
	"context"
	"fmt"

	"salt/modes/master/storage"
	"salt/transport/pki"
	"salt/transport/wire"
)

// Vouch accepts a key that came from the machine by a trusted way, and reports whether that is new.
// It takes the place of a stranger's that is waiting, but not of one that someone has judged.
func (r *Ring) Vouch(ctx context.Context, user string, id wire.MinionID, key pki.PublicKey) (accepted bool, err error) {
	var refusal error
	err = r.Store.UpdateKey(ctx, id, func(record *storage.KeyRecord) {
		switch {
		case record.Standing == wire.Accepted && record.Key == key:
		case record.Standing == wire.Accepted || record.Standing == wire.Rejected:
			refusal = fmt.Errorf("a key is %s for %s already; if this host replaces that one, run salt-key -d %[2]s", record.Standing, id)
		default:
			record.Standing, record.Key, record.RSA, accepted = wire.Accepted, key, "", true
		}
	})
	if err != nil {
		return false, err
	}
	if accepted {
		r.announce(ctx, user, id, key, wire.Accepted, false)
	}
	return accepted, refusal
}
