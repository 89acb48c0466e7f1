//go:build !linux

package proc

// Stamp returns a placeholder: only Linux can tell a process from a later one with its id.
func Stamp(int) string { return "-" }

// EndRemnant does nothing, lest it end a stranger. On Windows a group has ended with the process that made it.
func EndRemnant(int, string) {}
