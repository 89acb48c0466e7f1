package dnsutil

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
)

type server struct {
	Address string `arg:"nameserver" doc:"The server to ask, with a port if that is not 53; the system's by default."`
}

// resolver reads the hosts file first, whichever server it then asks.
func (s server) resolver() *net.Resolver {
	if s.Address == "" {
		return net.DefaultResolver
	}
	address := s.Address
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(address, "53")
	}
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
}

// failure drops the error of a name that merely has no such record.
func (s server) failure(err error) error {
	if _, otherFamily := errors.AsType[*net.AddrError](err); otherFamily {
		return nil
	}
	fault, ok := errors.AsType[*net.DNSError](err)
	switch {
	case !ok:
		return err
	case fault.IsNotFound:
		return nil
	}
	return fmt.Errorf("Unable to resolve %s with %s: %s", fault.Name, cmp.Or(s.Address, fault.Server), fault.Err)
}

type hostArgs struct {
	Host string `arg:"host,required" doc:"What to look up."`
	server
}

// family is "ip4" or "ip6".
type family string

func (f family) addresses(ctx context.Context, _ *function.Env, a hostArgs) (found []string, _ error) {
	addresses, err := a.resolver().LookupNetIP(ctx, string(f), a.Host)
	for _, address := range addresses {
		found = append(found, address.Unmap().String())
	}
	slices.Sort(found) // servers rotate their answers, which would change a templated file on each run
	return slices.Compact(found), a.failure(err)
}

func (s server) ipv4(ctx context.Context, host string) ([]string, error) {
	return family("ip4").addresses(ctx, nil, hostArgs{host, s})
}

func texts(ctx context.Context, _ *function.Env, a hostArgs) ([]string, error) {
	found, err := a.resolver().LookupTXT(ctx, a.Host)
	for i, text := range found {
		found[i] = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
	}
	slices.Sort(found)
	return found, a.failure(err)
}

func canonicalName(ctx context.Context, _ *function.Env, a hostArgs) (string, error) {
	name, err := a.resolver().LookupCNAME(ctx, a.Host)
	if strings.EqualFold(strings.TrimSuffix(name, "."), strings.TrimSuffix(a.Host, ".")) {
		name = ""
	}
	return name, a.failure(err)
}

func reverseNames(ctx context.Context, _ *function.Env, a hostArgs) ([]string, error) {
	names, err := a.resolver().LookupAddr(ctx, a.Host)
	slices.Sort(names)
	return names, a.failure(err)
}

type domain struct {
	Name string `arg:"domain,required" doc:"The domain."`
}

func nameServers(ctx context.Context, _ *function.Env, a struct {
	domain
	Resolve bool `arg:"resolve" default:"true" doc:"Give their addresses in place of their names."`
	server
}) (found []string, _ error) {
	servers, err := a.resolver().LookupNS(ctx, a.Name)
	for _, s := range servers {
		if !a.Resolve {
			found = append(found, s.Host)
			continue
		}
		addresses, err := a.ipv4(ctx, s.Host)
		if err != nil {
			return nil, err
		}
		found = append(found, addresses...)
	}
	slices.Sort(found)
	return found, a.failure(err)
}

func mailServers(ctx context.Context, _ *function.Env, a struct {
	domain
	Resolve bool `arg:"resolve" doc:"Give an address in place of each name."`
	server
}) (found [][]string, _ error) {
	servers, err := a.resolver().LookupMX(ctx, a.Name)
	slices.SortFunc(servers, func(a, b *net.MX) int {
		return cmp.Or(cmp.Compare(a.Pref, b.Pref), cmp.Compare(a.Host, b.Host))
	})
	for _, s := range servers {
		if a.Resolve {
			addresses, err := a.ipv4(ctx, s.Host)
			if err != nil {
				return nil, err
			}
			s.Host = append(addresses, s.Host)[0]
		}
		found = append(found, []string{strconv.Itoa(int(s.Pref)), s.Host})
	}
	return found, a.failure(err)
}

// maxSPFLookups bounds a policy's includes, which may form a loop. RFC 7208 allows ten.
const maxSPFLookups = 30

func senders(ctx context.Context, _ *function.Env, a struct {
	domain
	Record string `arg:"record" default:"SPF" doc:"Has no effect: the policy is read from TXT records, as RFC 7208 says."`
	server
}) (networks []string, _ error) {
	domains := []string{a.Name}
	for i := 0; i < len(domains); i++ {
		if i == maxSPFLookups {
			return nil, fmt.Errorf("the SPF policy of %s includes more than %d others", a.Name, maxSPFLookups)
		}
		records, err := a.resolver().LookupTXT(ctx, domains[i])
		if err := a.failure(err); err != nil {
			return nil, err
		}
		at := slices.IndexFunc(records, func(record string) bool { return strings.HasPrefix(record, "v=spf1") })
		if at < 0 {
			continue
		}
		for term := range strings.FieldsSeq(strings.ReplaceAll(records[at], "redirect=", "include:")) {
			mechanism, operand, _ := strings.Cut(strings.TrimLeft(term, "+~"), ":")
			switch {
			case mechanism == "include" && !slices.Contains(domains, operand):
				domains = append(domains, operand)
			case (mechanism == "ip4" || mechanism == "ip6") && isAddress(operand):
				networks = append(networks, operand)
			}
		}
	}
	return networks, nil
}
