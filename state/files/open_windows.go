package files

import (
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

// openMovable opens a file that can still be renamed while it is read.
func openMovable(path string) (*os.File, error) {
	name, err := windows.UTF16PtrFromString(path)
	var handle windows.Handle
	if err == nil {
		const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
		handle, err = windows.CreateFile(name, windows.GENERIC_READ, share, nil, windows.OPEN_EXISTING,
			windows.FILE_ATTRIBUTE_NORMAL, 0)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}
