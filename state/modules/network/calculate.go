package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/match"
	"salt/state/value"
)

type oneAddress struct {
	Address string `arg:"ip_addr,required" doc:"The address."`
}

func ofAddress[R any](answer func(netip.Addr) R) func(context.Context, *function.Env, oneAddress) (R, error) {
	return func(_ context.Context, _ *function.Env, a oneAddress) (none R, _ error) {
		address, err := netip.ParseAddr(a.Address)
		if err != nil {
			return none, fmt.Errorf("'%s' does not appear to be an IPv4 or IPv6 address", a.Address)
		}
		return answer(address), nil
	}
}

// isPrivate follows Python's ipaddress, which counts every range that is not routed globally.
func isPrivate(a netip.Addr) bool {
	a = a.Unmap().WithZone("")
	return a.IsPrivate() || a.IsLoopback() || a.IsLinkLocalUnicast() || a.IsUnspecified() || slices.ContainsFunc([]string{
		"0.0.0.0/8", "192.0.0.0/29", "192.0.0.170/31", "192.0.2.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24",
		"240.0.0.0/4", "100::/64", "2001::/23", "2001:db8::/32",
	}, func(reserved string) bool { return netip.MustParsePrefix(reserved).Contains(a) })
}

func reverseName(a netip.Addr) string {
	var name strings.Builder
	for _, b := range slices.Backward(a.AsSlice()) {
		if a.Is4() {
			fmt.Fprintf(&name, "%d.", b)
		} else {
			fmt.Fprintf(&name, "%x.%x.", b&15, b>>4)
		}
	}
	if a.Is4() {
		return name.String() + "in-addr.arpa"
	}
	return name.String() + "ip6.arpa"
}

func netmask(network netip.Prefix) netip.Addr {
	mask, _ := netip.AddrFromSlice(net.CIDRMask(network.Bits(), network.Addr().BitLen()))
	return mask
}

func addressInSubnet(_ context.Context, _ *function.Env, a struct {
	Addresses []string `arg:"ip_addr,required" doc:"An address, or a list of which any will do."`
	cidrArgs
}) (bool, error) {
	network, err := match.ParseNetwork(a.CIDR)
	return slices.ContainsFunc(a.Addresses, func(text string) bool {
		address, err := netip.ParseAddr(text)
		return err == nil && network.Contains(address)
	}), err
}

func calculateNetwork(_ context.Context, _ *function.Env, a struct {
	oneAddress
	Netmask string `arg:"netmask" doc:"A netmask or prefix length, unless the address has one."`
}) (string, error) {
	if a.Netmask != "" {
		a.Address += "/" + a.Netmask
	}
	network, err := match.ParseNetwork(a.Address)
	return network.Masked().String(), err
}

func convertCIDR(_ context.Context, _ *function.Env, a cidrArgs) (*value.Dict, error) {
	network, err := match.ParseNetwork(a.CIDR)
	if err != nil {
		return nil, err
	}
	last := network.Addr().AsSlice()
	for i, b := range netmask(network).AsSlice() {
		last[i] |= ^b
	}
	broadcast, _ := netip.AddrFromSlice(last)
	return value.NewDict("network", network.Masked().Addr().String(), "netmask", netmask(network).String(), "broadcast", broadcast.String()), nil
}
