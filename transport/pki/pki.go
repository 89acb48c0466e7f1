// Package pki holds Ed25519 identities. A private key is created once, readable
// by its owner alone, and never leaves an Identity. Python Salt's RSA keys are
// never overwritten, and may vouch for ours.
package pki

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"time"

	"salt/state/store"
)

// PublicKey identifies a master or a minion. The zero value is no key.
type PublicKey [ed25519.PublicKeySize]byte

// PEM is the key as it is stored and shown.
func (k PublicKey) PEM() string {
	der, _ := x509.MarshalPKIXPublicKey(ed25519.PublicKey(k[:])) // cannot fail for this type
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}

// Fingerprint is Salt's: the SHA-256 of the lines between the PEM markers.
func (k PublicKey) Fingerprint() string { return fingerprint(k.PEM()) }

func fingerprint(text string) string {
	lines := strings.SplitAfter(text, "\n")
	sum := sha256.Sum256([]byte(strings.Join(lines[1:len(lines)-2], "")))
	return strings.ReplaceAll(fmt.Sprintf("% x", sum), " ", ":")
}

// ParsePublicKey reads what PEM wrote.
func ParsePublicKey(text []byte) (PublicKey, error) {
	block, _ := pem.Decode(text)
	if block == nil {
		return PublicKey{}, errors.New("not a PEM public key")
	}
	parsed, err := x509.ParsePKIXPublicKey(block.Bytes)
	if err != nil {
		return PublicKey{}, err
	}
	return publicKey(parsed)
}

// KeyOf returns the key in a peer's certificate; the rest of it means nothing to us.
func KeyOf(certificate *x509.Certificate) (PublicKey, error) { return publicKey(certificate.PublicKey) }

func publicKey(parsed any) (PublicKey, error) {
	key, ok := parsed.(ed25519.PublicKey)
	if !ok {
		return PublicKey{}, errors.New("not an Ed25519 key")
	}
	return PublicKey(key), nil
}

// Identity is a key pair.
type Identity struct {
	private ed25519.PrivateKey
	voucher []byte
}

// Generate makes a new identity.
func Generate() *Identity {
	_, private, _ := ed25519.GenerateKey(nil) // the system's randomness does not fail
	return &Identity{private: private}
}

// Public returns the public half.
func (i *Identity) Public() PublicKey { return PublicKey(i.private.Public().(ed25519.PublicKey)) }

// PrivatePEM is the private key as it is stored.
func (i *Identity) PrivatePEM() string {
	der, _ := x509.MarshalPKCS8PrivateKey(i.private) // cannot fail for this type
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// Derive returns a 32-byte secret that only this identity can make, one for each purpose.
func (i *Identity) Derive(purpose string) []byte {
	secret, _ := hkdf.Key(sha256.New, i.private.Seed(), nil, purpose, 32) // fails only for far longer keys
	return secret
}

// Certificate wraps the key for TLS.
func (i *Identity) Certificate() (tls.Certificate, error) {
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}
	if len(i.voucher) > 0 {
		template.ExtraExtensions = []pkix.Extension{{Id: voucherID(), Value: i.voucher}}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, i.private.Public(), i.private)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: i.private}, err
}

// Folder returns where the keys of name ("master" or "minion") live: pkiDir, or
// its subfolder "ed25519" if pkiDir holds Python Salt's, which so stay usable.
func Folder(pkiDir, name string) string {
	beside := filepath.Join(pkiDir, "ed25519")
	if _, err := os.Stat(filepath.Join(beside, name+".pem")); err == nil || holdsRSA(filepath.Join(pkiDir, name+".pem")) {
		return beside
	}
	return pkiDir
}

// Load returns the identity in folder/name.pem, creating it and name.pub if there is none.
func Load(folder, name string) (*Identity, error) {
	if err := store.OwnDir(folder, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(folder, name+".pem")
	text, err := store.ReadSecret(path)
	if errors.Is(err, fs.ErrNotExist) {
		return create(folder, name)
	}
	if err != nil {
		return nil, err
	}
	identity, ok := ParseIdentity(text)
	if !ok {
		return nil, fmt.Errorf("%s is not an Ed25519 private key; restore it, or remove it to get a new identity", path)
	}
	return identity, nil
}

// ParseIdentity reads what PrivatePEM wrote.
func ParseIdentity(text []byte) (*Identity, bool) {
	block, _ := pem.Decode(text)
	if block == nil {
		return nil, false
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
	private, ok := parsed.(ed25519.PrivateKey)
	return &Identity{private: private}, ok
}

// create takes a lock, so that a daemon and a salt-call that start together end with one key.
func create(folder, name string) (*Identity, error) {
	lock, err := store.TryLock(filepath.Join(folder, ".lock"))
	if errors.Is(err, store.ErrLocked) {
		time.Sleep(10 * time.Millisecond)
		return Load(folder, name)
	}
	if err != nil {
		return nil, err
	}
	defer lock.Unlock()
	path := filepath.Join(folder, name)
	if _, err := os.Stat(path + ".pem"); err == nil {
		return Load(folder, name)
	}
	identity := Generate()
	return identity, identity.Save(path)
}

// Save writes path.pub and path.pem.
func (i *Identity) Save(path string) error {
	if err := store.WriteFile(path+".pub", []byte(i.Public().PEM()), 0o644); err != nil {
		return err
	}
	return store.WriteFile(path+".pem", []byte(i.PrivatePEM()), 0o400)
}
