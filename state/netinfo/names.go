package netinfo

import (
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"salt/state/platform"
)

// lookupLimit is the longest wait for DNS.
const lookupLimit = 2 * time.Second

type hostsLine struct {
	address netip.Addr
	names   []string
}

func hostsFile() []hostsLine {
	var lines []hostsLine
	text, _ := os.ReadFile(platform.HostsFile())
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 {
			if address, err := netip.ParseAddr(fields[0]); err == nil {
				lines = append(lines, hostsLine{address, fields[1:]})
			}
		}
	}
	return lines
}

// Resolve returns a host's canonical name, or the name itself if it has none, and its addresses.
func Resolve(name string) (canonical string, addresses []netip.Addr) {
	for _, line := range hostsFile() {
		if slices.ContainsFunc(line.names, func(n string) bool { return strings.EqualFold(n, name) }) {
			if addresses == nil {
				canonical = line.names[0]
			}
			addresses = append(addresses, line.address)
		}
	}
	if addresses != nil {
		return canonical, addresses
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupLimit)
	defer cancel()
	if addresses, _ = net.DefaultResolver.LookupNetIP(ctx, "ip", name); len(addresses) == 0 {
		return name, nil
	}
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
	}
	if canonical, _ = net.DefaultResolver.LookupCNAME(ctx, name); canonical == "" {
		canonical = name
	}
	return strings.TrimSuffix(canonical, "."), addresses
}

// QualifiedNames returns the dotted names of the addresses, sorted: from the hosts file, and then from DNS if askDNS.
func QualifiedNames(addresses []string, askDNS bool) []string {
	ctx, cancel := context.WithTimeout(context.Background(), lookupLimit)
	defer cancel()
	hosts, found := hostsFile(), make([][]string, len(addresses))
	var lookups sync.WaitGroup
	turns := make(chan struct{}, 16)
	for i, address := range addresses {
		parsed, _ := netip.ParseAddr(address)
		if at := slices.IndexFunc(hosts, func(l hostsLine) bool { return l.address == parsed }); at >= 0 {
			found[i] = hosts[at].names
		} else if askDNS {
			turns <- struct{}{}
			lookups.Go(func() {
				found[i], _ = net.DefaultResolver.LookupAddr(ctx, address)
				<-turns
			})
		}
	}
	lookups.Wait()
	names := []string{}
	for _, name := range slices.Concat(found...) {
		if name = strings.TrimSuffix(name, "."); strings.Contains(name, ".") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
