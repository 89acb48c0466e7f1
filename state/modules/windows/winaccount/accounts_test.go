package winaccount

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"salt/state/value"
)

func TestAUserChangesOnlyWhereItDiffers(t *testing.T) {
	has := value.NewDict("name", "app", "fullname", "App", "groups", value.NewList("Users", "Guests"))
	a := userArgs{named: named{"App"}, Password: "hunter2", FullName: new("App"), RemoveGroups: true}
	if _, changes := a.work(has, nil, true); changes.Len() > 0 {
		t.Errorf("without groups, nothing differs: %s", value.Repr(changes))
	}
	a.Groups, a.Optional = &[]string{"users"}, []string{"Backup", "Missing"}
	orders, changes := a.work(has, []string{"backup"}, false)
	if got := value.Repr(orders); got != "{'name': 'App', 'password': 'hunter2', 'join': ['Backup'], 'leave': ['Guests']}" {
		t.Error(got)
	}
	if got := value.Repr(changes); got != "{'passwd': 'XXX-REDACTED-XXX', 'groups': ['Users', 'Backup']}" {
		t.Error(got)
	}
}

func TestMembersAreComparedById(t *testing.T) {
	d := Directory{ID: func(name string) (string, error) {
		if name == "nobody" {
			return "", errors.New("unknown")
		}
		return "S-" + strings.TrimPrefix(name, `HOST\`), nil
	}}
	for want, a := range map[string]groupArgs{
		"[S-c] [S-b] <nil>":   {Members: &[]string{`HOST\a`, "c", `HOST\c`}},
		"[] [S-a] <nil>":      {Add: []string{"b"}, Remove: []string{"a", "c", "nobody"}},
		"[nobody] [] unknown": {Add: []string{"nobody"}},
	} {
		if add, remove, err := d.moves(a, []string{"S-a", "S-b"}); fmt.Sprint(add, remove, err) != want {
			t.Errorf("got %v %v %v, want %s", add, remove, err, want)
		}
	}
}
