package platform

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/windows"
)

// ReadKernel asks the kernel for its names.
func ReadKernel() Kernel {
	node, _ := os.Hostname()
	v := windows.RtlGetVersion()
	release := fmt.Sprintf("%d.%d.%d", v.MajorVersion, v.MinorVersion, v.BuildNumber)
	return Kernel{
		Name: "Windows", Release: release, Version: release,
		Node: node, Architecture: strings.ToUpper(runtime.GOARCH),
	}
}

// SpaceOf measures the volume that holds path.
func SpaceOf(path string) (Space, error) {
	var available, total, free uint64
	name, err := windows.UTF16PtrFromString(path)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &available, &total, &free)
	}
	if err != nil {
		return Space{}, &fs.PathError{Op: "measure", Path: path, Err: err}
	}
	return Space{Total: int64(total), Free: int64(free), Available: int64(available)}, nil
}

var turn sync.Mutex

// LockFolder waits for its turn, and returns what ends the turn. Here it orders only this process.
func LockFolder(string, time.Duration) (unlock func()) {
	turn.Lock()
	return turn.Unlock
}

// RecordLocked is always false here.
func RecordLocked(string) bool { return false }

// MakeNode is not supported here.
func MakeNode(string, NodeKind, uint32, uint32) error { return errors.ErrUnsupported }

// DeviceNumbers returns zeros here.
func DeviceNumbers(fs.FileInfo) (major, minor uint32) { return 0, 0 }

// HostsFile is the path of the hosts file.
func HostsFile() string {
	folder, _ := windows.GetSystemDirectory() // it fails only for want of memory
	return folder + `\drivers\etc\hosts`
}
