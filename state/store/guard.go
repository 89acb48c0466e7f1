package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// OwnDir makes sure that path is a folder that only this process's user can
// change, creating it with mode if it is missing. Its error names the mend.
func OwnDir(path string, mode fs.FileMode) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := makeDir(path, mode); err != nil {
			return err
		}
		info, err = os.Stat(path)
	}
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is not a folder; move it away", path)
	}
	return checkPrivileges(path, info, 0o022, "writable", "go-w")
}

// ReadSecret reads a private key, and refuses one that another user owns or could read.
func ReadSecret(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if err := checkPrivileges(path, info, 0o077, "readable or writable", "600"); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}
