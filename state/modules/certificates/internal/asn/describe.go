package asn

import (
	"slices"
	"strings"
	"time"

	"salt/state/value"
)

// These return an extension under the keys that Salt's x509.read_certificate gives it, misspellings included.

func plain(v value.Value) *value.Dict { return value.NewDict("value", v) }

func listOf(n node, describe func(node) value.Value) *value.List {
	list := value.NewList()
	for _, child := range n.children() {
		list.Append(describe(child))
	}
	return list
}

// or returns v, or None if n is missing.
func (n node) or(v value.Value) value.Value {
	if n.whole == nil {
		return nil
	}
	return v
}

func (n node) integer() value.Value { return n.or(value.Integer(n.number())) }

func (n node) reasons() *value.List {
	var set []string
	for i, name := range strings.Fields(reasonFlags) {
		if n.bit(i) {
			set = append(set, name)
		}
	}
	slices.Sort(set)
	return value.Strings(set)
}

func describeBasicConstraints(n node) *value.Dict {
	return value.NewDict("ca", n.at(0).isTrue(), "pathlen", n.child(tagInteger).integer())
}

func describeKeyUsage(n node) *value.Dict {
	names, described := strings.Fields(usages), value.NewDict()
	for _, name := range slices.Sorted(slices.Values(names)) {
		described.Set(name, n.bit(slices.Index(names, name)))
	}
	return described
}

func describePurposes(n node) *value.Dict {
	return plain(listOf(n, func(purpose node) value.Value { return purposes.name(purpose.oid()) }))
}

func describeOctets(n node) *value.Dict { return plain(Hex(n.body)) }

func describeNames(n node) *value.Dict { return plain(n.generalNames()) }

func describeNumber(n node) *value.Dict { return plain(n.integer()) }

func describePresence(node) *value.Dict { return plain(true) }

func describeAuthority(n node) *value.Dict {
	id, issuer, serial := n.child(tagContext), n.child(tagContextList+1), n.child(tagContext+2)
	return value.NewDict("keyid", id.or(Hex(id.body)), "issuer", issuer.or(issuer.generalNames()),
		"issuer_sn", serial.or(Hex(serial.number().Bytes())))
}

func describeAccess(n node) *value.Dict {
	return plain(listOf(n, func(access node) value.Value {
		_, location, _ := strings.Cut(access.at(1).generalName(), ":")
		return value.NewDict(accessMethods.name(access.at(0).oid()), location)
	}))
}

func describePointName(n node) *value.Dict {
	name := n.child(tagContextList)
	relative := name.child(tagContextList + 1)
	return value.NewDict("fullname", name.child(tagContextList).generalNames(),
		"relativename", relative.or(relative.relativeName()))
}

func describePoints(n node) *value.Dict {
	return plain(listOf(n, func(point node) value.Value {
		described := describePointName(point)
		described.Set("crlissuer", point.child(tagContextList+2).generalNames())
		described.Set("reasons", point.child(tagContext+1).reasons())
		return described
	}))
}

func describeIssuingPoint(n node) *value.Dict {
	described := describePointName(n)
	described.Set("onysomereasons", n.child(tagContext+3).reasons())
	for i, flag := range []string{1: "onlyuser", 2: "onlyCA", 4: "indirectCRL", 5: "onlyAA"} {
		if flag != "" {
			described.Set(flag, n.child(tagContext+byte(i)).isTrue())
		}
	}
	return described
}

func describeQualifier(n node) value.Value {
	if qualifiers.name(n.at(0).oid()) == "statement" {
		return value.NewDict("practice_statement", n.at(1).text())
	}
	reference, text := n.at(1).child(tagSequence), n.at(1).at(0)
	if reference.whole != nil {
		text = n.at(1).at(1)
	}
	return value.NewDict("organizataion", reference.or(reference.at(0).text()),
		"notice_numbers", reference.or(listOf(reference.at(1), node.integer)), "explicit_text", text.or(text.text()))
}

func describePolicies(n node) *value.Dict {
	return plain(listOf(n, func(policy node) value.Value {
		return value.NewDict(policy.at(0).oid(), listOf(policy.at(1), describeQualifier))
	}))
}

func describePolicyConstraints(n node) *value.Dict {
	return value.NewDict("inhibitPolicyMapping", n.child(tagContext+1).integer(),
		"requireExplicitPolicy", n.child(tagContext).integer())
}

func describeNameConstraints(n node) *value.Dict {
	base := func(subtree node) value.Value { return subtree.at(0).generalName() }
	return value.NewDict("excluded", listOf(n.child(tagContextList+1), base),
		"permitted", listOf(n.child(tagContextList), base))
}

func describeFeatures(n node) *value.Dict {
	return plain(listOf(n, func(feature node) value.Value {
		for name, number := range features() {
			if feature.integer() == number {
				return name
			}
		}
		return feature.integer()
	}))
}

func describeReason(n node) *value.Dict {
	if code, ok := n.integer().(int); ok && code < len(strings.Fields(reasonCodes)) {
		return plain(strings.Fields(reasonCodes)[code])
	}
	return describeNumber(n)
}

func describeDate(n node) *value.Dict {
	date, _ := time.Parse(generalizedTime, string(n.body))
	return plain(date.Format(TimeFormat))
}
