package grains

import (
	"cmp"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"salt/state/netinfo"
	"salt/state/value"
)

type network struct {
	opts       *value.Dict
	interfaces func() []netinfo.Interface
}

func newNetwork(opts *value.Dict) network {
	return network{opts, sync.OnceValue(func() []netinfo.Interface {
		// A sandbox may forbid netlink; the address grains are then empty.
		interfaces, _ := netinfo.Interfaces()
		return interfaces
	})}
}

func (n network) names() *value.Dict {
	name, _ := os.Hostname()
	fqdn, addresses := netinfo.Resolve(name)
	host, domain, _ := strings.Cut(fqdn, ".")
	v4, v6 := value.NewList(), value.NewList()
	slices.SortFunc(addresses, netip.Addr.Compare)
	for _, a := range slices.Compact(addresses) {
		if a.Is4() {
			v4.Append(a.String())
		} else {
			v6.Append(a.String())
		}
	}
	return value.NewDict("localhost", name, "fqdn", fqdn, "host", host, "domain", domain, "fqdn_ip4", v4, "fqdn_ip6", v6)
}

func (n network) addresses() *value.Dict {
	both, only4, only6, hardware := value.NewDict(), value.NewDict(), value.NewDict(), value.NewDict()
	for _, i := range n.interfaces() {
		var v4, v6 []string
		for _, a := range i.Addresses {
			if a.Addr().Is4() {
				v4 = append(v4, a.Addr().String())
			} else {
				v6 = append(v6, a.Addr().String())
			}
		}
		both.Set(i.Name, value.Strings(slices.Concat(v4, v6)))
		only4.Set(i.Name, value.Strings(v4))
		only6.Set(i.Name, value.Strings(v6))
		if i.Hardware != "" {
			hardware.Set(i.Name, i.Hardware)
		}
	}
	return value.NewDict(
		"ipv4", value.Strings(netinfo.Sorted(n.interfaces(), func(_ netinfo.Interface, a netip.Addr) bool { return a.Is4() })),
		"ipv6", value.Strings(netinfo.Sorted(n.interfaces(), func(_ netinfo.Interface, a netip.Addr) bool { return a.Is6() })),
		"ip_interfaces", both, "ip4_interfaces", only4, "ip6_interfaces", only6, "hwaddr_interfaces", hardware,
	)
}

// reverseNames asks DNS only on request, since every template's grains would otherwise wait for it.
func (n network) reverseNames() *value.Dict {
	setting := n.opts.Get("enable_fqdns_grains")
	if setting == false {
		return value.NewDict("fqdns", value.NewList())
	}
	addresses := netinfo.Sorted(n.interfaces(), func(_ netinfo.Interface, a netip.Addr) bool { return a.IsGlobalUnicast() })
	return value.NewDict("fqdns", value.Strings(netinfo.QualifiedNames(addresses, value.Truthy(setting))))
}

func gateways() *value.Dict {
	describe := func(g netinfo.Gateway) value.Value {
		if g.Via.IsValid() {
			return g.Via.String()
		}
		return g.Exists
	}
	v4, v6 := netinfo.Gateways()
	return value.NewDict("ip_gw", v4.Exists || v6.Exists, "ip4_gw", describe(v4), "ip6_gw", describe(v6))
}

func resolver() *value.Dict {
	var dns struct {
		Nameservers []string `salt:"nameservers"`
		V4          []string `salt:"ip4_nameservers"`
		V6          []string `salt:"ip6_nameservers"`
		Sortlist    []string `salt:"sortlist"`
		Domain      string   `salt:"domain"`
		Search      []string `salt:"search"`
		Options     []string `salt:"options"`
	}
	for line := range strings.Lines(cmp.Or(read("/run/systemd/resolve/resolv.conf"), read("/etc/resolv.conf"))) {
		if at := strings.IndexAny(line, "#;"); at >= 0 {
			line = line[:at]
		}
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		switch words[0] {
		case "nameserver":
			address, err := netip.ParseAddr(words[1])
			if err != nil || slices.Contains(dns.Nameservers, words[1]) {
				continue
			}
			if dns.Nameservers = append(dns.Nameservers, words[1]); address.Is4() {
				dns.V4 = append(dns.V4, words[1])
			} else {
				dns.V6 = append(dns.V6, words[1])
			}
		case "domain":
			dns.Domain = words[1]
		case "search":
			dns.Search = words[1:]
		case "sortlist":
			dns.Sortlist = append(dns.Sortlist, words[1:]...)
		case "options":
			dns.Options = append(dns.Options, words[1:]...)
		}
	}
	return value.NewDict("dns", value.From(dns))
}
