//go:build darwin || freebsd

package files

import (
	"io/fs"
	"syscall"
)

// IdentityOf tells which version of a file info describes.
func IdentityOf(info fs.FileInfo) Identity {
	stat := info.Sys().(*syscall.Stat_t)
	return Identity{inode: stat.Ino, size: stat.Size, modified: info.ModTime().UnixNano(), changed: stat.Ctimespec.Nano()}
}
