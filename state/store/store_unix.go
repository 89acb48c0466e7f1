//go:build unix

package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/natefinch/atomic"

	"salt/state/account"
)

// Owner returns the user and group ids of a file.
func Owner(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

func inherit(draft *os.File, path string, old fs.FileInfo) error {
	info, err := draft.Stat()
	if err != nil {
		return err
	}
	uid, gid := Owner(old)
	if ownUID, ownGID := Owner(info); ownUID != uid || ownGID != gid {
		if err := draft.Chown(uid, gid); err != nil {
			return err
		}
	}
	return copyAttributes(draft, path)
}

// SyncDir makes the names in a folder durable.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Sync(); !errors.Is(err, syscall.EINVAL) { // some file systems cannot
		return err
	}
	return nil
}

func checkPrivileges(path string, info fs.FileInfo, forbidden fs.FileMode, access, mend string) error {
	if uid, _ := Owner(info); uid != os.Geteuid() {
		self := account.UserName(os.Geteuid())
		return fmt.Errorf("%s belongs to %s, not to %s; set 'user: %[2]s' in the config, or run: chown -R %[3]s %[1]s",
			path, account.UserName(uid), self)
	}
	if info.Mode()&forbidden != 0 {
		return fmt.Errorf("%s is %s by other users (mode %04o); run: chmod %s %[1]s", path, access, info.Mode().Perm(), mend)
	}
	return nil
}

func flock(file *os.File) error {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("%s %w", file.Name(), ErrLocked)
	}
	return err
}

func funlock(file *os.File) { _ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) }

func createDraft(name, _ string, _ fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
}

func openLock(path string) (*os.File, error) { return os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600) }

func replaceFile(draft, target string) error { return atomic.ReplaceFile(draft, target) }

func makeDir(path string, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(path, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
