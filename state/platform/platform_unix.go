//go:build unix

package platform

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ReadKernel asks the kernel for its names.
func ReadKernel() Kernel {
	var u unix.Utsname
	_ = unix.Uname(&u) // it fails only on a bad pointer
	text := unix.ByteSliceToString
	return Kernel{
		Name: text(u.Sysname[:]), Release: text(u.Release[:]), Version: text(u.Version[:]),
		Node: text(u.Nodename[:]), Architecture: text(u.Machine[:]),
	}
}

// SpaceOf measures the file system that holds path.
//
//nolint:unconvert // the types of the fields differ between systems
func SpaceOf(path string) (Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	block := int64(stat.Bsize)
	return Space{
		Total:     int64(stat.Blocks) * block,
		Free:      int64(stat.Bfree) * block,
		Available: int64(stat.Bavail) * block,
	}, nil
}

// LockFolder waits for its turn in dir, for at most patience, and returns what ends the turn.
// On Windows it orders only this process.
func LockFolder(dir string, patience time.Duration) (unlock func()) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return func() {}
	}
	deadline := time.Now().Add(patience)
	for time.Now().Before(deadline) {
		err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		time.Sleep(2 * time.Millisecond)
	}
	return func() { folder.Close() }
}

// RecordLocked reports whether another process holds a record lock on the file, without taking one.
// On Windows it is always false.
func RecordLocked(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	err = syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock)
	return err == nil && lock.Type != syscall.F_UNLCK
}

// MakeNode makes a special file that only its owner can use.
func MakeNode(path string, kind NodeKind, major, minor uint32) error {
	bits := [...]uint32{CharacterDevice: unix.S_IFCHR, BlockDevice: unix.S_IFBLK, NamedPipe: unix.S_IFIFO}[kind]
	if err := mknod(unix.Mknod, path, bits|0o600, unix.Mkdev(major, minor)); err != nil {
		return &fs.PathError{Op: "mknod", Path: path, Err: err}
	}
	return nil
}

// mknod hides that the type of a device's number differs between systems.
func mknod[N int | uint64](call func(string, uint32, N) error, path string, mode uint32, device uint64) error {
	return call(path, mode, N(device))
}

// DeviceNumbers returns the numbers of a device file, or zeros.
//
//nolint:unconvert // the type of the field differs between systems
func DeviceNumbers(info fs.FileInfo) (major, minor uint32) {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0, 0
	}
	return unix.Major(uint64(stat.Rdev)), unix.Minor(uint64(stat.Rdev))
}

// HostsFile is the path of the hosts file.
func HostsFile() string { return "/etc/hosts" }
