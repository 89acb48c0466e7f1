//go:build unix

package account

import (
	"errors"
	"testing"
)

func TestAnAccountIsFoundByNameOrNumber(t *testing.T) {
	for _, key := range []string{"root", "0"} {
		if user, err := LookupUser(key); err != nil || user.Name != "root" || GroupIDs(user)[0] != user.GID {
			t.Error(key, user, err)
		}
	}
	for _, key := range []string{"", "--help", "no such user"} {
		if _, err := LookupUser(key); !errors.Is(err, errUnknown) {
			t.Error(key, err)
		}
	}
}

func TestAMalformedLineIsNeverRoot(t *testing.T) {
	all := records("+::::::\nbad:x::0::/:/bin/sh\nworse:x:1:-::/:/bin/sh\n#old:x:0:0::/:/bin/sh\ngood:x:7:8::/:/bin/sh\r\n", 7)
	if len(all) != 1 || parseUser(all[0]) != (User{Name: "good", Password: "x", UID: 7, GID: 8, Home: "/", Shell: "/bin/sh"}) {
		t.Error(all)
	}
}
