package machine

import (
	"encoding/hex"
	"math/bits"
	"net/netip"
)

// Route is an entry of the kernel's routing tables: the main one for IPv4, and all for IPv6.
type Route struct {
	Destination netip.Prefix
	Gateway     netip.Addr // unspecified for a route straight out of the interface
	Interface   string
	Flags       RouteFlags
	Metric      int
}

// RouteFlags are the kernel's bits for a route.
type RouteFlags uint32

// The flags that netstat shows.
const (
	RouteUp      RouteFlags = 0x1
	RouteGateway RouteFlags = 0x2
	RouteHost    RouteFlags = 0x4
	RouteReject  RouteFlags = 0x200
)

// Routes lists the IPv4 routes, then the IPv6 ones.
func Routes() (routes []Route, _ error) {
	v4, err := rows("net/route", 8)
	for _, row := range v4 {
		if row[0] == "Iface" {
			continue
		}
		routes = append(routes, Route{
			Destination: netip.PrefixFrom(parseEndpoint(row[1]).Addr(), bits.OnesCount32(hexadecimal(row[7]))),
			Gateway:     parseEndpoint(row[2]).Addr(),
			Interface:   row[0], Flags: RouteFlags(hexadecimal(row[3])), Metric: number(row[6]),
		})
	}
	v6, _ := rows("net/ipv6_route", 10) // the kernel may lack IPv6
	for _, row := range v6 {
		routes = append(routes, Route{
			Destination: netip.PrefixFrom(parseIPv6(row[0]), int(hexadecimal(row[1]))),
			Gateway:     parseIPv6(row[4]),
			Interface:   row[9], Flags: RouteFlags(hexadecimal(row[8])), Metric: int(hexadecimal(row[5])),
		})
	}
	return routes, err
}

func parseIPv6(digits string) netip.Addr {
	raw, _ := hex.DecodeString(digits)
	address, _ := netip.AddrFromSlice(raw)
	return address
}

// Neighbour is an IPv4 address whose hardware address the kernel knows.
type Neighbour struct{ Address, Hardware string }

// Neighbours lists the complete entries of the ARP table.
func Neighbours() (neighbours []Neighbour, _ error) {
	all, err := rows("net/arp", 6)
	for _, row := range all {
		if row[0] != "IP" && row[2] != "0x0" {
			neighbours = append(neighbours, Neighbour{Address: row[0], Hardware: row[3]})
		}
	}
	return neighbours, err
}
