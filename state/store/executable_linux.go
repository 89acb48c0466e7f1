package store

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// CloseWritten closes a new file that was written, and returns once it can be run.
//
// A child that another goroutine is starting holds a copy of each of our descriptors until
// it has executed its program. Until then, running the file fails with "Text file busy".
func CloseWritten(file *os.File) error {
	if err := file.Close(); err != nil {
		return err
	}
	fd, err := unix.Open(file.Name(), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil //nolint:nilerr // the file is written; only the wait is lost
	}
	defer unix.Close(fd) //nolint:errcheck // nothing was read or written
	// The kernel refuses a read lease for just as long as it refuses to run the file.
	for pause := 50 * time.Microsecond; pause < 2*time.Second; pause *= 2 {
		_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
		if err == nil {
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
		}
		if !errors.Is(err, unix.EAGAIN) || !isLocal(fd) {
			break
		}
		time.Sleep(pause)
	}
	return nil
}

// isLocal is false on the network file systems, which refuse a lease with the same error for reasons of their own.
func isLocal(fd int) bool {
	var info unix.Statfs_t
	if unix.Fstatfs(fd, &info) != nil {
		return false
	}
	switch uint32(info.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false
	}
	return true
}
