//go:build !linux

package daemon

func releaseProgram() {}

// useHugePages does nothing: only Linux takes such advice.
func useHugePages() {}
