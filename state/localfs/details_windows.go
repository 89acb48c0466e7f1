package localfs

import (
	"io/fs"
	"os"
)

// Describe returns what fs.FileInfo does not tell of a path, as far as Windows does.
func Describe(path string, _ bool) (Details, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Details{}, err
	}
	return Details{Links: 1, Accessed: info.ModTime(), Changed: info.ModTime()}, nil
}

// Accessible reports whether path exists.
func Accessible(path string, _ uint32) bool { return Exists(path) }

func chmodUnfollowed(path string, mode fs.FileMode) error { return os.Chmod(path, mode) }
