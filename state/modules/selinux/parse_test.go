package selinux

import (
	"slices"
	"strings"
	"testing"

	"salt/state/value"
)

func FuzzListings(f *testing.F) {
	f.Add("a_boolean (on , off) Allow it\n/a(/.*)? all files u:r:a_t:s0:c1\n/a(/.*)? directory <<None>>\n")
	f.Add("Would relabel /a from u:r:a_t:s0 to u:r:b_t:s0\n")
	f.Fuzz(func(t *testing.T, out string) {
		for _, name := range value.Texts(slices.Concat(parseBooleans(out).Keys(), relabelled(out).Keys())) {
			if !strings.Contains(out, name) {
				t.Errorf("%q is not in the listing", name)
			}
		}
		local := out + "\n/a(/.*)? directory u:r:local_t:s0\n"
		if rule := ruleAmong(local, "/a(/.*)?", "directory"); rule == nil || rule.typ != "local_t" {
			t.Errorf("the local rule loses to %+v", rule)
		}
	})
}

func TestEveryWordingOfRestoreconIsAChange(t *testing.T) {
	want := value.NewDict("/srv/a from b", change("u:r:a_t:s0", "u:r:b_t:s0"))
	for _, line := range []string{
		"Would relabel /srv/a from b from u:r:a_t:s0 to u:r:b_t:s0",
		"Relabeled /srv/a from b from u:r:a_t:s0 to u:r:b_t:s0",
		"restorecon reset /srv/a from b context u:r:a_t:s0->u:r:b_t:s0",
	} {
		if got := relabelled(line); !value.Equal(got, want) {
			t.Errorf("%q reads as %s", line, value.Repr(got))
		}
	}
}
