package certificates

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"time"

	"salt/state/modules/certificates/internal/asn"
	"salt/state/value"
)

// subject is what a certificate or a request says of its holder.
type subject struct {
	Subject value.Value `arg:"subject,keyword" doc:"The whole name: RFC 4514 text, a list of its parts, or a dict."`
	C       value.Value `arg:"C,keyword,alias=countryName" doc:"The country."`
	ST      value.Value `arg:"ST,keyword,alias=stateOrProvinceName" doc:"The state."`
	L       value.Value `arg:"L,keyword,alias=localityName" doc:"The town."`
	Street  value.Value `arg:"STREET,keyword" doc:"The street."`
	O       value.Value `arg:"O,keyword,alias=organizationName" doc:"The organisation."`
	OU      value.Value `arg:"OU,keyword,alias=organizationUnitName" doc:"Its unit."`
	CN      value.Value `arg:"CN,keyword,alias=commonName" doc:"The common name."`
	Mail    value.Value `arg:"MAIL,keyword,alias=Email,alias=emailAddress" doc:"An email address."`
	SN      value.Value `arg:"SN,keyword,alias=surname" doc:"A surname."`
	GN      value.Value `arg:"GN,keyword,alias=givenName" doc:"A given name."`
	UID     value.Value `arg:"UID,keyword" doc:"A user id."`
	Number  value.Value `arg:"SERIALNUMBER,keyword,alias=serialNumber" doc:"The holder's serial number."`

	Basic       value.Value `arg:"basicConstraints,keyword" doc:"Such as 'critical, CA:true, pathlen:0'."`
	Usage       value.Value `arg:"keyUsage,keyword" doc:"Such as 'critical, digitalSignature'."`
	Purposes    value.Value `arg:"extendedKeyUsage,keyword" doc:"Such as 'serverAuth, clientAuth'."`
	KeyID       value.Value `arg:"subjectKeyIdentifier,keyword" doc:"The word hash, or hex."`
	Names       value.Value `arg:"subjectAltName,keyword" doc:"Such as ['DNS:example.com', 'IP:192.0.2.1']."`
	Policies    value.Value `arg:"certificatePolicies,keyword" doc:"OIDs, or a dict of OIDs and their qualifiers."`
	Constraints value.Value `arg:"policyConstraints,keyword" doc:"requireExplicitPolicy and inhibitPolicyMapping."`
	InhibitAny  value.Value `arg:"inhibitAnyPolicy,keyword" doc:"A number of certificates."`
	NameLimits  value.Value `arg:"nameConstraints,keyword" doc:"The permitted and the excluded names."`
	NoCheck     value.Value `arg:"noCheck,keyword" doc:"Mark an OCSP responder's certificate."`
	TLSFeature  value.Value `arg:"tlsfeature,keyword" doc:"status_request or status_request_v2."`
}

func (s subject) name() ([]byte, error) {
	if value.Truthy(s.Subject) {
		return asn.Name(s.Subject)
	}
	return asn.Name(givenArguments(s))
}

type digest struct {
	Digest string `arg:"digest,keyword,alias=algorithm" doc:"sha256 (the default), sha384, sha512 or sha1."`
}

func (d digest) hash() string { return strings.ToLower(cmp.Or(d.Digest, "sha256")) }

// algorithm is how a key of this kind signs with the digest.
func (d digest) algorithm(key crypto.PublicKey) (x509.SignatureAlgorithm, error) {
	pair, known := map[string][2]x509.SignatureAlgorithm{
		"sha1":   {x509.SHA1WithRSA, x509.ECDSAWithSHA1},
		"sha256": {x509.SHA256WithRSA, x509.ECDSAWithSHA256},
		"sha384": {x509.SHA384WithRSA, x509.ECDSAWithSHA384},
		"sha512": {x509.SHA512WithRSA, x509.ECDSAWithSHA512},
	}[d.hash()]
	switch algo, _ := kindOf(key); {
	case !known:
		return 0, fmt.Errorf("the digest '%s' is not supported; use sha256, sha384, sha512 or sha1", d.Digest)
	case algo == "rsa":
		return pair[0], nil
	case algo == "ec":
		return pair[1], nil
	}
	return x509.PureEd25519, nil
}

// compare notes a signature that was made with another digest.
func (d digest) compare(present x509.SignatureAlgorithm, changes *value.Dict) {
	if present != x509.PureEd25519 && !strings.Contains(strings.ToLower(present.String()), d.hash()) {
		changes.Set("digest", d.hash())
	}
}

// wish is all that a minion may ask of one that signs for it.
type wish struct {
	subject
	digest
	PublicKey   material    `arg:"public_key,keyword" doc:"The key to certify."`
	CSR         material    `arg:"csr,keyword" doc:"A request, whose key and extensions are used."`
	Serial      value.Value `arg:"serial_number,keyword" doc:"A number, or hex; the default is random."`
	NotBefore   string      `arg:"not_before,keyword" doc:"When it starts, as YYYY-MM-DD HH:MM:SS in UTC."`
	NotAfter    string      `arg:"not_after,keyword" doc:"When it ends, in place of days_valid."`
	DaysValid   *int        `arg:"days_valid,keyword" doc:"How long it lasts; the default is 365."`
	AuthorityID value.Value `arg:"authorityKeyIdentifier,keyword" doc:"Such as 'keyid:always'."`
	IssuerNames value.Value `arg:"issuerAltName,keyword" doc:"Other names of the issuer, or 'issuer:copy'."`
	Access      value.Value `arg:"authorityInfoAccess,keyword" doc:"Such as 'OCSP;URI:http://ocsp.example.com'."`
	CRLs        value.Value `arg:"crlDistributionPoints,keyword" doc:"Such as 'URI:http://example.com/ca.crl'."`
}

// authority is who signs.
type authority struct {
	SigningKey        material `arg:"signing_private_key,keyword" doc:"The key that signs."`
	SigningPassphrase string   `arg:"signing_private_key_passphrase,keyword" doc:"Its passphrase."`
	SigningCert       material `arg:"signing_cert,keyword" doc:"Its certificate; without one, the key signs itself."`
}

// load returns no certificate if none was given.
func (a authority) load() (key crypto.Signer, certificate *x509.Certificate, err error) {
	if !a.SigningKey.isSet() {
		return nil, nil, errors.New("Creating a certificate locally at least requires a signing private key.")
	}
	loaded, err := a.SigningKey.privateKey(a.SigningPassphrase)
	if err == nil && a.SigningCert.isSet() {
		certificate, err = a.SigningCert.certificate()
	}
	if certificate != nil && !sameKey(loaded.Public(), certificate.PublicKey) {
		err = errors.New("Signing private key does not match the certificate's public key")
	}
	return loaded.Signer, certificate, err
}

// order is a certificate to make.
type order struct {
	wish
	authority
	PrivateKey    material `arg:"private_key,keyword" doc:"The private half of the key to certify."`
	KeyPassphrase string   `arg:"private_key_passphrase,keyword" doc:"Its passphrase."`
	CopyPath      string   `arg:"copypath,keyword" doc:"A folder of the signer's that gets a copy."`
	PrependCN     bool     `arg:"prepend_cn,keyword" doc:"Start the copy's name with the common name."`
}

func parseSerial(given value.Value) (*big.Int, error) {
	serial, ok := new(big.Int).SetString(value.Str(given), 10)
	if text, isHex := given.(string); isHex {
		serial, ok = new(big.Int).SetString(strings.ReplaceAll(text, ":", ""), 16)
	}
	if !ok || serial.Sign() <= 0 {
		return nil, fmt.Errorf("serial_number must be a positive number, or hex, not %s", value.Repr(given))
	}
	return serial, nil
}

func parseTime(name, text string, otherwise time.Time) (time.Time, error) {
	if text == "" {
		return otherwise, nil
	}
	parsed, err := time.Parse(asn.TimeFormat, text)
	if err != nil {
		return parsed, fmt.Errorf("%s must be written as YYYY-MM-DD HH:MM:SS, not %s", name, text)
	}
	return parsed, nil
}

func inDays(days int) time.Time { return time.Now().UTC().AddDate(0, 0, days) }

func (w wish) days() int { return *cmp.Or(w.DaysValid, new(365)) }

// holder returns the key to certify, and the request that it came with, if any.
func (o order) holder() (key crypto.PublicKey, request *x509.CertificateRequest, err error) {
	request = &x509.CertificateRequest{}
	if o.CSR.isSet() {
		if request, _, err = o.CSR.request(); err != nil {
			return nil, nil, err
		}
		if err := request.CheckSignature(); err != nil {
			return nil, nil, fmt.Errorf("the signature of the csr is wrong: %w", err)
		}
	}
	switch key = request.PublicKey; {
	case o.PrivateKey.isSet():
		key, err = o.PrivateKey.publicKey(o.KeyPassphrase)
	case o.PublicKey.isSet():
		key, err = o.PublicKey.publicKey("")
	}
	return key, request, err
}

// draft returns the certificate but for its signature. One with no issuer is for the key own.
func (o order) draft(issuer *x509.Certificate, own crypto.Signer) (*x509.Certificate, error) {
	key, request, err := o.holder()
	switch {
	case err != nil:
		return nil, err
	case issuer == nil && key != nil && !sameKey(own.Public(), key):
		return nil, errors.New("a certificate for another key than the signing one needs a signing_cert")
	case issuer == nil:
		key = own.Public()
	case key == nil:
		return nil, errors.New("This certificate is not self-signed (signing_cert is set) " +
			"and thus needs public_key, private_key or csr")
	}
	draft := &x509.Certificate{PublicKey: key}
	faults := make([]error, 6)
	draft.RawSubjectPublicKeyInfo, faults[0] = x509.MarshalPKIXPublicKey(key)
	draft.RawSubject, faults[1] = o.name()
	draft.NotBefore, faults[2] = parseTime("not_before", o.NotBefore, time.Now())
	draft.NotAfter, faults[3] = parseTime("not_after", o.NotAfter, inDays(o.days()))
	parties := asn.Parties{SubjectKey: draft.RawSubjectPublicKeyInfo, Issuer: issuer}
	draft.ExtraExtensions, faults[4] = asn.Extensions(asn.InCertificate, o.mentioned(), parties, request.Extensions)
	if o.Serial != nil {
		draft.SerialNumber, faults[5] = parseSerial(o.Serial)
	}
	draft.RawIssuer = cmp.Or(issuer, draft).RawSubject
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	const serialBits = 159 // RFC 5280 allows 20 bytes, of which the sign takes a bit
	if draft.SerialNumber != nil && draft.SerialNumber.BitLen() > serialBits {
		return nil, fmt.Errorf("serial_number must have at most %d bits", serialBits)
	}
	if draft.NotAfter.Before(draft.NotBefore) {
		return nil, errors.New("the certificate would end before it starts")
	}
	return draft, nil
}

// mentioned has None for an extension that is False, which keeps a request from supplying it.
func (o order) mentioned() *value.Dict {
	given := givenArguments(o.wish)
	for _, name := range given.Keys() {
		if given.Get(name) == false {
			given.Set(name, nil)
		}
	}
	return given
}

func (o order) sign() (*x509.Certificate, error) {
	key, issuer, err := o.load()
	if err != nil {
		return nil, err
	}
	draft, err := o.draft(issuer, key)
	if err != nil {
		return nil, err
	}
	if draft.SignatureAlgorithm, err = o.algorithm(key.Public()); err != nil {
		return nil, err
	}
	// Given the whole issuer, the library would add an authorityKeyIdentifier that nobody asked for.
	parent := &x509.Certificate{RawSubject: draft.RawIssuer}
	der, err := x509.CreateCertificate(rand.Reader, draft, parent, draft.PublicKey, key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}
