package invoke

import (
	"salt/state/secret"
	"salt/state/value"
	"salt/transport/wire"
)

// Kept is entries of a run's journal as they are stored, which must be sealed.
type Kept struct {
	Entries []wire.Packed `msgpack:"entries"`
	// Secrets are those that stand in the entries, which a later process might not otherwise know.
	Secrets []string `msgpack:"secrets,omitempty"`
	// Call is what started the run. Made again with the journal, it goes on with it.
	Call *wire.Call `msgpack:"call,omitempty"`
}

// Add packs an entry.
func (k *Kept) Add(entry *value.Dict, secrets *secret.Masker) error {
	packed, err := wire.Pack(entry)
	if err == nil {
		k.Entries, k.Secrets = append(k.Entries, packed), append(k.Secrets, secrets.In(entry)...)
	}
	return err
}

// Unpack returns the entries, and teaches secrets what they hold.
func (k *Kept) Unpack(secrets *secret.Masker) []*value.Dict {
	secrets.Add(k.Secrets...)
	entries := make([]*value.Dict, len(k.Entries))
	for i, packed := range k.Entries {
		entries[i] = packed.Dict()
	}
	return entries
}
