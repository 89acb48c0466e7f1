package serial_test

import (
	"testing"

	"salt/state/serial"
	"salt/state/value"
)

// What merge_if_exists reads must survive being written back.
func FuzzRewrite(f *testing.F) {
	f.Add(`{"a": [1, -2.5e3, "\u00e9\n", null, {"b": 12345678901234567890}]}`)
	f.Add(`[1e999, -1e999, "NaN \" Infinity"]`)
	f.Add("a = 1\n'b c' = [1.5, 'x', {d = true}]\n[e.f]\ng = 1979-05-27\n[[h]]\ni = 2\n[h.j]\nk = inf\n")
	f.Add("[a]\r\nB = 1\n  more\n; note\n[c d]\ne: f=g\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"json", "toml", "configparser"} {
			format, err := serial.Named(name)
			if err != nil {
				t.Fatal(err)
			}
			loaded, err := format.Load(text)
			if err != nil {
				continue
			}
			dumped, err := format.Dump(loaded, nil)
			if err != nil {
				continue
			}
			if again, err := format.Load(dumped); err != nil || value.Repr(again) != value.Repr(loaded) {
				t.Errorf("%s: %s was written as %q, which reads as %s, %v", name, value.Repr(loaded), dumped, value.Repr(again), err)
			}
		}
	})
}
