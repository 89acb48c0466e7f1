// Package dnsutil is the dnsutil and dig modules. It asks DNS itself, so it needs no dig program.
// A name that has no such record gives an empty list, and a server that does not answer is an error.
package dnsutil

import (
	"cmp"
	"context"
	"net/netip"
	"strconv"

	"salt/state/function"
	"salt/state/modules/timezone"
	"salt/state/value"
)

// Module returns the dnsutil functions.
func Module() function.Module {
	return function.Module{Name: "dnsutil", Functions: append(lookups(),
		function.Query("parse_hosts", "Return the names of each address in a hosts file.", parseHosts),
		function.Define("hosts_append", "Give an address names in a hosts file.", appendHosts),
		function.Define("hosts_remove", "Take names out of a hosts file.", removeHosts),
		function.Define("serial", "Return a zone's serial number, which is kept in the grains.", serial),
	)}
}

// DigModule returns the dig functions.
func DigModule() function.Module {
	return function.Module{Name: "dig", Functions: append(lookups(),
		function.Query("TXT", "List a name's texts, each in quotes.", texts),
		function.Query("CNAME", "Return the name that an alias stands for, or an empty text.", canonicalName),
		function.Query("PTR", "List the names of an address.", reverseNames),
	)}
}

func lookups() []function.Function {
	return []function.Function{
		function.Query("A", "List a name's IPv4 addresses.", family("ip4").addresses),
		function.Query("AAAA", "List a name's IPv6 addresses.", family("ip6").addresses),
		function.Query("NS", "List a domain's name servers.", nameServers),
		function.Query("MX", "List a domain's mail servers, each with its preference.", mailServers),
		function.Query("SPF", "List the networks that may send a domain's mail.", senders),
		function.Query("check_ip", "Say whether a text is an address or a network.", checkAddress),
	}
}

func checkAddress(_ context.Context, _ *function.Env, a struct {
	Text string `arg:"ip_addr,required,alias=addr" doc:"The text."`
}) (bool, error) {
	return isAddress(a.Text), nil
}

func isAddress(text string) bool {
	_, notAddress := netip.ParseAddr(text)
	_, notNetwork := netip.ParsePrefix(text)
	return notAddress == nil || notNetwork == nil
}

func serial(ctx context.Context, env *function.Env, a struct {
	Zone   string `arg:"zone" doc:"The zone."`
	Update bool   `arg:"update" doc:"Raise the number, and keep it."`
}) (string, error) {
	grain := "dnsserial"
	if a.Zone != "" {
		grain += "_" + a.Zone
	}
	stored := env.GrainText(grain)
	next := timezone.Now().Format("20060102") + "01"
	if !a.Update {
		return cmp.Or(stored, next), nil
	}
	if number, err := strconv.Atoi(stored); err == nil && stored >= next {
		next = strconv.Itoa(number + 1)
	}
	_, err := env.Call(ctx, "grains.setval", []value.Value{grain, next}, nil)
	return next, err
}
