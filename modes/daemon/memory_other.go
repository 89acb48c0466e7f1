//go:build !linux

package daemon

// useHugePages does nothing: only Linux takes such advice.
func useHugePages() {}
