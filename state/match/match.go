// Package match decides whether a target names a minion.
//
// A Target is compiled once, never changes, and is safe for concurrent use. A
// target that cannot be understood is an error, never a match of nothing: under
// "not", nothing would become everything.
package match

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"salt/state/regex"
	"salt/state/source"
	"salt/state/value"
)

// Options shape how a target is read.
type Options struct {
	Delimiter  string // between the keys of a grain or pillar; ":" if empty
	Nodegroups *value.Dict
	// UnknownGroup, if set, is told of a nodegroup that is not defined, which then matches nothing.
	// Under "not" it is an error all the same.
	UnknownGroup func(error)
}

// Minion is what a target is matched against. Its functions are called only
// if the answer depends on them, perhaps more than once; nil means no data.
type Minion struct {
	ID             string
	Grains, Pillar func() *value.Dict
	// Grain, if set, is Grains for a test that needs only the one of that name, which may be cheaper to get.
	Grain func(name string) *value.Dict
}

// Target is a compiled target.
type Target struct {
	test      test
	listed    []string
	literal   string // a glob without wildcards
	readsData bool
}

// test fails only if a regular expression was given up.
type test func(Minion) (bool, error)

// Kinds lists the kinds of target.
func Kinds() []string {
	return []string{
		"glob", "pcre", "list", "grain", "grain_pcre", "pillar", "pillar_pcre", "pillar_exact",
		"ipcidr", "compound", "compound_pillar_exact", "nodegroup",
	}
}

// Compile reads a target of one of the Kinds; "" is a glob.
func Compile(kind string, target value.Value, o Options) (*Target, error) {
	t := &Target{}
	var err error
	switch _, isList := value.Items(target); {
	case kind == "list":
		t.listed = listedIDs(target)
		t.test = oneOf(t.listed)
	case kind == "compound" || kind == "compound_pillar_exact":
		err = t.compound(words(target), o, kind != "compound")
	case isList:
		err = fmt.Errorf("a %s target must be text, not a list", kind)
	case kind == "nodegroup":
		err = t.compound([]string{"N@" + value.Str(target)}, o, false)
	default:
		t.test, err = simple(kind, value.Str(target), o.Delimiter)
		t.readsData = readsData(kind)
		if text := value.Str(target); (kind == "" || kind == "glob") && !strings.ContainsAny(text, "*?[") {
			t.literal = text
		}
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

func readsData(kind string) bool {
	return kind != "" && kind != "glob" && kind != "pcre" && kind != "list"
}

// ReadsData reports whether the answer can depend on more than a minion's id.
func (t *Target) ReadsData() bool { return t.readsData }

// Test reports whether the target names the minion. It fails if a regular expression had to be given up.
func (t *Target) Test(m Minion) (bool, error) {
	matched, err := t.test(m)
	return matched && err == nil, err
}

// Matches is Test for a caller that cannot report a failure, which then counts as no match.
func (t *Target) Matches(m Minion) bool {
	matched, err := t.test(m)
	return matched && err == nil
}

// Listed returns the ids that a list target names, in order and each once; nil for another kind.
func (t *Target) Listed() []string { return slices.Clone(t.listed) }

// Named returns the ids that the target spells out, and whether it can match no other.
func (t *Target) Named() (ids []string, all bool) {
	if t.literal != "" {
		return []string{t.literal}, true
	}
	return t.Listed(), t.listed != nil
}

func simple(kind, text, delimiter string) (test, error) {
	switch kind {
	case "", "glob":
		return func(m Minion) (bool, error) { return regex.Glob(text, m.ID), nil }, nil
	case "pcre":
		pattern, err := regex.Compile(text, 0)
		return func(m Minion) (bool, error) {
			found, err := pattern.Match(m.ID)
			return found != nil, err
		}, err
	case "list":
		return oneOf(listedIDs(text)), nil
	case "ipcidr":
		return inNetwork(text)
	case "grain", "grain_pcre", "pillar", "pillar_pcre", "pillar_exact":
		return dataTest(kind, text, delimiter)
	}
	return nil, fmt.Errorf("'%s' is not a kind of target.%s", kind, source.Suggestion(kind, Kinds()))
}

func listedIDs(target value.Value) []string {
	given := strings.Split(value.Str(target), ",")
	trim := strings.TrimSpace
	if items, ok := value.Items(target); ok {
		// An item of a list is an id as it stands: "db1 " is not db1.
		given, trim = value.Texts(items), func(id string) string { return id }
	}
	ids, seen := []string{}, map[string]bool{"": true}
	for _, id := range given {
		id = trim(id)
		if !seen[id] {
			ids, seen[id] = append(ids, id), true
		}
	}
	return ids
}

func oneOf(ids []string) test {
	set := make(map[string]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return func(m Minion) (bool, error) { return set[m.ID], nil }
}

func inNetwork(text string) (test, error) {
	network, err := ParseNetwork(text)
	if err != nil {
		return nil, err
	}
	if network != network.Masked() {
		return nil, fmt.Errorf("'%s' has host bits set; its network is %s", text, network.Masked())
	}
	grain := "ipv6"
	if network.Addr().Is4() {
		grain = "ipv4"
	}
	return func(m Minion) (bool, error) {
		return slices.ContainsFunc(value.Listify(load(m.Grains).Get(grain)), func(v value.Value) bool {
			address, err := netip.ParseAddr(value.Str(v))
			return err == nil && network.Contains(address.WithZone(""))
		}), nil
	}, nil
}

// ParseNetwork reads an address alone, or with a prefix length or a netmask. It keeps the host bits.
func ParseNetwork(text string) (netip.Prefix, error) {
	host, suffix, hasSuffix := strings.Cut(text, "/")
	if address, err := netip.ParseAddr(host); err == nil && !hasSuffix {
		return netip.PrefixFrom(address, address.BitLen()), nil
	} else if mask, maskErr := netip.ParseAddr(suffix); err == nil && maskErr == nil && mask.Is4() && address.Is4() {
		all := netip.AddrFrom4([4]byte{255, 255, 255, 255})
		for bits := range 33 {
			if netip.PrefixFrom(all, bits).Masked().Addr() == mask {
				return netip.PrefixFrom(address, bits), nil
			}
		}
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return network, fmt.Errorf("'%s' is not an IP address or network, such as 10.0.0.0/24", text)
	}
	return network, nil
}

func load(data func() *value.Dict) *value.Dict {
	if data == nil {
		return nil
	}
	return data()
}
