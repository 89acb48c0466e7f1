package nftables

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/store"
)

// nft prints a rule in words of its own, and cannot be asked for them without adding the rule.
// So we smooth over the usual differences, and for the rest keep what it printed when the rule was added.

// normal returns a form that is the same for a rule as typed and as printed, in the usual cases. It drops a comment.
func normal(rule string) string {
	rule, _, _ = strings.Cut(rule, ` comment "`)
	words := strings.Fields(strings.NewReplacer("{", " ", "}", " ", `"`, "").Replace(rule))
	text := strings.NewReplacer(" ,", ",", ", ", ",", "meta iif", "iif", "meta oif", "oif", "nat to ", "nat ").
		Replace(strings.Join(words, " "))
	words = strings.Fields(text)
	for i, word := range words {
		members := strings.Split(word, ",")
		for j, member := range members {
			members[j] = normalAddress(member)
		}
		slices.Sort(members)
		words[i] = strings.Join(members, ",")
	}
	return strings.Join(words, " ")
}

func normalAddress(word string) string {
	if address, err := netip.ParseAddr(word); err == nil {
		return address.String()
	}
	network, err := netip.ParsePrefix(word)
	switch {
	case err != nil:
		return word
	case network.IsSingleIP():
		return network.Addr().String()
	}
	return network.Masked().String()
}

func (t table) notePath(rule string) string {
	return filepath.Join(t.env.CacheDir, "nftables", fmt.Sprintf("%x", sha256.Sum256([]byte(t.family+" "+rule))))
}

func (t table) remember(rule, spelling string) {
	if normal(rule) == normal(spelling) {
		return
	}
	err := os.MkdirAll(filepath.Dir(t.notePath(rule)), 0o700)
	if err == nil {
		err = store.WriteFile(t.notePath(rule), []byte(spelling), 0o600)
	}
	if err != nil {
		t.env.Log.Warn("could not note how nft spells a rule", "error", err)
	}
}

// recall returns the rule itself if nothing is noted.
func (t table) recall(rule string) string {
	spelling, _ := os.ReadFile(t.notePath(rule))
	return cmp.Or(string(spelling), rule)
}

// checkStatement refuses what would end the rule and begin another command.
func checkStatement(rule string) error {
	parts := strings.Split(rule, `"`)
	for i, part := range parts {
		if strings.ContainsAny(part, "\r\n") || i%2 == 0 && strings.ContainsAny(part, ";#$") || len(parts)%2 == 0 {
			return fmt.Errorf("%q is not one rule", rule)
		}
	}
	return nil
}
