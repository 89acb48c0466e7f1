//go:build unix

package environ

import "salt/state/value"

// Only Windows has a place for permanent variables.
func (options) lasts(string, value.Value) bool { return true }
func (options) persist(*value.Dict) error      { return nil }
