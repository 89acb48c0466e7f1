// Package backup copies a running master into one file, and lays a master out from such a file.
//
// The file is a gzipped tar that only its owner can read. It appears whole or not at all. Restoring
// reads all of it before it changes anything, deletes nothing, and never makes a job run again.
package backup

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"salt/modes/config"
	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/store"
	"salt/state/version"
)

// The first entry is the manifest. Every other lies in one of these folders.
const (
	manifestName = "salt-backup.json"
	configPart   = "config" // under the config folder
	filesPart    = "files"  // what the config names elsewhere, by its whole path
	keysPart     = "pki"
	keyringPart  = "gpg"
	storePart    = "store"
)

const format = 1

type manifest struct {
	Format  int       `json:"format"`
	Release string    `json:"release"`
	Created time.Time `json:"created"`
	// Shared says that the store is a cluster's database, and so is not in the file.
	Shared bool `json:"shared,omitempty"`
}

func keyringOf(settings *config.Master) string {
	return cmp.Or(settings.Opts.Text("gpg_keydir"), filepath.Join(settings.Dir, "gpgkeys"))
}

type createArgs struct {
	File string `arg:"file,required" doc:"Where on the master to write it. An earlier backup there is replaced."`
}

type created struct {
	File    string   `salt:"file"`
	Bytes   int64    `salt:"bytes"`
	Holds   []string `salt:"holds"`
	Comment string   `salt:"comment"`
}

// Runners returns the backup runners of a master.
func Runners(settings *config.Master, memory storage.Store) function.Module {
	return function.Module{Name: "backup", Functions: []function.Function{
		function.Define("create", "Copy the master's store, keys, config and gpg keyring into one file.",
			func(ctx context.Context, _ *function.Env, args createArgs) (created, error) {
				return create(ctx, settings, memory, args.File)
			}),
	}}
}

func create(ctx context.Context, settings *config.Master, memory storage.Store, file string) (created, error) {
	if !filepath.IsAbs(file) {
		return created{}, fmt.Errorf("'%s' must be an absolute path on the master", file)
	}
	if err := checkReplaceable(file); err != nil {
		return created{}, err
	}
	draft, err := store.NewDraft(file, 0o600)
	if err != nil {
		return created{}, err
	}
	defer draft.Discard()
	if err := draft.Chmod(0o600); err != nil {
		return created{}, err
	}
	compressed, _ := gzip.NewWriterLevel(draft, gzip.BestSpeed) // the level is valid
	w := writer{ctx: ctx, archive: tar.NewWriter(compressed), own: []string{file, draft.Name()}}
	embedded, _ := memory.(*storage.Embedded)
	if err := errors.Join(w.master(settings, embedded), w.archive.Close(), compressed.Close()); err != nil {
		return created{}, err
	}
	size, err := draft.Seek(0, io.SeekCurrent)
	if err != nil {
		return created{}, err
	}
	result := created{
		File: file, Bytes: size, Holds: w.parts, Comment: "Restore it with: salt master --restore " + file,
	}
	if embedded == nil {
		result.Comment += ". Jobs and minions' keys are in the cluster's database: back that up with pg_dump."
	}
	return result, draft.Commit()
}

func checkReplaceable(file string) error {
	info, err := os.Lstat(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode().IsRegular() && info.Size() == 0 {
		return nil
	}
	if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		if _, err := read(file, nil); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%s exists and is not a backup; name another file", file)
}

type writer struct {
	ctx     context.Context
	archive *tar.Writer
	own     []string // the backup's own paths, which may lie in a folder that it copies
	parts   []string
}

func (w *writer) master(settings *config.Master, embedded *storage.Embedded) error {
	about, err := json.Marshal(manifest{
		Format: format, Release: version.Own, Created: time.Now().UTC(), Shared: embedded == nil,
	})
	if err != nil {
		return err
	}
	header := &tar.Header{Name: manifestName, Size: int64(len(about)), Mode: 0o600, ModTime: time.Now()}
	if err := w.archive.WriteHeader(header); err != nil {
		return err
	}
	if _, err := w.archive.Write(about); err != nil {
		return err
	}
	if err := errors.Join(w.config(settings), w.folder(keyringPart, keyringOf(settings))); err != nil {
		return err
	}
	copyKeys := func() error { return w.folder(keysPart, settings.PKIDir) }
	if embedded == nil {
		return copyKeys()
	}
	if err := embedded.HoldKeys(copyKeys); err != nil {
		return err
	}
	return w.store(settings.CacheDir, embedded)
}

// snapshotPrefix names the folders in which the store is copied first.
const snapshotPrefix = ".backup-"

// Sweep removes what a master that died in a backup left in its cachedir.
func Sweep(cacheDir string) {
	entries, _ := os.ReadDir(cacheDir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), snapshotPrefix) {
			_ = os.RemoveAll(filepath.Join(cacheDir, entry.Name())) // it only takes room
		}
	}
}

func (w *writer) store(cacheDir string, embedded *storage.Embedded) error {
	dir, err := os.MkdirTemp(cacheDir, snapshotPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := embedded.Snapshot(w.ctx, dir); err != nil {
		return fmt.Errorf("cannot copy the store: %w", err)
	}
	return w.folder(storePart, dir)
}

// config copies the config as it is now on disk, with the files that it names for keys and logins.
func (w *writer) config(settings *config.Master) error {
	files := slices.Clone(settings.Files)
	if now, err := (config.Source{Dir: settings.Dir}).Master(); err == nil {
		files = append(files, now.Files...)
	}
	api := settings.Opts.Dict("rest_cherrypy")
	files = append(files, settings.AutosignFile, settings.AutorejectFile, api.Text("ssl_crt"), api.Text("ssl_key"),
		settings.Opts.Dict("external_auth").Dict("file").Text("^filename"))
	if reactor, isPath := settings.Opts.Get("reactor").(string); isPath {
		files = append(files, reactor)
	}
	slices.Sort(files)
	for _, file := range slices.Compact(files) {
		if !filepath.IsAbs(file) {
			continue
		}
		name := path.Join(filesPart, filepath.ToSlash(file))
		if relative, err := filepath.Rel(settings.Dir, file); err == nil && filepath.IsLocal(relative) {
			name = path.Join(configPart, filepath.ToSlash(relative))
		}
		if err := w.entry(name, file); err != nil {
			return err
		}
	}
	return nil
}

// folder copies dir and all in it, through symlinks. A loop of those ends in the system's own error.
func (w *writer) folder(name, dir string) error {
	if err := w.entry(name, dir); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		child, put := entries[i].Name(), w.entry
		if entries[i].Type()&(fs.ModeDir|fs.ModeSymlink) != 0 {
			put = w.folder
		}
		if !strings.HasPrefix(child, asidePrefix) {
			err = put(path.Join(name, child), filepath.Join(dir, child))
		}
	}
	return err
}

// entry copies a file or notes a folder, through any symlink. It passes over what is missing, and gpg's sockets.
func (w *writer) entry(name, from string) error {
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) || slices.Contains(w.own, from) {
		return nil
	}
	if err := cmp.Or(err, context.Cause(w.ctx)); err != nil {
		return err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	// It may have been replaced since.
	if info, err = file.Stat(); err != nil {
		return err
	}
	header, err := tar.FileInfoHeader(info, "")
	if err != nil {
		return err
	}
	header.Name = name
	if part, _, _ := strings.Cut(name, "/"); !slices.Contains(w.parts, part) {
		w.parts = append(w.parts, part)
	}
	if err := w.archive.WriteHeader(header); err != nil || info.IsDir() {
		return err
	}
	if _, err := io.CopyN(w.archive, file, header.Size); err != nil {
		return fmt.Errorf("cannot copy %s: %w", from, err)
	}
	return nil
}
