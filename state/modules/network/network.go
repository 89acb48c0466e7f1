// Package network describes this machine's interfaces and calculates with addresses. It changes nothing.
package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/match"
	"salt/state/netinfo"
	"salt/state/regex"
	"salt/state/value"
)

// Module returns the network functions.
func Module() function.Module {
	return function.Module{Name: "network", Functions: []function.Function{
		function.Query("interfaces", "Describe every interface.", interfaces),
		function.Query("interface", "Return an interface's IPv4 addresses in full.", oneInterface("inet", func(d *value.Dict) value.Value { return d.Get("inet") })),
		function.Query("interface_ip", "Return an interface's first IPv4 address.", oneInterface("inet", func(d *value.Dict) value.Value {
			address, _ := value.Traverse(d, "inet:0:address", ":")
			return address
		})),
		function.Query("hw_addr", "Return an interface's hardware address.", oneInterface("hwaddr", hardware)),
		function.Query("hwaddr", "The same as network.hw_addr.", oneInterface("hwaddr", hardware)),
		function.Query("ip_addrs", "List the IPv4 addresses.", addresses(netip.Addr.Is4)),
		function.Query("ipaddrs", "The same as network.ip_addrs.", addresses(netip.Addr.Is4)),
		function.Query("ip_addrs6", "List the IPv6 addresses.", addresses(netip.Addr.Is6)),
		function.Query("ipaddrs6", "The same as network.ip_addrs6.", addresses(netip.Addr.Is6)),
		function.Query("subnets", "List the IPv4 networks that the machine is in.", subnets(netip.Addr.Is4)),
		function.Query("subnets6", "List the IPv6 networks that the machine is in.", subnets(netip.Addr.Is6)),
		function.Query("in_subnet", "Say whether the machine has an address in a network.", inSubnet),
		function.Query("get_hostname", "Return the host name.", func(context.Context, *function.Env, function.NoArgs) (string, error) {
			return os.Hostname()
		}),
		function.Query("get_fqdn", "Return the fully qualified host name.", func(context.Context, *function.Env, function.NoArgs) (string, error) {
			name, err := os.Hostname()
			name, _ = netinfo.Resolve(name)
			return name, err
		}),
		function.Query("ip_in_subnet", "Say whether an address is in a network.", addressInSubnet),
		function.Query("is_private", "Say whether an address is reserved for private use.", ofAddress(isPrivate)),
		function.Query("is_loopback", "Say whether an address is a loopback one.", ofAddress(netip.Addr.IsLoopback)),
		function.Query("reverse_ip", "Return an address's name for a reverse look-up.", ofAddress(reverseName)),
		function.Query("calc_net", "Return the network of an address and netmask.", calculateNetwork),
		function.Query("convert_cidr", "Return a network's address, netmask and broadcast address.", convertCIDR),
		function.Query("routes", "List the routes.", routes),
		function.Query("default_route", "List the default routes.", defaultRoutes),
		function.Query("get_route", "Return the route that would be taken to an address.", routeTo),
		function.Query("netstat", "List the TCP and UDP sockets.", netstat),
		function.Query("active_tcp", "Return the TCP connections that are established.", activeTCP),
		function.Query("arp", "Return the IPv4 address of each hardware address that is known.", arp),
		function.Define("connect", "Try to connect to a port.", connect),
	}}
}

func describe(i netinfo.Interface) *value.Dict {
	d := value.NewDict("up", i.Up)
	if i.Parent != "" {
		d.Set("parent", i.Parent)
	}
	if i.Hardware != "" {
		d.Set("hwaddr", i.Hardware)
	}
	for _, a := range i.Addresses {
		key, entry := "inet6", value.NewDict("address", a.Addr().String(), "prefixlen", strconv.Itoa(a.Bits()), "scope", a.Scope)
		if a.Addr().Is4() {
			key, entry = "inet", value.NewDict("address", a.Addr().String(), "netmask", netmask(a.Prefix).String(), "broadcast", nil, "label", a.Label)
			if a.Broadcast.IsValid() {
				entry.Set("broadcast", a.Broadcast.String())
			}
		}
		if a.Secondary {
			entry.Set("type", key)
			key = "secondary"
		}
		d.Set(key, value.NewList(append(value.Listify(d.Get(key)), entry)...))
	}
	return d
}

func interfaces(context.Context, *function.Env, function.NoArgs) (*value.Dict, error) {
	all, err := netinfo.Interfaces()
	described := value.NewDict()
	for _, i := range all {
		described.Set(i.Name, describe(i))
	}
	return described, err
}

func hardware(d *value.Dict) value.Value { return d.Get("hwaddr") }

type interfaceArgs struct {
	Name string `arg:"iface,required" doc:"The interface."`
}

// oneInterface answers "" for an interface whose description lacks key.
func oneInterface(key string, pick func(*value.Dict) value.Value) func(context.Context, *function.Env, interfaceArgs) (value.Value, error) {
	return func(ctx context.Context, env *function.Env, a interfaceArgs) (value.Value, error) {
		all, err := interfaces(ctx, env, function.NoArgs{})
		switch {
		case err != nil:
			return nil, err
		case !all.Has(a.Name):
			return nil, fmt.Errorf(`Interface "%s" not in available interfaces: "%s"`, a.Name, strings.Join(value.Texts(all.Keys()), `", "`))
		case !all.Dict(a.Name).Has(key):
			return "", nil
		}
		return pick(all.Dict(a.Name)), nil
	}
}

// chosen reports whether an interface is among patterns, each a glob or several with commas; none means all.
func chosen(patterns []string, name string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(strings.Split(strings.Join(patterns, ","), ","), func(p string) bool {
		return regex.Glob(strings.TrimSpace(p), name)
	})
}

type addressArgs struct {
	Interfaces []string `arg:"interface" doc:"Only these interfaces; globs are allowed."`
	Loopback   bool     `arg:"include_loopback" doc:"Include loopback addresses."`
	CIDR       string   `arg:"cidr" doc:"Only addresses in this network."`
	Type       string   `arg:"type" doc:"Only public, or only private, addresses."`
}

func addresses(family func(netip.Addr) bool) func(context.Context, *function.Env, addressArgs) ([]string, error) {
	return func(_ context.Context, _ *function.Env, a addressArgs) ([]string, error) {
		within, err := match.ParseNetwork(a.CIDR)
		if a.CIDR != "" && err != nil {
			return nil, err
		}
		if a.Type != "" && a.Type != "public" && a.Type != "private" {
			return nil, fmt.Errorf("type must be public or private, not '%s'", a.Type)
		}
		all, err := netinfo.Interfaces()
		return netinfo.Sorted(all, func(i netinfo.Interface, ip netip.Addr) bool {
			return family(ip) && chosen(a.Interfaces, i.Name) && (a.Loopback || !ip.IsLoopback()) &&
				(a.CIDR == "" || within.Contains(ip)) && (a.Type == "" || isPrivate(ip) == (a.Type == "private"))
		}), err
	}
}

type subnetArgs struct {
	Interfaces []string `arg:"interfaces" doc:"Only these interfaces."`
}

func subnets(family func(netip.Addr) bool) func(context.Context, *function.Env, subnetArgs) ([]string, error) {
	return func(_ context.Context, _ *function.Env, a subnetArgs) (texts []string, _ error) {
		all, err := netinfo.Interfaces()
		var networks []netip.Prefix
		for _, i := range all {
			for _, address := range i.Addresses {
				if family(address.Addr()) && !address.Addr().IsLoopback() && chosen(a.Interfaces, i.Name) {
					networks = append(networks, address.Masked())
				}
			}
		}
		slices.SortFunc(networks, netip.Prefix.Compare)
		for _, network := range slices.Compact(networks) {
			texts = append(texts, network.String())
		}
		return texts, err
	}
}

type cidrArgs struct {
	CIDR string `arg:"cidr,required" doc:"The network, such as 10.0.0.0/24."`
}

func inSubnet(ctx context.Context, env *function.Env, a cidrArgs) (bool, error) {
	found, err := addresses(netip.Addr.IsValid)(ctx, env, addressArgs{CIDR: a.CIDR})
	return len(found) > 0 && a.CIDR != "", err
}

func connect(ctx context.Context, _ *function.Env, a struct {
	Host    string        `arg:"host,required" doc:"A name or an address."`
	Port    int           `arg:"port,required" doc:"The port."`
	Proto   string        `arg:"proto,keyword" default:"tcp" doc:"tcp or udp; with udp, the peer must answer."`
	Timeout time.Duration `arg:"timeout,keyword" default:"5" doc:"Seconds to wait."`
	Family  string        `arg:"family,keyword" doc:"ipv4 or ipv6."`
}) (*value.Dict, error) {
	version, known := map[string]string{"": "", "ipv4": "4", "ipv6": "6"}[a.Family]
	if !known || a.Proto != "tcp" && a.Proto != "udp" {
		return nil, fmt.Errorf("proto must be tcp or udp, and family ipv4 or ipv6")
	}
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	report := func(ok bool, format string, args ...any) (*value.Dict, error) {
		return value.NewDict("result", ok, "comment", fmt.Sprintf(format, args...)), nil
	}
	found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip"+version, a.Host)
	if len(found) == 0 {
		return report(false, "Unable to resolve host %s on %s port %d", a.Host, a.Proto, a.Port)
	}
	address := found[0].Unmap()
	if !reachable(ctx, a.Proto, net.JoinHostPort(address.String(), strconv.Itoa(a.Port))) {
		return report(false, "Unable to connect to %s (%s) on %s port %d", a.Host, address, a.Proto, a.Port)
	}
	return report(true, "Successfully connected to %s (%s) on %s port %d", a.Host, address, a.Proto, a.Port)
}

func reachable(ctx context.Context, proto, address string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, proto, address)
	if err != nil {
		return false
	}
	defer conn.Close()
	if proto == "udp" {
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		if _, err = conn.Write([]byte("\n")); err == nil {
			_, err = conn.Read(make([]byte, 1))
		}
	}
	return err == nil
}
