package files

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
)

// ErrGone reports that the version of the tree which a job began with can no longer be had.
var ErrGone = errors.New("it changed on the master while this job ran, and one job never uses two versions of the tree; run it again")

// Snapshot is a Source that holds one version of a master's tree for one job. It knows what is
// absent without asking, and its Open fails with ErrGone rather than give another version.
type Snapshot interface {
	Source
	// Renew moves on to the master's present version, and reports whether it did. It does so
	// only if nothing that the job has been told, other than of this path or prefix, differs there.
	Renew(ctx context.Context, saltenv, path string) bool
}

// Snapshotter is a Source that learns only from its master whether it is a Snapshot.
type Snapshotter interface {
	// Snapshot returns nil if it is none.
	Snapshot(ctx context.Context) Snapshot
}

func (c *Client) snapshot(ctx context.Context) (Snapshot, bool) {
	if source, ok := c.source().(Snapshotter); ok {
		snapshot := source.Snapshot(ctx)
		return snapshot, snapshot != nil
	}
	snapshot, ok := c.source().(Snapshot)
	return snapshot, ok
}

// renewed looks again for what the job cannot do without, since a state that is retried may be waiting for it.
func (c *Client) renewed(ctx context.Context, saltenv, path string) bool {
	snapshot, ok := c.snapshot(ctx)
	return ok && snapshot.Renew(ctx, saltenv, path)
}

// statNeeded is Stat for a file whose absence is a failure.
func (c *Client) statNeeded(ctx context.Context, saltenv, path string) (Entry, error) {
	entry, err := c.Stat(ctx, saltenv, path)
	if errors.Is(err, ErrNotFound) && c.renewed(ctx, saltenv, path) {
		return c.Stat(ctx, saltenv, path)
	}
	return entry, err
}

// awaitAny renews a snapshot that has none of the choices.
func (c *Client) awaitAny(ctx context.Context, choices Choices, saltenv string) {
	var absent []served
	for _, choice := range choices.Sources {
		path, saltenv, isServed := SplitURL(choice.URL, saltenv)
		if !isServed {
			return
		}
		snapshot, ok := c.snapshot(ctx)
		if !ok {
			return
		}
		_, err := snapshot.Stat(ctx, saltenv, path)
		if !errors.Is(err, ErrNotFound) {
			return
		}
		absent = append(absent, served{saltenv, path})
	}
	for _, file := range absent {
		if c.renewed(ctx, file.saltenv, file.path) {
			return
		}
	}
}

// readSnapshot reads a whole file. Unless its hash has been told to the job, a later version may take a lost one's place.
func (c *Client) readSnapshot(ctx context.Context, snapshot Snapshot, key served, hashTold bool) ([]byte, error) {
	const mostTries = 3
	for tries := 1; ; tries++ {
		data, err := c.readThroughCache(ctx, snapshot, key)
		if !errors.Is(err, ErrGone) || hashTold || tries == mostTries || !snapshot.Renew(ctx, key.saltenv, key.path) {
			return data, err
		}
	}
}

func (c *Client) readThroughCache(ctx context.Context, snapshot Snapshot, key served) ([]byte, error) {
	entry, err := snapshot.Stat(ctx, key.saltenv, key.path)
	if err != nil {
		return nil, err
	}
	if entry.Size > MaxRead {
		return nil, fmt.Errorf("salt://%s: %w", key.path, ErrTooLarge)
	}
	cached, err := c.servedPath(key.saltenv, key.path)
	if err != nil {
		return nil, err
	}
	if data, ok := readMatching(cached, entry); ok {
		return data, nil
	}
	content, err := snapshot.Open(ctx, key.saltenv, key.path)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data, err := ReadAll(content)
	if err != nil {
		return nil, err
	}
	// A full disk costs the next run a request, and must not stop this one.
	if file, err := c.keep(cached, bytes.NewReader(data), sha256.New(), func(string) error { return nil }); err == nil {
		file.Close()
	}
	return data, nil
}

// readMatching reads the file at name if it has entry's content.
func readMatching(name string, entry Entry) ([]byte, bool) {
	file, err := OpenFile(name)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	data := make([]byte, entry.Size+1)
	n, _ := file.ReadAt(data, 0) // the hash judges what was read
	return data[:n], fmt.Sprintf("%x", sha256.Sum256(data[:n])) == entry.Hash
}

// Holds reports whether the cache has this version of a served file.
func (c *Client) Holds(saltenv string, entry Entry) bool {
	cached, err := c.servedPath(saltenv, entry.Path)
	if err != nil {
		return false
	}
	sum, err := HashFile(cached, SHA256)
	return err == nil && sum == entry.Hash
}
