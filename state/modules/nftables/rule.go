package nftables

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/value"
)

// ruleOptions is a rule in the words that Salt borrows from iptables.
type ruleOptions struct {
	In          string   `arg:"if,keyword" doc:"The interface that a packet came in by."`
	Out         string   `arg:"of,keyword" doc:"The interface that it leaves by."`
	Protocol    string   `arg:"proto,keyword,alias=protocol" doc:"Its protocol, such as tcp."`
	States      []string `arg:"connstate,keyword" doc:"The states of its connection."`
	ICMPTypes   []string `arg:"icmp-type,keyword" doc:"Its ICMP types."`
	PacketTypes []string `arg:"pkttype,keyword" doc:"Its packet types, such as broadcast."`
	Source      string   `arg:"source,keyword,alias=saddr" doc:"Where it is from."`
	Destination string   `arg:"destination,keyword,alias=daddr" doc:"Where it goes."`
	ToPorts     []string `arg:"dport,keyword,alias=dports" doc:"Its destination ports."`
	FromPorts   []string `arg:"sport,keyword,alias=sports" doc:"Its source ports."`

	Counter    bind.Optional `arg:"counter,keyword" doc:"Count what the rule matches."`
	Jump       string        `arg:"jump,keyword,alias=target,alias=j" doc:"What to do with it, such as accept or 'jump web'."`
	Redirect   string        `arg:"redirect-to,keyword,alias=to-port,alias=to-ports" doc:"The local port to send it to."`
	Translated string        `arg:"to-destination,keyword,alias=to-source" doc:"The address for dnat or snat."`
	RejectWith string        `arg:"reject-with,keyword" doc:"How to reject it."`
	Comment    string        `arg:"comment,keyword" doc:"A comment to keep with the rule."`
	Match      []string      `arg:"match,keyword" doc:"Has no effect: nftables needs no modules."`
	// A condition that was passed over would make the rule match more than was meant.
	Unknown *value.Dict `arg:"**" doc:"Anything else is refused."`
}

// build returns the rule in nft's words.
func (o ruleOptions) build(t table) (string, error) {
	if o.Unknown.Len() > 0 {
		return "", fmt.Errorf("'%s' is not supported in a rule of nftables", value.Str(o.Unknown.Keys()[0]))
	}
	hasPorts := len(o.ToPorts)+len(o.FromPorts) > 0
	if hasPorts && o.Protocol == "" {
		return "", errors.New("a port needs 'proto'")
	}
	kind, err := t.kind()
	var words []string
	add := func(phrase, text string) {
		if text != "" {
			words = append(words, phrase+text)
		}
	}
	add("meta iifname ", o.In)
	add("meta oifname ", o.Out)
	add("ct state ", strings.ToLower(set(o.States)))
	add("icmp type ", set(o.ICMPTypes))
	add("meta pkttype ", set(o.PacketTypes))
	if o.Counter.Given && o.Counter.Value != false {
		add("", "counter")
	}
	add(layerOf(kind, o.Source)+" saddr ", o.Source)
	add(layerOf(kind, o.Destination)+" daddr ", o.Destination)
	if !hasPorts && len(o.ICMPTypes) == 0 {
		add("meta l4proto ", o.Protocol)
	}
	add(o.Protocol+" dport ", strings.ReplaceAll(set(o.ToPorts), ":", "-"))
	add(o.Protocol+" sport ", strings.ReplaceAll(set(o.FromPorts), ":", "-"))
	add("", o.verdict())
	add("redirect to ", o.Redirect)
	add("", o.Translated)
	add("reject with ", o.RejectWith)
	if o.Comment != "" {
		add("comment ", `"`+strings.ReplaceAll(o.Comment, `"`, "'")+`"`)
	}
	text := strings.Join(words, " ")
	return text, cmp.Or(err, checkStatement(text))
}

// verdict takes iptables' capitals too, and leaves out a word that a later option brings with it.
func (o ruleOptions) verdict() string {
	switch word := strings.ToLower(o.Jump); {
	case word == "reject" && o.RejectWith != "", word == "redirect" && o.Redirect != "":
		return ""
	case slices.Contains(strings.Fields("accept drop reject return log masquerade redirect snat dnat"), word):
		return word
	}
	return o.Jump
}

func set(items []string) string {
	members := strings.Fields(strings.ReplaceAll(strings.Join(items, " "), ",", " "))
	if len(members) == 0 {
		return ""
	}
	return "{ " + strings.Join(members, ", ") + " }"
}

// layerOf goes by the address itself in a family that carries both kinds.
func layerOf(kind, address string) string {
	if kind == "ip6" || kind != "ip" && strings.Contains(address, ":") {
		return "ip6"
	}
	return "ip"
}

func (t table) show(verb, chain string, position *int, rule string) string {
	kind, _ := t.kind() // build has reported it
	if position != nil && verb == "insert" {
		rule = fmt.Sprintf("position %d %s", *position, rule)
	}
	return fmt.Sprintf("nft %s rule %s %s %s %s", verb, kind, t.name, chain, rule)
}
