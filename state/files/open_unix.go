//go:build unix

package files

import "os"

func openMovable(path string) (*os.File, error) { return os.Open(path) }
