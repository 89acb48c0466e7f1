package secret

import (
	"testing"

	"salt/state/value"
)

func TestEveryFormOfASecretIsMasked(t *testing.T) {
	var m Masker
	m.Watch([]string{"*PASS*", "tls:*"})
	m.Learn(value.NewDict("db_password", `say "hi"\`, "passcodes", value.NewList(1234567, "tiny"), "tls", value.NewDict("key", "line one\nline two\n"), "user", "not secret"))
	shown := value.NewDict(`id say "hi"\`, value.NewList(`{"p": "say \"hi\"\\"}`, "+line two\n", 1234567, "tiny", "not secret"), "id 1234567", nil)
	before := value.Repr(shown)
	const want = `{'id **********': ['{"p": "**********"}', '+**********\n', '**********', 'tiny', 'not secret'], 'id **********#1': None}`
	if got := value.Repr(m.Value(shown)); got != want || value.Repr(shown) != before {
		t.Errorf("got %s from %s", got, value.Repr(shown))
	}
}
