package python

import (
	"bytes"
	"testing"

	"salt/state/value"
	"salt/transport/wire"
)

func TestPayloadsAreReadAsSaltReadsThem(t *testing.T) {
	for data, want := range map[string]value.Value{
		"\xa2\xff\xfe":                         value.Bytes("\xff\xfe"),
		"\xc4\x02hi":                           "hi",
		"\xd0\x80":                             -128,
		"\xc7\x18\x4e20240102T03:04:05.000006": "2024-01-02T03:04:05.000006",
	} {
		got, err := decodeDict([]byte("\x81\xa1k"+data), envelopeItems)
		if err != nil || got.Get("k") != want {
			t.Errorf("%q: got %v, %v", data, got, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(packed(value.NewDict("enc", "aes", "load", value.NewList(1, 2.5, nil, value.Bytes("\xff"), value.NewDict(1, true))))))
	f.Add([]byte("\x81\xa1k\xdd\xff\xff\xff\xff"))
	f.Add([]byte("\x81\x91\x01\xc7\x01\x4ex"))
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded, err := decodeDict(data, envelopeItems)
		if err != nil {
			return
		}
		if _, err := wire.Pack(decoded); err != nil {
			t.Fatalf("what was let in cannot be passed on: %v", err)
		}
	})
}

func FuzzCipher(f *testing.F) {
	f.Add([]byte("payload"), uint(20))
	key := newSecret()
	f.Fuzz(func(t *testing.T, payload []byte, place uint) {
		if _, ok := key.open(bytes.Clone(payload)); ok {
			t.Fatal("opened what was never sealed")
		}
		sealed := key.seal("", payload)
		changed := bytes.Clone(sealed)
		changed[place%uint(len(changed))]++
		if _, ok := key.open(changed); ok {
			t.Fatal("opened a changed message")
		}
		if opened, ok := key.open(sealed); !ok || !bytes.Equal(opened, payload) {
			t.Fatalf("got %x", opened)
		}
	})
}
