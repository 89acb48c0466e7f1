package gem

import (
	"testing"

	"salt/state/value"
)

func FuzzListing(f *testing.F) {
	f.Add("*** LOCAL GEMS ***\n\njson (default: 2.6.1)\n (")
	f.Fuzz(func(t *testing.T, before string) {
		gems := inBrackets(before+"\nrake (13.0.6, 12.3.3)\n", func(versions string) value.Value { return versions })
		if gems.Get("rake") != "13.0.6, 12.3.3" {
			t.Fatal("read", value.Repr(gems))
		}
	})
}
