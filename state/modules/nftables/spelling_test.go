package nftables

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzRule(f *testing.F) {
	f.Add(`ip saddr { 192.0.2.1/32, 10.0.0.1/8 } accept`, `a "b"; flush ruleset`)
	f.Fuzz(func(t *testing.T, jump, comment string) {
		text, err := ruleOptions{Jump: jump, Comment: comment}.build(table{family: "inet"})
		if err != nil {
			return
		}
		if bare := regexp.MustCompile(`"[^"]*"`).ReplaceAllString(text, ""); strings.ContainsAny(bare, "\";#$\n") {
			t.Errorf("%q is more than one rule", text)
		}
		printed, _ := parseListed("\t\t" + text + " # handle 7\n")
		if printed.handle != "7" || normal(printed.text) != normal(strings.TrimSpace(text)) {
			t.Errorf("%q is not recognised in %+v", text, printed)
		}
	})
}
