package netinfo

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"syscall"
)

// Interfaces lists the interfaces in the kernel's order, with two netlink requests however many there are.
func Interfaces() ([]Interface, error) {
	var interfaces []Interface
	place, parents := map[uint32]int{}, map[int]uint32{}
	err := dump(syscall.RTM_GETLINK, syscall.RTM_NEWLINK, func(header []byte, attributes map[uint16][]byte) {
		index := binary.NativeEndian.Uint32(header[4:])
		place[index] = len(interfaces)
		if link := attributes[syscall.IFLA_LINK]; len(link) == 4 && binary.NativeEndian.Uint32(link) != index {
			parents[len(interfaces)] = binary.NativeEndian.Uint32(link)
		}
		interfaces = append(interfaces, Interface{
			Name:     cString(attributes[syscall.IFLA_IFNAME]),
			Up:       binary.NativeEndian.Uint32(header[8:])&syscall.IFF_UP != 0,
			Hardware: net.HardwareAddr(attributes[syscall.IFLA_ADDRESS]).String(),
		})
	})
	if err != nil {
		return nil, err
	}
	for i, parent := range parents {
		interfaces[i].Parent = fmt.Sprintf("if%d", parent)
		if at, ok := place[parent]; ok {
			interfaces[i].Parent = interfaces[at].Name
		}
	}
	err = dump(syscall.RTM_GETADDR, syscall.RTM_NEWADDR, func(header []byte, attributes map[uint16][]byte) {
		// On a point-to-point link, IFA_ADDRESS is the far end.
		ip, ok := netip.AddrFromSlice(attributes[syscall.IFA_LOCAL])
		if !ok {
			ip, ok = netip.AddrFromSlice(attributes[syscall.IFA_ADDRESS])
		}
		at, known := place[binary.NativeEndian.Uint32(header[4:])]
		if !ok || !known {
			return
		}
		broadcast, _ := netip.AddrFromSlice(attributes[syscall.IFA_BROADCAST])
		interfaces[at].Addresses = append(interfaces[at].Addresses, Address{
			Prefix: netip.PrefixFrom(ip, int(header[1])), Broadcast: broadcast,
			Label: cString(attributes[syscall.IFA_LABEL]), Scope: scopeName(header[3]),
			Secondary: ip.Is4() && header[2]&syscall.IFA_F_SECONDARY != 0,
		})
	})
	return interfaces, err
}

func dump(request int, reply uint16, visit func(header []byte, attributes map[uint16][]byte)) error {
	raw, err := syscall.NetlinkRIB(request, syscall.AF_UNSPEC)
	if err != nil {
		return fmt.Errorf("listing network interfaces: %w", err)
	}
	messages, err := syscall.ParseNetlinkMessage(raw)
	if err != nil {
		return fmt.Errorf("listing network interfaces: %w", err)
	}
	attributes := map[uint16][]byte{}
	for _, m := range messages {
		if m.Header.Type != reply {
			continue
		}
		parsed, err := syscall.ParseNetlinkRouteAttr(&m)
		if err != nil {
			return fmt.Errorf("listing network interfaces: %w", err)
		}
		clear(attributes)
		for _, a := range parsed {
			attributes[a.Attr.Type] = a.Value
		}
		visit(m.Data, attributes)
	}
	return nil
}

func cString(b []byte) string { return strings.TrimRight(string(b), "\x00") }

func scopeName(scope byte) string {
	switch scope {
	case syscall.RT_SCOPE_HOST:
		return "host"
	case syscall.RT_SCOPE_LINK:
		return "link"
	case syscall.RT_SCOPE_SITE:
		return "site"
	}
	return "global"
}
