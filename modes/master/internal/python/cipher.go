package python

import (
	"bytes"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	_ "crypto/sha1" // Salt's default for padding and signatures
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"math/big"
	"slices"
	"time"

	"salt/state/value"
)

const (
	// marker begins every plain text.
	marker     = "pickle::"
	aesKeySize = 24
	nonceSize  = 32
)

// secret is a key of Salt's cipher: AES-192 in CBC mode, then HMAC-SHA256.
type secret struct {
	// text is the key as a minion is given it.
	text   string
	block  cipher.Block
	macKey []byte
	made   time.Time
}

func newSecret() *secret {
	key := make([]byte, aesKeySize+sha256.Size)
	_, _ = rand.Read(key) // never fails
	return secretOf(key)
}

func secretOf(key []byte) *secret {
	block, _ := aes.NewCipher(key[:aesKeySize]) // the size is valid
	return &secret{text: base64.StdEncoding.EncodeToString(key), block: block, macKey: key[aesKeySize:], made: time.Now()}
}

func (s *secret) mac(data []byte) []byte {
	sum := hmac.New(sha256.New, s.macKey)
	sum.Write(data)
	return sum.Sum(nil)
}

// seal encrypts a payload. An answer has the nonce of its request.
func (s *secret) seal(nonce string, payload []byte) []byte {
	padding := aes.BlockSize - (len(marker)+len(nonce)+len(payload))%aes.BlockSize
	tail := bytes.Repeat([]byte{byte(padding)}, padding)
	sealed := slices.Concat(make([]byte, aes.BlockSize), []byte(marker+nonce), payload, tail)
	start, body := sealed[:aes.BlockSize], sealed[aes.BlockSize:]
	_, _ = rand.Read(start) // never fails
	cipher.NewCBCEncrypter(s.block, start).CryptBlocks(body, body)
	return append(sealed, s.mac(sealed)...)
}

func isSealed(data []byte) bool {
	return len(data) >= 2*aes.BlockSize+sha256.Size && len(data)%aes.BlockSize == 0
}

// mayOpen tells from one block whether this is the key of a message, so that a whole fleet's keys can be tried.
func (s *secret) mayOpen(sealed []byte, scratch *[aes.BlockSize]byte) bool {
	s.block.Decrypt(scratch[:], sealed[aes.BlockSize:])
	subtle.XORBytes(scratch[:], scratch[:], sealed[:aes.BlockSize])
	return subtle.ConstantTimeCompare(scratch[:len(marker)], []byte(marker)) == 1
}

// open checks a message, and decrypts it in place.
func (s *secret) open(sealed []byte) (payload []byte, ok bool) {
	end := len(sealed) - sha256.Size
	if !isSealed(sealed) || !hmac.Equal(s.mac(sealed[:end]), sealed[end:]) {
		return nil, false
	}
	body := sealed[aes.BlockSize:end]
	cipher.NewCBCDecrypter(s.block, sealed[:aes.BlockSize]).CryptBlocks(body, body)
	padding := int(body[len(body)-1])
	if padding > aes.BlockSize {
		return nil, false
	}
	return bytes.CutPrefix(body[:len(body)-padding], []byte(marker))
}

// algorithms are the hashes that a minion wants for RSA. One that we do not have is 0.
type algorithms struct{ encryption, signing crypto.Hash }

// algorithmsOf reads a minion's wish. Those before 3006.9 state none.
func algorithmsOf(fields *value.Dict) algorithms {
	hash := func(field, padding string) crypto.Hash {
		known := map[string]crypto.Hash{"": crypto.SHA1, padding + "-SHA1": crypto.SHA1, padding + "-SHA224": crypto.SHA224}
		return known[fields.Text(field)]
	}
	return algorithms{hash("enc_algo", "OAEP"), hash("sig_algo", "PKCS1v15")}
}

func (a algorithms) encrypt(to *rsa.PublicKey, text string) (value.Bytes, error) {
	sealed, err := rsa.EncryptOAEP(a.encryption.New(), rand.Reader, to, []byte(text), nil)
	return value.Bytes(sealed), err
}

func (a algorithms) sign(key *rsa.PrivateKey, data []byte) (value.Bytes, error) {
	digest := a.signing.New()
	digest.Write(data)
	signature, err := rsa.SignPKCS1v15(nil, key, a.signing, digest.Sum(nil))
	return value.Bytes(signature), err
}

// signX931 signs short data with the padding of ANSI X9.31, which Go does not have.
// The input is blinded, because math/big does not take constant time.
func signX931(key *rsa.PrivateKey, data []byte) (value.Bytes, error) {
	padded := slices.Concat([]byte{0x6b}, bytes.Repeat([]byte{0xbb}, key.Size()-len(data)-3), []byte{0xba}, data, []byte{0xcc})
	blind, err := rand.Int(rand.Reader, key.N)
	if err != nil {
		return "", err
	}
	unblind := new(big.Int).ModInverse(blind, key.N)
	if unblind == nil {
		return "", rsa.ErrDecryption
	}
	n := new(big.Int).Exp(blind, big.NewInt(int64(key.E)), key.N)
	n.Mul(n, new(big.Int).SetBytes(padded)).Mod(n, key.N)
	n.Exp(n, key.D, key.N)
	n.Mul(n, unblind).Mod(n, key.N)
	if mirrored := new(big.Int).Sub(key.N, n); mirrored.Cmp(n) < 0 {
		n = mirrored
	}
	return value.Bytes(n.FillBytes(make([]byte, key.Size()))), nil
}
