package minion

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"math/rand/v2"

	"salt/state/files"
	"salt/state/value"
	"salt/transport/wire"
)

// remoteFiles is the master's file server, asked about one file at a time. Every read outlasts a short outage.
type remoteFiles struct {
	uplink   *uplink
	cacheDir string
	view     uint64
}

// Pin implements files.Pinner.
func (r remoteFiles) Pin() files.Source { return r.forJob("") }

// pinned asks the master to answer from the commits that it first finds.
func (r remoteFiles) pinned() remoteFiles {
	r.view = rand.Uint64()
	return r
}

func (r remoteFiles) Envs(ctx context.Context) ([]string, error) {
	return ask(ctx, r.uplink, wire.FileEnvs, wire.None{})
}

func (r remoteFiles) List(ctx context.Context, saltenv, prefix string, hashes bool) ([]files.Entry, error) {
	return ask(ctx, r.uplink, wire.FileList, wire.FileQuery{Saltenv: saltenv, Path: prefix, Hashes: hashes, View: r.view})
}

func (r remoteFiles) Stat(ctx context.Context, saltenv, path string) (files.Entry, error) {
	query := wire.FileQuery{Saltenv: saltenv, Path: path, View: r.view}
	entry, err := ask(ctx, r.uplink, wire.FileStat, query)
	return entry, fileError(err, query)
}

func fileError(err error, query wire.FileQuery) error {
	if wire.CodeOf(err) == wire.CodeNotFound {
		return files.NotFound(query.Saltenv, query.Path)
	}
	return err
}

// Open goes on from where a lost link stopped it, and then checks that the parts are of one version.
func (r remoteFiles) Open(ctx context.Context, saltenv, path string) (io.ReadCloser, error) {
	content, sink := io.Pipe()
	opened := make(chan error, 1)
	go func() {
		query := wire.FileQuery{Saltenv: saltenv, Path: path, View: r.view}
		sum, resumed := sha256.New(), false
		err := r.uplink.persist(ctx, func() error {
			resumed = query.Offset > 0
			return wire.FileRead.Stream(ctx, r.uplink, query, func(chunk []byte) error {
				if query.Offset == 0 && len(chunk) > 0 {
					opened <- nil
				}
				query.Offset += int64(len(chunk))
				_, err := io.MultiWriter(sum, sink).Write(chunk)
				return err
			})
		})
		if err == nil && resumed {
			err = r.verify(ctx, saltenv, path, sum.Sum(nil))
		}
		if err = fileError(err, query); query.Offset == 0 {
			opened <- err
		}
		sink.CloseWithError(err)
	}()
	if err := <-opened; err != nil {
		return nil, err
	}
	return content, nil
}

func (r remoteFiles) verify(ctx context.Context, saltenv, path string, sum []byte) error {
	entry, err := r.Stat(ctx, saltenv, path)
	if err == nil && entry.Hash != hex.EncodeToString(sum) {
		return files.ErrGone
	}
	return err
}

// Tops implements tree.Topper.
func (r remoteFiles) Tops(ctx context.Context, grains *value.Dict) (*value.Dict, error) {
	packed, err := wire.Pack(grains)
	if err == nil {
		packed, err = ask(ctx, r.uplink, wire.GetTops, packed)
	}
	return packed.Dict(), err
}

// Upload serves cp.push.
func (r remoteFiles) Upload(ctx context.Context, path string, content io.Reader) error {
	part, buffer := wire.Upload{Path: path}, make([]byte, 1<<20)
	for !part.Last {
		n, err := io.ReadFull(content, buffer)
		if part.Last = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); err != nil && !part.Last {
			return err
		}
		part.Data = buffer[:n]
		if _, err := wire.FilePush.Call(ctx, r.uplink, part); err != nil {
			return err
		}
		part.Offset += int64(n)
	}
	return nil
}
