//go:build !linux

package linefile

import (
	"fmt"

	"salt/state/account"
)

func onBehalf(user account.User, path string, _ func(string, bool) error) error {
	return fmt.Errorf("%s must be handled as the user %s, which is supported on Linux alone", path, user.Name)
}
