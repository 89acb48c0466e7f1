package storage

import (
	"os"

	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// unmapPages leaves the pages that were read to the page cache, or the master would seem to grow as large as
// its store. The transaction keeps bbolt from moving its mapping meanwhile.
func unmapPages(tx *bbolt.Tx) error {
	// In a file that was cut short, the store's own size would reach past the mapping.
	file, err := os.Stat(tx.DB().Path())
	if err != nil {
		return err
	}
	size := min(tx.Size(), file.Size())
	if _, _, errno := unix.Syscall(unix.SYS_MADVISE, tx.DB().Info().Data, uintptr(size), unix.MADV_DONTNEED); errno != 0 {
		return errno
	}
	return nil
}
