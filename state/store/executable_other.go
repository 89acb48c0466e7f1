//go:build !linux

package store

import "os"

// CloseWritten closes a new file that was written. Only Linux can tell when it can also be run.
func CloseWritten(file *os.File) error { return file.Close() }
