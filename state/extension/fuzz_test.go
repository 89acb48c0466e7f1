package extension

import (
	"bytes"
	"testing"
)

func FuzzMessage(f *testing.F) {
	f.Add([]byte(`{"return": [{"__bytes__": "YQ=="}, {"__float__": "nan"}, {"__pairs__": [[1, 2], "a", null, 3]}]}`))
	f.Add([]byte(`{"return": {"__pairs__": [1]}}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		message, err := Decode(line)
		if err != nil || message == nil {
			return
		}
		written, err := Encode(message)
		if err != nil {
			return
		}
		again, err := Decode(written)
		if rewritten, _ := Encode(again); err != nil || !bytes.Equal(rewritten, written) {
			t.Fatalf("%s read back as %s (%v)", written, rewritten, err)
		}
	})
}
