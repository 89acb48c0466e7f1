package modules

import (
	"salt/state/function"
	"salt/state/modules/macpackage"
)

// systemModules are built only into the binary of the system that they are for.
func systemModules() []function.Module { return []function.Module{macpackage.Module()} }
