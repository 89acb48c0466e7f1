package value_test

import (
	"testing"
	"unicode/utf8"

	"salt/state/value"
)

func FuzzJSON(f *testing.F) {
	f.Add(`{"a": [1, -2.5e-3, 123456789012345678901234567890, null, true], "b": {"\u00e9\ud83d\ude00\n": ""}}`)
	f.Add(`[NaN, -Infinity, "NaN \" Infinity", 1e999]`)
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := value.ParseJSON([]byte(text))
		if err != nil {
			return
		}
		for _, style := range []value.JSONStyle{{}, {Multiline: true, Indent: "\t", ASCII: true}} {
			written, err := value.JSON(parsed, style)
			if err != nil || !utf8.ValidString(written) {
				t.Fatalf("%q was written as %q, %v", text, written, err)
			}
			again, err := value.ParseJSON([]byte(written))
			if err != nil || value.Repr(again) != value.Repr(parsed) {
				t.Fatalf("%q was written as %q, which reads as %s, %v", text, written, value.Repr(again), err)
			}
		}
	})
}
