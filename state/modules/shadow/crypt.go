package shadow

import (
	"bytes"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"
	"strconv"
	"strings"
)

const (
	maxPassword   = 512
	defaultRounds = 5000
	maxRounds     = 10_000_000
)

// Crypt is crypt(3) for sha512, sha256 or md5. The salt may start with "rounds=N$", and is random if empty.
func Crypt(password, salt, algorithm string) (string, error) {
	if len(password) > maxPassword {
		return "", fmt.Errorf("a password may have at most %d bytes", maxPassword)
	}
	if salt == "" {
		salt = rand.Text()
	}
	switch algorithm {
	case "sha512":
		return shaCrypt("$6$", sha512.New(), []byte(password), salt)
	case "sha256":
		return shaCrypt("$5$", sha256.New(), []byte(password), salt)
	case "md5":
		return md5Crypt([]byte(password), clip(salt, 8)), nil
	}
	return "", fmt.Errorf("Cannot hash using '%s' hash algorithm; use sha512, sha256 or md5", algorithm)
}

// Matches reports whether hashed is the hash of password, by an algorithm that Crypt knows.
func Matches(password, hashed string) bool {
	for prefix, algorithm := range map[string]string{"$6$": "sha512", "$5$": "sha256", "$1$": "md5"} {
		if salt, ok := strings.CutPrefix(hashed, prefix); ok {
			again, err := Crypt(password, salt, algorithm)
			return err == nil && again == hashed
		}
	}
	return false
}

func clip(salt string, limit int) []byte {
	salt, _, _ = strings.Cut(salt, "$")
	return []byte(salt[:min(len(salt), limit)])
}

func sum(h hash.Hash, parts ...[]byte) []byte {
	h.Reset()
	for _, part := range parts {
		h.Write(part)
	}
	return h.Sum(nil)
}

func stretch(digest []byte, length int) []byte {
	return bytes.Repeat(digest, length/len(digest)+1)[:length]
}

// churn is the slow loop that both schemes share.
func churn(h hash.Hash, digest, password, salt []byte, rounds int) []byte {
	for i := range rounds {
		first, last := digest, password
		if i%2 == 1 {
			first, last = password, digest
		}
		h.Reset()
		h.Write(first)
		if i%3 != 0 {
			h.Write(salt)
		}
		if i%7 != 0 {
			h.Write(password)
		}
		h.Write(last)
		digest = h.Sum(digest[:0])
	}
	return digest
}

func shaCrypt(prefix string, h hash.Hash, password []byte, setting string) (string, error) {
	rounds := defaultRounds
	if rest, ok := strings.CutPrefix(setting, "rounds="); ok {
		count, after, _ := strings.Cut(rest, "$")
		var err error
		if rounds, err = strconv.Atoi(count); err != nil || rounds < 1000 || rounds > maxRounds {
			return "", fmt.Errorf("the rounds of a salt must be from 1000 to %d", maxRounds)
		}
		prefix, setting = prefix+"rounds="+count+"$", after
	}
	salt := clip(setting, 16)
	return prefix + string(salt) + "$" + shaDigest(h, password, salt, rounds), nil
}

// SHA256Digest is the last part of a sha256 hash, for a salt of any length, as MySQL uses it.
func SHA256Digest(password, salt string, rounds int) string {
	return shaDigest(sha256.New(), []byte(password), []byte(salt), rounds)
}

func shaDigest(h hash.Hash, password, salt []byte, rounds int) string {
	alternate := sum(h, password, salt, password)
	parts := [][]byte{password, salt, stretch(alternate, len(password))}
	for n := len(password); n > 0; n >>= 1 {
		parts = append(parts, [][]byte{password, alternate}[n&1])
	}
	digest := sum(h, parts...)
	p := stretch(sum(h, bytes.Repeat(password, len(password))), len(password))
	s := stretch(sum(h, bytes.Repeat(salt, 16+int(digest[0]))), len(salt))
	digest = churn(h, digest, p, s, rounds)

	// Each triple takes one byte from each third of the digest, turned a step further than the last.
	third, turn, order := 21, 1, []int{}
	if len(digest) == sha256.Size {
		third, turn = 10, 2
	}
	for i := range third {
		for j := 2; j >= 0; j-- {
			order = append(order, i+(j+i*turn)%3*third)
		}
	}
	for i := 3 * third; i < len(digest); i++ {
		order = append(order, i)
	}
	return encode(digest, order)
}

func md5Crypt(password, salt []byte) string {
	h := md5.New()
	parts := [][]byte{password, []byte("$1$"), salt, stretch(sum(h, password, salt, password), len(password))}
	for n := len(password); n > 0; n >>= 1 {
		parts = append(parts, [][]byte{password[:1], {0}}[n&1])
	}
	digest := churn(h, sum(h, parts...), password, salt, 1000)
	return "$1$" + string(salt) + "$" + encode(digest, []int{12, 6, 0, 13, 7, 1, 14, 8, 2, 15, 9, 3, 5, 10, 4, 11})
}

// encode is crypt's base 64, which takes the bytes in the given order, low bits first.
func encode(digest []byte, order []int) string {
	const alphabet = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	var out []byte
	pending, bits := 0, 0
	for _, i := range order {
		pending |= int(digest[i]) << bits
		for bits += 8; bits >= 6; bits -= 6 {
			out, pending = append(out, alphabet[pending&63]), pending>>6
		}
	}
	return string(append(out, alphabet[pending]))
}
