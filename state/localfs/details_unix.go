//go:build unix

package localfs

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Describe returns what fs.FileInfo does not tell of a path.
func Describe(path string, follow bool) (Details, error) {
	var stat unix.Stat_t
	get := unix.Lstat
	if follow {
		get = unix.Stat
	}
	if err := get(path, &stat); err != nil {
		return Details{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return Details{Inode: int(stat.Ino), Links: int(stat.Nlink), Accessed: time.Unix(stat.Atim.Unix()), Changed: time.Unix(stat.Ctim.Unix())}, nil
}

// Accessible is access(2).
func Accessible(path string, bits uint32) bool { return unix.Access(path, bits) == nil }

// chmodUnfollowed does not follow a symlink that was just put at path, where the system can promise that.
func chmodUnfollowed(path string, mode fs.FileMode) error {
	err := unix.Fchmodat(unix.AT_FDCWD, path, ModeOf(mode).bits, unix.AT_SYMLINK_NOFOLLOW)
	if err == nil {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrPermission) {
		return os.Chmod(path, mode) // only an ordinary user's own file can be unreadable
	} else if err != nil {
		return err
	}
	defer file.Close()
	return file.Chmod(mode)
}
