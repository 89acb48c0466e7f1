package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
)

const (
	// MaxRead is the largest file that is read whole, as a template is.
	MaxRead = 256 << 20
	// maxRemembered bounds the content that one job keeps in memory.
	maxRemembered = 64 << 20
)

// Client is one job's view of a Source. It is safe for concurrent use.
// It does not remember that a file was missing, since a run may be waiting for it.
type Client struct {
	origin   Source
	cacheDir string

	mu         sync.Mutex
	pinned     Source
	envs       []string
	listings   []listing
	entries    map[served]Entry
	contents   map[served][]byte
	remembered int
}

type served struct{ saltenv, path string }

type listing struct {
	saltenv, prefix string
	hashes          bool
	entries         []Entry
}

// NewClient returns a client that keeps what it fetches under cacheDir.
func NewClient(source Source, cacheDir string) *Client {
	return &Client{origin: source, cacheDir: cacheDir}
}

func (c *Client) source() Source {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pinned == nil {
		c.pinned = Pin(c.origin)
	}
	return c.pinned
}

// Forget makes the client ask again about everything, for a job that has just updated the file server.
func (c *Client) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pinned, c.envs, c.listings, c.entries, c.contents, c.remembered = nil, nil, nil, nil, nil, 0
}

// Envs lists the saltenvs.
func (c *Client) Envs(ctx context.Context) (envs []string, err error) {
	c.mu.Lock()
	envs = c.envs
	c.mu.Unlock()
	if envs == nil {
		if envs, err = c.source().Envs(ctx); err != nil {
			return nil, err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.envs = envs
	}
	return slices.Clone(envs), nil
}

// List is Source.List. The caller must not change the entries.
func (c *Client) List(ctx context.Context, saltenv, prefix string, hashes bool) ([]Entry, error) {
	if entries, ok := c.listed(saltenv, prefix, hashes); ok {
		return entries, nil
	}
	entries, err := c.source().List(ctx, saltenv, prefix, hashes)
	wholeFolder := hashes && strings.HasSuffix(prefix, "/")
	if err == nil && len(entries) == 0 && wholeFolder && c.renewed(ctx, saltenv, prefix) {
		entries, err = c.source().List(ctx, saltenv, prefix, hashes)
	}
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		// Callers join these paths to folders of their own.
		if clean, ok := CleanPath(entry.Path); !ok || clean != entry.Path || !strings.HasPrefix(clean, prefix) {
			return nil, fmt.Errorf("the file server listed %q, which is outside salt://%s", entry.Path, prefix)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(entries) > 0 {
		c.listings = append(c.listings, listing{saltenv, prefix, hashes, entries})
	}
	for _, entry := range entries {
		if entry.Hash != "" {
			c.rememberLocked(served{saltenv, entry.Path}, entry)
		}
	}
	return entries, nil
}

func (c *Client) listed(saltenv, prefix string, hashes bool) ([]Entry, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.listings {
		if l.saltenv == saltenv && strings.HasPrefix(prefix, l.prefix) && (l.hashes || !hashes) {
			start, _ := slices.BinarySearchFunc(l.entries, prefix, func(e Entry, p string) int { return strings.Compare(e.Path, p) })
			end := start
			for end < len(l.entries) && strings.HasPrefix(l.entries[end].Path, prefix) {
				end++
			}
			return l.entries[start:end:end], true
		}
	}
	return nil, false
}

func (c *Client) rememberLocked(key served, entry Entry) {
	if c.entries == nil {
		c.entries = map[served]Entry{}
	}
	c.entries[key] = entry
}

// Stat is Source.Stat.
func (c *Client) Stat(ctx context.Context, saltenv, path string) (Entry, error) {
	c.mu.Lock()
	entry, ok := c.entries[served{saltenv, path}]
	c.mu.Unlock()
	if ok {
		return entry, nil
	}
	return c.statAfresh(ctx, saltenv, path)
}

func (c *Client) statAfresh(ctx context.Context, saltenv, path string) (Entry, error) {
	entry, err := c.source().Stat(ctx, saltenv, path)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.rememberLocked(served{saltenv, path}, entry)
	}
	return entry, err
}

// Read returns a whole file, such as a template, or fails with ErrNotFound. The caller must not change the bytes.
func (c *Client) Read(ctx context.Context, saltenv, path string) ([]byte, error) {
	key := served{saltenv, path}
	c.mu.Lock()
	data, ok := c.contents[key]
	_, hashKnown := c.entries[key]
	c.mu.Unlock()
	if ok {
		return data, nil
	}
	data, err := c.readAfresh(ctx, key, hashKnown)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.contents == nil {
		c.contents = map[served][]byte{}
	}
	if c.remembered+len(data) <= maxRemembered {
		c.contents[key], c.remembered = data, c.remembered+len(data)
	}
	return data, nil
}

func (c *Client) readAfresh(ctx context.Context, key served, hashKnown bool) (data []byte, err error) {
	var content io.ReadCloser
	if snapshot, ok := c.snapshot(ctx); ok {
		return c.readSnapshot(ctx, snapshot, key, hashKnown)
	} else if hashKnown {
		content, err = c.Open(ctx, key.saltenv, key.path)
	} else {
		content, err = c.source().Open(ctx, key.saltenv, key.path) // one request, where checking the cache could take two
	}
	if err != nil {
		return nil, err
	}
	defer content.Close()
	if data, err = ReadAll(content); err != nil {
		return nil, fmt.Errorf("salt://%s: %w", key.path, err)
	}
	return data, nil
}

// ErrTooLarge reports a file of more than MaxRead bytes.
var ErrTooLarge = errors.New("the file is larger than 256 MiB, the most that is read into memory")

// ReadAll is io.ReadAll up to MaxRead.
func ReadAll(content io.Reader) ([]byte, error) {
	var data bytes.Buffer
	if _, err := data.ReadFrom(io.LimitReader(content, MaxRead+1)); err != nil {
		return nil, err
	}
	if data.Len() > MaxRead {
		return nil, ErrTooLarge
	}
	return data.Bytes(), nil
}
