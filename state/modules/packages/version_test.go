package packages

import (
	"cmp"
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

func TestPacmanOrderIsVercmps(t *testing.T) {
	if _, err := exec.LookPath("vercmp"); err != nil {
		t.Skip("needs makepkg")
	}
	version := rapid.StringMatching(`([01]:)?[01][01ab._+]{0,4}(-[12](\.1)?)?`)
	rapid.Check(t, func(t *rapid.T) {
		a, b := version.Draw(t, "a"), version.Draw(t, "b")
		out, err := exec.Command("vercmp", a, b).Output()
		if got := strconv.Itoa(comparePacman(a, b)); err != nil || got != strings.TrimSpace(string(out)) {
			t.Fatalf("%s against %s: got %s, and vercmp says %s (%v)", a, b, got, out, err)
		}
	})
}

// The order is the one that "apk version -t" of apk-tools 2.14 gives.
func TestApkOrder(t *testing.T) {
	ascending := strings.Fields(apkAscending)
	for i, a := range ascending {
		for j, b := range ascending {
			if got := compareApk(a, b); got != cmp.Compare(i, j) {
				t.Errorf("%s against %s: got %d", a, b, got)
			}
		}
	}
}

const apkAscending = `0.9 1 1.0_alpha 1.0_alpha2 1.0_beta1 1.0_pre1 1.0_rc1 1.0_rc1-r1 1.0_rc10 1.0
1.0-r0 1.0-r1 1.0-r10 1.0_cvs 1.0_git20240101 1.0_p1 1.0_p1-r2 1.0a 1.0b_p1
1.0.0 1.0.1 1.01 1.1 1.2 1.10 2 10`
