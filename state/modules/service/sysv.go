package service

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/proc"
)

const initScripts = "/etc/init.d/"

type sysV struct{ env *function.Env }

func (sysV) exists(_ context.Context, name string) (bool, error) {
	info, err := os.Stat(initScripts + name)
	return err == nil && !info.IsDir(), nil
}

func (v sysV) active(ctx context.Context, name string) (bool, error) {
	if found, _ := v.exists(ctx, name); !found {
		return false, nil
	}
	err := v.command(ctx, "status", name, false)
	if _, stopped := errors.AsType[*proc.ExitError](err); stopped {
		return false, nil
	}
	return err == nil, err
}

func (sysV) boot(_ context.Context, name string) (bootSetting, error) {
	for _, level := range "S2345" {
		links, _ := os.ReadDir("/etc/rc" + string(level) + ".d")
		if slices.ContainsFunc(links, func(link os.DirEntry) bool {
			return len(link.Name()) > 3 && link.Name()[0] == 'S' && link.Name()[3:] == name
		}) {
			return bootOn, nil
		}
	}
	return bootOff, nil
}

func (v sysV) command(ctx context.Context, verb, name string, _ bool) error {
	var commands [][]string
	switch has := func(tool string) bool { return v.env.Proc.Which(tool) != "" }; {
	case verb != "enable" && verb != "disable" && has("service"):
		commands = [][]string{{"service", name, verb}}
	case verb != "enable" && verb != "disable":
		commands = [][]string{{initScripts + name, verb}}
	case has("update-rc.d") && verb == "enable":
		commands = [][]string{{"update-rc.d", name, "defaults"}, {"update-rc.d", name, verb}}
	case has("update-rc.d"):
		commands = [][]string{{"update-rc.d", name, verb}}
	case has("chkconfig") && verb == "enable":
		commands = [][]string{{"chkconfig", "--add", name}, {"chkconfig", name, "on"}}
	case has("chkconfig"):
		commands = [][]string{{"chkconfig", name, "off"}}
	default:
		return errors.New("changing what starts at boot needs update-rc.d or chkconfig")
	}
	for _, argv := range commands {
		// A daemon inherits this environment, so the locale is left alone.
		if _, err := v.env.Proc.Check(ctx, proc.Command{Argv: argv}); err != nil {
			return err
		}
	}
	return nil
}

func (v sysV) list(ctx context.Context, filter listFilter) (names []string, _ error) {
	scripts, err := os.ReadDir(initScripts)
	for _, script := range scripts {
		name := script.Name()
		keep := name != "README" && name != "functions" && !strings.HasPrefix(name, ".")
		if keep && filter == listRunning {
			keep, _ = v.active(ctx, name)
		} else if keep && filter != listAll {
			setting, _ := v.boot(ctx, name)
			keep = (setting == bootOn) == (filter == listEnabled)
		}
		if keep {
			names = append(names, name)
		}
	}
	return names, err
}

func (v sysV) job() *function.Env { return v.env }
