//go:build !linux

package proc

// Stamp returns a placeholder: only Linux can tell a process from a later one with its id.
func Stamp(int) string { return "-" }

// EndRemnant does nothing, lest it end a stranger.
func EndRemnant(int, string) {}
