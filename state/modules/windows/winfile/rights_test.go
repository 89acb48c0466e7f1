package winfile

import (
	"testing"

	"salt/state/value"
	"salt/state/winacl"
)

func TestPermissionsAreReadAndReported(t *testing.T) {
	grant, err := entry("staff", false, true, value.NewDict("perms", "modify", "applies_to", "files_only"))
	if err != nil || grant.Flags != winacl.ToFiles|winacl.InheritOnly {
		t.Fatal(grant, err)
	}
	has := winacl.Access{Owner: "old", Entries: []winacl.Entry{{SID: "staff", Mask: 1}, {SID: "guest", Mask: 0x10000}}}
	wanted := has.Granted(winacl.Wish{Owner: "new", Entries: []winacl.Entry{grant}, Reset: true})
	const want = "{'owner': 'new', 'inheritance': False, 'grant_perms': {'staff': {'permissions': 'modify'}}, " +
		"'remove_perms': {'guest': {'permissions': ['delete']}}}"
	if got := value.Repr(differences(has, wanted, func(id string) string { return id })); got != want {
		t.Error(got)
	}
	for _, given := range []value.Value{"read", value.NewDict("perms", "all"),
		value.NewDict("perms", "read", "applies_to", "x")} {
		if _, err := entry("staff", false, true, given); err == nil {
			t.Errorf("%s was accepted", value.Repr(given))
		}
	}
}
