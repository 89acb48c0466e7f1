// Package asn turns names and extensions, as Salt's x509 states spell them, into DER and back. It encodes as
// Python's cryptography does, so a certificate that Salt made compares equal to one made here.
package asn

import (
	"encoding/asn1"
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

// TimeFormat is how Salt writes a certificate's times, in UTC.
const TimeFormat = time.DateTime

// The first byte of each kind of element. A context tag is added to its number.
const (
	tagInteger     = 0x02
	tagOctets      = 0x04
	tagNull        = 0x05
	tagEnumerated  = 0x0a
	tagUTF8        = 0x0c
	tagPrintable   = 0x13
	tagIA5         = 0x16
	tagTime        = 0x18
	tagSequence    = 0x30
	tagSet         = 0x31
	tagContext     = 0x80
	tagContextList = 0xa0
)

func element(tag byte, parts ...[]byte) []byte {
	raw := asn1.RawValue{Class: int(tag >> 6), IsCompound: tag&0x20 != 0, Tag: int(tag & 0x1f)}
	raw.Bytes = slices.Concat(parts...)
	return marshal(raw)
}

func sequence(parts ...[]byte) []byte { return element(tagSequence, parts...) }

// marshal is for values that cannot fail to encode.
func marshal(v any) []byte {
	der, _ := asn1.Marshal(v)
	return der
}

// retagged gives an element an implicit tag.
func retagged(tag byte, der []byte) []byte { return append([]byte{tag}, der[1:]...) }

// node is an element that was read. One that is missing or malformed reads as empty.
type node struct {
	tag         byte
	body, whole []byte
}

func readAll(der []byte) (nodes []node) {
	for len(der) > 0 {
		var raw asn1.RawValue
		rest, err := asn1.Unmarshal(der, &raw)
		if err != nil {
			break
		}
		nodes, der = append(nodes, node{der[0], raw.Bytes, raw.FullBytes}), rest
	}
	return nodes
}

func read(der []byte) node { return node{body: der}.at(0) }

func (n node) children() []node { return readAll(n.body) }

func (n node) at(i int) node {
	if children := n.children(); i < len(children) {
		return children[i]
	}
	return node{}
}

func (n node) child(tag byte) node {
	for _, child := range n.children() {
		if child.tag == tag {
			return child
		}
	}
	return node{}
}

func (n node) number() *big.Int { return new(big.Int).SetBytes(n.body) }

func (n node) isTrue() bool { return len(n.body) == 1 && n.body[0] != 0 }

func (n node) oid() string {
	var oid asn1.ObjectIdentifier
	_, _ = asn1.Unmarshal(element(asn1.TagOID, n.body), &oid) // a malformed one stays empty
	return oid.String()
}

func (n node) bit(i int) bool { return 1+i/8 < len(n.body) && n.body[1+i/8]&(0x80>>(i%8)) != 0 }

// bits encodes which of the names, in their order, were chosen.
func bits(names, chosen []string) ([]byte, error) {
	var set asn1.BitString
	for _, name := range chosen {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, fmt.Errorf("'%s' is none of %s", name, strings.Join(names, ", "))
		}
		for len(set.Bytes) <= i/8 {
			set.Bytes = append(set.Bytes, 0)
		}
		set.Bytes[i/8] |= 0x80 >> (i % 8)
		set.BitLength = max(set.BitLength, i+1)
	}
	return marshal(set), nil
}

func parseOID(dotted string) (oid asn1.ObjectIdentifier, err error) {
	for part := range strings.SplitSeq(dotted, ".") {
		n, err := strconv.ParseUint(part, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("'%s' is neither a known name nor an OID", dotted)
		}
		oid = append(oid, int(n))
	}
	if marshal(oid) == nil {
		return nil, fmt.Errorf("'%s' is not an OID", dotted)
	}
	return oid, nil
}

// glossary is words of the form NAME=OID.
type glossary string

// encode returns the DER of a name of the glossary, or of a dotted OID.
func (g glossary) encode(name string) ([]byte, error) {
	for word := range strings.FieldsSeq(string(g)) {
		if dotted, found := strings.CutPrefix(word, name+"="); found {
			name = dotted
			break
		}
	}
	oid, err := parseOID(name)
	return marshal(oid), err
}

func (g glossary) name(dotted string) string {
	for word := range strings.FieldsSeq(string(g)) {
		if name, found := strings.CutSuffix(word, "="+dotted); found {
			return name
		}
	}
	return dotted
}

// Hex writes bytes as AB:CD.
func Hex(data []byte) string { return strings.ReplaceAll(fmt.Sprintf("% X", data), " ", ":") }

// Unhex reads what Hex writes, with or without its colons.
func Unhex(text string) ([]byte, error) { return hex.DecodeString(strings.ReplaceAll(text, ":", "")) }

// Bundle returns the PKCS #7 form of some certificates.
func Bundle(certificates [][]byte) []byte {
	data, signed := asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 1}, asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 2}
	none, list := element(tagSet), element(tagContextList, certificates...)
	content := sequence(marshal(1), none, sequence(marshal(data)), list, none)
	return sequence(marshal(signed), element(tagContextList, content))
}

// Unbundle returns the certificates of a PKCS #7 bundle, one after another.
func Unbundle(der []byte) []byte {
	if read(der).at(0).oid() != "1.2.840.113549.1.7.2" {
		return nil
	}
	return read(der).child(tagContextList).at(0).child(tagContextList).body
}
