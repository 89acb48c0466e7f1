// Package modules lists the built-in modules that need no daemon. Building the
// list does no I/O and no reflection, so every mode can afford it at start-up.
package modules

import (
	"salt/state/function"
	"salt/state/modules/archive"
	"salt/state/modules/cmd"
	"salt/state/modules/config"
	"salt/state/modules/cp"
	"salt/state/modules/debconf"
	"salt/state/modules/defaults"
	"salt/state/modules/environ"
	"salt/state/modules/event"
	"salt/state/modules/file"
	"salt/state/modules/grains"
	"salt/state/modules/group"
	"salt/state/modules/ini"
	"salt/state/modules/hashutil"
	"salt/state/modules/log"
	"salt/state/modules/loop"
	"salt/state/modules/match"
	"salt/state/modules/module"
	"salt/state/modules/network"
	"salt/state/modules/packages"
	"salt/state/modules/pillar"
	"salt/state/modules/random"
	"salt/state/modules/shadow"
	"salt/state/modules/slsutil"
	"salt/state/modules/state"
	"salt/state/modules/sys"
	"salt/state/modules/test"
	"salt/state/modules/user"
)

// All returns the modules, in the order of their names.
func All() []function.Module {
	return []function.Module{
		archive.Module(),
		cmd.Module(),
		config.Module(),
		cp.Module(),
		debconf.Module(),
		defaults.Module(),
		environ.Module(),
		event.Module(),
		file.Module(),
		grains.Module(),
		group.Module(),
		ini.Module(),
		hashutil.Module(),
		log.Module(),
		loop.Module(),
		match.Module(),
		module.Module(),
		network.Module(),
		packages.Module(),
		pillar.Module(),
		random.Module(),
		shadow.Module(),
		slsutil.Module(),
		state.Module(),
		sys.Module(),
		test.Module(),
		user.Module(),
	}
}
