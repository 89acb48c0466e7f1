package value_test

import (
	"testing"

	"salt/state/value"
)

func TestJSONReadsWhatPythonWrites(t *testing.T) {
	loaded, err := value.ParseJSON([]byte(`{"NaN": [NaN, -Infinity, "a \" NaN"]}`))
	if want := `{'NaN': [nan, -inf, 'a " NaN']}`; err != nil || value.Repr(loaded) != want {
		t.Errorf("got %s, %v", value.Repr(loaded), err)
	}
}
