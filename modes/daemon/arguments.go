package daemon

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"unsafe"
)

// HideValues overwrites the values of these flags where the process list reads them.
// Any text that was cut from them, and not copied, is overwritten too.
func HideValues(flags ...string) {
	if runtime.GOOS == "windows" { // where os.Args is a copy
		return
	}
	for i, argument := range os.Args[1:] {
		name, secret, _ := strings.Cut(argument, "=")
		if slices.Contains(flags, os.Args[i]) {
			name, secret = os.Args[i], argument
		}
		if name == "--" { // what follows is a job's
			return
		}
		if slices.Contains(flags, name) {
			copy(unsafe.Slice(unsafe.StringData(secret), len(secret)), strings.Repeat("*", len(secret)))
		}
	}
}
