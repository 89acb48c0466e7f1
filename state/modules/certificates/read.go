package certificates

import (
	"context"
	"crypto"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"

	"salt/state/function"
	"salt/state/modules/certificates/internal/asn"
	"salt/state/value"
)

// scheme is a way of signing, under OpenSSL's name for it.
type scheme struct {
	name string
	oid  asn1.ObjectIdentifier
	hash crypto.Hash
}

func schemeOf(algorithm x509.SignatureAlgorithm) scheme {
	rsa := func(n int) asn1.ObjectIdentifier { return []int{1, 2, 840, 113549, 1, 1, n} }
	ec := func(n ...int) asn1.ObjectIdentifier { return append([]int{1, 2, 840, 10045, 4}, n...) }
	found, known := map[x509.SignatureAlgorithm]scheme{
		x509.SHA1WithRSA:     {"sha1WithRSAEncryption", rsa(5), crypto.SHA1},
		x509.SHA256WithRSA:   {"sha256WithRSAEncryption", rsa(11), crypto.SHA256},
		x509.SHA384WithRSA:   {"sha384WithRSAEncryption", rsa(12), crypto.SHA384},
		x509.SHA512WithRSA:   {"sha512WithRSAEncryption", rsa(13), crypto.SHA512},
		x509.ECDSAWithSHA1:   {"ecdsa-with-SHA1", ec(1), crypto.SHA1},
		x509.ECDSAWithSHA256: {"ecdsa-with-SHA256", ec(3, 2), crypto.SHA256},
		x509.ECDSAWithSHA384: {"ecdsa-with-SHA384", ec(3, 3), crypto.SHA384},
		x509.ECDSAWithSHA512: {"ecdsa-with-SHA512", ec(3, 4), crypto.SHA512},
		x509.PureEd25519:     {"ed25519", []int{1, 3, 101, 112}, 0},
	}[algorithm]
	if !known {
		found.name = algorithm.String()
	}
	return found
}

func (s scheme) identifier() pkix.AlgorithmIdentifier {
	if slices.Contains(s.oid, 113549) { // RSA's have a parameter, which is null
		return pkix.AlgorithmIdentifier{Algorithm: s.oid, Parameters: asn1.NullRawValue}
	}
	return pkix.AlgorithmIdentifier{Algorithm: s.oid}
}

func describeName(role string, der []byte) *value.Dict {
	sum := sha1.Sum(der)
	slices.Reverse(sum[:4])
	return value.NewDict(role, asn.NameParts(der), role+"_hash", asn.Hex(sum[:4]), role+"_str", asn.NameText(der))
}

func describeCertificate(m material) (value.Value, error) {
	c, err := m.certificate()
	if err != nil {
		return nil, err
	}
	algo, size := kindOf(c.PublicKey)
	short, long, old := sha1.Sum(c.Raw), sha256.Sum256(c.Raw), md5.Sum(c.Raw)
	described := value.NewDict("version", c.Version, "key_size", size, "key_type", algo,
		"serial_number", asn.Hex(c.SerialNumber.Bytes()),
		"fingerprints", value.NewDict("sha1", asn.Hex(short[:]), "sha256", asn.Hex(long[:]), "md5", asn.Hex(old[:])))
	described.Update(describeName("subject", c.RawSubject))
	described.Update(describeName("issuer", c.RawIssuer))
	described.Update(value.NewDict(
		"not_before", c.NotBefore.Format(asn.TimeFormat), "not_after", c.NotAfter.Format(asn.TimeFormat),
		"public_key", string(toPEM("PUBLIC KEY", c.RawSubjectPublicKeyInfo)),
		"extensions", asn.Describe(c.Extensions), "signature_algorithm", schemeOf(c.SignatureAlgorithm).name))
	return described, nil
}

func readCertificate(_ context.Context, _ *function.Env, a givenCertificate) (value.Value, error) {
	return describeCertificate(a.Certificate)
}

func readCertificates(_ context.Context, _ *function.Env, g glob) (*value.Dict, error) {
	return g.each(describeCertificate)
}

func readCSR(_ context.Context, _ *function.Env, a struct {
	CSR material `arg:"csr,required" doc:"The request, or its file."`
}) (*value.Dict, error) {
	request, _, err := a.CSR.request()
	if err != nil {
		return nil, err
	}
	algo, size := kindOf(request.PublicKey)
	described := value.NewDict("key_size", size, "key_type", algo)
	described.Update(describeName("subject", request.RawSubject))
	described.Set("public_key_hash", asn.Hex(asn.KeyID(request.RawSubjectPublicKeyInfo)))
	described.Set("extensions", asn.Describe(request.Extensions))
	return described, nil
}

type givenList struct {
	CRL material `arg:"crl,required" doc:"The revocation list, or its file."`
}

func readCRL(_ context.Context, _ *function.Env, a givenList) (*value.Dict, error) {
	list, _, err := a.CRL.revocationList()
	if err != nil {
		return nil, err
	}
	revoked := value.NewDict()
	for _, entry := range list.RevokedCertificateEntries {
		revoked.Set(fmt.Sprintf("%X", entry.SerialNumber.Bytes()), value.NewDict(
			"revocation_date", entry.RevocationTime.Format(asn.TimeFormat),
			"extensions", asn.Describe(entry.Extensions)))
	}
	return value.NewDict("issuer", asn.NameParts(list.RawIssuer),
		"last_update", list.ThisUpdate.Format(asn.TimeFormat), "next_update", list.NextUpdate.Format(asn.TimeFormat),
		"revoked_certificates", revoked, "extensions", asn.Describe(list.Extensions),
		"signature_algorithm", schemeOf(list.SignatureAlgorithm).name), nil
}

type horizon struct {
	givenCertificate
	Days int `arg:"days" doc:"How many days to look ahead."`
}

// report puts under key whether the certificate ends by then.
func (h horizon) report(key string) (*value.Dict, error) {
	c, err := h.Certificate.certificate()
	if err != nil {
		return value.NewDict(), err
	}
	report := value.NewDict(key, !c.NotAfter.After(inDays(h.Days)))
	if path := h.Certificate.path(); path != "" {
		report.Set("path", path)
	}
	if c.Subject.CommonName != "" {
		report.Set("cn", c.Subject.CommonName)
	}
	return report, nil
}

func expires(_ context.Context, _ *function.Env, h horizon) (value.Value, error) {
	report, err := h.report("expires")
	return report.Get("expires"), err
}

func expired(_ context.Context, _ *function.Env, a givenCertificate) (*value.Dict, error) {
	return horizon{givenCertificate: a}.report("expired")
}

func willExpire(_ context.Context, _ *function.Env, h horizon) (*value.Dict, error) {
	report, err := h.report("will_expire")
	report.Set("check_days", h.Days)
	return report, err
}

func verifySignature(_ context.Context, _ *function.Env, a struct {
	givenCertificate
	Signer     material `arg:"signing_pub_key" doc:"A key or a certificate; the default is the certificate itself."`
	Passphrase string   `arg:"signing_pub_key_passphrase" doc:"The key's passphrase."`
}) (bool, error) {
	c, err := a.Certificate.certificate()
	if err != nil {
		return false, err
	}
	key := c.PublicKey
	if a.Signer.isSet() {
		key, err = a.Signer.publicKey(a.Passphrase)
	}
	return signedBy(key, c.SignatureAlgorithm, c.RawTBSCertificate, c.Signature), err
}

func verifyCRL(_ context.Context, _ *function.Env, a struct {
	givenList
	Signer material `arg:"cert,required" doc:"A certificate or a key."`
}) (bool, error) {
	list, _, err := a.CRL.revocationList()
	if err != nil {
		return false, err
	}
	key, err := a.Signer.publicKey("")
	return signedBy(key, list.SignatureAlgorithm, list.RawTBSRevocationList, list.Signature), err
}
