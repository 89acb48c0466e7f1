package rvm

import (
	"testing"

	"salt/state/value"
)

func FuzzGemsets(f *testing.F) {
	f.Add("gemsets for ruby-2 (found in /a)\n=> (default)\n   global\ngemsets for \n")
	f.Fuzz(func(t *testing.T, before string) {
		all := parseGemsets(before + "\ngemsets for ruby-3 (found in /b)\n   (default)\n=> app\n")
		if !value.Equal(all.Get("ruby-3"), value.NewList("app")) {
			t.Fatal("read", value.Repr(all))
		}
	})
}
