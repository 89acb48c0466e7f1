package network

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/machine"
	"salt/state/proc"
	"salt/state/value"
)

type familyArgs struct {
	Family string `arg:"family" doc:"Only inet, or only inet6."`
}

func familyOf(address netip.Addr) string {
	if address.Is4() {
		return "inet"
	}
	return "inet6"
}

func (a familyArgs) routes(keep func(machine.Route) bool) (*value.List, error) {
	if a.Family != "" && a.Family != "inet" && a.Family != "inet6" {
		return nil, fmt.Errorf("Invalid address family %s", a.Family)
	}
	all, err := machine.Routes()
	listed := value.NewList()
	for _, route := range all {
		ofFamily := a.Family == "" || a.Family == familyOf(route.Gateway)
		if ofFamily && route.Flags&machine.RouteReject == 0 && keep(route) {
			listed.Append(describeRoute(route))
		}
	}
	return listed, err
}

func describeRoute(route machine.Route) *value.Dict {
	destination, mask := route.Destination.String(), ""
	if route.Gateway.Is4() {
		destination, mask = route.Destination.Addr().String(), netmask(route.Destination).String()
	}
	flags := "U"
	if route.Flags&machine.RouteGateway != 0 {
		flags += "G"
	}
	if route.Flags&machine.RouteHost != 0 {
		flags += "H"
	}
	return value.NewDict(
		"addr_family", familyOf(route.Gateway), "destination", destination, "gateway", route.Gateway.String(),
		"netmask", mask, "flags", flags, "interface", route.Interface,
	)
}

func routes(_ context.Context, _ *function.Env, a familyArgs) (*value.List, error) {
	return a.routes(func(machine.Route) bool { return true })
}

func defaultRoutes(_ context.Context, _ *function.Env, a familyArgs) (*value.List, error) {
	return a.routes(func(route machine.Route) bool { return route.Destination.Bits() == 0 })
}

// routeTo asks the ip program, since the kernel's choice depends on rules and tables that /proc does not show.
func routeTo(ctx context.Context, env *function.Env, a struct {
	Address string `arg:"ip,required" doc:"The address to reach."`
}) (*value.Dict, error) {
	if err := proc.Operand("The address", a.Address); err != nil {
		return nil, err
	}
	out, err := env.Proc.Output(ctx, "ip", "route", "get", a.Address)
	words := strings.Fields(out)
	after := func(keyword string) value.Value {
		if at := slices.Index(words, keyword); at >= 0 && at+1 < len(words) {
			return words[at+1]
		}
		return nil
	}
	return value.NewDict(
		"destination", a.Address, "gateway", after("via"), "interface", after("dev"), "source", after("src"),
	), err
}

// endpoint writes an address and port as netstat does.
func endpoint(e netip.AddrPort) string {
	if e.Port() == 0 {
		return e.Addr().String() + ":*"
	}
	return fmt.Sprintf("%s:%d", e.Addr(), e.Port())
}

func netstat(context.Context, *function.Env, function.NoArgs) (*value.List, error) {
	sockets, err := machine.Sockets()
	owners := machine.SocketOwners()
	listed := value.NewList()
	for _, s := range sockets {
		program := "-"
		if owner, known := owners[s.Inode]; known {
			program = fmt.Sprintf("%d/%s", owner, owner.Name())
		}
		entry := value.NewDict(
			"proto", s.Protocol, "recv-q", strconv.Itoa(s.Unread), "send-q", strconv.Itoa(s.Unsent),
			"local-address", endpoint(s.Local), "remote-address", endpoint(s.Remote),
			"user", strconv.Itoa(s.UID), "inode", strconv.Itoa(s.Inode), "program", program,
		)
		if strings.HasPrefix(s.Protocol, "tcp") {
			entry.Set("state", s.State)
		}
		listed.Append(entry)
	}
	return listed, err
}

func activeTCP(context.Context, *function.Env, function.NoArgs) (*value.Dict, error) {
	sockets, err := machine.Sockets()
	listed := value.NewDict()
	for _, s := range sockets {
		if strings.HasPrefix(s.Protocol, "tcp") && s.State == "ESTABLISHED" {
			listed.Set(listed.Len(), value.NewDict(
				"local_addr", s.Local.Addr().String(), "local_port", int(s.Local.Port()),
				"remote_addr", s.Remote.Addr().String(), "remote_port", int(s.Remote.Port()),
			))
		}
	}
	return listed, err
}

func arp(context.Context, *function.Env, function.NoArgs) (*value.Dict, error) {
	neighbours, err := machine.Neighbours()
	table := value.NewDict()
	for _, neighbour := range neighbours {
		table.Set(neighbour.Hardware, neighbour.Address)
	}
	return table, err
}
