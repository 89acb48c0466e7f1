package grains

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/windows"

	"salt/state/value"
)

func kernel() *value.Dict {
	name, _ := os.Hostname()
	v := windows.RtlGetVersion()
	release := fmt.Sprintf("%d.%d.%d", v.MajorVersion, v.MinorVersion, v.BuildNumber)
	return value.NewDict(
		"kernel", "Windows", "nodename", name, "kernelrelease", release, "kernelversion", release,
		"cpuarch", strings.ToUpper(runtime.GOARCH), "ps", "tasklist.exe",
	)
}
