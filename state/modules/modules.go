// Package modules lists the built-in modules that need no daemon. Building the
// list does no I/O and no reflection, so every mode can afford it at start-up.
package modules

import (
	"slices"

	"salt/state/function"
)

// All returns the modules.
func All() []function.Module { return slices.Concat(Core(), Rest()) }

// Core returns those that nearly every command uses.
func Core() []function.Module { return append(coreModules(), systemModules()...) }

// Rest returns the others.
func Rest() []function.Module {
	return slices.Concat(hostModules(), serviceModules(), applicationModules())
}
