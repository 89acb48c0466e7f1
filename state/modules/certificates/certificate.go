package certificates

import (
	"cmp"
	"context"
	"crypto"
	"crypto/x509"
	"errors"
	"slices"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/certificates/internal/asn"
	"salt/state/value"
)

// packing is how a certificate is stored.
type packing struct {
	Encoding     string      `arg:"encoding" default:"pem" doc:"pem, der, pkcs7_pem, pkcs7_der or pkcs12."`
	Append       []material  `arg:"append_certs" doc:"Certificates to put after it."`
	Passphrase   string      `arg:"pkcs12_passphrase,keyword" doc:"Encrypt a PKCS #12 file with this."`
	Compatible   bool        `arg:"pkcs12_encryption_compat,keyword" doc:"Use the 3DES that old programs need."`
	FriendlyName value.Value `arg:"pkcs12_friendlyname,keyword,unsupported"`
}

func (p packing) check(key material) error {
	if p.Encoding == "der" && len(p.Append) > 0 {
		return errors.New("Cannot encode a certificate chain in DER")
	}
	if p.Encoding == "pkcs12" && !key.isSet() {
		return errors.New("Creating a PKCS12-encoded certificate without embedded private key is unsupported")
	}
	return checkEncoding(p.Encoding, "der", "pem", "pkcs7_der", "pkcs7_pem", "pkcs12")
}

func (p packing) appended() (all []*x509.Certificate, err error) {
	for _, m := range p.Append {
		certificate, err := m.certificate()
		if err != nil {
			return nil, err
		}
		all = append(all, certificate)
	}
	return all, nil
}

func (p packing) pack(certificate *x509.Certificate, key material, passphrase string) (encoded, error) {
	others, err := p.appended()
	if err != nil {
		return encoded{}, err
	}
	packed, ders := encoded{encoding: p.Encoding}, [][]byte{certificate.Raw}
	for _, other := range others {
		ders = append(ders, other.Raw)
	}
	switch p.Encoding {
	case "der":
		packed.data = certificate.Raw
	case "pem":
		for _, der := range ders {
			packed.data = append(packed.data, toPEM("CERTIFICATE", der)...)
		}
	case "pkcs7_der":
		packed.data = asn.Bundle(ders)
	case "pkcs7_pem":
		packed.data = toPEM("PKCS7", asn.Bundle(ders))
	case "pkcs12":
		var loaded privateKey
		if loaded, err = key.privateKey(passphrase); err == nil {
			packed.data, err = p.encoder().Encode(loaded.Signer, certificate, others, p.Passphrase)
		}
	}
	return packed, err
}

func (p packing) encoder() *pkcs12.Encoder {
	switch {
	case p.Passphrase == "":
		return pkcs12.Passwordless
	case p.Compatible:
		return pkcs12.LegacyDES.WithIterations(50_000)
	}
	return pkcs12.Modern2023.WithIterations(50_000)
}

type givenCertificate struct {
	Certificate material `arg:"certificate,required" doc:"The certificate, or its file."`
}

func encodeCertificate(_ context.Context, _ *function.Env, a struct {
	givenCertificate
	packing
	Key           material `arg:"private_key" doc:"Its key, for pkcs12."`
	KeyPassphrase string   `arg:"private_key_passphrase" doc:"The key's passphrase."`
	returning
}) (value.Value, error) {
	certificate, err := a.Certificate.certificate()
	if err := cmp.Or(err, a.check(a.Key)); err != nil {
		return nil, err
	}
	packed, err := a.pack(certificate, a.Key, a.KeyPassphrase)
	return a.show(packed), err
}

type certificateArgs struct {
	signing
	packing
	order
}

func (a certificateArgs) create(ctx context.Context, env *function.Env) (encoded, error) {
	certificate, err := a.issue(ctx, env, a.order)
	if err != nil {
		return encoded{}, err
	}
	return a.pack(certificate, a.PrivateKey, a.KeyPassphrase)
}

func createCertificate(ctx context.Context, env *function.Env, a struct {
	certificateArgs
	delivery
	Overwrite bool `arg:"overwrite,keyword" default:"true" doc:"If False, leave an existing file alone."`
}) (value.Value, error) {
	if !a.Overwrite && localfs.IsFile(a.Path) {
		return "The file at " + a.Path + " exists and overwrite was set to false", nil
	}
	if err := a.check(a.PrivateKey); err != nil {
		return nil, err
	}
	made, err := a.create(ctx, env)
	if err != nil {
		return nil, err
	}
	return a.deliver(ctx, env, "Certificate", made)
}

// renewal says how long before its end something is made anew.
type renewal struct {
	DaysRemaining *int `arg:"days_remaining" doc:"Renew with fewer days left; the default is 90, for a CRL 30."`
}

// due falls back on a third of the lifetime where the default would renew on every run.
func (r renewal) due(end time.Time, lifetime, usual int) bool {
	switch {
	case r.DaysRemaining != nil:
		return end.Before(inDays(*r.DaysRemaining))
	case usual < lifetime:
		return end.Before(inDays(usual))
	}
	return time.Until(end) < time.Duration(lifetime)*24*time.Hour/3
}

func signedBy(key crypto.PublicKey, algorithm x509.SignatureAlgorithm, content, signature []byte) bool {
	return (&x509.Certificate{PublicKey: key}).CheckSignature(algorithm, content, signature) == nil
}

func compareName(key string, present, wanted []byte, changes *value.Dict) {
	if asn.NameText(present) != asn.NameText(wanted) {
		changes.Set(key, asn.NameText(wanted))
	}
}

type certificateState struct {
	managedFile
	renewal
	certificateArgs
}

// expectation is an order under its policy, what that would yield, and the key that would sign it.
type expectation struct {
	order
	yield  *x509.Certificate
	signer crypto.PublicKey
}

func (a certificateArgs) expect(ctx context.Context, env *function.Env) (e expectation, err error) {
	policy, err := a.policy(ctx, env)
	if err != nil {
		return e, err
	}
	if e.order, err = a.under(policy); err != nil {
		return e, err
	}
	var own crypto.Signer
	var issuer *x509.Certificate
	if a.Server == "" {
		own, issuer, err = e.load()
	} else {
		issuer, err = e.SigningCert.certificate()
	}
	if err != nil {
		return e, err
	}
	if e.yield, err = e.draft(issuer, own); err == nil {
		e.signer = cmp.Or(issuer, e.yield).PublicKey
	}
	return e, err
}

// compare notes what calls for a new signature.
func (e expectation) compare(c *x509.Certificate, r renewal, changes *value.Dict) {
	note := func(differs bool, key string, v value.Value) {
		if differs {
			changes.Set(key, v)
		}
	}
	note(e.NotAfter == "" && r.due(c.NotAfter, e.days(), 90), "expiration", true)
	e.digest.compare(c.SignatureAlgorithm, changes)
	note(e.Serial != nil && c.SerialNumber.Cmp(e.yield.SerialNumber) != 0, "serial_number", e.Serial)
	note(e.NotBefore != "" && !c.NotBefore.Equal(e.yield.NotBefore), "not_before", e.NotBefore)
	note(e.NotAfter != "" && !c.NotAfter.Equal(e.yield.NotAfter), "not_after", e.NotAfter)
	note(!sameKey(e.yield.PublicKey, c.PublicKey), "private_key", true)
	note(!signedBy(e.signer, c.SignatureAlgorithm, c.RawTBSCertificate, c.Signature), "signing_private_key", true)
	compareName("subject_name", c.RawSubject, e.yield.RawSubject, changes)
	compareName("issuer_name", c.RawIssuer, e.yield.RawIssuer, changes)
	extensions := asn.Differences(c.Extensions, e.yield.ExtraExtensions)
	note(extensions != nil, "extensions", extensions)
}

func planCertificate(ctx context.Context, env *function.Env, a certificateState) (function.Plan, error) {
	if err := a.check(a.PrivateKey); err != nil {
		return function.Plan{}, err
	}
	if a.Encoding == "pkcs12" && a.Mode == nil && !localfs.Exists(string(a.Name)) { // it holds the key
		a.Mode = "0400"
	}
	var kept *x509.Certificate
	inspect := func(present material, changes *value.Dict) error {
		chain, encoding, unreadable := present.chain(a.Passphrase)
		if errors.Is(unreadable, errWrongPassphrase) {
			changes.Set("pkcs12_passphrase", true)
		} else if unreadable != nil {
			changes.Set("replaced", string(a.Name))
		}
		if chain == nil {
			return nil
		}
		expected, err := a.expect(ctx, env)
		if err != nil {
			return err
		}
		expected.compare(chain[0], a.renewal, changes)
		if changes.Len() == 0 {
			kept = chain[0]
		}
		if encoding != a.Encoding {
			changes.Set("encoding", a.Encoding)
		}
		others, err := a.appended()
		if !slices.EqualFunc(chain[1:], others, (*x509.Certificate).Equal) {
			changes.Set("additional_certs", true)
		}
		return err
	}
	return a.plan(ctx, env, "certificate", inspect, func(ctx context.Context) (encoded, error) {
		if kept != nil {
			return a.pack(kept, a.PrivateKey, a.KeyPassphrase)
		}
		return a.create(ctx, env)
	})
}
