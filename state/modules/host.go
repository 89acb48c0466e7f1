package modules

import (
	"salt/state/function"
	"salt/state/modules/acl"
	"salt/state/modules/aliases"
	"salt/state/modules/alternatives"
	"salt/state/modules/augeas"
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
	"salt/state/modules/lvm"
	"salt/state/modules/mount"
	"salt/state/modules/netconfig"
	"salt/state/modules/network"
	"salt/state/modules/nftables"
	"salt/state/modules/packages"
	"salt/state/modules/pip"
	"salt/state/modules/pkgrepo"
	"salt/state/modules/ps"
	"salt/state/modules/selinux"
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
		acl.Module().On(function.Linux),
		aliases.Module().On(function.Unix),
		aliases.StateModule().On(function.Unix),
		alternatives.Module().On(function.Linux),
		augeas.Module().On(function.Linux),
		cron.Module().On(function.Unix),
		debconf.Module().On(function.Linux),
		disk.Module().On(function.Unix),
		disk.StateModule().On(function.Linux),
		dnsutil.DigModule(),
		dnsutil.Module(),
		firewalld.Module().On(function.Linux),
		git.Module(),
		group.Module().On(function.Unix),
		hosts.Module(),
		hosts.StateModule(),
		iptables.Module().On(function.Linux),
		kmod.Module().On(function.Linux),
		locale.Module().On(function.Linux),
		logrotate.Module().On(function.Unix),
		lvm.Module().On(function.Linux),
		mount.Module().On(function.Linux),
		netconfig.Module().On(function.Linux),
		netconfig.StateModule().On(function.Linux),
		network.Module(),
		nftables.Module().On(function.Linux),
		packages.Module().On(function.Linux | function.Windows),
		pip.Module(),
		pkgrepo.FunctionModule().On(function.Linux),
		pkgrepo.Module().On(function.Linux),
		ps.Module().On(function.Linux),
		selinux.Module().On(function.Linux),
		service.Module().On(function.Linux | function.Windows),
		shadow.Module().On(function.Linux),
		ssh.AuthModule().On(function.Unix),
		ssh.KnownHostsModule().On(function.Unix),
		ssh.Module().On(function.Unix),
		status.Module().On(function.Unix),
		sysctl.Module().On(function.Linux),
		system.Module().On(function.Unix),
		timezone.Module().On(function.Unix),
		user.Module().On(function.Unix),
		virtualenv.Module(),
	}
}
