package python

import (
	"encoding/base64"

	"salt/state/value"
)

// Secret lends the cipher to the simulated minion. Real minions check it in testscripts.
type Secret struct{ *secret }

func SecretOf(text []byte) Secret {
	key, _ := base64.StdEncoding.DecodeString(string(text))
	return Secret{secretOf(key)}
}

func (s Secret) Seal(payload []byte) []byte { return s.seal("", payload) }

func (s Secret) Open(sealed value.Value) ([]byte, bool) {
	if s.secret == nil {
		return nil, false
	}
	return s.open([]byte(raw(sealed)))
}
