package packages

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestDebianOrderIsDpkgs(t *testing.T) {
	if _, err := exec.LookPath("dpkg"); err != nil {
		t.Skip("needs dpkg")
	}
	version := rapid.StringMatching(`([01]:)?[01][01a.+~]{0,4}(-[01a~]{1,2})?`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := version.Draw(t, "a"), version.Draw(t, "b")
		relation := []string{"lt", "eq", "gt"}[compareDebian(a, b)+1]
		if err := exec.Command("dpkg", "--compare-versions", a, relation, b).Run(); err != nil {
			t.Fatalf("dpkg denies that %s %s %s", a, relation, b)
		}
	})
}

func TestRPMOrderIsRpms(t *testing.T) {
	if _, err := exec.LookPath("rpm"); err != nil {
		t.Skip("needs rpm")
	}
	version := rapid.StringMatching(`([01]:)?[01][01a._~^]{0,4}-[01a]{1,2}`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := version.Draw(t, "a"), version.Draw(t, "b")
		out, err := exec.Command("rpm", "--eval", `%{lua:print(rpm.vercmp("`+a+`", "`+b+`"))}`).Output()
		if got := strconv.Itoa(compareRPM(a, b)); err != nil || got != strings.TrimSpace(string(out)) {
			t.Fatalf("%s against %s: got %s, and rpm says %s (%v)", a, b, got, out, err)
		}
	})
}

func TestConditions(t *testing.T) {
	for _, c := range []struct {
		version, conditions string
		updates, want       bool
	}{
		{"1:2.0-1", "2.0-1", false, true}, {"1:2.0-1", "2:2.0-1", false, false}, {"1:2.0-1", "<3", false, false},
		{"1.4-1", "1.*", false, true}, {"2.0-1", "1.*", false, false}, {"1.5", ">=1.2, <2, !=1.4", false, true},
		{"1.4", ">=1.2,!=1.4", false, false}, {"2.0", "1.0", true, true}, {"0.9", "1.0", true, false}, {"1.0", ">>1.0", false, false},
	} {
		if (judge{compare: compareDebian, allowUpdates: c.updates}).meets(c.version, c.conditions) != c.want {
			t.Errorf("%s against %q is not %v", c.version, c.conditions, c.want)
		}
	}
}
