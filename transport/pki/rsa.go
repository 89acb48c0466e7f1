package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"salt/state/store"
)

// The sizes of RSA key that are taken. The cost of a stranger's signature grows with its size.
const (
	fewestRSABits = 2048
	mostRSABits   = 8192
)

// RSAKey is the public key of a Python master or minion, in DER. The zero value is no key.
type RSAKey string

// RSAKeyOf returns the public half of a pair.
func RSAKeyOf(private *rsa.PrivateKey) RSAKey {
	der, _ := x509.MarshalPKIXPublicKey(&private.PublicKey) // cannot fail for this type
	return RSAKey(der)
}

// ParseRSAKey reads a public key as Salt stores it.
func ParseRSAKey(text []byte) (RSAKey, error) {
	block, _ := pem.Decode(text)
	if block == nil {
		return "", errors.New("not a PEM public key")
	}
	if _, err := RSAKey(block.Bytes).Parse(); err != nil {
		return "", err
	}
	return RSAKey(block.Bytes), nil
}

// Parse returns the key for use.
func (k RSAKey) Parse() (*rsa.PublicKey, error) {
	parsed, _ := x509.ParsePKIXPublicKey([]byte(k))
	key, ok := parsed.(*rsa.PublicKey)
	if !ok || key.N.BitLen() < fewestRSABits || key.N.BitLen() > mostRSABits {
		return nil, fmt.Errorf("not an RSA key of %d to %d bits", fewestRSABits, mostRSABits)
	}
	return key, nil
}

// PEM is the key as it is stored and shown.
func (k RSAKey) PEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: []byte(k)}))
}

// Fingerprint is the one that Salt shows.
func (k RSAKey) Fingerprint() string { return fingerprint(k.PEM()) }

// EitherKey is a public key of either kind.
type EitherKey interface {
	PEM() string
	Fingerprint() string
}

// Either picks the key that stands for an id which may have both kinds.
func Either(key PublicKey, rsa RSAKey) EitherKey {
	if key == (PublicKey{}) && rsa != "" {
		return rsa
	}
	return key
}

// ErrNoRSA reports a folder that holds no key of Python Salt's.
var ErrNoRSA = errors.New("there is no RSA key")

// LoadRSA reads Python Salt's private key in folder/name.pem.
func LoadRSA(folder, name string) (*rsa.PrivateKey, error) {
	path := filepath.Join(folder, name+".pem")
	if !holdsRSA(path) {
		return nil, ErrNoRSA
	}
	text, err := store.ReadSecret(path)
	if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(text); block != nil {
		if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
			return key, nil
		}
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(*rsa.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, fmt.Errorf("%s is not a plain RSA private key; if it has a passphrase, remove that with openssl rsa", path)
}

func holdsRSA(path string) bool {
	const longestEd25519 = 128
	text, _ := os.ReadFile(path)
	block, _ := pem.Decode(text)
	return block != nil && len(block.Bytes) > longestEd25519
}

// CreateRSA writes a new pair as Python Salt would. The caller must be the folder's only writer.
func CreateRSA(folder, name string) (*rsa.PrivateKey, error) {
	key, err := rsa.GenerateKey(rand.Reader, fewestRSABits)
	if err != nil {
		return nil, err
	}
	if err := store.OwnDir(folder, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(folder, name)
	if err := store.WriteFile(path+".pub", []byte(RSAKeyOf(key).PEM()), 0o644); err != nil {
		return nil, err
	}
	private := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	return key, store.WriteFile(path+".pem", private, 0o400)
}

// voucher is an RSA key's word that an Ed25519 key speaks for it. It travels in the
// certificate, where a peer that does not know it passes it over.
type voucher struct{ Key, Signature []byte }

// voucherID is of the arc that X.660 leaves for examples, since these certificates never leave the link.
func voucherID() asn1.ObjectIdentifier { return asn1.ObjectIdentifier{2, 999, 4506, 1} }

// statement is signed with PSS, which Salt's protocol never uses, so no signature of Salt's can pass for a voucher.
func statement(key PublicKey) []byte {
	sum := sha256.Sum256(append([]byte("salt: this Ed25519 key speaks for me\x00"), key[:]...))
	return sum[:]
}

// VouchedBy returns the identity with a certificate that carries the word of an RSA key.
func (i *Identity) VouchedBy(key *rsa.PrivateKey) (*Identity, error) {
	signature, err := rsa.SignPSS(rand.Reader, key, crypto.SHA256, statement(i.Public()), nil)
	if err != nil {
		return nil, err
	}
	encoded, err := asn1.Marshal(voucher{[]byte(RSAKeyOf(key)), signature})
	return i.WithVoucher(encoded), err
}

// Voucher is the word that VouchedBy added, if any, for lending with the identity.
func (i *Identity) Voucher() []byte { return i.voucher }

// WithVoucher takes back what Voucher returned.
func (i *Identity) WithVoucher(encoded []byte) *Identity {
	return &Identity{private: i.private, voucher: encoded}
}

// VoucherOf returns the RSA key that vouches for the certificate's own, if one truly does.
func VoucherOf(certificate *x509.Certificate) RSAKey {
	for _, extension := range certificate.Extensions {
		if !extension.Id.Equal(voucherID()) {
			continue
		}
		var word voucher
		_, malformed := asn1.Unmarshal(extension.Value, &word)
		own, notOurs := KeyOf(certificate)
		key, err := RSAKey(word.Key).Parse()
		if errors.Join(malformed, notOurs, err) != nil {
			return ""
		}
		if rsa.VerifyPSS(key, crypto.SHA256, statement(own), word.Signature, nil) == nil {
			return RSAKey(word.Key)
		}
	}
	return ""
}
