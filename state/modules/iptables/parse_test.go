package iptables

import (
	"slices"
	"strings"
	"testing"

	"salt/state/value"
)

func FuzzSaved(f *testing.F) {
	f.Add("*filter\n:INPUT ACCEPT [1:2]\n-A INPUT ! -s 192.0.2.1 -m comment --comment \"-a b\" -j DROP\nCOMMIT\n")
	f.Fuzz(func(t *testing.T, text string) {
		tables, err := parseSaved(text)
		if err != nil {
			return
		}
		if again, err := parseSaved(text + "\n# a remark\n"); err != nil || !value.Equal(again, tables) {
			t.Errorf("a remark changes the rules to %s, %v", value.Repr(again), err)
		}
	})
}

// No value becomes an option of iptables.
func FuzzCondition(f *testing.F) {
	f.Add("! 192.0.2.1,not 192.0.2.2")
	f.Add("a '-j' ACCEPT")
	f.Fuzz(func(t *testing.T, text string) {
		r, err := buildRule(value.NewDict("source", text))
		if err != nil {
			return
		}
		values := r.words[slices.Index(r.words, "--source")+1:]
		if slices.ContainsFunc(values, func(word string) bool { return strings.HasPrefix(word, "-") }) {
			t.Errorf("%q gives %q", text, r.words)
		}
	})
}
