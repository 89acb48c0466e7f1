package chocolatey

import (
	"testing"
)

func FuzzVersions(f *testing.F) {
	f.Add("1.2.3.4.5-beta", "Git|2.4\r\n|")
	f.Fuzz(func(t *testing.T, a, b string) {
		if compare(a, a) != 0 || compare(a, b) != -compare(b, a) {
			t.Fatal("they are in no order")
		}
		if all := listing(b + "\nTool|1.0|false\r\n"); all["tool"] != "1.0" {
			t.Fatal("read", all)
		}
	})
}
