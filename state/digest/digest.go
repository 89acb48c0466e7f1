// Package digest hashes, signs and base64-codes text as Salt's filters and modules both do.
// Signatures are compared in constant time.
package digest

import (
	"crypto/hmac"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"strings"
	"unicode/utf8"

	"salt/state/files"
	"salt/state/value"
)

// Hex returns the hash of text, by the algorithm's name in Python's hashlib.
func Hex(algorithm, text string) (string, error) {
	return files.Hash(strings.NewReader(text), algorithm)
}

// HMAC signs text.
func HMAC(algorithm, text, secret string) ([]byte, error) {
	if _, err := files.NewHash(algorithm); err != nil {
		return nil, err
	}
	mac := hmac.New(func() hash.Hash {
		h, _ := files.NewHash(algorithm)
		return h
	}, []byte(secret))
	mac.Write([]byte(text))
	return mac.Sum(nil), nil
}

// Sign returns text's HMAC-SHA256 in hex.
func Sign(text, secret string) string {
	mac, _ := HMAC(files.SHA256, text, secret)
	return hex.EncodeToString(mac)
}

// Verify reports whether signature is text's HMAC-SHA256 in base64.
func Verify(text, secret, signature string) bool {
	mac, _ := HMAC(files.SHA256, text, secret)
	return hmac.Equal([]byte(Encode(string(mac))), []byte(signature))
}

// Encode returns text in base64, on one line.
func Encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// Decode reads base64, passing over characters outside its alphabet as Python does. The result is Bytes unless it is UTF-8.
func Decode(encoded string) (value.Value, error) {
	encoded = strings.Map(func(r rune) rune {
		if r|0x20 >= 'a' && r|0x20 <= 'z' || r >= '0' && r <= '9' || r == '+' || r == '/' {
			return r
		}
		return -1
	}, encoded)
	data, err := base64.RawStdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, errors.New("the text is not base64")
	}
	return TextOrBytes(string(data)), nil
}

// TextOrBytes returns data as a string if it is UTF-8, and as Bytes if not.
func TextOrBytes(data string) value.Value {
	if utf8.ValidString(data) {
		return data
	}
	return value.Bytes(data)
}
