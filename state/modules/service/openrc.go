package service

import (
	"context"
	"os"
	"path/filepath"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/proc"
)

const runLevels = "/etc/runlevels/"

// openRC is the supervisor of Alpine and Gentoo.
type openRC struct{ env *function.Env }

func (openRC) abilities() abilities { return abilities{search: searchProcesses} }

func (openRC) exists(_ context.Context, name string) (bool, error) {
	return localfs.IsFile(initScripts + name), nil
}

// The exit statuses of "rc-service status" for a service that is neither started nor stopped.
const (
	rcStopping     = 4
	rcStarting     = 8
	rcInactive     = 16
	rcCrashed      = 32
	rcUnsupervised = 64
)

func (o openRC) status(ctx context.Context, name string) (int, error) {
	result, err := o.env.Proc.Run(ctx, proc.Command{Argv: []string{"rc-service", name, "status"}})
	return result.Exit, err
}

func (o openRC) condition(ctx context.Context, name string) (condition, error) {
	status, err := o.status(ctx, name)
	switch status {
	case rcStopping, rcStarting, rcInactive, rcUnsupervised:
		return restless, err
	}
	return conditionOf(status == 0 && err == nil), err
}

// levelsOf lists the run levels in which a service starts.
func levelsOf(name string) (levels []string) {
	all, _ := os.ReadDir(runLevels)
	for _, level := range all {
		_, err := os.Lstat(filepath.Join(runLevels, level.Name(), name))
		if err == nil && level.Name() != "shutdown" {
			levels = append(levels, level.Name())
		}
	}
	return levels
}

func (openRC) boot(_ context.Context, name string) (bootSetting, error) {
	return bootOf(len(levelsOf(name)) > 0), nil
}

func (o openRC) command(ctx context.Context, verb, name string, _ bool) error {
	levels := levelsOf(name)
	switch verb {
	case "enable":
		if len(levels) > 0 {
			return nil
		}
		return runTools(ctx, o.env, []string{"rc-update", "add", name, "default"})
	case "disable":
		if len(levels) == 0 {
			return nil
		}
		return runTools(ctx, o.env, append([]string{"rc-update", "delete", name}, levels...))
	case "force-reload":
		verb = "restart"
	case "start":
		// OpenRC takes a service that crashed for one that has been started, and would do nothing.
		if status, _ := o.status(ctx, name); status == rcCrashed {
			return runTools(ctx, o.env, []string{"rc-service", name, "zap"}, []string{"rc-service", name, verb})
		}
	}
	return runTools(ctx, o.env, []string{"rc-service", name, verb})
}

func (o openRC) list(ctx context.Context, filter listFilter) ([]string, error) {
	return listScripts(ctx, o, filter)
}
