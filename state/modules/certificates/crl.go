package certificates

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/modules/certificates/internal/asn"
	"salt/state/value"
)

type revocation struct {
	Certificate material    `arg:"certificate"`
	Serial      value.Value `arg:"serial_number"`
	NotAfter    string      `arg:"not_after"`
	Date        string      `arg:"revocation_date"`
	Reason      string      `arg:"reason"`
	Extensions  *value.Dict `arg:"extensions"`
}

type listArgs struct {
	authority
	Revoked        []*value.Dict `arg:"revoked,required" doc:"Dicts, each with a certificate or a serial_number."`
	IncludeExpired bool          `arg:"include_expired" doc:"Keep certificates that have ended."`
	DaysValid      int           `arg:"days_valid" default:"100" doc:"How long the list lasts."`
	digest
	Encoding   string      `arg:"encoding" default:"pem" doc:"pem or der."`
	Extensions *value.Dict `arg:"extensions" doc:"The list's extensions; cRLNumber may be auto."`
}

func extensionsIn(place asn.Place, given *value.Dict, parties asn.Parties) ([]pkix.Extension, error) {
	for name := range given.All() {
		if known := asn.Names(place); !slices.Contains(known, value.Str(name)) {
			return nil, fmt.Errorf("the extension '%v' is none of %s", name, strings.Join(known, ", "))
		}
	}
	return asn.Extensions(place, given, parties, nil)
}

// entry also returns when the certificate ends, if that is known.
func (r revocation) entry(earlier *x509.RevocationList) (entry pkix.RevokedCertificate, end time.Time, err error) {
	if r.Certificate.isSet() {
		certificate, err := r.Certificate.certificate()
		if err != nil {
			return entry, end, err
		}
		entry.SerialNumber, end = certificate.SerialNumber, certificate.NotAfter
	} else if entry.SerialNumber, err = parseSerial(r.Serial); err != nil {
		return entry, end, err
	}
	since := time.Now().UTC()
	if before := findEntry(earlier, entry.SerialNumber); before != nil {
		since = before.RevocationTime
	}
	given := r.Extensions.Copy()
	if r.Reason != "" {
		given.Set("CRLReason", r.Reason)
	}
	faults := make([]error, 3)
	end, faults[0] = parseTime("not_after", r.NotAfter, end)
	entry.RevocationTime, faults[1] = parseTime("revocation_date", r.Date, since)
	entry.Extensions, faults[2] = extensionsIn(asn.InCRLEntry, given, asn.Parties{})
	return entry, end, errors.Join(faults...)
}

func findEntry(list *x509.RevocationList, serial *big.Int) *x509.RevocationListEntry {
	for i, entry := range list.RevokedCertificateEntries {
		if entry.SerialNumber.Cmp(serial) == 0 {
			return &list.RevokedCertificateEntries[i]
		}
	}
	return nil
}

func (a listArgs) entries(earlier *x509.RevocationList) (entries []pkix.RevokedCertificate, err error) {
	for _, given := range a.Revoked {
		var r revocation
		if err := bind.Arguments(&r, nil, given); err != nil {
			return nil, fmt.Errorf("in 'revoked': %w", err)
		}
		entry, end, err := r.entry(earlier)
		if err != nil {
			return nil, fmt.Errorf("in 'revoked': %w", err)
		}
		if a.IncludeExpired || end.IsZero() || end.After(time.Now()) {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// unsignedList is RFC 5280's TBSCertList. The library's own adds extensions that nobody asked for.
type unsignedList struct {
	Version                int
	Algorithm              pkix.AlgorithmIdentifier
	Issuer                 asn1.RawValue
	ThisUpdate, NextUpdate time.Time
	Entries                []pkix.RevokedCertificate `asn1:"optional"`
	Extensions             []pkix.Extension          `asn1:"tag:0,optional,explicit"`
}

// sign makes the list that follows an earlier one, which may be empty. An automatic number goes up by step.
func (a listArgs) sign(earlier *x509.RevocationList, step int64) (*x509.RevocationList, error) {
	key, issuer, err := a.load()
	if err == nil && issuer == nil {
		err = errors.New("a revocation list needs a signing_cert")
	}
	if err != nil {
		return nil, err
	}
	algorithm, err := a.algorithm(key.Public())
	if err != nil {
		return nil, err
	}
	given := a.Extensions.Copy()
	if given.Get("cRLNumber") == "auto" {
		number := big.NewInt(step)
		if earlier.Number != nil {
			number.Add(number, earlier.Number)
		}
		given.Set("cRLNumber", number.String())
	}
	scheme := schemeOf(algorithm)
	list := unsignedList{Version: 1, Algorithm: scheme.identifier(), ThisUpdate: inDays(0)}
	list.Issuer.FullBytes, list.NextUpdate = issuer.RawSubject, inDays(a.DaysValid)
	if list.Entries, err = a.entries(earlier); err != nil {
		return nil, err
	}
	if list.Extensions, err = extensionsIn(asn.InCRL, given, asn.Parties{Issuer: issuer}); err != nil {
		return nil, err
	}
	content, err := asn1.Marshal(list)
	if err != nil {
		return nil, err
	}
	signature, err := crypto.SignMessage(key, rand.Reader, content, scheme.hash)
	if err != nil {
		return nil, err
	}
	bits := asn1.BitString{Bytes: signature, BitLength: 8 * len(signature)}
	der, err := asn1.Marshal([]any{asn1.RawValue{FullBytes: content}, list.Algorithm, bits})
	if err != nil {
		return nil, err
	}
	return x509.ParseRevocationList(der)
}

func (a listArgs) create(earlier *x509.RevocationList) (encoded, error) {
	list, err := a.sign(earlier, 1)
	if err != nil {
		return encoded{}, err
	}
	return encodeAs(a.Encoding, "X509 CRL", list.Raw)
}

func createCRL(ctx context.Context, env *function.Env, a struct {
	listArgs
	delivery
}) (value.Value, error) {
	made, err := a.create(&x509.RevocationList{})
	if err != nil {
		return nil, err
	}
	return a.deliver(ctx, env, "CRL", made)
}

func compareLists(present, wanted *x509.RevocationList, changes *value.Dict) {
	compareName("issuer_name", present.RawIssuer, wanted.RawIssuer, changes)
	added, changed, removed := value.NewList(), value.NewList(), value.NewList()
	for _, entry := range wanted.RevokedCertificateEntries {
		before := findEntry(present, entry.SerialNumber)
		switch {
		case before == nil:
			added.Append(asn.Hex(entry.SerialNumber.Bytes()))
		case asn.Differences(before.Extensions, entry.Extensions) != nil,
			!before.RevocationTime.Equal(entry.RevocationTime):
			changed.Append(asn.Hex(entry.SerialNumber.Bytes()))
		}
	}
	for _, entry := range present.RevokedCertificateEntries {
		if findEntry(wanted, entry.SerialNumber) == nil {
			removed.Append(asn.Hex(entry.SerialNumber.Bytes()))
		}
	}
	if len(added.Items)+len(changed.Items)+len(removed.Items) > 0 {
		changes.Set("revocations", value.NewDict("added", added, "changed", changed, "removed", removed))
	}
	if extensions := asn.Differences(present.Extensions, wanted.Extensions); extensions != nil {
		changes.Set("extensions", extensions)
	}
}

func planCRL(ctx context.Context, env *function.Env, a struct {
	managedFile
	renewal
	listArgs
}) (function.Plan, error) {
	earlier := &x509.RevocationList{}
	inspect := func(file material, changes *value.Dict) error {
		present, encoding, _ := file.revocationList()
		if present == nil {
			changes.Set("replaced", string(a.Name))
			return nil
		}
		earlier = present
		wanted, err := a.sign(present, 0)
		if err != nil {
			return err
		}
		a.compare(present.SignatureAlgorithm, changes)
		if encoding != a.Encoding {
			changes.Set("encoding", a.Encoding)
		}
		if a.due(present.NextUpdate, a.DaysValid, 30) {
			changes.Set("expiration", true)
		}
		key, err := a.SigningCert.publicKey("")
		if !signedBy(key, present.SignatureAlgorithm, present.RawTBSRevocationList, present.Signature) {
			changes.Set("public_key", true)
		}
		compareLists(present, wanted, changes)
		return err
	}
	remake := func(context.Context) (encoded, error) { return a.create(earlier) }
	return a.plan(ctx, env, "certificate revocation list", inspect, remake)
}
