package match

import (
	"slices"
	"testing"

	"salt/state/value"
)

func sample() (Minion, Options) {
	grains, _ := value.ParseJSON([]byte(`{"os": "Debian", "roles": ["web", {"db": "main"}], "cpus": 4, "url": "a:b",
		"site": {"rack": {"row": "B2"}}, "ipv4": ["10.1.2.3"], "ipv6": ["fe80::1"]}`))
	return Minion{
			ID:     "web1",
			Grains: func() *value.Dict { return grains.(*value.Dict) },
			Pillar: func() *value.Dict { return value.NewDict("tier", "gold") },
		}, Options{Nodegroups: value.NewDict(
			"ids", value.NewList("db1", "web1"), "either", "web* or db*", "nested", "N@either and G@os:Arch",
			"loop", "N@loop", "pattern", `web\d`,
		)}
}

func TestMatches(t *testing.T) {
	minion, options := sample()
	for _, c := range []struct {
		kind, target string
		want         bool
	}{
		{"glob", "web[0-9]", true}, {"pcre", "eb", false}, {"pcre", "w.b", true}, {"list", "a,web1", true}, {"list", "web", false},
		{"grain", "os:deb*", true}, {"grain", "roles:web", true}, {"grain", "roles:db:main", true}, {"grain", "cpus:4", true},
		{"grain", "url:a:b", true}, {"grain", "site:rack", true}, {"grain", "site:*:row:b2", true}, {"grain", "none:*", false},
		{"grain_pcre", "os:(?:arch|debian)$", true}, {"grain_pcre", `os:\D+`, true},
		{"pillar", "tier:g*", true}, {"pillar_exact", "tier:g*", false}, {"compound_pillar_exact", "I@tier:g*", false},
		{"ipcidr", "10.0.0.0/8", true}, {"ipcidr", "10.1.0.0/255.255.0.0", true}, {"ipcidr", "10.1.2.4", false}, {"ipcidr", "fe80::/64", true},
		{"compound", "web1 or db1 and db2", true}, {"compound", "( web1 or db1 ) and db2", false},
		{"compound", "web* not G@os:Debian", false}, {"compound", "not not G|@site|rack|row|B2", true},
		{"compound", "N@either and db*", false},
		{"nodegroup", "ids", true}, {"nodegroup", "nested", false}, {"nodegroup", "pattern", true},
	} {
		target, err := Compile(c.kind, c.target, options)
		if err != nil || target.Matches(minion) != c.want {
			t.Errorf("%s %q: want %v (error %v)", c.kind, c.target, c.want, err)
		}
	}
}

func TestFaultyTargetsAreRefused(t *testing.T) {
	_, options := sample()
	for _, target := range []string{"", "a b", "a and", "or a", "( a", "a )", "not N@none", "N@loop", "not E@(", "not G@os", "not P@os:(", "S@10.0.0.1/8", "R@x"} {
		if _, err := Compile("compound", target, options); err == nil {
			t.Errorf("%q compiled", target)
		}
	}
}

func TestDataIsReadOnlyWhenNeeded(t *testing.T) {
	target, _ := Compile("compound", "db* and G@os:Debian", Options{})
	target.Matches(Minion{ID: "web1", Grains: func() *value.Dict { t.Error("read the grains"); return nil }})
}

func TestListed(t *testing.T) {
	target, _ := Compile("list", "b, a,,b", Options{})
	if got := target.Listed(); !slices.Equal(got, []string{"b", "a"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzCompound(f *testing.F) {
	f.Add("( G@site:*:row:* or N@ids ) not S@10.0.0.0/8")
	f.Add("J|@tier|g.*")
	minion, options := sample()
	f.Fuzz(func(t *testing.T, text string) {
		target, err := Compile("compound", text, options)
		negated, negatedErr := Compile("compound", "not ( "+text+" )", options)
		if err == nil && negatedErr == nil && target.Matches(minion) && negated.Matches(minion) {
			t.Error("a target and its negation both match")
		}
	})
}
