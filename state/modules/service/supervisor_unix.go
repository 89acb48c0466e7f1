//go:build unix

package service

import (
	"errors"

	"salt/state/function"
	"salt/state/localfs"
)

// supervisorOf returns the built-in supervisor that the config names, or else the machine's.
func supervisorOf(env *function.Env) (supervisor, error) {
	provider := env.Provider("service")
	switch provider.BuiltIn() {
	case "":
	case "systemd", "systemd_service":
		return systemd{env: env, offline: !SystemdRuns()}, nil
	case "openrc", "gentoo_service":
		return openRC{env}, nil
	case "debian_service", "rh_service", "linux_service":
		return sysV{env}, nil
	default:
		return nil, provider.Unknown("systemd, openrc and debian_service")
	}
	switch {
	case SystemdRuns():
		return systemd{env: env}, nil
	case localfs.Exists("/run/openrc/softlevel"):
		return openRC{env}, nil
	case env.Proc.Which("systemctl") != "" && env.GrainText("init") != "sysvinit":
		return systemd{env: env, offline: true}, nil
	case env.Proc.Which("rc-update") != "" && env.Proc.Which("update-rc.d") == "":
		return openRC{env}, nil
	case localfs.Exists(initScripts):
		return sysV{env}, nil
	}
	return nil, errors.New("services are managed with systemd, OpenRC or SysV init scripts, and this machine has none")
}
