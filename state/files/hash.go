package files

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

// SHA256 names the hash of Entry.Hash.
const SHA256 = "sha256"

// Digest is a hash of some content. The zero value means that none is known.
type Digest struct {
	Type string // as Python's hashlib names it
	Sum  string // lower-case hex
}

// NewHash returns the hash that Python's hashlib knows by name.
func NewHash(name string) (hash.Hash, error) {
	switch strings.ToLower(name) {
	case "md5":
		return md5.New(), nil
	case "sha1":
		return sha1.New(), nil
	case "sha224":
		return sha256.New224(), nil
	case SHA256:
		return sha256.New(), nil
	case "sha384":
		return sha512.New384(), nil
	case "sha512":
		return sha512.New(), nil
	}
	return nil, fmt.Errorf("Invalid hash type: %s", name)
}

// HashTypeOf names the hash whose hex form has this many digits, or returns "".
func HashTypeOf(digits int) string {
	return map[int]string{32: "md5", 40: "sha1", 56: "sha224", 64: SHA256, 96: "sha384", 128: "sha512"}[digits]
}

var copyBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// Copy is io.Copy without a new buffer for each file.
func Copy(to io.Writer, from io.Reader) error {
	buffer := copyBuffers.Get().(*[64 << 10]byte)
	defer copyBuffers.Put(buffer)
	// The wrappers hide WriteTo and ReadFrom, which would allocate their own.
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buffer[:])
	return err
}

// Hash returns the hex hash of all that content holds.
func Hash(content io.Reader, hashType string) (string, error) {
	h, err := NewHash(hashType)
	if err == nil {
		err = Copy(h, content)
	}
	if err != nil {
		return "", err
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}

// OpenFile is os.Open for a regular file, in fewer system calls.
func OpenFile(name string) (*os.File, error) {
	// The flag means nothing to such a file, but saves the runtime setting it and taking it back.
	return os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// HashFile returns the hex hash of a file.
func HashFile(name, hashType string) (string, error) {
	file, err := OpenFile(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return Hash(file, hashType)
}

// Identity differs between any two versions of a file, once Settled.
type Identity struct {
	inode                   uint64
	size, modified, changed int64
}

// Settled reports whether the file's last change is old enough that another would get a later time stamp.
func (id Identity) Settled() bool { return id.settledAt(time.Now()) }

func (id Identity) settledAt(moment time.Time) bool {
	tick := 50 * time.Millisecond
	if id.changed%int64(time.Second) == 0 {
		tick = 2 * time.Second // a file system that keeps whole seconds
	}
	return moment.Sub(time.Unix(0, id.changed)) > tick
}

const maxCachedHashes = 200_000

type hashCache struct {
	mu     sync.Mutex
	byPath map[string]cachedHash
}

type cachedHash struct {
	identity Identity
	sum      string
}

func (c *hashCache) of(name string, info fs.FileInfo) (string, error) {
	identity := IdentityOf(info)
	c.mu.Lock()
	cached, ok := c.byPath[name]
	c.mu.Unlock()
	if ok && cached.identity == identity {
		return cached.sum, nil
	}
	settled := identity.Settled()
	sum, err := HashFile(name, SHA256)
	if err == nil && settled {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.byPath == nil || len(c.byPath) >= maxCachedHashes {
			c.byPath = map[string]cachedHash{}
		}
		c.byPath[name] = cachedHash{identity, sum}
	}
	return sum, err
}
