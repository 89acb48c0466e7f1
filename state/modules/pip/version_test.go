package pip

import (
	"strings"
	"testing"
)

func TestVersionsOrderAsPEP440Says(t *testing.T) {
	ascending := strings.Fields("0.9 1.0.dev1 1.0a1.dev1 1.0a1 1.0b2 1.0rc1 1.0 1.0.post1.dev1 1.0.post1 1.0.1 1.10 1!0.1")
	for i := 1; i < len(ascending); i++ {
		if parseVersion(ascending[i-1]).compare(parseVersion(ascending[i])) >= 0 {
			t.Error(ascending[i-1], "is not before", ascending[i])
		}
	}
}

func TestRequirements(t *testing.T) {
	for text, want := range map[string]bool{
		"a": true, "a[x] >= 1, < 2": true, "a==1.4": true, "a==1.*": true, "a~=1.3": true, "a~=1.3.0": false, "a!=1.4.0": false, "a>1.4; os_name=='x'": false,
	} {
		if r := parseRequirement(text); r.name != "a" || r.allows("1.4.0") != want {
			t.Errorf("%s: %+v", text, r)
		}
	}
}

func TestExclusiveBoundsLeaveOutTheirOwnPreAndPostReleases(t *testing.T) {
	for test, want := range map[string]bool{
		"2.0rc1 <2": false, "2.0.dev1 <2": false, "1.9rc1 <2": true, "2.0a1 <2.0rc1": true,
		"2.0.post1 >2": false, "2.1.post1 >2": true, "2.0.post2 >2.post1": true,
	} {
		if installed, clause, _ := strings.Cut(test, " "); meets(installed, clause) != want {
			t.Error(test, "should be", want)
		}
	}
}
