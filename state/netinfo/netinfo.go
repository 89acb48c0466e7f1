// Package netinfo reads this machine's network interfaces, routes and names.
// It starts no process, and asks DNS only for a name that the hosts file lacks,
// for at most two seconds.
package netinfo

import (
	"net/netip"
	"slices"

	"salt/state/machine"
)

// Interface is one network interface.
type Interface struct {
	Name      string
	Up        bool
	Hardware  string
	Parent    string
	Addresses []Address
}

// Address is an address of an Interface.
type Address struct {
	netip.Prefix
	Broadcast netip.Addr
	Label     string
	Scope     string
	Secondary bool
}

// Sorted returns the addresses for which keep holds, each once and in order.
func Sorted(interfaces []Interface, keep func(Interface, netip.Addr) bool) []string {
	var addresses []netip.Addr
	for _, i := range interfaces {
		for _, a := range i.Addresses {
			if keep(i, a.Addr()) {
				addresses = append(addresses, a.Addr())
			}
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	texts := []string{}
	for _, a := range slices.Compact(addresses) {
		texts = append(texts, a.String())
	}
	return texts
}

// Gateway is a default route. Via is not valid for a route straight out of an interface.
type Gateway struct {
	Exists bool
	Via    netip.Addr
}

// Gateways returns the default routes. They are read on Linux alone.
func Gateways() (v4, v6 Gateway) {
	routes, _ := machine.Routes()
	for _, route := range routes {
		found := &v6
		if route.Gateway.Is4() {
			found = &v4
		}
		if route.Destination.Bits() != 0 || route.Flags&machine.RouteReject != 0 || found.Via.IsValid() {
			continue
		}
		found.Exists = true
		if !route.Gateway.IsUnspecified() {
			found.Via = route.Gateway
		}
	}
	return v4, v6
}
