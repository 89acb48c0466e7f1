package python

import (
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"salt/state/files"
	"salt/state/value"
	"salt/transport/wire"
)

// filePart is how much of a file one request is given.
const filePart = 1 << 20

func (r request) saltenvs(ctx context.Context) (value.Value, error) {
	names, err := wire.FileEnvs.Call(ctx, r.seat, wire.None{})
	return value.Strings(names), err
}

func (r request) list(ctx context.Context) ([]files.Entry, error) {
	query := wire.FileQuery{Saltenv: r.load.Text("saltenv"), Path: strings.Trim(r.load.Text("prefix"), "/")}
	return wire.FileList.Call(ctx, r.seat, query)
}

// paths gives no list on a failure, since a state could take an empty one for leave to delete files.
func paths(entries []files.Entry, err error, wanted func(files.Entry) bool) (value.Value, error) {
	if err != nil {
		return false, err
	}
	found := value.NewList()
	for _, entry := range entries {
		if wanted(entry) {
			found.Append(entry.Path)
		}
	}
	return found, nil
}

func (r request) listFiles(ctx context.Context) (value.Value, error) {
	entries, err := r.list(ctx)
	return paths(entries, err, func(entry files.Entry) bool { return entry.Kind == files.File })
}

func (r request) listFolders(ctx context.Context) (value.Value, error) {
	entries, err := r.list(ctx)
	return paths(entries, err, func(entry files.Entry) bool { return entry.Kind == files.Dir })
}

func (r request) listEmptyFolders(ctx context.Context) (value.Value, error) {
	entries, err := r.list(ctx)
	parents := map[string]bool{}
	for _, entry := range entries {
		parents[path.Dir(entry.Path)] = true
	}
	return paths(entries, err, func(entry files.Entry) bool { return entry.Kind == files.Dir && !parents[entry.Path] })
}

func (r request) listLinks(ctx context.Context) (value.Value, error) {
	entries, err := r.list(ctx)
	links := value.NewDict()
	for _, entry := range entries {
		if entry.Link != "" {
			links.Set(entry.Path, entry.Link)
		}
	}
	return links, err
}

func (r request) fileQuery() wire.FileQuery {
	return wire.FileQuery{Saltenv: r.load.Text("saltenv"), Path: raw(r.load.Get("path")), Offset: int64(number(r.load.Get("loc")))}
}

func unlessMissing(err error) error {
	if wire.CodeOf(err) == wire.CodeNotFound {
		return nil
	}
	return err
}

func (r request) hashFile(ctx context.Context) (value.Value, error) {
	entry, err := wire.FileStat.Call(ctx, r.seat, r.fileQuery())
	if err != nil {
		return "", unlessMissing(err)
	}
	return value.NewDict("hsum", entry.Hash, "hash_type", "sha256"), nil
}

// findFile gives the form of Python's os.stat, of which minions read the mode. Where the file lies is not told.
func (r request) findFile(ctx context.Context) (value.Value, error) {
	const regularFile = 0o100000
	entry, err := wire.FileStat.Call(ctx, r.seat, r.fileQuery())
	if err != nil {
		return value.NewDict("path", "", "rel", ""), unlessMissing(err)
	}
	stat := value.NewList(regularFile|int(entry.Mode.Perm()), 0, 0, 1, 0, 0, int(entry.Size), 0, 0, 0)
	return value.NewDict("path", entry.Path, "rel", entry.Path, "stat", stat), nil
}

func (r request) readFile(ctx context.Context) (value.Value, error) {
	query := r.fileQuery()
	var part []byte
	err := wire.FileRead.Stream(ctx, r.seat, query, func(chunk []byte) error {
		if part = append(part, chunk...); len(part) >= filePart {
			return io.EOF
		}
		return nil
	})
	if err != nil && !errors.Is(err, io.EOF) {
		return value.NewDict(), err // a minion asks again after this, where no data would end the file
	}
	return value.NewDict("data", value.Bytes(part), "dest", query.Path), nil
}

func (r request) pushFile(ctx context.Context) (value.Value, error) {
	data, offset := raw(r.load.Get("data")), number(r.load.Get("loc"))
	_, err := wire.FilePush.Call(ctx, r.seat, wire.Upload{
		Path:   strings.Join(value.Texts(value.Listify(r.load.Get("path"))), "/"),
		Offset: int64(offset), Data: []byte(data), Last: offset+len(data) >= number(r.load.Get("size")),
	})
	return err == nil, err
}
