package docker

import (
	"testing"

	"pgregory.net/rapid"

	"salt/state/value"
)

func TestPortBindingsInEveryForm(t *testing.T) {
	one := func(port, address, host string) string {
		return `{"` + port + `": [{"HostIp": "` + address + `", "HostPort": "` + host + `"}]}`
	}
	for _, c := range []struct {
		given value.Value
		want  string
	}{
		{80, one("80/tcp", "", "")},
		{"8080:80", one("80/tcp", "", "8080")},
		{"10.0.0.1::53/UDP", one("53/udp", "10.0.0.1", "")},
		{"[::1]:81:80", one("80/tcp", "::1", "81")},
		{value.NewDict(80, 8080), one("80/tcp", "", "8080")},
		{value.NewDict("53/udp", nil), one("53/udp", "", "")},
		{value.NewDict(80, value.NewList("10.0.0.1", 81)), one("80/tcp", "10.0.0.1", "81")},
		{value.NewDict(80, value.NewList("10.0.0.1")), one("80/tcp", "10.0.0.1", "")},
		{"1-2:3", "null"},
		{"70000:80", "null"},
	} {
		if got, err := toBindings(c.given); canonical(got) != c.want || (err != nil) != (c.want == "null") {
			t.Errorf("%s gave %s (%v), want %s", value.Repr(c.given), canonical(got), err, c.want)
		}
	}
}

func TestOrderMattersOnlyWhereItMeansSomething(t *testing.T) {
	image := value.NewDict(ownSection, value.NewDict("Env", value.NewList("A=image")))
	sectionsOf := func(t *rapid.T, variables, command []string) *value.Dict {
		var s spec
		s.Env, s.CapAdd, s.Cmd = value.Strings(variables), value.Strings(variables), value.Strings(command)
		sections, err := s.sections()
		if err != nil {
			t.Fatal(err)
		}
		return expect(sections, image)
	}
	rapid.Check(t, func(t *rapid.T) {
		words := []string{"A=1", "B=", "C=0"}
		shuffled := rapid.Permutation(words).Draw(t, "shuffled")
		container := sectionsOf(t, words, words)
		if found := (receipt{}).differences(container, sectionsOf(t, shuffled, words)); found.Len() > 0 {
			t.Fatal("variables in another order differ:", value.Repr(found))
		}
		found := (receipt{}).differences(container, sectionsOf(t, shuffled[1:], shuffled))
		reordered := !value.Equal(value.Strings(shuffled), value.Strings(words))
		if !found.Dict(ownSection).Has("Env") || found.Dict(ownSection).Has("Cmd") != reordered {
			t.Fatal("wrong differences:", value.Repr(found))
		}
	})
}
