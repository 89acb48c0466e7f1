package iptables

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"salt/state/proc"
	"salt/state/value"
)

// targetOptions belong to a rule's target, so they must follow --jump. A name with a final dash is a prefix.
const targetOptions = "add-set addr and- checksum-fill clamp-mss-to-pmtu clustermac ctevents ctmask del-set delude dst-pfx ecn-tcp-remove exist expevents " +
	"gateway hash-init hashmode helper hl-dec hl-inc hl-set hmark- honeypot label led- local-node log- mask new nflog- nfmask nodst notrack on-ip on-port or- persistent prefix " +
	"queue- random random-fully rateest-ewmalog rateest-interval rateest-name reject-with reset restore restore-mark reuse save-mark selctx set- shift src-pfx static " +
	"strip-options tarpit timeout tname to to- total-nodes tproxy-mark ttl ttl-dec ttl-inc ttl-set type ulog- xor- zone"

func isTargetOption(key string) bool {
	return slices.ContainsFunc(strings.Fields(targetOptions), func(name string) bool {
		return key == name || strings.HasSuffix(name, "-") && strings.HasPrefix(key, name)
	})
}

// rule is a rule's arguments, and the text by which Salt shows them.
type rule struct {
	words, shown []string
	options      *value.Dict // those not yet placed
	err          error
}

func (r *rule) add(words ...string) {
	r.words, r.shown = append(r.words, words...), append(r.shown, words...)
}

func (r *rule) take(key string) (string, bool) {
	v, given := r.options.Delete(key)
	return strings.Join(value.Texts(value.Listify(v)), ","), given
}

func (r *rule) module(name string) {
	for i := range len(r.words) - 1 {
		if r.words[i] == "-m" && r.words[i+1] == name {
			return
		}
	}
	r.err = cmp.Or(r.err, proc.Operand("The match", name))
	r.add("-m", name)
}

// condition adds an option whose value may be negated, and may be several words.
func (r *rule) condition(flag, text string) {
	parts, negated := strings.Split(text, ","), false
	for i, part := range parts {
		for _, not := range []string{"!", "not "} {
			if rest, ok := strings.CutPrefix(part, not); ok {
				parts[i], negated = strings.TrimSpace(rest), true
			}
		}
	}
	if negated {
		r.add("!")
	}
	words, err := proc.Split(strings.Join(parts, ","))
	for _, word := range words {
		err = cmp.Or(err, proc.Operand("The value of "+flag, word))
	}
	r.add(append([]string{flag}, words...)...)
	r.err = cmp.Or(r.err, err)
}

// quoted adds an option whose value is one word, whatever it holds.
func (r *rule) quoted(flag, text string, always bool) {
	if r.add(flag); text == "" && !always {
		return
	}
	if r.add(text); always || strings.ContainsAny(text, " \t") {
		r.shown[len(r.shown)-1] = `"` + text + `"`
	}
}

func flagFor(key string) string {
	if len(key) == 1 {
		return "-" + key
	}
	return "--" + key
}

// buildRule orders a state's options as iptables needs them: protocol, matches, their options, the target and its options.
func buildRule(options *value.Dict) (*rule, error) {
	r := &rule{options: options.Copy()}
	for _, pair := range [][2]string{{"if", "-i"}, {"of", "-o"}, {"protocol", "-p"}, {"proto", "-p"}} {
		if pair[0] == "proto" && r.options.Get("match") == "policy" {
			break
		}
		if text, given := r.take(pair[0]); given {
			r.condition(pair[1], text)
		}
	}
	r.addMatches()
	var target []func()
	for _, key := range []string{"j", "jump", "target", "g", "goto"} {
		if text, given := r.take(key); given {
			target = append(target, func() { r.condition(flagFor(strings.Replace(key, "target", "jump", 1)), text) })
		}
	}
	for _, key := range value.Texts(r.options.SortedKeys()) {
		if isTargetOption(key) {
			text, _ := r.take(key)
			target = append(target, func() { r.quoted(flagFor(key), text, false) })
		}
	}
	for _, key := range value.Texts(r.options.Keys()) {
		text, _ := r.take(key)
		r.condition(flagFor(strings.TrimSuffix(key, "_")), text)
	}
	for _, add := range target {
		add()
	}
	return r, r.err
}

func (r *rule) addMatches() {
	if names, given := r.take("match"); given {
		for name := range strings.SplitSeq(names, ",") {
			r.module(strings.TrimSpace(name))
		}
	}
	sets, _ := r.options.Delete("match-set")
	for _, set := range value.Texts(value.Listify(sets)) {
		r.add("-m", "set")
		r.condition("--match-set", set)
	}
	for _, option := range [][3]string{{"connstate", "--state", "state"}, {"dport", "--dport"}, {"sport", "--sport"}, {"dports", "--dports", "multiport"}, {"sports", "--sports", "multiport"}} {
		text, given := r.take(option[0])
		if !given {
			continue
		}
		if option[2] == "multiport" && !slices.Contains(r.words, "-p") {
			r.err = errors.New("Error: protocol must be specified")
		}
		if option[2] != "" {
			r.module(option[2])
		}
		r.condition(option[1], text)
	}
	if text, given := r.take("comment"); given {
		r.module("comment")
		r.quoted("--comment", text, true)
	}
	if value.Truthy(r.options.Get("set")) {
		text, _ := r.take("set")
		r.condition("--match-set", text)
	}
}
