package netconfig

import (
	"slices"
	"strings"
	"testing"

	"salt/state/linefile"
)

// An interface's stanza is replaced whole, and another's stays.
func FuzzInterfaces(f *testing.F) {
	f.Add("source a/*\nauto lo eth0\niface eth0 inet dhcp\n # note\n mtu 1400\niface lo inet loopback\n up true\n")
	f.Fuzz(func(t *testing.T, text string) {
		before, wanted := linefile.Split(text), []string{"auto eth0", "iface eth0 inet manual", "    mtu 9000"}
		if hasMisplacedOption(before) {
			return
		}
		after := ifupdown{}.replace(slices.Clone(before), "eth0", slices.Clone(wanted))
		for name, want := range map[string][]string{"eth0": wanted, "lo": stanzaOf(before, "lo")} {
			if got := stanzaOf(after, name); !(ifupdown{}).same(got, want) {
				t.Errorf("%s has %q, not %q", name, got, want)
			}
		}
	})
}

// hasMisplacedOption reports a file that ifupdown refuses.
func hasMisplacedOption(lines []string) bool {
	inStanza := false
	for _, line := range lines {
		switch keyword := append(strings.Fields(line), "#")[0]; {
		case beginsStanza(keyword):
			inStanza = keyword == "iface" || keyword == "mapping"
		case keyword[0] != '#' && !inStanza:
			return true
		}
	}
	return false
}

func TestALineThatFollowsAStanzaIsNoPartOfIt(t *testing.T) {
	for _, line := range []string{"no-auto-down eth1", "no-scripts eth1", "rename a=b", "allow-hotplug eth1"} {
		if _, rest, _ := part([]string{"iface eth0 inet dhcp", line}, "eth0"); !slices.Equal(rest, []string{line}) {
			t.Errorf("%q would be replaced with the stanza", line)
		}
	}
}

func stanzaOf(lines []string, name string) []string {
	ours, _, _ := part(lines, name)
	return ours
}

func FuzzVariables(f *testing.F) {
	f.Add(`a "b" \ 'c'`)
	f.Fuzz(func(t *testing.T, text string) {
		got := variablesOf([]string{"A=1", assignment("A", text)})["A"]
		if got != text && !strings.ContainsAny(text, "$`") { // whose escapes stay, on both sides of a comparison
			t.Errorf("%q reads as %q", text, got)
		}
	})
}
