package files

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"salt/state/store"
)

var errChanged = errors.New("its content does not match its hash; it may be changing on the file server, so try again")

// Open returns a served file's verified content: where it lies if that is on this machine, else in the cache.
// Another job may replace the cached copy at any time, so read the file itself, not its name.
func (c *Client) Open(ctx context.Context, saltenv, path string) (*os.File, error) {
	entry, err := c.statNeeded(ctx, saltenv, path)
	if err != nil {
		return nil, err
	}
	if entry.Local != "" {
		return os.Open(entry.Local)
	}
	file, err := c.openCached(ctx, saltenv, path, entry)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		if spare := c.openElsewhere(ctx, saltenv, path, entry); spare != nil {
			return spare, nil
		}
	}
	return file, err
}

// openElsewhere gets a file past a full cache, since it may be the script that frees it. The copy has no name.
func (c *Client) openElsewhere(ctx context.Context, saltenv, path string, entry Entry) *os.File {
	const largestInMemory = 16 << 20
	for _, dir := range []string{os.TempDir(), "/dev/shm"} {
		if dir == "/dev/shm" && (entry.Size > largestInMemory || !filepath.IsAbs(dir)) {
			break
		}
		scratch, err := os.MkdirTemp(dir, "salt-")
		if err != nil {
			continue
		}
		file, err := NewClient(c.source(), scratch).openCached(ctx, saltenv, path, entry)
		_ = os.RemoveAll(scratch)
		if err == nil {
			return file
		}
	}
	return nil
}

// Cache returns the path of an up-to-date copy of a served file in the cache.
func (c *Client) Cache(ctx context.Context, saltenv, path string) (string, error) {
	entry, err := c.statNeeded(ctx, saltenv, path)
	if err != nil {
		return "", err
	}
	file, err := c.openCached(ctx, saltenv, path, entry)
	if err != nil {
		return "", err
	}
	file.Close()
	return c.servedPath(saltenv, path)
}

func (c *Client) servedPath(saltenv, path string) (string, error) {
	clean, ok := CleanPath(path)
	if !ok || !ValidSaltenv(saltenv) {
		return "", NotFound(saltenv, path)
	}
	return filepath.Join(c.cacheDir, "files", saltenv, clean), nil
}

func (c *Client) openCached(ctx context.Context, saltenv, path string, entry Entry) (*os.File, error) {
	cached, err := c.servedPath(saltenv, path)
	if err != nil {
		return nil, err
	}
	if file := openMatching(cached, Digest{SHA256, entry.Hash}); file != nil {
		return file, nil
	}
	content, err := c.source().Open(ctx, saltenv, path)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	file, err := c.keep(cached, content, sha256.New(), func(sum string) error {
		if sum == entry.Hash {
			return nil
		}
		// The file may have been edited since its hash was told.
		if entry, err := c.statAfresh(ctx, saltenv, path); err != nil || sum == entry.Hash {
			return err
		}
		return errChanged
	})
	if err != nil {
		return nil, fmt.Errorf("cannot cache salt://%s: %w", path, err)
	}
	return file, nil
}

// openMatching opens the file at name if it has the digest.
func openMatching(name string, want Digest) *os.File {
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	if sum, err := Hash(file, want.Type); err == nil && sum == want.Sum {
		if _, err := file.Seek(0, io.SeekStart); err == nil {
			return file
		}
	}
	file.Close()
	return nil
}

// keep stores content at name in the cache if accept agrees to its hash, and returns it open.
func (c *Client) keep(name string, content io.Reader, sum hash.Hash, accept func(sum string) error) (*os.File, error) {
	if err := c.makeRoom(name); err != nil {
		return nil, err
	}
	draft, err := store.NewDraft(name, 0o600)
	if err != nil {
		return nil, err
	}
	defer draft.Discard()
	if err := Copy(io.MultiWriter(draft, sum), content); err != nil {
		return nil, err
	}
	if err := accept(hex.EncodeToString(sum.Sum(nil))); err != nil {
		return nil, err
	}
	file, err := openMovable(draft.Name())
	if err != nil {
		return nil, err
	}
	if err := draft.CommitUnsynced(); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// makeRoom makes the folder of a cached file, clearing what an earlier shape of the tree left in the way.
func (c *Client) makeRoom(name string) error {
	if err := store.OwnDir(c.cacheDir, 0o755); err != nil {
		return err
	}
	if info, err := os.Lstat(name); err == nil && info.IsDir() {
		return os.RemoveAll(name)
	}
	if os.MkdirAll(filepath.Dir(name), 0o700) == nil {
		return nil
	}
	for dir := filepath.Dir(name); len(dir) > len(filepath.Clean(c.cacheDir)); dir = filepath.Dir(dir) {
		if info, err := os.Lstat(dir); err == nil && info.Mode().IsRegular() {
			_ = os.Remove(dir) // MkdirAll reports what is still wrong
		}
	}
	return os.MkdirAll(filepath.Dir(name), 0o700)
}
