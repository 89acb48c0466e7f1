package packages

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func FuzzVersionOrder(f *testing.F) {
	f.Add("1:2.0~rc1-3", "2.0^git1-3", ">=1.2, <2")
	f.Add("1.02a_rc1~ab-r4", "1.2_p1", "1.*")
	f.Fuzz(func(t *testing.T, a, b, conditions string) {
		for name, compare := range map[string]func(a, b string) int{
			"dpkg": compareDebian, "rpm": compareRPM, "apk": compareApk, "pacman": comparePacman,
		} {
			if compare(a, a) != 0 || compare(a, b) != -compare(b, a) {
				t.Errorf("%s: %q to %q is %d, and the reverse %d", name, a, b, compare(a, b), compare(b, a))
			}
			judge{compare: compare}.meets(a, conditions)
		}
	})
}

func FuzzDatabases(f *testing.F) {
	f.Add("Package: a\nStatus: hold ok installed\nArchitecture: i386\nVersion: 1\n\n" +
		"Package: a\nStatus: install ok unpacked\nArchitecture: i386\n")
	f.Add("P:a\nV:1-r0\nF:usr/bin\nR:a\n")
	f.Fuzz(func(t *testing.T, text string) {
		have := &inventory{installed: versions{}, leftover: versions{}, broken: versions{}}
		for stanza := range strings.SplitSeq(text, "\n\n") {
			have.addStanza(stanza, "amd64")
		}
		for name := range have.installed {
			if have.leftover[name] != nil || have.broken[name] != nil {
				t.Errorf("%q is in two states", name)
			}
		}
		for _, path := range apkRecord(text).files() {
			if !strings.HasPrefix(path, "/") {
				t.Errorf("%q is not absolute", path)
			}
		}
	})
}

// Callers take the newest of each package's versions, so none may be without one.
func FuzzListings(f *testing.F) {
	f.Add("a:\n  Candidate: 2\n  Version table:\n     2 500\n *** 1 100\nGet:1 http://a b [1 kB]\n")
	f.Add("a-long-name.x86_64\n    0:1-2  base\na-0:1.2-3.*\nPackage name: b\n")
	f.Add("a policy:\n  1-r0:\n    @edge https://a\n    https://b\n")
	f.Add("Group: A\n Mandatory Packages:\n   =a\nDefault packages : b\n    : c\n")
	f.Fuzz(func(t *testing.T, out string) {
		newest(parseDnfList(out, strings.ToLower), compareRPM)
		newest(parseApkPolicy(out), compareApk)
		parseAptUpdate(out)
		named := slices.Concat(versionsByPin(out), slices.Collect(maps.Values(parseAptCandidates(out))), parseLocks(out))
		for _, members := range parseGroup(out).members {
			named = append(named, members...)
		}
		for _, name := range named {
			if !strings.Contains(out, name) || strings.Contains(name, "\n") {
				t.Errorf("%q is not on one line of the listing", name)
			}
		}
	})
}
