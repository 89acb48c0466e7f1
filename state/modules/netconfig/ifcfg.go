package netconfig

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/proc"
)

const scriptsDir = "/etc/sysconfig/network-scripts/"

// ifcfg is the format of RedHat's network scripts, which NetworkManager reads too: a shell's variables.
type ifcfg struct{}

func (ifcfg) force() []string { return nil }

func (ifcfg) read(name, _ string) (path string, lines []string, err error) {
	if !localfs.IsDir(scriptsDir) {
		return "", nil, need.Missing(need.Path, scriptsDir,
			"%s does not exist, so nothing here reads ifcfg files", scriptsDir)
	}
	path = scriptsDir + "ifcfg-" + name
	lines, err = linefile.Read(path)
	return path, lines, err
}

func (ifcfg) replace(_ []string, _ string, wanted []string) []string { return wanted }

func variablesOf(lines []string) map[string]string {
	variables := map[string]string{}
	for _, line := range lines {
		key, quoted, found := strings.Cut(strings.TrimSpace(line), "=")
		if words, _ := proc.Split(quoted); found && !strings.HasPrefix(key, "#") && len(words) > 0 {
			variables[key] = words[0]
		}
	}
	return variables
}

func assignment(key, text string) string {
	return key + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(text) + `"`
}

func (ifcfg) same(old, wanted []string) bool {
	meaning := func(lines []string) map[string]string {
		variables := variablesOf(lines)
		bonding := slices.DeleteFunc(strings.Fields(variables["BONDING_OPTS"]), func(option string) bool {
			name, text, _ := strings.Cut(option, "=")
			return isBondingDefault(name, text)
		})
		slices.Sort(bonding)
		variables["BONDING_OPTS"] = strings.Join(bonding, " ")
		return variables
	}
	return maps.Equal(meaning(old), meaning(wanted))
}

func (ifcfg) render(s *settings, old []string) (lines []string, _ error) {
	variables := pairs{{"DEVICE", s.Name}}
	// These identify the device and say who manages it, so they stay unless they are given.
	before := variablesOf(old)
	for _, kept := range []pair{
		{"NAME", "nickname"}, {"UUID", "uuid"}, {"HWADDR", "hwaddr"},
		{"USERCTL", "userctl"}, {"NM_CONTROLLED", "nm_controlled"},
	} {
		if text := cmp.Or(s.text(kept.text), before[kept.key]); text != "none" && text != "auto" {
			variables.add(kept.key, text)
		}
	}
	variables.add("ONBOOT", cmp.Or(s.text("onboot"), map[bool]string{true: "yes", false: "no"}[s.Enabled]))
	variables.add("BOOTPROTO", s.text("proto"))
	takeDevice(s, &variables)
	if err := takeAddresses(s, &variables); err != nil {
		return nil, err
	}
	const plain = "macaddr mtu zone defroute peerdns peerroutes peerntp srcaddr arpcheck onparent ipv4_failure_fatal " +
		"ipv6_autoconf dhcpv6c ipv6_peerdns ipv6_defroute ipv6_peerroutes domain bridge"
	for name := range strings.FieldsSeq(plain) {
		variables.add(strings.ToUpper(name), s.text(name))
	}
	var ethtool []string
	for name := range strings.FieldsSeq("autoneg speed duplex") {
		if text := s.switched(name); text != "" {
			ethtool = append(ethtool, name, text)
		}
	}
	variables.add("ETHTOOL_OPTS", strings.Join(ethtool, " "))
	s.take("slaves", "ports", "ipv6proto", "hotplug") // for Debian, in states that serve both
	for _, variable := range variables {
		lines = append(lines, assignment(variable.key, variable.text))
	}
	return lines, s.leftover()
}

func takeDevice(s *settings, variables *pairs) {
	switch s.Type {
	case "eth":
		variables.add("TYPE", "Ethernet")
	case "slave":
		variables.add("MASTER", s.text("master"))
		variables.add("SLAVE", "yes")
	case "bridge":
		variables.add("TYPE", "Bridge")
		variables.add("STP", s.switched("stp"))
		variables.add("DELAY", s.text("delay", "fd"))
	case "vlan":
		variables.add("VLAN", cmp.Or(s.text("vlan"), "yes"))
		variables.add("VID", s.text("vlan_id"))
		variables.add("PHYSDEV", s.text("phys_dev"))
		variables.add("REORDER_HDR", s.text("reorder_hdr"))
	case "bond":
		var options []string
		for _, option := range s.bonding() {
			options = append(options, option.key+"="+option.text)
		}
		variables.add("TYPE", "Bond")
		variables.add("BONDING_OPTS", strings.Join(options, " "))
	}
}

func takeAddresses(s *settings, variables *pairs) error {
	address, prefix, _ := strings.Cut(s.text("ipaddr"), "/")
	variables.add("IPADDR", address)
	variables.add("NETMASK", s.text("netmask"))
	variables.add("PREFIX", cmp.Or(s.text("prefix"), prefix))
	for i, network := range s.take("ipaddrs") {
		address, prefix, found := strings.Cut(network, "/")
		if !found {
			return fmt.Errorf("each of ipaddrs needs its prefix length, as in %s/24", network)
		}
		variables.add(fmt.Sprint("IPADDR", i+1), address)
		variables.add(fmt.Sprint("PREFIX", i+1), prefix)
	}
	variables.add("GATEWAY", s.text("gateway"))
	for i, server := range s.take("dns") {
		variables.add(fmt.Sprint("DNS", i+1), server)
	}
	address = s.text("ipv6addr", "ipv6ipaddr")
	if length := s.text("ipv6netmask"); length != "" {
		address += "/" + length
	}
	if enabled := s.text("enable_ipv6"); enabled == "yes" || enabled == "" && address != "" {
		variables.add("IPV6INIT", "yes")
	}
	variables.add("IPV6ADDR", address)
	variables.add("IPV6ADDR_SECONDARIES", s.text("ipv6addrs", "ipv6ipaddrs"))
	variables.add("IPV6_DEFAULTGW", s.text("ipv6gateway"))
	return nil
}
