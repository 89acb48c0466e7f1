package jobs

import (
	"crypto/aes"
	"crypto/cipher"
	"fmt"
	"reflect"

	"salt/modes/invoke"
	"salt/modes/master/storage"
	"salt/transport/wire"
)

// orders are all that a job has minions do, secrets included.
type orders struct {
	wire.Job
	Gates *wire.Gates `msgpack:"gates,omitempty"`
}

func (c *Coordinator) sealer() cipher.AEAD {
	block, _ := aes.NewCipher(c.SealKey) // the key's length is fixed
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}

// sealLabel differs for a batch with gates. So a master of the first release, which would
// roll it out without them, cannot open it and leaves it where it stands.
func sealLabel(record storage.Record) []byte {
	if record.Gates != nil {
		return []byte(record.Job.JID + " gated")
	}
	return []byte(record.Job.JID)
}

// mask teaches the masker the secrets in real, and returns it as it may be shown.
func (c *Coordinator) mask(real orders) orders {
	shown := orders{Job: invoke.Masked(real.Job, c.Secrets)}
	if real.Gates == nil {
		return shown
	}
	shown.Gates = new(*real.Gates)
	for _, call := range []**wire.Call{&shown.Gates.Check, &shown.Gates.Revert} {
		if *call != nil {
			*call = &invoke.Masked(wire.Job{Calls: []wire.Call{**call}}, c.Secrets).Calls[0]
		}
	}
	return shown
}

// recordOf returns a request's record, which holds its secrets only sealed.
func (c *Coordinator) recordOf(request Request) (storage.Record, error) {
	real := orders{request.Job, request.gates()}
	shown := c.mask(real)
	record := storage.Record{
		Job: shown.Job, Gates: shown.Gates, Origin: request.Origin, Missing: request.Missing, Key: request.Key,
	}
	if request.Origin != storage.Published || real.Gates == nil && reflect.DeepEqual(shown.Job, real.Job) {
		return record, nil
	}
	plain, err := wire.Marshal(real)
	if err != nil {
		return record, err
	}
	record.Sealed = c.sealer().Seal(nil, nil, plain, sealLabel(record))
	return record, nil
}

func (c *Coordinator) unseal(record storage.Record) (real orders, err error) {
	if record.Sealed == nil {
		return orders{Job: record.Job}, nil
	}
	plain, err := c.sealer().Open(nil, nil, record.Sealed, sealLabel(record))
	if err != nil || wire.Unmarshal(plain, &real) != nil {
		return real, errUnsealable(record.Job.JID)
	}
	c.mask(real) // to learn its secrets again after a restart
	return real, nil
}

func errUnsealable(jid wire.JID) error {
	return fmt.Errorf("job %s is %w, or was sealed with another master key", jid, storage.ErrDamaged)
}
