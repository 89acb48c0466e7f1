package modules

import (
	"salt/state/function"
	"salt/state/modules/archive"
	"salt/state/modules/cmd"
	"salt/state/modules/config"
	"salt/state/modules/cp"
	"salt/state/modules/data"
	"salt/state/modules/defaults"
	"salt/state/modules/environ"
	"salt/state/modules/event"
	"salt/state/modules/file"
	"salt/state/modules/grains"
	"salt/state/modules/hashutil"
	"salt/state/modules/http"
	"salt/state/modules/ini"
	"salt/state/modules/log"
	"salt/state/modules/loop"
	"salt/state/modules/match"
	"salt/state/modules/module"
	"salt/state/modules/pillar"
	"salt/state/modules/random"
	"salt/state/modules/saltutil"
	"salt/state/modules/slsutil"
	"salt/state/modules/state"
	"salt/state/modules/stateconf"
	"salt/state/modules/sys"
	"salt/state/modules/test"
)

// coreModules are about files, commands, data and the run itself.
func coreModules() []function.Module {
	return []function.Module{
		archive.Module(),
		cmd.Module(),
		config.Module(),
		cp.Module(),
		data.Module(),
		defaults.Module(),
		environ.Module(),
		event.Module(),
		file.Module(),
		grains.Module(),
		hashutil.Module(),
		http.Module(),
		ini.Module(),
		log.Module(),
		loop.Module(),
		match.Module(),
		module.Module(),
		pillar.Module(),
		random.Module(),
		saltutil.Module(),
		slsutil.Module(),
		state.Module(),
		stateconf.Module(),
		sys.Module(),
		test.Module(),
	}
}
