package asn

import (
	"bytes"
	"encoding/asn1"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"salt/state/value"
)

// The attributes of a name, in the order in which Salt puts them, and those that RFC 4514 has a word for.
const (
	attributes glossary = "C=2.5.4.6 ST=2.5.4.8 L=2.5.4.7 STREET=2.5.4.9 O=2.5.4.10 OU=2.5.4.11 CN=2.5.4.3 " +
		"MAIL=1.2.840.113549.1.9.1 SN=2.5.4.4 GN=2.5.4.42 UID=0.9.2342.19200300.100.1.1 SERIALNUMBER=2.5.4.5 " +
		"DC=0.9.2342.19200300.100.1.25"
	standardAttributes = " C ST L STREET O OU CN UID DC "
)

// Attributes lists the parts of a subject, such as CN.
func Attributes() (names []string) {
	for word := range strings.FieldsSeq(string(attributes)) {
		name, _, _ := strings.Cut(word, "=")
		names = append(names, name)
	}
	return names
}

func attribute(name, text string) ([]byte, error) {
	oid, err := attributes.encode(name)
	if err != nil {
		return nil, err
	}
	tag := byte(tagUTF8)
	switch attributes.name(read(oid).oid()) {
	case "C":
		if tag = tagPrintable; len(text) != 2 {
			return nil, fmt.Errorf("the country must be a code of two letters, such as 'NO' in quotes, not %s", text)
		}
	case "SERIALNUMBER":
		tag = tagPrintable
	case "MAIL", "DC":
		tag = tagIA5
	}
	encoded := element(tag, []byte(text))
	if _, err := asn1.Unmarshal(encoded, new(string)); err != nil {
		return nil, fmt.Errorf("'%s' has a character that %s cannot hold", text, name)
	}
	return sequence(oid, encoded), nil
}

// splitEscaped splits where the separator has no backslash before it.
func splitEscaped(text string, separator byte) (parts []string) {
	start := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case separator:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

func unescape(text string) string {
	var plain []byte
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' || i+1 == len(text) {
			plain = append(plain, text[i])
			continue
		}
		i++
		if pair, err := hex.DecodeString(text[i:min(i+2, len(text))]); err == nil {
			plain = append(plain, pair...)
			i++
		} else {
			plain = append(plain, text[i])
		}
	}
	return string(plain)
}

// relativeName reads one part of a name, such as "OU=a+CN=b".
func relativeName(text string) ([]byte, error) {
	var members [][]byte
	for _, pair := range splitEscaped(text, '+') {
		name, escaped, found := strings.Cut(pair, "=")
		if !found {
			return nil, fmt.Errorf("'%s' is not of the form CN=name", pair)
		}
		member, err := attribute(strings.TrimSpace(name), unescape(escaped))
		if err != nil {
			return nil, err
		}
		members = append(members, member)
	}
	slices.SortFunc(members, bytes.Compare)
	return element(tagSet, members...), nil
}

// Name encodes a distinguished name: the text of RFC 4514, a list of its parts in the order of encoding, or a dict
// whose keys include those of Attributes.
func Name(given value.Value) ([]byte, error) {
	var parts [][]byte
	if dict, ok := given.(*value.Dict); ok {
		for _, name := range Attributes() {
			if dict.Text(name) == "" {
				continue
			}
			member, err := attribute(name, dict.Text(name))
			if err != nil {
				return nil, err
			}
			parts = append(parts, element(tagSet, member))
		}
		return sequence(parts...), nil
	}
	texts := value.Texts(value.Listify(given))
	if text, ok := given.(string); ok {
		texts = splitEscaped(text, ',')
		slices.Reverse(texts)
	}
	return each(tagSequence, texts, relativeName)
}

// each encodes items as the members of one element.
func each[T any](tag byte, items []T, encode func(T) ([]byte, error)) ([]byte, error) {
	var members [][]byte
	for _, item := range items {
		member, err := encode(item)
		if err != nil {
			return nil, err
		}
		members = append(members, member)
	}
	return element(tag, members...), nil
}

func (n node) text() string {
	var text string
	if _, err := asn1.Unmarshal(n.whole, &text); err != nil {
		return string(n.body)
	}
	return text
}

// NameParts returns the first of each of a name's Attributes.
func NameParts(der []byte) *value.Dict {
	found, ordered := value.NewDict(), value.NewDict()
	for _, part := range slices.Backward(read(der).children()) {
		for _, member := range part.children() {
			found.Set(attributes.name(member.at(0).oid()), member.at(1).text())
		}
	}
	for _, name := range Attributes() {
		if found.Has(name) {
			ordered.Set(name, found.Get(name))
		}
	}
	return ordered
}

func (n node) relativeName() string {
	var pairs []string
	for _, member := range n.children() {
		name := attributes.name(member.at(0).oid())
		if !strings.Contains(standardAttributes, " "+name+" ") {
			name = member.at(0).oid()
		}
		var escaped strings.Builder
		text := member.at(1).text()
		for i, c := range text {
			if strings.ContainsRune(`\"+,;<>`, c) || i == 0 && c == '#' || c == ' ' && (i == 0 || i == len(text)-1) {
				escaped.WriteByte('\\')
			}
			escaped.WriteRune(c)
		}
		pairs = append(pairs, name+"="+escaped.String())
	}
	return strings.Join(pairs, "+")
}

// NameText writes a name as RFC 4514 does.
func NameText(der []byte) string {
	var parts []string
	for _, part := range slices.Backward(read(der).children()) {
		parts = append(parts, part.relativeName())
	}
	return strings.Join(parts, ",")
}

// The kinds of GeneralName.
const (
	emailName     = tagContext + 1
	dnsName       = tagContext + 2
	directoryName = tagContextList + 4
	uriName       = tagContext + 6
	ipName        = tagContext + 7
	oidName       = tagContext + 8
)

// generalName reads a name such as "DNS:example.com".
func generalName(item string) ([]byte, error) {
	kind, text, _ := strings.Cut(item, ":")
	text = strings.TrimSpace(text)
	ascii := func(tag byte) ([]byte, error) {
		if text == "" || strings.ContainsFunc(text, func(c rune) bool { return c <= ' ' || c > unicode.MaxASCII }) {
			return nil, fmt.Errorf("'%s' must be ASCII without spaces; write an international name as xn--…", item)
		}
		return element(tag, []byte(text)), nil
	}
	switch strings.ToLower(strings.TrimSpace(kind)) {
	case "email":
		return ascii(emailName)
	case "dns":
		return ascii(dnsName)
	case "uri":
		return ascii(uriName)
	case "dirname":
		name, err := Name(text)
		return element(directoryName, name), err
	case "rid":
		oid, err := glossary("").encode(text)
		return element(oidName, read(oid).body), err
	case "ip", "ip address":
		if _, network, err := net.ParseCIDR(text); err == nil {
			return element(ipName, network.IP, network.Mask), nil
		}
		return each(ipName, strings.SplitN(text, "/", 2), func(part string) ([]byte, error) { // the second is a mask
			address, err := netip.ParseAddr(part)
			return address.AsSlice(), err
		})
	}
	return nil, errors.New("'" + item + "' must start with DNS:, IP:, email:, URI:, RID: or dirName:")
}

func (n node) generalName() string {
	switch n.tag {
	case emailName:
		return "mail:" + string(n.body)
	case dnsName:
		return "DNS:" + string(n.body)
	case uriName:
		return "URI:" + string(n.body)
	case directoryName:
		return "dirName:" + NameText(n.body)
	case oidName:
		return "RID:" + n.oid()
	case ipName:
		if address, ok := netip.AddrFromSlice(n.body); ok {
			return "IP:" + address.StringExpanded()
		}
		address, _ := netip.AddrFromSlice(n.body[:len(n.body)/2])
		length, _ := net.IPMask(n.body[len(n.body)/2:]).Size()
		return fmt.Sprintf("IP:%s/%d", address.StringExpanded(), length)
	}
	return "otherName:" + Hex(n.body)
}

func (n node) generalNames() *value.List {
	names := value.NewList()
	for _, child := range n.children() {
		names.Append(child.generalName())
	}
	return names
}
