package account

import (
	"slices"
	"strings"
	"testing"
)

// Nothing is read as root's id that does not say so.
func FuzzRecords(f *testing.F) {
	f.Add("root:x:0:0:root:/root:/bin/sh\r\n#a:x:1:1:::\n+::::::\nstaff:x:50:a,,b")
	f.Fuzz(func(t *testing.T, text string) {
		for _, fields := range records(text, 7) {
			if user := parseUser(fields); (user.UID == 0) != (strings.Trim(fields[2], "0") == "") {
				t.Errorf("%q has the uid %d", fields, user.UID)
			}
		}
		for _, fields := range records(text, 4) {
			if group := parseGroup(fields); group.GID < 0 || slices.Contains(group.Members, "") {
				t.Errorf("%q is %+v", fields, group)
			}
		}
	})
}
