package store

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// copyAttributes carries ACLs, SELinux labels and users' attributes over to a draft.
func copyAttributes(draft *os.File, path string) error {
	size, err := unix.Llistxattr(path, nil)
	if size <= 0 || err != nil {
		return nil //nolint:nilerr // a file system without attributes has none to keep
	}
	names, content := make([]byte, size), make([]byte, 64<<10)
	// Overlayfs counts its own hidden names in the size, and may then list none.
	if size, err = unix.Llistxattr(path, names); size == 0 || err != nil {
		return err
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(string(names[:size]), "\x00"), "\x00") {
		// These vouch for the old content.
		if name == "security.ima" || name == "security.evm" || name == "security.capability" {
			continue
		}
		n, err := unix.Lgetxattr(path, name, content)
		if err == nil {
			err = unix.Fsetxattr(int(draft.Fd()), name, content[:n], 0)
		}
		if err != nil && !errors.Is(err, unix.ENOTSUP) && !errors.Is(err, unix.ENODATA) {
			return err
		}
	}
	return nil
}
