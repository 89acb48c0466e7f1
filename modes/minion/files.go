package minion

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"

	"salt/state/files"
	"salt/transport/wire"
)

// remoteFiles is the master's file server. Every read outlasts a short outage.
type remoteFiles struct {
	uplink *uplink
	view   uint64
}

// Pin implements files.Pinner.
func (r remoteFiles) Pin() files.Source { return remoteFiles{r.uplink, rand.Uint64()} }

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

// Open goes on from where a lost link stopped it; the client's check of the hash catches a file that changed meanwhile.
func (r remoteFiles) Open(ctx context.Context, saltenv, path string) (io.ReadCloser, error) {
	content, sink := io.Pipe()
	opened := make(chan error, 1)
	go func() {
		query := wire.FileQuery{Saltenv: saltenv, Path: path, View: r.view}
		err := r.uplink.persist(ctx, func() error {
			return wire.FileRead.Stream(ctx, r.uplink, query, func(chunk []byte) error {
				if query.Offset == 0 && len(chunk) > 0 {
					opened <- nil
				}
				query.Offset += int64(len(chunk))
				_, err := sink.Write(chunk)
				return err
			})
		})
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
