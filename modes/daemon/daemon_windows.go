package daemon

import (
	"errors"
	"math"

	"salt/state/account"
)

var errWindows = errors.New("daemons are not supported on Windows")

func switchUser(account.User) error { return errWindows }

func giveLog(string, account.User) {}

// Detach fails.
func Detach() (parent bool, started func(error), err error) { return true, nil, errWindows }

// OnRestartSignal does nothing, as Windows has no such signal.
func OnRestartSignal(func()) {}

// Reexec fails.
func Reexec(string, bool) error { return errWindows }

// OpenFileLimit is as good as none.
func OpenFileLimit() int { return math.MaxInt32 }
