package netconfig

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/need"
)

const (
	interfacesFile = "/etc/network/interfaces"
	interfacesDir  = "/etc/network/interfaces.d/"
)

// ifupdown is the format of interfaces(5).
type ifupdown struct{}

func (ifupdown) force() []string { return []string{"--force"} }

func beginsStanza(keyword string) bool {
	const keywords = "auto iface mapping source source-directory rename no-auto-down no-scripts"
	return strings.HasPrefix(keyword, "allow-") || slices.Contains(strings.Fields(keywords), keyword)
}

// part splits a file's lines into those of one interface and the rest, and says where among the rest the first stood.
func part(lines []string, name string) (ours, rest []string, at int) {
	inStanza := false
	for _, line := range lines {
		words := strings.Fields(line)
		keyword := append(words, "#")[0]
		lists := keyword == "auto" || strings.HasPrefix(keyword, "allow-")
		if beginsStanza(keyword) {
			inStanza = keyword == "iface" && len(words) > 1 && words[1] == name
		}
		if len(ours) == 0 {
			at = len(rest)
		}
		switch {
		case lists && slices.Contains(words[1:], name):
			ours = append(ours, keyword+" "+name)
			if others := slices.DeleteFunc(words, func(word string) bool { return word == name }); len(others) > 1 {
				rest = append(rest, strings.Join(others, " "))
			}
		case inStanza && keyword[0] != '#':
			ours = append(ours, line)
		default:
			rest = append(rest, line)
		}
	}
	if len(ours) == 0 {
		at = len(rest)
	}
	return ours, rest, at
}

// inclusion is a line of the main file by which it reads others.
type inclusion struct {
	pattern   string
	directory bool
}

func inclusions(lines []string) (all []inclusion) {
	for _, line := range lines {
		words := strings.Fields(line)
		if len(words) != 2 || words[0] != "source" && words[0] != "source-directory" {
			continue
		}
		in := inclusion{filepath.Clean(words[1]), words[0] == "source-directory"}
		if !filepath.IsAbs(in.pattern) {
			in.pattern = filepath.Join(filepath.Dir(interfacesFile), in.pattern)
		}
		if in.directory {
			in.pattern = filepath.Join(in.pattern, "*")
		}
		all = append(all, in)
	}
	return all
}

func (in inclusion) covers(path string) bool {
	matched, _ := filepath.Match(in.pattern, path)
	return matched && (!in.directory || !strings.Contains(filepath.Base(path), "."))
}

// filesOf lists the main file and those that it reads.
func filesOf(all []inclusion) []string {
	paths := []string{interfacesFile}
	for _, in := range all {
		found, _ := filepath.Glob(in.pattern)
		paths = append(paths, slices.DeleteFunc(found, func(path string) bool {
			return !localfs.IsFile(path) || !in.covers(path)
		})...)
	}
	return paths
}

func (ifupdown) read(name, filename string) (path string, lines []string, _ error) {
	main, err := linefile.Read(interfacesFile)
	included := inclusions(main)
	for _, candidate := range filesOf(included) {
		all, err := linefile.Read(candidate)
		if err != nil {
			return "", nil, err
		}
		ours, _, _ := part(all, name)
		if len(ours) > 0 && path != "" {
			return "", nil, fmt.Errorf("%s is configured in both %s and %s; keep it in one", name, path, candidate)
		}
		if len(ours) > 0 {
			path, lines = candidate, ours
		}
	}
	if path != "" || filename == "" || err != nil {
		return cmp.Or(path, interfacesFile), lines, err
	}
	if !filepath.IsAbs(filename) {
		filename = interfacesDir + filename
	}
	path = filepath.Clean(filename)
	if path != interfacesFile && !slices.ContainsFunc(included, func(in inclusion) bool { return in.covers(path) }) {
		err = need.Missing(need.Path, interfacesFile, "nothing would read %s; add 'source %[1]s' to %[2]s", path, interfacesFile)
	}
	return path, nil, err
}

func (ifupdown) replace(file []string, name string, wanted []string) []string {
	ours, rest, at := part(file, name)
	if len(ours) == 0 && at > 0 && strings.TrimSpace(rest[at-1]) != "" {
		wanted = append([]string{""}, wanted...)
	}
	return slices.Insert(rest, at, wanted...)
}

// meaning returns each stanza's options in one spelling and order. Commands keep theirs among themselves.
func meaning(lines []string) map[string]pairs {
	stanzas, heading := map[string]pairs{}, ""
	for _, line := range lines {
		words := strings.Fields(line)
		key, text := strings.ReplaceAll(words[0], "_", "-"), strings.Join(words[1:], " ")
		bondOption, isBond := strings.CutPrefix(key, "bond-")
		switch {
		case key == "iface" || key == "auto" || strings.HasPrefix(key, "allow-"):
			heading = key + " " + text
			stanzas[heading] = append(stanzas[heading], pair{})
		case !isBond || !isBondingDefault(bondOption, text):
			stanzas[heading] = append(stanzas[heading], pair{key, strings.TrimPrefix(text, "ether ")})
		}
	}
	for _, options := range stanzas {
		slices.SortStableFunc(options, func(a, b pair) int { return strings.Compare(a.key, b.key) })
	}
	return stanzas
}

func (ifupdown) same(old, wanted []string) bool {
	return maps.EqualFunc(meaning(old), meaning(wanted), slices.Equal)
}

// stanza is an interface's settings for one family of addresses.
type stanza struct {
	family, method string
	options        pairs
	more           []string // further addresses, each of which needs a stanza of its own
}

func takeStanza(s *settings, family string, prefixes ...string) stanza {
	take := func(names ...string) (texts []string) {
		for _, prefix := range prefixes {
			for _, name := range names {
				texts = append(texts, s.take(prefix+name)...)
			}
		}
		return texts
	}
	st := stanza{family: family, method: strings.Join(take("proto"), "")}
	addresses := take("ipaddr", "addr", "address", "ipaddrs", "addrs", "addresses")
	if len(addresses) > 0 {
		st.options.add("address", addresses[0])
		st.more = addresses[1:]
	}
	const plain = "netmask broadcast metric gateway pointopoint scope hostname leasehours leasetime vendor client " +
		"accept_ra autoconf privext dhcp"
	for name := range strings.FieldsSeq(plain) {
		text := strings.Join(take(name), " ")
		st.options.add(name, cmp.Or(map[string]string{"yes": "1", "no": "0"}[text], text))
	}
	switch {
	case len(addresses) > 0 && (st.method == "" || st.method == "none"):
		st.method = "static"
	case st.method == "none":
		st.method = "manual"
	}
	return st
}

// takeShared takes the options that Salt writes in the stanza of each family.
func takeShared(s *settings) (options pairs) {
	options.add("hwaddress", s.text("hwaddr", "hwaddress"))
	options.add("mtu", s.text("mtu"))
	options.add("dns-nameservers", s.text("dns"))
	options.add("dns-search", s.text("search"))
	options.add("link-speed", s.text("speed"))
	options.add("link-duplex", s.text("duplex"))
	options.add("ethernet-autoneg", s.switched("autoneg"))
	for name := range strings.FieldsSeq("rx tx sg tso ufo gso gro lro") {
		options.add("offload-"+name, s.switched(name))
	}
	switch s.Type {
	case "bridge":
		options.add("bridge_ports", cmp.Or(s.text("ports"), "none"))
		options.add("bridge_stp", s.switched("stp"))
		options.add("bridge_fd", s.text("fd", "delay"))
		const plain = "ageing gcint hello hw maxage maxwait bridgeprio pathcost portprio waitport"
		for name := range strings.FieldsSeq(plain) {
			options.add("bridge_"+name, s.text(name))
		}
	case "bond":
		for _, option := range s.bonding() {
			options.add("bond-"+option.key, option.text)
		}
		options.add("bond-slaves", cmp.Or(s.text("slaves"), "none"))
	case "slave":
		options.add("bond-master", s.text("master"))
	case "vlan":
		parent, _, _ := strings.Cut(s.Name, ".")
		options.add("vlan-raw-device", cmp.Or(s.text("vlan-raw-device", "vlan_raw_device", "phys_dev"), parent))
	}
	return options
}

func (ifupdown) render(s *settings, _ []string) (lines []string, _ error) {
	if s.Enabled {
		lines = append(lines, "auto "+s.Name)
	}
	if s.text("hotplug") == "yes" {
		lines = append(lines, "allow-hotplug "+s.Name)
	}
	s.take("bridge", "userctl", "peerdns", "nm_controlled", "onboot") // for RedHat, in states that serve both
	stanzas := []stanza{takeStanza(s, "inet", "", "ipv4"), takeStanza(s, "inet6", "ipv6")}
	refused := map[string]bool{"inet": s.text("enable_ipv4") == "no", "inet6": s.text("enable_ipv6") == "no"}
	stanzas = slices.DeleteFunc(stanzas, func(st stanza) bool { return st.method == "" || refused[st.family] })
	if len(stanzas) == 0 {
		stanzas = []stanza{{family: "inet", method: "manual"}}
	}
	shared := takeShared(s)
	var commands pairs
	for moment := range strings.FieldsSeq("pre-up up post-up pre-down down post-down") {
		commands.add(moment, s.take(strings.ReplaceAll(moment, "-", "_")+"_cmds")...)
	}
	for _, st := range stanzas {
		lines = append(lines, fmt.Sprintf("iface %s %s %s", s.Name, st.family, st.method))
		for _, option := range slices.Concat(st.options, shared, commands) {
			lines = append(lines, "    "+option.key+" "+option.text)
		}
		commands = nil // they run once
		for _, address := range st.more {
			lines = append(lines, fmt.Sprintf("iface %s %s static", s.Name, st.family), "    address "+address)
		}
	}
	return lines, s.leftover()
}
