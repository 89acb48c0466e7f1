package files

import (
	"context"
	"io"
)

// Client is one job's view of a Source. It is safe for concurrent use.
type Client struct {
	source   Source
	cacheDir string
}

// NewClient returns a client that keeps what it fetches under cacheDir.
func NewClient(source Source, cacheDir string) *Client {
	return &Client{source: source, cacheDir: cacheDir}
}

// Envs lists the saltenvs.
func (c *Client) Envs(ctx context.Context) ([]string, error) { return c.source.Envs(ctx) }

// List is Source.List.
func (c *Client) List(ctx context.Context, saltenv, prefix string, hashes bool) ([]Entry, error) {
	return c.source.List(ctx, saltenv, prefix, hashes)
}

// Stat is Source.Stat.
func (c *Client) Stat(ctx context.Context, saltenv, path string) (Entry, error) {
	return c.source.Stat(ctx, saltenv, path)
}

// Read returns a whole file, such as a template, or fails with ErrNotFound. The caller must not change the bytes.
func (c *Client) Read(ctx context.Context, saltenv, path string) ([]byte, error) {
	content, err := c.source.Open(ctx, saltenv, path)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
