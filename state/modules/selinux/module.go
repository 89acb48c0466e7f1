package selinux

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/value"
)

func moduleFunctions() []function.Function {
	return []function.Function{
		function.Query("list_semod", "Describe every module.", listModules),
		function.Query("getsemod", "Describe a module.", getModule),
		function.Define("setsemod", "Enable or disable a module.", setModule),
		function.Define("install_semod", "Install a module from its file.", installModule),
		function.Define("remove_semod", "Remove a module.", removeModule),
	}
}

// listModules reads lines such as "400 zabbix pp disabled".
func listModules(ctx context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	listing, err := env.Proc.Output(ctx, "semodule", "--list-modules=full")
	modules := value.NewDict()
	for line := range strings.Lines(listing) {
		if fields := strings.Fields(line); len(fields) > 2 {
			modules.Set(fields[1], value.NewDict("Enabled", fields[len(fields)-1] != "disabled", "Version", nil))
		}
	}
	return modules, err
}

type moduleName struct {
	Name string `arg:"module,required" doc:"The module."`
}

func getModule(ctx context.Context, env *function.Env, a moduleName) (*value.Dict, error) {
	modules, err := listModules(ctx, env, function.NoArgs{})
	return modules.Dict(a.Name).Copy(), err
}

func switchOption(state string) (option string, enabled bool, _ error) {
	switch strings.ToLower(state) {
	case "enabled", "1", "on", "yes", "true":
		return "--enable=", true, nil
	case "disabled", "0", "off", "no", "false":
		return "--disable=", false, nil
	}
	return "", false, fmt.Errorf("%s is not a valid state for a module", state)
}

func setModule(ctx context.Context, env *function.Env, a struct {
	moduleName
	State string `arg:"state,required" doc:"Enabled or Disabled."`
}) (function.Result, error) {
	option, _, err := switchOption(a.State)
	if err == nil {
		_, err = run(ctx, env, "semodule", option+a.Name)
	}
	return env.Succeeded(err)
}

func removeModule(ctx context.Context, env *function.Env, a moduleName) (function.Result, error) {
	_, err := run(ctx, env, "semodule", "--remove="+a.Name)
	return env.Succeeded(err)
}

func localPath(ctx context.Context, env *function.Env, source string) (string, error) {
	location, err := files.Locate(source, env.SaltenvOr(""))
	if err != nil {
		return "", err
	}
	return env.Files.FetchPath(ctx, location, files.Download{Opts: env.Opts})
}

func installModule(ctx context.Context, env *function.Env, a struct {
	Source string `arg:"module_path,required" doc:"The path or salt:// URL of its .pp or .cil file."`
}) (function.Result, error) {
	path, err := localPath(ctx, env, a.Source)
	if err == nil {
		_, err = run(ctx, env, "semodule", "--install="+path)
	}
	return env.Succeeded(err)
}

// isInstalled compares a file with the copy that the policy's store gives back, so that a new version is noticed.
func isInstalled(ctx context.Context, env *function.Env, name, path string) (bool, error) {
	wanted, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	folder, err := os.MkdirTemp(env.CacheDir, "selinux-")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(folder)
	// It fails for a module that is not installed, and then writes nothing.
	_, err = env.Proc.Run(ctx, proc.Command{Argv: []string{"semodule", "--hll", "--extract=" + name}, Dir: folder})
	installed, _ := os.ReadFile(filepath.Join(folder, name+filepath.Ext(path)))
	return len(installed) > 0 && bytes.Equal(installed, wanted), err
}

type stateName struct {
	Name string `arg:"name,required" doc:"The module; for module_install, the path or salt:// URL of its file."`
}

func planInstall(ctx context.Context, env *function.Env, a stateName) (function.Plan, error) {
	source := a.Name
	path, err := localPath(ctx, env, source)
	if err != nil {
		return function.Plan{}, err
	}
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	if installed, err := isInstalled(ctx, env, name, path); err != nil || installed {
		return function.Unchanged("Module %s is already installed", source), err
	}
	would, did := "Module "+source+" is set to be installed", "Module "+source+" has been installed"
	return pending(env, would, did, value.NewDict(name, "installed"), "semodule", "--install="+path), nil
}

func planRemove(ctx context.Context, env *function.Env, a stateName) (function.Plan, error) {
	if current, err := getModule(ctx, env, moduleName(a)); err != nil || current.Len() == 0 {
		return function.Unchanged("Module %s is already removed", a.Name), err
	}
	would, did := "Module "+a.Name+" is set to be removed", "Module "+a.Name+" has been removed"
	return pending(env, would, did, value.NewDict(a.Name, "removed"), "semodule", "--remove="+a.Name), nil
}

func planModule(ctx context.Context, env *function.Env, a struct {
	stateName
	State   string `arg:"module_state" default:"Enabled" doc:"Enabled or Disabled."`
	Version string `arg:"version,unsupported" default:"any"`
	Install bool   `arg:"install" doc:"Install it from source."`
	Source  string `arg:"source" doc:"The path or salt:// URL of its file; by default, the name."`
	Remove  bool   `arg:"remove" doc:"Remove it."`
}) (function.Plan, error) {
	switch {
	case a.Install && a.Remove:
		return function.Refused("Cannot install and remove at the same time"), nil
	case a.Remove:
		return planRemove(ctx, env, a.stateName)
	case a.Install:
		return planInstall(ctx, env, stateName{cmp.Or(a.Source, a.Name)})
	}
	option, enabled, invalid := switchOption(a.State)
	current, err := getModule(ctx, env, moduleName(a.stateName))
	switch err = cmp.Or(invalid, err); {
	case err != nil || current.Get("Enabled") == enabled:
		return function.Unchanged("Module %s is in the desired state", a.Name), err
	case current.Len() == 0:
		return function.Plan{}, need.Missing("selinux", a.Name, "Module %s is not available", a.Name)
	}
	would, did := "Module "+a.Name+" is set to be toggled to "+a.State, "Module "+a.Name+" has been set to "+a.State
	return pending(env, would, did, value.NewDict("Enabled", change(!enabled, enabled)), "semodule", option+a.Name), nil
}
