package npm

import (
	"strings"
	"testing"
)

func FuzzSpecAndReport(f *testing.F) {
	f.Add("@scope/a@^1.2")
	f.Add("> a script\n{ not JSON\n")
	f.Fuzz(func(t *testing.T, text string) {
		name, version := splitSpec(text)
		if !strings.HasPrefix(text, name) || !strings.HasSuffix(text, version) {
			t.Fatalf("it was split into %q and %q", name, version)
		}
		if _, found := report(text + "\n{\"added\": 1}\n"); !found {
			t.Fatal("the report below it was missed")
		}
	})
}
