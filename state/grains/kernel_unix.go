//go:build unix

package grains

import (
	"runtime"

	"golang.org/x/sys/unix"

	"salt/state/value"
)

func kernel() *value.Dict {
	var u unix.Utsname
	_ = unix.Uname(&u) // it fails only on a bad pointer
	ps := "ps auxwww"
	if runtime.GOOS == "linux" {
		ps = "ps -efHww"
	}
	text := unix.ByteSliceToString
	return value.NewDict(
		"kernel", text(u.Sysname[:]), "nodename", text(u.Nodename[:]), "kernelrelease", text(u.Release[:]),
		"kernelversion", text(u.Version[:]), "cpuarch", text(u.Machine[:]), "ps", ps,
	)
}
