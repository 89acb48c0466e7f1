package asn

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"strings"

	"salt/state/value"
)

// Place is where an extension may stand.
type Place uint8

// The places.
const (
	InCertificate Place = 1 << iota
	InRequest
	InCRL
	InCRLEntry
)

// Parties is what some extensions are made from.
type Parties struct {
	SubjectKey []byte            // a SubjectPublicKeyInfo
	Issuer     *x509.Certificate // nil for a certificate that signs itself
}

// spec is an extension as it was given.
type spec struct {
	Parties
	given    value.Value
	items    []string // such as "DNS:example.com", whichever way they were written
	critical bool
}

func newSpec(given value.Value, parties Parties) spec {
	s := spec{Parties: parties, given: given}
	entries := value.Listify(given)
	if text, ok := given.(string); ok {
		entries = value.Strings(strings.Split(text, ",")).Items
	}
	for _, entry := range entries {
		dict, isDict := entry.(*value.Dict)
		if !isDict {
			item, marked := strings.CutPrefix(strings.TrimSpace(value.Str(entry))+" ", "critical ")
			s.critical = s.critical || marked
			if item = strings.TrimSpace(item); item != "" {
				s.items = append(s.items, item)
			}
		}
		for key, v := range dict.All() {
			if key == "critical" {
				s.critical = value.Truthy(v)
			} else if v != nil {
				s.items = append(s.items, value.Str(key)+":"+value.Str(v))
			}
		}
	}
	return s
}

// options reads the items as KEY:text, and refuses a key that is not among known.
func (s spec) options(known ...string) (map[string]string, error) {
	options := map[string]string{}
	for _, item := range s.items {
		key, text, _ := strings.Cut(item, ":")
		i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(key)) })
		if i < 0 {
			return nil, fmt.Errorf("'%s' is none of %s", key, strings.Join(known, ", "))
		}
		options[known[i]] = strings.TrimSpace(text)
	}
	return options, nil
}

type kind struct {
	name, oid string
	places    Place
	encode    func(spec) ([]byte, error)
	describe  func(node) *value.Dict
}

func kinds() []kind {
	const subject, issuer = InCertificate | InRequest, InCertificate | InCRL
	return []kind{
		{"basicConstraints", "2.5.29.19", subject, basicConstraints, describeBasicConstraints},
		{"keyUsage", "2.5.29.15", subject, keyUsage, describeKeyUsage},
		{"extendedKeyUsage", "2.5.29.37", subject, extendedKeyUsage, describePurposes},
		{"subjectKeyIdentifier", "2.5.29.14", subject, subjectKeyIdentifier, describeOctets},
		{"authorityKeyIdentifier", "2.5.29.35", issuer, authorityKeyIdentifier, describeAuthority},
		{"issuerAltName", "2.5.29.18", issuer, issuerAltName, describeNames},
		{"authorityInfoAccess", "1.3.6.1.5.5.7.1.1", issuer, authorityInfoAccess, describeAccess},
		{"subjectAltName", "2.5.29.17", subject, alternativeNames, describeNames},
		{"crlDistributionPoints", "2.5.29.31", InCertificate, distributionPoints, describePoints},
		{"issuingDistributionPoint", "2.5.29.28", InCRL, issuingPoint, describeIssuingPoint},
		{"certificatePolicies", "2.5.29.32", subject, certificatePolicies, describePolicies},
		{"policyConstraints", "2.5.29.36", subject, policyConstraints, describePolicyConstraints},
		{"inhibitAnyPolicy", "2.5.29.54", subject, oneNumber, describeNumber},
		{"nameConstraints", "2.5.29.30", subject, nameConstraints, describeNameConstraints},
		{"noCheck", "1.3.6.1.5.5.7.48.1.5", subject, noCheck, describePresence},
		{"tlsfeature", "1.3.6.1.5.5.7.1.24", subject, tlsFeature, describeFeatures},
		{"cRLNumber", "2.5.29.20", InCRL, oneNumber, describeNumber},
		{"deltaCRLIndicator", "2.5.29.27", InCRL, oneNumber, describeNumber},
		{"freshestCRL", "2.5.29.46", InCRL, distributionPoints, describePoints},
		{"certificateIssuer", "2.5.29.29", InCRLEntry, alternativeNames, describeNames},
		{"CRLReason", "2.5.29.21", InCRLEntry, crlReason, describeReason},
		{"invalidityDate", "2.5.29.24", InCRLEntry, invalidityDate, describeDate},
	}
}

// Names lists the extensions that may stand in a place.
func Names(place Place) (names []string) {
	for _, k := range kinds() {
		if k.places&place != 0 {
			names = append(names, k.name)
		}
	}
	return names
}

// Extensions encodes those entries of given that name an extension of the place. The subject's own extensions
// among requested fill in for those that given does not mention.
func Extensions(place Place, given *value.Dict, parties Parties, requested []pkix.Extension) ([]pkix.Extension, error) {
	var extensions, copied []pkix.Extension
	for _, k := range kinds() {
		if theirs := find(requested, k.oid); theirs != nil && k.places&InRequest != 0 && !given.Has(k.name) {
			copied = append(copied, *theirs)
		}
		if k.places&place == 0 || given.Get(k.name) == nil {
			continue
		}
		s := newSpec(given.Get(k.name), parties)
		der, err := k.encode(s)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", k.name, err)
		}
		oid, _ := parseOID(k.oid) // those of the table are sound
		if der != nil {
			extensions = append(extensions, pkix.Extension{Id: oid, Critical: s.critical, Value: der})
		}
	}
	return append(extensions, copied...), nil
}

func find(extensions []pkix.Extension, oid string) *pkix.Extension {
	for i := range extensions {
		if extensions[i].Id.String() == oid {
			return &extensions[i]
		}
	}
	return nil
}

// Describe returns the known extensions by name.
func Describe(extensions []pkix.Extension) *value.Dict {
	described := value.NewDict()
	for _, k := range kinds() {
		if extension := find(extensions, k.oid); extension != nil {
			description := value.NewDict("critical", extension.Critical)
			description.Update(k.describe(read(extension.Value)))
			described.Set(k.name, description)
		}
	}
	return described
}

// Differences lists the extensions that wanted has added, changed and removed, or is nil.
func Differences(present, wanted []pkix.Extension) *value.Dict {
	label := func(e pkix.Extension) string {
		for _, k := range kinds() {
			if k.oid == e.Id.String() {
				return strings.NewReplacer("crlD", "cRLD", "noCheck", "OCSPNoCheck", "tlsf", "TLSF").Replace(k.name)
			}
		}
		return e.Id.String()
	}
	added, changed, removed := value.NewList(), value.NewList(), value.NewList()
	for _, e := range wanted {
		if before := find(present, e.Id.String()); before == nil {
			added.Append(label(e))
		} else if before.Critical != e.Critical || !bytes.Equal(before.Value, e.Value) {
			changed.Append(label(e))
		}
	}
	for _, e := range present {
		if find(wanted, e.Id.String()) == nil {
			removed.Append(label(e))
		}
	}
	if len(added.Items)+len(changed.Items)+len(removed.Items) == 0 {
		return nil
	}
	return value.NewDict("added", added, "changed", changed, "removed", removed)
}
