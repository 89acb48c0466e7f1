//go:build !linux

package beacons

import (
	"errors"

	"salt/state/value"
)

func newInotify(*value.Dict) (sensor, error) {
	return nil, errors.New("inotify is supported only on Linux")
}

// diskSpace is not reached here: mounts are listed from /proc, whose absence is the error.
func diskSpace(string) (used, free float64, ok bool) { return 0, 0, false }
