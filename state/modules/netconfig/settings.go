package netconfig

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"salt/state/linefile"
	"salt/state/value"
)

// settings is the arguments of network.managed. A format takes the options that it knows, and the rest are refused:
// an interface without one of its settings may be out of reach.
type settings struct {
	Name     string      `arg:"name,required" doc:"The interface."`
	Enabled  bool        `arg:"enabled" default:"true" doc:"Have it up, now and at boot."`
	Type     string      `arg:"type" default:"eth" doc:"eth, bond, slave, bridge, vlan or alias."`
	FileOnly bool        `arg:"noifupdown" doc:"Only write its settings."`
	Filename string      `arg:"filename" doc:"For a new interface, a file in place of /etc/network/interfaces (Debian)."`
	Options  *value.Dict `arg:"**" doc:"Its settings, such as proto, ipaddr, netmask, gateway, dns, mtu and ipv6ipaddr."`
}

func (s *settings) check() error {
	if !slices.Contains([]string{"eth", "bond", "slave", "bridge", "vlan", "alias"}, s.Type) {
		return fmt.Errorf("an interface of the type '%s' is not supported", s.Type)
	}
	for _, v := range s.Options.All() {
		if err := linefile.OneLine(value.Texts(value.Listify(v))...); err != nil {
			return err
		}
	}
	return checkName(s.Name)
}

// take removes an option, under any of its names, and returns its values. True and False become yes and no.
func (s *settings) take(names ...string) (texts []string) {
	for _, name := range names {
		v, _ := s.Options.Delete(name)
		for _, item := range value.Listify(v) {
			switch item {
			case true:
				texts = append(texts, "yes")
			case false:
				texts = append(texts, "no")
			default:
				texts = append(texts, value.Str(item))
			}
		}
	}
	return texts
}

// text is take, with the values on one line.
func (s *settings) text(names ...string) string { return strings.Join(s.take(names...), " ") }

// switched is text for an option that is on or off.
func (s *settings) switched(name string) string {
	text := s.text(name)
	return cmp.Or(map[string]string{"yes": "on", "no": "off"}[text], text)
}

func (s *settings) leftover() error {
	if s.Options.Len() == 0 {
		return nil
	}
	return fmt.Errorf("'%s' is not supported for an interface of the type %s on this system; remove it",
		value.Str(s.Options.Keys()[0]), s.Type)
}

// pair is a setting in a format's own words.
type pair struct{ key, text string }

type pairs []pair

func (p *pairs) add(key string, texts ...string) {
	for _, text := range texts {
		if text != "" {
			*p = append(*p, pair{key, text})
		}
	}
}

// bonding takes the options of the kernel's bonding driver.
func (s *settings) bonding() (options pairs) {
	mode := s.text("mode")
	modes := strings.Fields("balance-rr active-backup balance-xor broadcast 802.3ad balance-tlb balance-alb")
	if number := slices.Index(modes, mode); number >= 0 {
		mode = strconv.Itoa(number)
	}
	options.add("mode", mode)
	if !s.Options.Has("arp_interval") {
		options.add("miimon", cmp.Or(s.text("miimon"), "100"))
	}
	numbers := map[string]string{"yes": "1", "no": "0", "on": "1", "off": "0", "fast": "1", "slow": "0"}
	const plain = "miimon arp_interval downdelay updelay use_carrier lacp_rate ad_select primary"
	for name := range strings.FieldsSeq(plain) {
		text := s.text(name)
		options.add(name, cmp.Or(numbers[text], text))
	}
	options.add("xmit_hash_policy", s.text("xmit_hash_policy", "hashing-algorithm"))
	options.add("arp_ip_target", strings.Join(s.take("arp_ip_target"), ","))
	return options
}

// isBondingDefault reports an option that Salt writes unasked, and that changes nothing.
func isBondingDefault(name, text string) bool {
	defaults := "ad_select=0 tx_queues=16 arp_interval=0 downdelay=0 updelay=0 lacp_rate=0 max_bonds=1 use_carrier=1"
	return slices.Contains(strings.Fields(defaults), strings.ReplaceAll(name, "-", "_")+"="+text)
}
