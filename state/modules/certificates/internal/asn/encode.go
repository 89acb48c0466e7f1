package asn

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"salt/state/bind"
	"salt/state/value"
)

const (
	usages = "digitalSignature nonRepudiation keyEncipherment dataEncipherment keyAgreement keyCertSign cRLSign " +
		"encipherOnly decipherOnly"
	// The same reasons are numbered in one way as flags, and in another in a CRL's entry.
	reasonFlags = "unused keyCompromise cACompromise affiliationChanged superseded cessationOfOperation " +
		"certificateHold privilegeWithdrawn aACompromise"
	reasonCodes = "unspecified keyCompromise cACompromise affiliationChanged superseded cessationOfOperation " +
		"certificateHold unused removeFromCRL privilegeWithdrawn aACompromise"

	purposes glossary = "serverAuth=1.3.6.1.5.5.7.3.1 clientAuth=1.3.6.1.5.5.7.3.2 codeSigning=1.3.6.1.5.5.7.3.3 " +
		"emailProtection=1.3.6.1.5.5.7.3.4 timeStamping=1.3.6.1.5.5.7.3.8 OCSPSigning=1.3.6.1.5.5.7.3.9 " +
		"ipsecIKE=1.3.6.1.5.5.7.3.17 pkInitKDC=1.3.6.1.5.2.3.5 msSmartcardLogin=1.3.6.1.4.1.311.20.2.2 " +
		"msCodeInd=1.3.6.1.4.1.311.2.1.21 msCodeCom=1.3.6.1.4.1.311.2.1.22 msCTLSign=1.3.6.1.4.1.311.10.3.1 " +
		"msEFS=1.3.6.1.4.1.311.10.3.4"
	accessMethods glossary = "OCSP=1.3.6.1.5.5.7.48.1 caIssuers=1.3.6.1.5.5.7.48.2 caRepository=1.3.6.1.5.5.7.48.5"
	qualifiers    glossary = "statement=1.3.6.1.5.5.7.2.1 notice=1.3.6.1.5.5.7.2.2"
)

func integer(text string) ([]byte, error) {
	n, ok := new(big.Int).SetString(text, 10)
	if !ok || n.Sign() < 0 {
		return nil, fmt.Errorf("'%s' is not a whole number", text)
	}
	return marshal(n), nil
}

func basicConstraints(s spec) ([]byte, error) {
	options, err := s.options("CA", "pathlen")
	if err != nil {
		return nil, err
	}
	length, limited := options["pathlen"]
	switch isCA := strings.ToLower(options["CA"]); {
	case isCA == "false" && !limited:
		return sequence(), nil
	case isCA != "true":
		return nil, errors.New("give CA:false, or CA:true with an optional pathlen")
	case !limited:
		return sequence(marshal(true)), nil
	}
	n, err := integer(length)
	return sequence(marshal(true), n), err
}

func keyUsage(s spec) ([]byte, error) {
	if len(s.items) == 0 {
		return nil, errors.New("give at least one usage")
	}
	return bits(strings.Fields(usages), strings.Fields(strings.Join(s.items, " ")))
}

func extendedKeyUsage(s spec) ([]byte, error) { return each(tagSequence, s.items, purposes.encode) }

// KeyID is the SHA-1 of the key in a SubjectPublicKeyInfo.
func KeyID(info []byte) []byte {
	key := read(info).at(1).body
	sum := sha1.Sum(key[min(1, len(key)):])
	return sum[:]
}

func subjectKeyIdentifier(s spec) ([]byte, error) {
	if s.given == "hash" {
		return element(tagOctets, KeyID(s.SubjectKey)), nil
	}
	id, err := Unhex(value.Str(s.given))
	if err != nil {
		return nil, errors.New("give the word hash, or hex digits")
	}
	return element(tagOctets, id), nil
}

func authorityKeyIdentifier(s spec) ([]byte, error) {
	options, err := s.options("keyid", "issuer")
	if err != nil {
		return nil, err
	}
	var parts [][]byte
	if _, wanted := options["keyid"]; wanted {
		id := KeyID(s.SubjectKey)
		if s.Issuer != nil {
			id = s.Issuer.SubjectKeyId
		}
		if len(id) == 0 {
			id = KeyID(s.Issuer.RawSubjectPublicKeyInfo)
		}
		parts = append(parts, element(tagContext, id))
	}
	if when := options["issuer"]; when == "always" || len(parts) == 0 {
		if s.Issuer == nil {
			return nil, errors.New("'issuer' needs a signing_cert")
		}
		name := element(tagContextList+1, element(directoryName, s.Issuer.RawIssuer))
		parts = append(parts, name, retagged(tagContext+2, marshal(s.Issuer.SerialNumber)))
	}
	return sequence(parts...), nil
}

func alternativeNames(s spec) ([]byte, error) {
	if len(s.items) == 0 {
		return nil, nil
	}
	return each(tagSequence, s.items, generalName)
}

func issuerAltName(s spec) ([]byte, error) {
	return each(tagSequence, s.items, func(item string) ([]byte, error) {
		if item != "issuer:copy" {
			return generalName(item)
		}
		if s.Issuer == nil || find(s.Issuer.Extensions, "2.5.29.17") == nil {
			return nil, errors.New("issuer:copy needs a signing_cert with a subjectAltName")
		}
		return read(find(s.Issuer.Extensions, "2.5.29.17").Value).body, nil
	})
}

// labelled splits "OCSP;URI:…" or "OCSP:URI:…".
func labelled(item string) (label, rest string) {
	i := strings.IndexAny(item+";", ";:")
	return strings.TrimSpace(item[:i]), item[min(i+1, len(item)):]
}

func authorityInfoAccess(s spec) ([]byte, error) {
	return each(tagSequence, s.items, func(item string) ([]byte, error) {
		label, location := labelled(item)
		method, unknown := accessMethods.encode(label)
		name, err := generalName(location)
		return sequence(method, name), errors.Join(unknown, err)
	})
}

type point struct {
	FullName     []string `arg:"fullname"`
	RelativeName string   `arg:"relativename"`
	Issuer       []string `arg:"crlissuer"`
	Reasons      []string `arg:"reasons,alias=onlysomereasons"`
	OnlyUser     bool     `arg:"onlyuser"`
	OnlyCA       bool     `arg:"onlyCA"`
	OnlyAA       bool     `arg:"onlyAA"`
	Indirect     bool     `arg:"indirectCRL"`
	Critical     bool     `arg:"critical"`
}

// nameAndReasons encodes what both kinds of distribution point have, though under different tags.
func (p point) nameAndReasons(reasonsTag byte) (name, reasons []byte, err error) {
	if len(p.FullName) > 0 {
		name, err = each(tagContextList, p.FullName, generalName)
	} else if p.RelativeName != "" {
		name, err = relativeName(p.RelativeName)
		name = element(tagContextList+1, read(name).body)
	}
	if name != nil {
		name = element(tagContextList, name)
	}
	if len(p.Reasons) > 0 && err == nil {
		reasons, err = bits(strings.Fields(reasonFlags), p.Reasons)
		reasons = element(reasonsTag, read(reasons).body)
	}
	return name, reasons, err
}

func distributionPoints(s spec) ([]byte, error) {
	isMark := func(v value.Value) bool { return v == "critical" }
	entries := slices.DeleteFunc(slices.Clone(value.Listify(s.given)), isMark)
	if _, isText := s.given.(string); isText {
		entries = value.Strings(s.items).Items
	}
	return each(tagSequence, entries, func(entry value.Value) ([]byte, error) {
		var p point
		if text, isText := entry.(string); isText {
			p.FullName = []string{text}
		} else if err := bind.Convert(&p, entry); err != nil {
			return nil, err
		}
		name, reasons, err := p.nameAndReasons(tagContext + 1)
		var issuer []byte
		if len(p.Issuer) > 0 && err == nil {
			issuer, err = each(tagContextList+2, p.Issuer, generalName)
		}
		if name == nil && issuer == nil && err == nil {
			err = errors.New("a point needs a fullname, a relativename or a crlissuer")
		}
		return sequence(name, reasons, issuer), err
	})
}

func issuingPoint(s spec) ([]byte, error) {
	var p point
	if err := bind.Convert(&p, s.given); err != nil {
		return nil, err
	}
	flag := func(number byte, set bool) []byte {
		if !set {
			return nil
		}
		return retagged(tagContext+number, marshal(true))
	}
	name, reasons, err := p.nameAndReasons(tagContext + 3)
	return sequence(name, flag(1, p.OnlyUser), flag(2, p.OnlyCA), reasons, flag(4, p.Indirect), flag(5, p.OnlyAA)), err
}

func qualifier(given value.Value) ([]byte, error) {
	if text, isText := given.(string); isText {
		oid, err := qualifiers.encode("statement")
		return sequence(oid, element(tagIA5, []byte(text))), err
	}
	var notice struct {
		Organization string `arg:"organization"`
		Numbers      []int  `arg:"noticeNumbers"`
		Text         string `arg:"text"`
	}
	if err := bind.Convert(&notice, given); err != nil {
		return nil, err
	}
	var reference, text []byte
	if len(notice.Numbers) > 0 {
		reference = sequence(element(tagUTF8, []byte(notice.Organization)), marshal(notice.Numbers))
	}
	if notice.Text != "" {
		text = element(tagUTF8, []byte(notice.Text))
	}
	oid, err := qualifiers.encode("notice")
	return sequence(oid, sequence(reference, text)), err
}

func certificatePolicies(s spec) ([]byte, error) {
	policies, isDict := s.given.(*value.Dict)
	if isDict {
		s.items = slices.DeleteFunc(value.Texts(policies.Keys()), func(key string) bool { return key == "critical" })
	}
	return each(tagSequence, s.items, func(item string) ([]byte, error) {
		oid, err := glossary("").encode(item)
		var list []byte
		if given := value.Listify(policies.Get(item)); len(given) > 0 && err == nil {
			list, err = each(tagSequence, given, qualifier)
		}
		return sequence(oid, list), err
	})
}

func policyConstraints(s spec) ([]byte, error) {
	names := []string{"requireExplicitPolicy", "inhibitPolicyMapping"}
	options, err := s.options(names...)
	if err != nil {
		return nil, err
	}
	return each(tagSequence, []byte{0, 1}, func(i byte) ([]byte, error) {
		if options[names[i]] == "" {
			return nil, nil
		}
		n, err := integer(options[names[i]])
		return element(tagContext+i, read(n).body), err
	})
}

func oneNumber(s spec) ([]byte, error) {
	return integer(strings.TrimPrefix(strings.Join(s.items, ","), "value:"))
}

func nameConstraints(s spec) ([]byte, error) {
	scopes, isDict := s.given.(*value.Dict)
	names := map[string][]string{}
	for _, item := range s.items {
		scope, name := labelled(item)
		if scope != "permitted" && scope != "excluded" {
			return nil, fmt.Errorf("'%s' is neither permitted nor excluded", scope)
		}
		names[scope] = append(names[scope], name)
		if isDict {
			names[scope] = value.Texts(value.Listify(scopes.Get(scope)))
		}
	}
	return each(tagSequence, []byte{0, 1}, func(i byte) ([]byte, error) {
		subtrees := names[[]string{"permitted", "excluded"}[i]]
		if len(subtrees) == 0 {
			return nil, nil
		}
		return each(tagContextList+i, subtrees, func(item string) ([]byte, error) {
			name, err := generalName(item)
			return sequence(name), err
		})
	})
}

func noCheck(s spec) ([]byte, error) {
	if s.given == false {
		return nil, nil
	}
	return element(tagNull), nil
}

func features() map[string]int { return map[string]int{"status_request": 5, "status_request_v2": 17} }

func tlsFeature(s spec) ([]byte, error) {
	return each(tagSequence, s.items, func(item string) ([]byte, error) {
		if features()[item] == 0 {
			return nil, fmt.Errorf("'%s' is neither status_request nor status_request_v2", item)
		}
		return marshal(features()[item]), nil
	})
}

func crlReason(s spec) ([]byte, error) {
	same := func(reason string) bool { return strings.EqualFold(reason, strings.Join(s.items, ",")) }
	code := slices.IndexFunc(strings.Fields(reasonCodes), same)
	if code < 0 || same("unused") {
		return nil, fmt.Errorf("give one of %s", strings.Replace(reasonCodes, " unused", "", 1))
	}
	return retagged(tagEnumerated, marshal(code)), nil
}

const generalizedTime = "20060102150405Z"

func invalidityDate(s spec) ([]byte, error) {
	date, err := time.Parse(TimeFormat, strings.Join(s.items, ","))
	return element(tagTime, []byte(date.Format(generalizedTime))), err
}
