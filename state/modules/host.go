package modules

import (
	"salt/state/function"
	"salt/state/modules/aliases"
	"salt/state/modules/alternatives"
	"salt/state/modules/cron"
	"salt/state/modules/debconf"
	"salt/state/modules/disk"
	"salt/state/modules/git"
	"salt/state/modules/group"
	"salt/state/modules/hosts"
	"salt/state/modules/iptables"
	"salt/state/modules/kmod"
	"salt/state/modules/locale"
	"salt/state/modules/logrotate"
	"salt/state/modules/mount"
	"salt/state/modules/network"
	"salt/state/modules/packages"
	"salt/state/modules/pip"
	"salt/state/modules/pkgrepo"
	"salt/state/modules/ps"
	"salt/state/modules/service"
	"salt/state/modules/shadow"
	"salt/state/modules/ssh"
	"salt/state/modules/status"
	"salt/state/modules/sysctl"
	"salt/state/modules/system"
	"salt/state/modules/timezone"
	"salt/state/modules/user"
	"salt/state/modules/virtualenv"
)

// hostModules are about the operating system.
func hostModules() []function.Module {
	return []function.Module{
		aliases.Module(),
		aliases.StateModule(),
		alternatives.Module(),
		cron.Module(),
		debconf.Module(),
		disk.Module(),
		git.Module(),
		group.Module(),
		hosts.Module(),
		hosts.StateModule(),
		iptables.Module(),
		kmod.Module(),
		locale.Module(),
		logrotate.Module(),
		mount.Module(),
		network.Module(),
		packages.Module(),
		pip.Module(),
		pkgrepo.FunctionModule(),
		pkgrepo.Module(),
		ps.Module(),
		service.Module(),
		shadow.Module(),
		ssh.AuthModule(),
		ssh.KnownHostsModule(),
		ssh.Module(),
		status.Module(),
		sysctl.Module(),
		system.Module(),
		timezone.Module(),
		user.Module(),
		virtualenv.Module(),
	}
}
