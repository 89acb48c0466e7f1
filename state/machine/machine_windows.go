package machine

import (
	"errors"
	"path/filepath"
	"strconv"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

// read never looks for \proc, which any user could make.
func read(string) (string, error) { return "", errors.New("this needs Linux's /proc") }

// BootID returns a word that differs after every boot.
func BootID() string {
	const path = `SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management\PrefetchParameters`
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, path, registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer key.Close()
	count, _, err := key.GetIntegerValue("BootId")
	if err != nil {
		return ""
	}
	return strconv.FormatUint(count, 10)
}

var memoryStatus = windows.NewLazySystemDLL("kernel32.dll").NewProc("GlobalMemoryStatusEx")

// Memory returns, in KiB, those figures of Linux's meminfo that Windows has too.
func Memory() (Figures, error) {
	var status struct {
		Length, _                uint32
		Total, Available, Commit uint64
		_                        [4]uint64
	}
	status.Length = uint32(unsafe.Sizeof(status))
	if ok, _, err := memoryStatus.Call(uintptr(unsafe.Pointer(&status))); ok == 0 {
		return nil, err
	}
	return Figures{
		{Name: "MemTotal", Value: int(status.Total >> 10), Unit: "kB"},
		{Name: "MemAvailable", Value: int(status.Available >> 10), Unit: "kB"},
		{Name: "SwapTotal", Value: int(max(status.Commit, status.Total)-status.Total) >> 10, Unit: "kB"},
	}, nil
}

// Mounts lists the fixed drives, as C:\.
func Mounts() (all []Mount, _ error) {
	drives, err := windows.GetLogicalDrives()
	for i := range 26 {
		root := string(rune('A'+i)) + `:\`
		if drives&(1<<i) != 0 && windows.GetDriveType(windows.StringToUTF16Ptr(root)) == windows.DRIVE_FIXED {
			all = append(all, Mount{Point: root, Device: root})
		}
	}
	return all, err
}

// Processes lists the processes.
func Processes() (all []Process, _ error) {
	ids, size := make([]uint32, 1<<16), uint32(0)
	err := windows.EnumProcesses(ids, &size)
	for _, id := range ids[:size/4] {
		all = append(all, Process(id))
	}
	return all, err
}

// Name is the name of the program's file, or "".
func (p Process) Name() string {
	handle, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(p))
	if err != nil {
		return ""
	}
	defer windows.CloseHandle(handle) //nolint:errcheck // it was only read
	var path [1024]uint16
	size := uint32(len(path))
	if windows.QueryFullProcessImageName(handle, 0, &path[0], &size) != nil {
		return ""
	}
	return filepath.Base(windows.UTF16ToString(path[:size]))
}
