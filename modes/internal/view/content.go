package view

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"salt/state/files"
	"salt/transport/wire"
)

// wanted is one version of a file.
type wanted struct {
	saltenv string
	files.Entry
}

func (w wanted) from(offset int64) wire.TreeFile {
	return wire.TreeFile{Saltenv: w.saltenv, Path: w.Path, Hash: w.Hash, Offset: offset}
}

func (w wanted) gone() error { return gone(question{Saltenv: w.saltenv, Path: w.Path}) }

// judge returns what is wrong with a transfer that ended with last, and whose content has the hash sum.
func (w wanted) judge(last wire.TreePart, sum []byte) error {
	if last.Fault != "" {
		return errors.New(last.Fault)
	}
	if last.Gone || fmt.Sprintf("%x", sum) != w.Hash {
		return w.gone()
	}
	return nil
}

// Open implements files.Source.
func (v *View) Open(ctx context.Context, saltenv, name string) (io.ReadCloser, error) {
	entry, err := v.Stat(ctx, saltenv, name)
	if err != nil {
		return nil, err
	}
	if err := v.lock(ctx); err != nil {
		return nil, err
	}
	defer v.unlock()
	file := wanted{saltenv, entry}
	if entry.Size > largestAhead {
		return v.stream(ctx, file, v.versions), nil
	}
	data, ok := v.ahead.take(entry.Hash)
	if !ok {
		guesses := v.ahead.guess(file, files.NewClient(nil, v.options.CacheDir))
		err := v.fetchLocked(ctx, append([]wanted{file}, guesses...))
		if data, ok = v.ahead.contents[entry.Hash]; !ok {
			return nil, err
		}
	}
	return io.NopCloser(bytes.NewReader(data)), nil
}

// fetchLocked reads small files ahead, all in one request. It returns why the first of them did not come.
func (v *View) fetchLocked(ctx context.Context, batch []wanted) error {
	if len(batch) == 0 {
		return nil
	}
	v.ahead.makeRoom()
	var data []byte
	var firstFault error
	done, skipped := 0, 0
	next := func() wire.TreeRead {
		read := wire.TreeRead{Versions: v.versions}
		for _, file := range batch[done:] {
			read.Files = append(read.Files, file.from(0))
		}
		data, skipped = nil, done
		return read
	}
	err := v.master.Read(ctx, next, func(part wire.TreePart) error {
		if done == len(batch) || skipped+part.Index != done {
			return errors.New("the master sent files out of order")
		}
		if len(data) <= largestAhead { // any more cannot have the hash
			data = append(data, part.Data...)
		}
		if !part.End {
			return nil
		}
		sum := sha256.Sum256(data)
		fault := batch[done].judge(part, sum[:])
		if fault == nil {
			v.ahead.keep(batch[done].Hash, data)
		} else if done == 0 {
			firstFault = fault
		}
		data, done = nil, done+1
		return nil
	})
	if err == nil && done == 0 {
		return io.ErrUnexpectedEOF
	}
	return errors.Join(firstFault, err)
}

// stream reads a large file in constant memory, and goes on from where a lost link stopped it.
// The reader fails at the end unless all that it gave has the hash.
func (v *View) stream(ctx context.Context, file wanted, versions wire.TreeVersions) io.ReadCloser {
	content, sink := io.Pipe()
	go func() {
		sum, offset := sha256.New(), int64(0)
		verdict := io.ErrUnexpectedEOF
		next := func() wire.TreeRead {
			return wire.TreeRead{Files: []wire.TreeFile{file.from(offset)}, Versions: versions}
		}
		err := v.master.Read(ctx, next, func(part wire.TreePart) error {
			offset += int64(len(part.Data))
			_, err := io.MultiWriter(sum, sink).Write(part.Data)
			if part.End {
				verdict = file.judge(part, sum.Sum(nil))
			}
			return err
		})
		if err == nil {
			err = verdict
		}
		sink.CloseWithError(err)
	}()
	return content
}
