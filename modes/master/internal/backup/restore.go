package backup

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"salt/modes/config"
	"salt/modes/daemon"
	"salt/state/account"
	"salt/state/store"
)

// asidePrefix begins the name of a folder that holds what a restore replaced.
const asidePrefix = "before-restore-"

// read checks that file is a backup. With visit, it hands over each entry, and checks the whole file.
func read(file string, visit func(part, name string, header *tar.Header, content io.Reader) error) (manifest, error) {
	var about manifest
	opened, err := os.Open(file)
	if err != nil {
		return about, err
	}
	defer opened.Close()
	foreign := fmt.Errorf("%s was not made by backup.create", file)
	unzipped, err := gzip.NewReader(opened)
	if err != nil {
		return about, foreign
	}
	archive := tar.NewReader(unzipped)
	header, err := archive.Next()
	if err != nil || header.Name != manifestName || json.NewDecoder(io.LimitReader(archive, 1<<16)).Decode(&about) != nil {
		return about, foreign
	}
	if about.Format > format {
		return about, fmt.Errorf("%s is from the later release %s; restore it with that", file, about.Release)
	}
	if visit == nil {
		return about, nil
	}
	for {
		header, err := archive.Next()
		ended := errors.Is(err, io.EOF)
		if ended {
			_, err = io.Copy(io.Discard, unzipped) // the checksum comes last
		}
		if err != nil {
			return about, fmt.Errorf("%s is damaged: %w; use another backup", file, err)
		}
		if ended {
			return about, nil
		}
		part, name, _ := strings.Cut(header.Name, "/")
		name = cmp.Or(name, ".")
		if !filepath.IsLocal(name) || header.Typeflag != tar.TypeReg && header.Typeflag != tar.TypeDir {
			return about, fmt.Errorf("%w: it holds %q", foreign, header.Name)
		}
		if err := visit(part, filepath.FromSlash(name), header, archive); err != nil {
			return about, err
		}
	}
}

// Restore lays out a stopped master from a backup: its config where source says, and the rest where that config says.
func Restore(file string, source config.Source, out io.Writer) error {
	about, err := read(file, func(string, string, *tar.Header, io.Reader) error { return nil })
	if err != nil {
		return err
	}
	if present, err := source.Master(); err == nil {
		if err := checkStopped(present); err != nil {
			return err
		}
	}
	r := restorer{stamp: asidePrefix + time.Now().UTC().Format("20060102150405.000"), out: out}
	configDir := cmp.Or(source.Dir, os.Getenv("SALT_CONFIG_DIR"), "/etc/salt")
	if err := r.lay(file, map[string]string{configPart: configDir, filesPart: "/"}, r.replaceFile); err != nil {
		return err
	}
	settings, err := source.Master()
	if err != nil {
		return err
	}
	if err := checkStopped(settings); err != nil {
		return err
	}
	folders := map[string]string{keysPart: settings.PKIDir, keyringPart: keyringOf(settings), storePart: settings.CacheDir}
	if err := r.lay(file, folders, r.replaceInFolder); err != nil {
		return err
	}
	fmt.Fprintf(out, "Restored the master as it was at %s.\n", about.Created.Format(time.RFC3339))
	if about.Shared {
		fmt.Fprintln(out, "Its jobs and minions' keys are in the cluster's database, which has its own backup.")
	}
	return nil
}

// checkStopped creates no folder, since the master's user must come to own them.
func checkStopped(settings *config.Master) error {
	if daemon.IsClaimed(&settings.Common) {
		return fmt.Errorf("a master is running on %s; stop it first", settings.CacheDir)
	}
	return nil
}

type restorer struct {
	stamp string
	out   io.Writer
}

// place puts one entry at name under root.
type place func(root, name string, header *tar.Header, content io.Reader) error

func (r restorer) lay(file string, roots map[string]string, put place) error {
	_, err := read(file, func(part, name string, header *tar.Header, content io.Reader) error {
		if root, wanted := roots[part]; wanted {
			return put(root, name, header, content)
		}
		return nil
	})
	return err
}

// replaceFile keeps a file that differs beside its successor, under a name that no include matches.
func (r restorer) replaceFile(root, name string, header *tar.Header, content io.Reader) error {
	target := filepath.Join(root, name)
	restored, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	old, err := os.ReadFile(target)
	if err == nil && bytes.Equal(old, restored) {
		return nil
	}
	if err == nil {
		kept := filepath.Join(filepath.Dir(target), "."+filepath.Base(target)+"."+r.stamp)
		if err := os.Rename(target, kept); err != nil {
			return err
		}
		fmt.Fprintf(r.out, "Kept %s as %s.\n", target, kept)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	return write(target, header, bytes.NewReader(restored))
}

// replaceInFolder first moves aside each entry of root that the backup has too.
func (r restorer) replaceInFolder(root, name string, header *tar.Header, content io.Reader) error {
	target := filepath.Join(root, name)
	_, err := os.Lstat(target)
	switch exists := !errors.Is(err, fs.ErrNotExist); {
	case name == "." && exists:
		return nil
	case name == ".":
		if err := os.MkdirAll(filepath.Dir(root), 0o755); err != nil {
			return err
		}
	case exists && filepath.Dir(name) == ".":
		aside := filepath.Join(root, r.stamp)
		if err := os.Mkdir(aside, 0o700); err == nil {
			fmt.Fprintf(r.out, "Kept what was replaced in %s.\n", aside)
		}
		if err := os.Rename(target, filepath.Join(aside, name)); err != nil {
			return err
		}
	}
	return write(target, header, content)
}

func write(target string, header *tar.Header, content io.Reader) error {
	mode := header.FileInfo().Mode().Perm()
	if header.Typeflag == tar.TypeDir {
		if err := os.Mkdir(target, mode); err != nil {
			return err
		}
		return giveBack(target, header)
	}
	draft, err := store.NewDraft(target, mode)
	if err != nil {
		return err
	}
	defer draft.Discard()
	if _, err := io.Copy(draft, content); err != nil {
		return err
	}
	if err := draft.Commit(); err != nil {
		return err
	}
	return giveBack(target, header)
}

// giveBack sets the owner by name, as numbers differ between machines. Without such a user, the file stays root's.
func giveBack(target string, header *tar.Header) error {
	user, err := account.LookupUser(header.Uname)
	if known := err == nil; !known || os.Geteuid() != 0 {
		return nil
	}
	if group, err := account.LookupGroup(header.Gname); err == nil {
		user.GID = group.GID
	}
	return os.Lchown(target, user.UID, user.GID)
}
