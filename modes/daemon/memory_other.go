//go:build !linux

package daemon

func releaseProgram() {}

// UseHugePages does nothing: only Linux takes such advice.
func UseHugePages() {}
