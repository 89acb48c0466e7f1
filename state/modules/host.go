package modules

import (
	"salt/state/function"
	"salt/state/modules/aliases"
	"salt/state/modules/alternatives"
	"salt/state/modules/cron"
	"salt/state/modules/debconf"
	"salt/state/modules/disk"
	"salt/state/modules/dnsutil"
	"salt/state/modules/firewalld"
	"salt/state/modules/git"
	"salt/state/modules/group"
	"salt/state/modules/hosts"
	"salt/state/modules/iptables"
	"salt/state/modules/kmod"
	"salt/state/modules/locale"
	"salt/state/modules/logrotate"
	"salt/state/modules/mount"
	"salt/state/modules/network"
	"salt/state/modules/nftables"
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
		aliases.Module().On(function.Unix),
		aliases.StateModule().On(function.Unix),
		alternatives.Module().On(function.Linux),
		cron.Module().On(function.Unix),
		debconf.Module().On(function.Linux),
		disk.Module().On(function.Unix),
		dnsutil.DigModule(),
		dnsutil.Module(),
		firewalld.Module().On(function.Linux),
		git.Module(),
		group.Module().On(function.Linux),
		hosts.Module(),
		hosts.StateModule(),
		iptables.Module().On(function.Linux),
		kmod.Module().On(function.Linux),
		locale.Module().On(function.Linux),
		logrotate.Module().On(function.Unix),
		mount.Module().On(function.Linux),
		network.Module(),
		nftables.Module().On(function.Linux),
		packages.Module().On(function.Linux),
		pip.Module(),
		pkgrepo.FunctionModule().On(function.Linux),
		pkgrepo.Module().On(function.Linux),
		ps.Module().On(function.Linux),
		service.Module().On(function.Linux),
		shadow.Module().On(function.Linux),
		ssh.AuthModule().On(function.Unix),
		ssh.KnownHostsModule().On(function.Unix),
		ssh.Module().On(function.Unix),
		status.Module().On(function.Linux),
		sysctl.Module().On(function.Linux),
		system.Module().On(function.Linux),
		timezone.Module().On(function.Linux),
		user.Module().On(function.Linux),
		virtualenv.Module(),
	}
}
