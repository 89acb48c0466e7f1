//go:build !linux

package beacons

import (
	"errors"

	"salt/state/value"
)

func newInotify(*value.Dict) (sensor, error) {
	return nil, errors.New("inotify is supported only on Linux")
}
