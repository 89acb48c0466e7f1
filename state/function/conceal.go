package function

import (
	"salt/state/secret"
	"salt/state/value"
)

// Conceal has every text in v masked from now on, like a value under pillar_secret_keys.
// While a pillar is compiled, that holds on its minion too.
func (h *Host) Conceal(v value.Value) {
	if h.OnSecret != nil {
		h.OnSecret(secret.Texts(v)...)
	}
}
