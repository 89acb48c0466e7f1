package modules

import (
	"salt/state/function"
	"salt/state/modules/cmd"
	"salt/state/modules/file"
	"salt/state/modules/service"
	"salt/state/modules/windows/winfile"
	"salt/state/modules/windows/winreg"
)

// systemModules are built only into the binary of the system that they are for. They win over portable ones.
func systemModules() []function.Module {
	return []function.Module{
		cmd.PowerShellModule(),
		service.DefinitionModule(),
		winfile.Over(file.Module()),
		winreg.Module(),
		winreg.PathModule(),
	}
}
