//go:build !linux

package netinfo

import (
	"net"
	"net/netip"
)

// Interfaces lists the interfaces.
func Interfaces() ([]Interface, error) {
	listed, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var interfaces []Interface
	for _, i := range listed {
		addresses, err := i.Addrs()
		if err != nil {
			return nil, err
		}
		found := Interface{Name: i.Name, Up: i.Flags&net.FlagUp != 0, Hardware: i.HardwareAddr.String()}
		for _, a := range addresses {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil {
				found.Addresses = append(found.Addresses, Address{Prefix: prefix, Label: i.Name})
			}
		}
		interfaces = append(interfaces, found)
	}
	return interfaces, nil
}
