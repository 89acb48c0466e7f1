//go:build unix && !linux

package store

import "os"

// copyAttributes keeps nothing: only Linux's extended attributes are supported.
func copyAttributes(*os.File, string) error { return nil }
