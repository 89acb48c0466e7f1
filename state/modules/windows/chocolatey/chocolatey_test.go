package chocolatey

import (
	"maps"
	"slices"
	"testing"
)

func TestVersionsListsAndOptions(t *testing.T) {
	for pair, want := range map[[2]string]int{{"1.2", "1.2.0"}: 0, {"1.10", "1.9"}: 1, {"1.2-beta", "1.2"}: -1,
		{"1.4.0", "2"}: -1} {
		if got := compare(pair[0], pair[1]); got != want {
			t.Errorf("%v: got %d", pair, got)
		}
	}
	if got := listing("A warning\r\nGit|2.4\r\n"); !maps.Equal(got, map[string]string{"git": "2.4"}) {
		t.Error(got)
	}
	got := installArgs{target: target{Version: "2"}, PackageArgs: "/A /B"}.options()
	if !slices.Equal(got, []string{"--version=2", "--allow-downgrade", "--package-parameters=/A /B"}) {
		t.Error(got)
	}
}

func TestTheVersionAfterwardsDecides(t *testing.T) {
	for _, c := range []struct {
		version, after, wanted string
		reached                bool
	}{
		{"2", "2.0", "2", true}, {"2", "1", "2", false}, {"2", "3", "2", false}, {"", "1", "2", false},
		{"", "3", "2", true}, {"", "1", latest, true}, {"", "", latest, false}, {"1", "", "", true}, {"", "1", "", false},
	} {
		if (target{Version: c.version}).reached(c.after, c.wanted) != c.reached {
			t.Errorf("%+v", c)
		}
	}
}
