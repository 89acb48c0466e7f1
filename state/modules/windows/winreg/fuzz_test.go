package winreg

import (
	"testing"
)

func FuzzData(f *testing.F) {
	f.Add(uint8(texts), "a\x00\x00\x00b\x00\x00\x00\x00\x00")
	f.Add(uint8(doubleWord), "0xffffffff")
	f.Add(uint8(quadWord), "-1")
	f.Fuzz(func(t *testing.T, kind uint8, given string) {
		stored := datum{uint32(kind), given}
		stored.Value()
		d, err := encode(stored.kindName(), given)
		if err != nil {
			return
		}
		if again, err := encode(d.kindName(), d.Value()); err != nil || !again.equal(d) {
			t.Fatalf("%q read back as %q (%v)", d.raw, again.raw, err)
		}
	})
}
