package modules

import (
	"salt/state/function"
	"salt/state/modules/cmd"
	"salt/state/modules/file"
	"salt/state/modules/packages"
	"salt/state/modules/service"
	"salt/state/modules/windows/chocolatey"
	"salt/state/modules/windows/winaccount"
	"salt/state/modules/windows/winfile"
	"salt/state/modules/windows/winhost"
	"salt/state/modules/windows/winreg"
	"salt/state/modules/windows/winroles"
	"salt/state/modules/windows/wintask"
	"salt/state/winacl"
)

// systemModules are built only into the binary of the system that they are for. They win over portable ones.
func systemModules() []function.Module {
	return append(winroles.FirewallModules(),
		chocolatey.Module(),
		cmd.PowerShellModule(),
		packages.RepositoryModule(),
		service.DefinitionModule(),
		winaccount.Directory{ID: winacl.SID, Name: winacl.Name, Members: winacl.Members}.GroupModule(),
		winaccount.UserModule(),
		winfile.Over(file.Module()),
		winhost.PKIModule(),
		winhost.SystemModule(),
		winhost.TimezoneModule(),
		winreg.Module(),
		winreg.PathModule(),
		winroles.FeatureModule(),
		wintask.Module(),
	)
}
