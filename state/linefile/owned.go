package linefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"salt/state/account"
	"salt/state/store"
)

// ReadAs is Read for a file that belongs to a user, who may have put a symlink in its place.
func ReadAs(user account.User, path string) (lines []string, err error) {
	err = within(user, path, func(path string, _ bool) error {
		lines, err = Read(path)
		return err
	})
	return lines, err
}

// EditAs is Edit for a file that belongs to a user. It works with the user's own rights, so that no
// symlink of theirs can redirect it, unless the folder is one that only root can change.
func EditAs(user account.User, path string, mode fs.FileMode, change Change) error {
	return within(user, path, func(path string, asRoot bool) error {
		folderMode := fs.FileMode(0o755)
		if !asRoot {
			folderMode = 0o700
			if target, err := filepath.EvalSymlinks(path); err == nil {
				path = target
			}
		}
		return edit(path, change, func(text string) error {
			if err := os.MkdirAll(filepath.Dir(path), folderMode); err != nil {
				return err
			}
			old, missing := os.Lstat(path)
			err := store.WriteFile(path, []byte(text), mode)
			switch {
			case err == nil && missing != nil && asRoot:
				return os.Lchown(path, user.UID, user.GID)
			case errors.Is(err, fs.ErrPermission) && missing == nil && !asRoot:
				// The user cannot give a file to the old one's owner, but may replace it with their own.
				if store.WriteFile(path+".new", []byte(text), old.Mode().Perm()) == nil {
					return os.Rename(path+".new", path)
				}
			}
			return err
		})
	})
}

func within(user account.User, path string, work func(path string, asRoot bool) error) error {
	if os.Geteuid() != 0 || user.UID == 0 {
		return work(path, false)
	}
	return onBehalf(user, filepath.Clean(path), work)
}
