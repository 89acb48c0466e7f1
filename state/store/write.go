// Package store writes files so that a crash leaves either the old content or
// the new, guards the folders that hold our keys and caches, and takes locks
// that cannot go stale.
package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Draft is a file's next content, hidden beside it until Commit.
// Change its owner or mode through the embedded file.
type Draft struct {
	*os.File
	target string
	done   bool
}

// NewDraft starts to replace the file at path; a symlink there is replaced, not
// followed. The draft has the owner, mode and extended attributes of the file, or
// for a new one the given mode, whatever the umask. Defer Discard at once.
func NewDraft(path string, mode fs.FileMode) (*Draft, error) {
	name := filepath.Join(filepath.Dir(path), ".salt-"+rand.Text()[:12])
	file, err := createDraft(name, path, mode)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	draft := &Draft{File: file, target: path}
	if old, statErr := os.Lstat(path); statErr == nil && old.Mode().IsRegular() {
		mode, err = old.Mode(), inherit(file, path, old)
	}
	if err == nil {
		err = file.Chmod(mode)
	}
	if err != nil {
		draft.Discard()
		return nil, fmt.Errorf("cannot keep the owner and mode of %s: %w", path, err)
	}
	return draft, nil
}

// Write names the real file in its errors, not the draft.
func (d *Draft) Write(p []byte) (int, error) {
	n, err := d.File.Write(p)
	return n, d.describe(err)
}

func (d *Draft) describe(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write %s: %w", d.target, failure.Err)
	}
	return err
}

// Commit syncs the draft, puts it in the file's place and syncs the folder.
func (d *Draft) Commit() error {
	if err := d.Sync(); err != nil {
		return d.describe(err)
	}
	if err := d.CommitUnsynced(); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(d.target))
}

// CommitUnsynced is Commit for a cache whose content is verified when read: atomic, but not durable.
func (d *Draft) CommitUnsynced() error {
	if err := CloseWritten(d.File); err != nil {
		return d.describe(err)
	}
	err := replaceFile(d.Name(), d.target)
	if errors.Is(err, syscall.EBUSY) {
		return d.CommitInPlace() // a mount point, as /etc/hosts is in a container
	}
	if failure, ok := errors.AsType[*os.LinkError](err); ok {
		return fmt.Errorf("cannot write %s: %w", d.target, failure.Err)
	}
	d.done = err == nil
	return err
}

// CommitInPlace copies the draft over the file, which so stays the same file. It is not atomic.
func (d *Draft) CommitInPlace() error {
	defer d.Discard()
	content, err := os.Open(d.Name())
	if err != nil {
		return err
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(d.target, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	old, err := file.Stat()
	if err != nil {
		return err
	}
	// The part past the old end goes first, so that a full disk stops the write before anything is lost.
	shared := min(old.Size(), info.Size())
	if _, err := io.Copy(io.NewOffsetWriter(file, shared), io.NewSectionReader(content, shared, info.Size()-shared)); err != nil {
		return errors.Join(err, file.Truncate(old.Size()))
	}
	if _, err := io.CopyN(file, content, shared); err != nil {
		return err
	}
	err = cmp.Or(file.Truncate(info.Size()), copyOwnerAndMode(file, old, info), file.Sync())
	if err == nil && info.Mode()&0o111 != 0 {
		return CloseWritten(file)
	}
	return err
}

func copyOwnerAndMode(file *os.File, has, wanted fs.FileInfo) error {
	uid, gid := Owner(wanted)
	if oldUID, oldGID := Owner(has); oldUID != uid || oldGID != gid {
		return cmp.Or(file.Chown(uid, gid), file.Chmod(wanted.Mode()))
	}
	if has.Mode() != wanted.Mode() {
		return file.Chmod(wanted.Mode())
	}
	return nil
}

// Discard removes the draft unless it was committed.
func (d *Draft) Discard() {
	if !d.done {
		d.Close()
		_ = os.Remove(d.Name())
	}
}

// WriteFile replaces the file at path with data, durably. mode applies only to a new file.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	draft, err := NewDraft(path, mode)
	if err != nil {
		return err
	}
	defer draft.Discard()
	if _, err := draft.Write(data); err != nil {
		return err
	}
	return draft.Commit()
}
