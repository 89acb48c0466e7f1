package postgres

import (
	"context"
	"crypto/hmac"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/secure/precis"
	"golang.org/x/text/unicode/norm"

	"salt/state/value"
)

// hashing is the argument "encrypted". The empty one leaves the choice to the server's password_encryption.
type hashing string

const (
	withMD5   hashing = "md5"
	withSCRAM hashing = "scram-sha-256"

	scramPrefix = "SCRAM-SHA-256$"
)

// Bind implements bind.Binder.
func (h *hashing) Bind(v value.Value) error {
	switch v {
	case nil, false:
		*h = ""
	case true, string(withMD5):
		*h = withMD5
	case string(withSCRAM):
		*h = withSCRAM
	default:
		return fmt.Errorf("must be md5 or scram-sha-256, not %s", value.Repr(v))
	}
	return nil
}

// hashingOf says how a verifier was made, or "" of a text that is none.
func hashingOf(text string) hashing {
	digits, prefixed := strings.CutPrefix(text, "md5")
	switch {
	case prefixed && len(digits) == 2*md5.Size && strings.Trim(digits, "0123456789abcdef") == "":
		return withMD5
	case strings.HasPrefix(text, scramPrefix):
		return withSCRAM
	}
	return ""
}

// verifier returns what the server is to keep for a password, which may be a verifier already.
func (h hashing) verifier(ctx context.Context, s server, role, password string) (string, error) {
	if hashingOf(password) != "" {
		return password, nil
	}
	if h == "" {
		setting, err := s.scalar(ctx, "current_setting('password_encryption')")
		if err != nil {
			return "", err
		}
		h = hashing(setting)
	}
	if h == withSCRAM {
		return scram(password, []byte(rand.Text()[:16]), 4096)
	}
	return md5Verifier(role, password), nil
}

// accepts reports whether a stored verifier is that of the password, and of the kind asked for.
func (h hashing) accepts(stored, role, password string) bool {
	kind := hashingOf(stored)
	switch {
	case hashingOf(password) != "":
		return stored == password
	case kind == "" || h != "" && h != kind:
		return false
	case kind == withMD5:
		return stored == md5Verifier(role, password)
	}
	salt, iterations, sound := scramParameters(stored)
	if !sound {
		return false
	}
	expected, err := scram(password, salt, iterations)
	return err == nil && stored == expected
}

// mostIterations is there because a role may set its own verifier, and must not be able to keep us busy with it.
const mostIterations = 1 << 22

func scramParameters(verifier string) (salt []byte, iterations int, sound bool) {
	parameters, _, _ := strings.Cut(strings.TrimPrefix(verifier, scramPrefix), "$")
	count, encoded, _ := strings.Cut(parameters, ":")
	iterations, _ = strconv.Atoi(count)
	salt, err := base64.StdEncoding.DecodeString(encoded)
	return salt, iterations, err == nil && iterations >= 1 && iterations <= mostIterations
}

func md5Verifier(role, password string) string {
	sum := md5.Sum([]byte(password + role))
	return "md5" + hex.EncodeToString(sum[:])
}

// scram makes the verifier of RFC 5803. Like the server, it takes a password that cannot be normalised as it is.
func scram(password string, salt []byte, iterations int) (string, error) {
	if prepared, err := precis.OpaqueString.String(password); err == nil {
		password = norm.NFKC.String(prepared)
	}
	salted, err := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
	if err != nil {
		return "", err
	}
	key := func(name string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(name))
		return mac.Sum(nil)
	}
	stored, encode := sha256.Sum256(key("Client Key")), base64.StdEncoding.EncodeToString
	keys := encode(stored[:]) + ":" + encode(key("Server Key"))
	return fmt.Sprintf("%s%d:%s$%s", scramPrefix, iterations, encode(salt), keys), nil
}
