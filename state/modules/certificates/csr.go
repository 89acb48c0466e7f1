package certificates

import (
	"context"
	"crypto/rand"
	"crypto/x509"

	"salt/state/function"
	"salt/state/modules/certificates/internal/asn"
	"salt/state/value"
)

type requestArgs struct {
	givenKey
	Passphrase string `arg:"private_key_passphrase" doc:"Its passphrase."`
	digest
	Encoding string `arg:"encoding,keyword" default:"pem" doc:"pem or der."`
	subject
}

func (a requestArgs) sign() (*x509.CertificateRequest, error) {
	key, err := a.Key.privateKey(a.Passphrase)
	if err != nil {
		return nil, err
	}
	info, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return nil, err
	}
	draft := &x509.CertificateRequest{}
	if draft.RawSubject, err = a.name(); err != nil {
		return nil, err
	}
	if draft.SignatureAlgorithm, err = a.algorithm(key.Public()); err != nil {
		return nil, err
	}
	parties := asn.Parties{SubjectKey: info}
	if draft.ExtraExtensions, err = asn.Extensions(asn.InRequest, givenArguments(a.subject), parties, nil); err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, draft, key.Signer)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificateRequest(der)
}

func (a requestArgs) create(context.Context) (encoded, error) {
	request, err := a.sign()
	if err != nil {
		return encoded{}, err
	}
	return encodeAs(a.Encoding, "CERTIFICATE REQUEST", request.Raw)
}

func createCSR(ctx context.Context, env *function.Env, a struct {
	requestArgs
	delivery
}) (value.Value, error) {
	made, err := a.create(ctx)
	if err != nil {
		return nil, err
	}
	return a.deliver(ctx, env, "CSR", made)
}

func planCSR(ctx context.Context, env *function.Env, a struct {
	managedFile
	requestArgs
}) (function.Plan, error) {
	inspect := func(file material, changes *value.Dict) error {
		wanted, err := a.sign()
		if err != nil {
			return err
		}
		present, encoding, _ := file.request()
		if present == nil {
			changes.Set("replaced", string(a.Name))
			return nil
		}
		a.compare(present.SignatureAlgorithm, changes)
		if encoding != a.Encoding {
			changes.Set("encoding", a.Encoding)
		}
		if !sameKey(wanted.PublicKey, present.PublicKey) {
			changes.Set("private_key", true)
		}
		compareName("subject_name", present.RawSubject, wanted.RawSubject, changes)
		if extensions := asn.Differences(present.Extensions, wanted.Extensions); extensions != nil {
			changes.Set("extensions", extensions)
		}
		return nil
	}
	return a.plan(ctx, env, "certificate signing request", inspect, a.create)
}
