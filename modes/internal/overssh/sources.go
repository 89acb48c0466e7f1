package overssh

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"salt/state/match"
	"salt/state/proc"
	"salt/state/source"
	"salt/state/value"
	"salt/transport/wire"
)

// sshConfig lists the Host lines that name one host. The rest of each is left to ssh, which reads the same file.
func (f Finder) sshConfig() (*value.Dict, error) {
	text, err := os.ReadFile(expandHome(cmp.Or(f.Settings.ConfigFile, "~/.ssh/config")))
	if err != nil {
		return nil, fmt.Errorf("cannot read the roster: %w; name it with ssh_config_file", err)
	}
	entries := value.NewDict()
	for _, name := range hostsIn(source.Decode(text)) {
		entries.Set(name, value.NewDict("user", f.Env.Opts.Text("ssh_user")))
	}
	return entries, nil
}

func hostsIn(config string) (names []string) {
	for line := range strings.Lines(config) {
		words := strings.Fields(strings.Replace(line, "=", " ", 1))
		if len(words) < 2 || !strings.EqualFold(words[0], "host") {
			continue
		}
		for _, name := range words[1:] {
			if name[0] == '#' {
				break
			}
			if name = strings.Trim(name, `"`); name != "" && !strings.ContainsAny(name, "*?!") {
				names = append(names, name)
			}
		}
	}
	return names
}

// ansible asks ansible-inventory, which alone knows every form of inventory.
func (f Finder) ansible(ctx context.Context) (entries, groups *value.Dict, err error) {
	out, err := f.Env.Proc.Check(ctx, proc.Command{Argv: []string{"ansible-inventory", "-i", f.Settings.rosterFile(), "--list"}})
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the Ansible inventory: %w", err)
	}
	parsed, err := value.ParseJSON([]byte(out.Stdout))
	inventory, _ := parsed.(*value.Dict)
	variables := inventory.Dict("_meta").Dict("hostvars")
	inventory.Delete("_meta")
	entries, groups = value.NewDict(), value.NewDict()
	for group := range inventory.All() {
		members := membersOf(inventory, value.Str(group), map[string]bool{})
		groups.Set(value.Str(group), value.NewList(members...))
		for _, id := range members {
			entries.Set(value.Str(id), ansibleEntry(variables.Dict(id)))
		}
	}
	return entries, groups, err
}

func membersOf(inventory *value.Dict, group string, seen map[string]bool) []value.Value {
	if seen[group] {
		return nil
	}
	seen[group] = true
	members := slices.Clone(value.Listify(inventory.Dict(group).Get("hosts")))
	for _, child := range value.Texts(value.Listify(inventory.Dict(group).Get("children"))) {
		members = append(members, membersOf(inventory, child, seen)...)
	}
	return members
}

func ansibleEntry(variables *value.Dict) *value.Dict {
	keys := map[string]string{
		"host": "host", "port": "port", "user": "user", "pass": "passwd", "password": "passwd",
		"private_key_file": "priv", "become": "sudo", "become_user": "sudo_user", "sudo": "sudo",
	}
	entry, rest := value.NewDict(), value.NewDict()
	for name, setting := range variables.All() {
		short, isAnsibles := strings.CutPrefix(value.Str(name), "ansible_")
		if key := keys[strings.TrimPrefix(short, "ssh_")]; isAnsibles && key != "" {
			entry.Set(key, setting)
		} else if !isAnsibles {
			rest.Set(value.Str(name), setting)
		}
	}
	entry.Set("minion_opts", rest)
	return entry
}

const (
	// largestScan is the widest network that is scanned, in bits of host.
	largestScan = 16
	scansAtOnce = 256
)

// scan finds the addresses of the target's networks at which a port answers. One that is named outright is kept either way.
func (f Finder) scan(ctx context.Context, target wire.Target) (*value.Dict, error) {
	ports := strings.Split(strings.Join(value.Texts(value.Listify(f.Settings.ScanPorts)), ","), ",")
	entries, turns := value.NewDict(), make(chan struct{}, scansAtOnce)
	var mu sync.Mutex
	var scanning sync.WaitGroup
	defer scanning.Wait()
	for _, text := range value.Texts(value.Listify(target.Expression.Value())) {
		network, err := match.ParseNetwork(text)
		if err != nil || network.Addr().BitLen()-network.Bits() > largestScan {
			return nil, wire.Errorf(wire.CodeInvalid, "the scan roster needs an address, or a network of at most %d of them", 1<<largestScan)
		}
		for address := network.Masked().Addr(); network.Contains(address) && ctx.Err() == nil; address = address.Next() {
			turns <- struct{}{}
			scanning.Go(func() {
				defer func() { <-turns }()
				port := f.openPort(ctx, address, ports)
				if port != "" || network.IsSingleIP() {
					number, _ := strconv.Atoi(strings.TrimSpace(cmp.Or(port, ports[0])))
					mu.Lock()
					defer mu.Unlock()
					entries.Set(address.String(), value.NewDict("port", number))
				}
			})
		}
	}
	return entries, context.Cause(ctx)
}

func (f Finder) openPort(ctx context.Context, address netip.Addr, ports []string) string {
	dialer := net.Dialer{Timeout: f.Settings.ScanTimeout}
	for _, port := range ports {
		conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(address.String(), strings.TrimSpace(port)))
		if err == nil {
			conn.Close()
			return port
		}
	}
	return ""
}

// cached makes entries of a master's minions, by roster_order.
func (f Finder) cached(ctx context.Context, target wire.Target) (*value.Dict, error) {
	known, err := f.Known(ctx, target)
	order := cmp.Or(f.Settings.Order, value.NewDict("host", value.NewList("ipv6-private", "ipv6-global", "ipv4-private", "ipv4-public")))
	entries := value.NewDict()
	for id, data := range known {
		entry := value.NewDict()
		for key, ways := range order.All() {
			for _, way := range value.Listify(ways) {
				if found := lookUp(way, id, data); value.Truthy(found) && !entry.Has(value.Str(key)) {
					entry.Set(value.Str(key), found)
				}
			}
		}
		entries.Set(string(id), entry)
	}
	return entries, err
}

// lookUp follows one item of roster_order: id, {grain: KEY}, {pillar: KEY}, a network, or a class such as ipv4-private.
func lookUp(way value.Value, id wire.MinionID, data *value.Dict) value.Value {
	if in, ok := way.(*value.Dict); ok {
		for kind, table := range map[string]string{"grain": "grains", "pillar": "pillar"} {
			if in.Has(kind) {
				found, _ := value.Traverse(data.Dict(table), in.Text(kind), ":")
				return found
			}
		}
	}
	if way == "id" {
		return string(id)
	}
	network, notNetwork := match.ParseNetwork(value.Str(way))
	for _, family := range []string{"ipv4", "ipv6"} {
		for _, text := range value.Texts(value.Listify(data.Dict("grains").Get(family))) {
			address, err := netip.ParseAddr(text)
			if err == nil && (notNetwork == nil && network.Contains(address) || inClass(address, family, value.Str(way))) {
				return text
			}
		}
	}
	return nil
}

func inClass(address netip.Addr, family, class string) bool {
	public := address.IsGlobalUnicast() && !address.IsPrivate()
	return map[string]bool{
		family + "-private": address.IsPrivate(), family + "-public": public, family + "-global": public,
		family + "-local": address.IsLoopback(),
	}[class]
}
