package service

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/modules/ps"
	"salt/state/proc"
)

const initScripts = "/etc/init.d/"

type sysV struct{ env *function.Env }

func (sysV) abilities() abilities { return abilities{search: searchProcesses} }

func searchProcesses(_ context.Context, _, pattern string) (bool, error) {
	found, err := ps.Search(pattern)
	return len(found) > 0, err
}

func (sysV) exists(_ context.Context, name string) (bool, error) {
	info, err := os.Stat(initScripts + name)
	return err == nil && !info.IsDir(), nil
}

func (v sysV) condition(ctx context.Context, name string) (condition, error) {
	if found, _ := v.exists(ctx, name); !found {
		return down, nil
	}
	err := v.command(ctx, "status", name, false)
	if _, stopped := errors.AsType[*proc.ExitError](err); stopped {
		return down, nil
	}
	return conditionOf(err == nil), err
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
	return runTools(ctx, v.env, commands...)
}

// runTools leaves the locale alone, since a daemon inherits this environment.
func runTools(ctx context.Context, env *function.Env, commands ...[]string) error {
	for _, argv := range commands {
		if _, err := env.Proc.Check(ctx, proc.Command{Argv: argv}); err != nil {
			return err
		}
	}
	return nil
}

func (v sysV) list(ctx context.Context, filter listFilter) ([]string, error) {
	return listScripts(ctx, v, filter)
}

func listScripts(ctx context.Context, s supervisor, filter listFilter) (names []string, _ error) {
	scripts, err := os.ReadDir(initScripts)
	for _, script := range scripts {
		name := script.Name()
		keep := name != "README" && name != "functions" && name != "functions.sh" && !strings.HasPrefix(name, ".")
		if keep && filter == listRunning {
			now, _ := s.condition(ctx, name)
			keep = now == up
		} else if keep && filter != listAll {
			setting, _ := s.boot(ctx, name)
			keep = (setting == bootOn) == (filter == listEnabled)
		}
		if keep {
			names = append(names, name)
		}
	}
	return names, err
}
