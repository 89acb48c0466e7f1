//go:build unix && !freebsd && !darwin

package modules

import "salt/state/function"

// systemModules are built only into the binary of the system that they are for.
func systemModules() []function.Module { return nil }
