package certificates

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"salt/state/function"
	"salt/state/value"
)

var (
	errWrongPassphrase = errors.New("Bad decrypt - is the password correct?")
	errNoPassphrase    = errors.New("Private key is encrypted. Please provide a password.")
	errNoKey           = errors.New("Could not load the private key: it is no RSA, EC or Ed25519 key")
)

// privateKey is a key and how it was stored.
type privateKey struct {
	crypto.Signer
	encoding  string
	encrypted bool
}

func (m material) privateKey(passphrase string) (key privateKey, err error) {
	der, err := m.bytes()
	if err != nil {
		return key, err
	}
	block := &pem.Block{Bytes: der}
	key.encoding = "der"
	for _, entry := range slices.Backward(pemBlocks(der)) {
		if strings.HasSuffix(entry.Type, "PRIVATE KEY") {
			block, key.encoding = entry, "pem"
		}
	}
	var parsed any
	var envelope struct {
		Algorithm asn1.RawValue
		Data      []byte
	}
	_, notEnvelope := asn1.Unmarshal(block.Bytes, &envelope)
	legacy := block.Headers["DEK-Info"] != ""
	key.encrypted = legacy || notEnvelope == nil && envelope.Algorithm.IsCompound
	switch {
	case key.encrypted && passphrase == "":
		return key, errNoPassphrase
	case legacy:
		//nolint:staticcheck // such keys exist, and are only read
		der, _ = x509.DecryptPEMBlock(block, []byte(passphrase))
		parsed = parsePlainKey(der)
	case key.encrypted:
		parsed, _ = pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(passphrase))
	default:
		parsed = parsePlainKey(block.Bytes)
	}
	if parsed == nil && !key.encrypted {
		parsed, _, _, err = pkcs12.DecodeChain(block.Bytes, passphrase)
		key.encoding, key.encrypted = "pkcs12", errors.Is(err, pkcs12.ErrIncorrectPassword)
	}
	var usable bool
	key.Signer, usable = parsed.(crypto.Signer)
	switch {
	case usable:
		return key, nil
	case key.encrypted:
		return key, errWrongPassphrase
	}
	return key, errNoKey
}

// parsePlainKey returns nil for what is no key.
func parsePlainKey(der []byte) any {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		return key
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key
	}
	return nil
}

// publicKey finds one in a key of either kind, a certificate or a request.
func (m material) publicKey(passphrase string) (crypto.PublicKey, error) {
	if _, err := m.bytes(); err != nil {
		return nil, err
	}
	if key, _, err := parseOne(m, "PUBLIC KEY", x509.ParsePKIXPublicKey); err == nil {
		return key, nil
	}
	if chain, _, err := m.chain(passphrase); err == nil {
		return chain[0].PublicKey, nil
	}
	if request, _, err := m.request(); err == nil {
		return request.PublicKey, nil
	}
	key, err := m.privateKey(passphrase)
	if errors.Is(err, errNoKey) {
		return nil, errors.New("Could not load key as certificate, public key, private key or CSR")
	}
	if err != nil {
		return nil, err
	}
	return key.Public(), nil
}

func sameKey(a, b crypto.PublicKey) bool {
	key, ok := a.(interface{ Equal(crypto.PublicKey) bool })
	return ok && key.Equal(b)
}

// kindOf returns a key's algorithm, and its size or None.
func kindOf(key crypto.PublicKey) (algo string, size value.Value) {
	switch key := key.(type) {
	case *rsa.PublicKey:
		return "rsa", key.N.BitLen()
	case *ecdsa.PublicKey:
		return "ec", key.Params().BitSize
	case ed25519.PublicKey:
		return "ed25519", nil
	}
	return "", nil
}

func publicPEM(key crypto.PublicKey) (string, error) {
	der, err := x509.MarshalPKIXPublicKey(key)
	return string(toPEM("PUBLIC KEY", der)), err
}

type keySpec struct {
	Algo       string `arg:"algo" default:"rsa" doc:"rsa, ec or ed25519."`
	Size       int    `arg:"keysize,alias=bits" doc:"2048 (the default), 3072 or 4096; for ec 256, 384 or 521."`
	Passphrase string `arg:"passphrase" doc:"Encrypt the key with this."`
	Encoding   string `arg:"encoding" default:"pem" doc:"pem or der."`
}

// size checks the spec, and returns the size that it means, or None.
func (s keySpec) size() (value.Value, error) {
	sizes, known := map[string][]int{"rsa": {2048, 3072, 4096}, "ec": {256, 384, 521}, "ed25519": nil}[s.Algo]
	switch {
	case !known:
		return nil, fmt.Errorf("the algorithm '%s' is not supported; use rsa, ec or ed25519", s.Algo)
	case s.Encoding == "pkcs12":
		return nil, errors.New("a PKCS #12 file with a key alone is not supported; use pem or der")
	case sizes == nil && s.Size != 0:
		return nil, fmt.Errorf("keysize is an invalid parameter for %s", s.Algo)
	case sizes == nil:
		return nil, checkEncoding(s.Encoding, "der", "pem")
	case s.Size != 0 && !slices.Contains(sizes, s.Size):
		return nil, fmt.Errorf("the keysize for %s must be one of %v, not %d", s.Algo, sizes, s.Size)
	}
	return max(s.Size, sizes[0]), checkEncoding(s.Encoding, "der", "pem")
}

func (s keySpec) generate() (crypto.Signer, error) {
	size, err := s.size()
	if err != nil {
		return nil, err
	}
	switch size {
	case nil:
		_, key, err := ed25519.GenerateKey(rand.Reader)
		return key, err
	case 256:
		return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	case 384:
		return ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	case 521:
		return ecdsa.GenerateKey(elliptic.P521(), rand.Reader)
	}
	return rsa.GenerateKey(rand.Reader, size.(int))
}

func (s keySpec) encode(key crypto.Signer) (encoded, error) {
	kind := "PRIVATE KEY"
	if s.Passphrase != "" {
		kind = "ENCRYPTED " + kind
	}
	derivation := pkcs8.PBKDF2Opts{SaltSize: 16, IterationCount: 100_000, HMACHash: crypto.SHA256}
	options := &pkcs8.Opts{Cipher: pkcs8.AES256CBC, KDFOpts: derivation}
	der, err := pkcs8.MarshalPrivateKey(key, []byte(s.Passphrase), options)
	if err != nil {
		return encoded{}, err
	}
	return encodeAs(s.Encoding, kind, der)
}

func createKey(ctx context.Context, env *function.Env, a struct {
	keySpec
	delivery
}) (value.Value, error) {
	key, err := a.generate()
	if err != nil {
		return nil, err
	}
	made, err := a.encode(key)
	if err != nil {
		return nil, err
	}
	return a.deliver(ctx, env, "Private key", made)
}

type givenKey struct {
	Key material `arg:"private_key,required" doc:"The private key, or its file."`
}

type unlocking struct {
	Passphrase string `arg:"passphrase" doc:"The key's passphrase."`
}

func encodeKey(_ context.Context, _ *function.Env, a struct {
	givenKey
	Encoding   string `arg:"encoding" default:"pem" doc:"pem or der."`
	Passphrase string `arg:"passphrase" doc:"Encrypt the result with this."`
	Current    string `arg:"private_key_passphrase" doc:"The key's present passphrase."`
	returning
}) (value.Value, error) {
	key, err := a.Key.privateKey(a.Current)
	if err != nil {
		return nil, err
	}
	made, err := keySpec{Passphrase: a.Passphrase, Encoding: a.Encoding}.encode(key.Signer)
	return a.show(made), err
}

func getKeySize(_ context.Context, _ *function.Env, a struct {
	givenKey
	unlocking
}) (value.Value, error) {
	key, err := a.Key.privateKey(a.Passphrase)
	if err != nil {
		return nil, err
	}
	_, size := kindOf(key.Public())
	return size, nil
}

func getPublicKey(_ context.Context, _ *function.Env, a struct {
	Key material `arg:"key,required" doc:"A key, a certificate or a request, or its file."`
	unlocking
}) (string, error) {
	key, err := a.Key.publicKey(a.Passphrase)
	if err != nil {
		return "", err
	}
	return publicPEM(key)
}

func verifyKey(_ context.Context, _ *function.Env, a struct {
	givenKey
	Public material `arg:"public_key,required" doc:"A public key, a certificate or a request, or its file."`
	unlocking
}) (bool, error) {
	key, err := a.Key.privateKey(a.Passphrase)
	if err != nil {
		return false, err
	}
	public, err := a.Public.publicKey("")
	return sameKey(key.Public(), public), err
}

func planKey(ctx context.Context, env *function.Env, a struct {
	managedFile
	keySpec
	New       bool `arg:"new" doc:"Make a new key on every run; use it with prereq."`
	Overwrite bool `arg:"overwrite" doc:"Replace a file that cannot be read as a key."`
}) (function.Plan, error) {
	size, err := a.size()
	if err != nil {
		return function.Plan{}, err
	}
	if a.Mode == nil {
		a.Mode = "0400"
	}
	var kept crypto.Signer
	inspect := func(present material, changes *value.Dict) error {
		if a.New {
			changes.Set("replaced", string(a.Name))
			return nil
		}
		key, err := present.privateKey(a.Passphrase)
		if err != nil {
			return a.unreadable(err, a.Overwrite, changes)
		}
		if algo, presentSize := kindOf(key.Public()); algo != a.Algo {
			changes.Set("algo", a.Algo)
		} else if presentSize != size {
			changes.Set("keysize", size)
		} else {
			kept = key.Signer
		}
		if a.Passphrase != "" && !key.encrypted {
			changes.Set("passphrase", true)
		}
		if key.encoding != a.Encoding {
			changes.Set("encoding", a.Encoding)
		}
		return nil
	}
	return a.plan(ctx, env, "private key", inspect, func(context.Context) (made encoded, err error) {
		if kept == nil {
			if kept, err = a.generate(); err != nil {
				return made, err
			}
		}
		return a.encode(kept)
	})
}

// unreadable decides what becomes of a file that did not read as a key.
func (m managedFile) unreadable(err error, overwrite bool, changes *value.Dict) error {
	const mend = ". Pass overwrite: true to force regeneration"
	switch {
	case errors.Is(err, errWrongPassphrase):
		err = errors.New("The provided passphrase cannot decrypt the private key" + mend)
		changes.Set("passphrase", true)
	case errors.Is(err, errNoPassphrase):
		err = errors.New("The existing file is encrypted" + mend + " without passphrase")
		changes.Set("passphrase", true)
	case errors.Is(err, errNoKey):
		const formats = "DER, PEM or embedded in PKCS12"
		err = errors.New("The existing file does not seem to be a private key formatted as " + formats + mend)
		changes.Set("created", string(m.Name))
	default:
		return err
	}
	if overwrite {
		return nil
	}
	return err
}
