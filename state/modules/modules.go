// Package modules lists the built-in modules that need no daemon. Building the
// list does no I/O and no reflection, so every mode can afford it at start-up.
package modules

import (
	"salt/state/function"
	"salt/state/modules/cmd"
	"salt/state/modules/test"
)

// All returns the modules, in the order of their names.
func All() []function.Module {
	return []function.Module{
		cmd.Module(),
		test.Module(),
	}
}
