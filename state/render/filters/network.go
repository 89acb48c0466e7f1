package filters

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strings"

	"salt/state/jinja"
	"salt/state/match"
	"salt/state/netinfo"
	"salt/state/value"
)

func networkFilters() table {
	return table{
		"is_ip":   isAddress(0),
		"is_ipv4": isAddress(4),
		"is_ipv6": isAddress(6),
		"ipaddr":  selectAddresses(0),
		"ipv4":    selectAddresses(4),
		"ipv6":    selectAddresses(6),

		"ip_host":            eachAddress(func(_ *jinja.Call, a address) value.Value { return a.Prefix.String() }),
		"network_size":       eachAddress(func(_ *jinja.Call, a address) value.Value { return value.Integer(a.size()) }),
		"network_hosts":      eachAddress(hosts),
		"filter_by_networks": filterByNetworks,
		"ipwrap":             bracketed,
		"dns_check":          resolve,
		"mac_str_to_bytes":   macBytes,
		"gen_mac": func(c *jinja.Call) value.Value {
			b := randomBytes(3)
			return fmt.Sprintf("%s:%02X:%02X:%02X", c.OptionalText("prefix", "AC:DE:48"), b[0], b[1], b[2])
		},
	}
}

// address is an IP address, written with or without its network.
type address struct {
	netip.Prefix
	bare bool
}

func (a address) String() string {
	if a.bare {
		return a.Addr().String()
	}
	return a.Prefix.String()
}

func (a address) size() *big.Int {
	return new(big.Int).Lsh(big.NewInt(1), uint(a.Addr().BitLen()-a.Bits()))
}

func within(ip netip.Addr, networks string) bool {
	return slices.ContainsFunc(strings.Fields(networks), func(network string) bool { return netip.MustParsePrefix(network).Contains(ip) })
}

// notGlobal lists the networks that Python's ipaddress calls private.
const notGlobal = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.168.0.0/16 " +
	"198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 ::/127 ::ffff:0:0/96 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10"

func hasProperty(ip netip.Addr, property string) bool {
	switch strings.TrimSpace(property) {
	case "global", "public":
		return !within(ip, notGlobal)
	case "private":
		return within(ip, notGlobal)
	case "link-local", "linklocal", "link_local", "ll":
		return ip.IsLinkLocalUnicast()
	case "loopback", "lo":
		return ip.IsLoopback()
	case "multicast":
		return ip.IsMulticast()
	case "reserved":
		return within(ip, "240.0.0.0/4") || ip.Is6() && !within(ip, "2000::/3 fc00::/7 fe80::/9 ff00::/8")
	case "site-local", "site_local", "sl":
		return within(ip, "fec0::/10")
	case "unspecified":
		return ip.IsUnspecified()
	}
	return true
}

// readAddress accepts v if it is an address of this version (0 for any) with each of the comma-separated properties.
func readAddress(v value.Value, properties string, version int) (address, bool) {
	text, _ := v.(string)
	prefix, err := match.ParseNetwork(text)
	if err != nil || version != 0 && prefix.Addr().Is4() != (version == 4) {
		return address{}, false
	}
	lacks := func(property string) bool { return !hasProperty(prefix.Addr(), property) }
	return address{prefix, !strings.Contains(text, "/")}, !slices.ContainsFunc(strings.Split(properties, ","), lacks)
}

func isAddress(version int) jinja.Func {
	return func(c *jinja.Call) value.Value {
		_, ok := readAddress(c.Defined("ip_addr"), c.OptionalText("options", ""), version)
		return ok
	}
}

// mapAddresses describes one address, or each acceptable one of a list, those of IPv4 first.
func mapAddresses(v value.Value, properties string, version int, describe func(address) value.Value) value.Value {
	items, isList := value.Items(jinja.Plain(v))
	if a, ok := readAddress(v, properties, version); ok {
		return describe(a)
	} else if !isList {
		return nil
	}
	var v4, v6 []value.Value
	for _, item := range items {
		if a, ok := readAddress(item, properties, version); ok && a.Addr().Is4() {
			v4 = append(v4, describe(a))
		} else if ok {
			v6 = append(v6, describe(a))
		}
	}
	return value.NewList(append(v4, v6...)...)
}

func selectAddresses(version int) jinja.Func {
	return func(c *jinja.Call) value.Value {
		return mapAddresses(c.Arg("value"), c.OptionalText("options", ""), version, func(a address) value.Value { return a.String() })
	}
}

func eachAddress(describe func(*jinja.Call, address) value.Value) jinja.Func {
	return func(c *jinja.Call) value.Value {
		result := mapAddresses(c.Arg("value"), c.OptionalText("options", ""), c.OptionalInt("version", 0),
			func(a address) value.Value { return describe(c, a) })
		if !value.Truthy(result) {
			return nil
		}
		return result
	}
}

func hosts(c *jinja.Call, a address) value.Value {
	c.CheckItems(1 << min(a.Addr().BitLen()-a.Bits(), 30))
	var all []value.Value
	for ip := a.Masked().Addr(); a.Contains(ip); ip = ip.Next() {
		all = append(all, ip.String())
	}
	if len(all) > 2 {
		if all = all[1:]; a.Addr().Is4() {
			all = all[:len(all)-1]
		}
	}
	return value.NewList(all...)
}

func filterByNetworks(c *jinja.Call) value.Value {
	values, named := c.Arg("values"), c.Arg("networks")
	if named == nil {
		return values
	}
	networks := value.Texts(jinja.Items(named))
	filter := func(addresses value.Value) value.Value {
		kept := value.NewList()
		for _, item := range jinja.Items(addresses) {
			ip := checked[netip.Addr](c)(netip.ParseAddr(jinja.Str(item)))
			for _, network := range networks {
				if checked[netip.Prefix](c)(match.ParseNetwork(network)).Contains(ip) {
					kept.Append(item)
				}
			}
		}
		return kept
	}
	byInterface, ok := values.(*value.Dict)
	if !ok {
		return filter(values)
	}
	filtered := value.NewDict()
	for name, addresses := range byInterface.All() {
		filtered.Set(name, filter(addresses))
	}
	return filtered
}

func bracket(v value.Value) value.Value {
	if _, ok := readAddress(v, "", 6); ok {
		return "[" + value.Str(v) + "]"
	}
	return v
}

func bracketed(c *jinja.Call) value.Value {
	v := c.Arg("data")
	items, ok := value.Items(v)
	if !ok {
		return bracket(v)
	}
	all := value.NewList()
	for _, item := range items {
		all.Append(bracket(item))
	}
	return all
}

func resolve(c *jinja.Call) value.Value {
	name, _, _, v6 := c.Text("addr"), c.Arg("port"), c.Flag("safe", false), c.Optional("ipv6", nil)
	_, addresses := netinfo.Resolve(name)
	for _, ip := range addresses {
		if v6 == nil || value.Truthy(v6) == ip.Is6() {
			return bracket(ip.String())
		}
	}
	c.Failf("could not resolve '%s'", name)
	return nil
}

func macBytes(c *jinja.Call) value.Value {
	text := c.Text("mac_str")
	if len(text) == 17 {
		text = strings.ReplaceAll(text, text[2:3], "")
	}
	data, err := hex.DecodeString(text)
	if err != nil || len(data) != 6 {
		c.Failf("needs a MAC address")
	}
	return value.Bytes(data)
}
