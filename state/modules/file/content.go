package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"salt/state/fetch"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
)

// content is what a file should hold: text in memory, or a source that is streamed.
type content struct {
	text   string
	source *fetch.Source
	size   int64
	sum    string      // the source's SHA-256, once known
	mode   fs.FileMode // the source's own
	// copied is set for what came from a source, for which Salt always reports a new file's mode.
	copied bool
}

func inline(text string) *content { return &content{text: text, size: int64(len(text))} }

// streamed finds a source, and fetches no more of it than is needed to know its size.
func streamed(ctx context.Context, env *function.Env, source fetch.Source) (*content, error) {
	c := &content{source: &source, copied: true}
	if source.Scheme == files.Served {
		entry, err := env.Files.Stat(ctx, source.Saltenv, source.Path)
		c.size, c.sum, c.mode = entry.Size, entry.Hash, entry.Mode
		return c, source.Explain(err)
	}
	if err := source.VerifyLocal(); err != nil {
		return nil, source.Explain(err)
	}
	file, err := env.Files.Fetch(ctx, source.Location, source.Download)
	if err != nil {
		return nil, source.Explain(err)
	}
	defer file.Close()
	source.Reuse, source.UseETag = true, false // it is in the cache now
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	c.size, c.mode = info.Size(), info.Mode()
	if info.Size() == 0 || !info.Mode().IsRegular() { // as in /proc, whose files tell no size
		data, err := files.ReadAll(file)
		c.source, c.text, c.size = nil, string(data), int64(len(data))
		return c, err
	}
	return c, nil
}

func (c *content) open(ctx context.Context, env *function.Env) (io.ReadCloser, error) {
	if c.source == nil {
		return io.NopCloser(strings.NewReader(c.text)), nil
	}
	file, err := env.Files.Fetch(ctx, c.source.Location, c.source.Download)
	return file, c.source.Explain(err)
}

// heldBy reports whether the regular file at path has this content.
func (c *content) heldBy(ctx context.Context, env *function.Env, path string, info fs.FileInfo) (bool, error) {
	if info.Size() != c.size {
		return false, nil
	}
	if c.source == nil {
		return localfs.Holds(path, c.text)
	}
	if c.sum == "" {
		reader, err := c.open(ctx, env)
		if err != nil {
			return false, err
		}
		defer reader.Close()
		if c.sum, err = files.Hash(reader, files.SHA256); err != nil {
			return false, err
		}
	}
	sum, err := files.HashFile(path, files.SHA256)
	return sum == c.sum, err
}

// diff describes the change from the file at path, which is nothing if info is nil.
func (c *content) diff(ctx context.Context, env *function.Env, path string, info fs.FileInfo) (string, error) {
	before, large := "", c.size > localfs.MaxDiff || info != nil && info.Size() > localfs.MaxDiff
	limit := int64(localfs.MaxDiff)
	if large {
		limit = localfs.Sniff
	}
	if info != nil {
		old, err := os.Open(path)
		if before, err = head(old, err, limit); err != nil {
			return "", err
		}
	}
	reader, err := c.open(ctx, env)
	after, err := head(reader, err, limit)
	switch {
	case err != nil:
		return "", err
	case large && localfs.IsText(before) && localfs.IsText(after):
		return "Replace large file", nil
	case large && before == after:
		return "Replace binary file", nil
	}
	return localfs.Diff(before, after), nil
}

func head(reader io.ReadCloser, err error, limit int64) (string, error) {
	if err != nil {
		return "", err
	}
	defer reader.Close()
	data, err := io.ReadAll(io.LimitReader(reader, limit))
	return string(data), err
}

// dropFromCache serves keep_source: False.
func dropFromCache(env *function.Env, l files.Location) {
	if cached, err := env.Files.CachedPath(l); err == nil && l.Scheme != files.Local {
		if err := os.Remove(cached); err != nil && !errors.Is(err, fs.ErrNotExist) {
			env.Log.Warn(fmt.Sprintf("%s stays in the cache: %v", l, err))
		}
	}
}

// withSystemLineEnds ends the lines of a text with CRLF on Windows, as Salt does those of contents and templates.
func withSystemLineEnds(text string) string {
	if runtime.GOOS != "windows" || !localfs.IsText(text) {
		return text
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", "\r\n")
}
