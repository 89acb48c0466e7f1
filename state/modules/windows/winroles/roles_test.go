package winroles

import (
	"slices"
	"testing"

	"salt/state/value"
)

func TestFeaturesBelowAreInstalledUnlessExcluded(t *testing.T) {
	all := features{
		"web": {name: "Web", installed: true, below: []string{"Ftp", "Asp"}}, "asp": {name: "Asp"},
		"ftp": {name: "Ftp", below: []string{"Ftp-Ext"}}, "ftp-ext": {name: "Ftp-Ext"},
	}
	if got, err := all.lacking([]string{"web"}, true, true, []string{"FTP"}); err != nil || !slices.Equal(got, []string{"Asp"}) {
		t.Error(got, err)
	}
	if got, err := all.lacking([]string{"Web", "Wbe"}, true, false, nil); err == nil || got != nil {
		t.Error(got, err)
	}
}

func TestARuleTakesNetshsWords(t *testing.T) {
	a := ruleArgs{Ports: []string{"80,443"}, Protocol: "TCP", Action: "allow", Direction: "in", Remote: []string{"any"}}
	if rule, err := a.parameters(); err != nil || value.Repr(rule.Get("LocalPort")) != "['80', '443']" ||
		rule.Text("Direction") != "inbound" {
		t.Error(value.Repr(rule), err)
	}
	a.Protocol = "icmpv4:8,any"
	if rule, err := a.parameters(); err != nil || rule.Has("LocalPort") || rule.Text("IcmpType") != "8" {
		t.Error(value.Repr(rule), err)
	}
}
