//go:build !linux && !darwin && !freebsd

package files

import "io/fs"

// IdentityOf tells which version of a file info describes.
func IdentityOf(info fs.FileInfo) Identity {
	modified := info.ModTime().UnixNano()
	return Identity{size: info.Size(), modified: modified, changed: modified}
}
