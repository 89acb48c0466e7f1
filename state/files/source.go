// Package files is the file server, and the client through which a job reads it.
// No path that a Source is asked for can climb out of its roots. A Client gives
// one job a steady view: it asks about each file that exists at most once. What
// it fetches is verified against its hash, and streams in constant memory.
package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
)

// ErrNotFound reports a file or saltenv that the server does not have.
var ErrNotFound = errors.New("not found on the file server")

// Kind says what an Entry is.
type Kind uint8

// The kinds of Entry.
const (
	File Kind = iota
	Dir
)

// Entry describes one served path. It crosses the link, so its msgpack names are fixed.
type Entry struct {
	Path  string      `msgpack:"p"` // slash-separated, relative to the saltenv
	Kind  Kind        `msgpack:"k,omitempty"`
	Size  int64       `msgpack:"s,omitempty"`
	Mode  fs.FileMode `msgpack:"m,omitempty"`
	Hash  string      `msgpack:"h,omitempty"` // hex SHA-256 of a file's content
	Link  string      `msgpack:"l,omitempty"` // the target, if the path is a symlink; the rest describes what it leads to
	Local string      `msgpack:"-"`           // where the content lies, if on this machine
}

// Source is a file server: local roots, git, or the master at the far end of a link.
// Its methods are safe for concurrent use.
type Source interface {
	// Envs lists the saltenvs.
	Envs(ctx context.Context) ([]string, error)
	// List returns the entries whose path starts with prefix, sorted by path.
	// They have a Hash only if hashes is set. An unknown saltenv is empty.
	List(ctx context.Context, saltenv, prefix string, hashes bool) ([]Entry, error)
	// Stat describes one file, with its Hash, or fails with ErrNotFound.
	Stat(ctx context.Context, saltenv, path string) (Entry, error)
	// Open streams one file, or fails with ErrNotFound.
	Open(ctx context.Context, saltenv, path string) (io.ReadCloser, error)
}
