package winreg

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/windows/registry"

	"salt/state/function"
	"salt/state/proc"
	"salt/state/value"
)

// PathModule returns the win_path functions and states.
func PathModule() function.Module {
	return function.Module{Name: "win_path", Functions: []function.Function{
		function.Query("get_path", "List the folders of the machine's PATH.",
			func(context.Context, *function.Env, function.NoArgs) ([]string, error) { return machinePath() }),
		function.Query("exists", "Say whether a folder is in it.",
			func(_ context.Context, _ *function.Env, a folderArgs) (bool, error) {
				path, err := machinePath()
				return slices.ContainsFunc(path, sameFolder(a.Folder)), err
			}),
		function.Define("add", "Put a folder in it.", func(_ context.Context, env *function.Env, a folderArgs) (bool, error) {
			return true, editPath(env, a.Folder, adding(a.Index))
		}),
		function.Define("remove", "Take a folder out of it.",
			func(_ context.Context, env *function.Env, a folderArgs) (bool, error) {
				return true, editPath(env, a.Folder, removing)
			}),
		function.Define("rehash", "Tell running programs that it has changed.", rehash),
	}, States: []function.State{
		function.DefineState("exists", "Have a folder in the machine's PATH.", inPath),
		function.DefineState("absent", "Keep a folder out of the machine's PATH.", notInPath),
	}}
}

type indexArg struct {
	Index *int `arg:"index" doc:"Its place, from 0; -1 is the last."`
}

type folderArgs struct {
	Folder string `arg:"path,required" doc:"The folder."`
	indexArg
}

func machineVariables() key {
	return key{hive: "HKLM", path: `SYSTEM\CurrentControlSet\Control\Session Manager\Environment`}
}

func folders(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == ';' })
}

func machinePath() ([]string, error) {
	d, exists, err := machineVariables().read("Path")
	if !exists {
		return nil, err
	}
	return folders(value.Str(d.Value())), nil
}

func adding(index *int) func([]string, string) []string {
	return func(path []string, folder string) []string { return placed(path, folder, index) }
}

func removing(path []string, folder string) []string {
	return slices.DeleteFunc(path, sameFolder(folder))
}

var pathMu sync.Mutex

// editPath also edits the PATH of this job and of later ones, which would otherwise wait for a restart.
func editPath(env *function.Env, folder string, edit func([]string, string) []string) error {
	if folder = tidyFolder(folder); folder == "" || strings.Contains(folder, ";") {
		return errors.New("give one folder, without a semicolon")
	}
	pathMu.Lock()
	defer pathMu.Unlock()
	path, err := machinePath()
	if err != nil {
		return err
	}
	if err := machineVariables().write("Path", datum{expandable, wide(strings.Join(edit(path, folder), ";"))}); err != nil {
		return err
	}
	broadcast()
	expanded, err := registry.ExpandString(folder)
	for _, layer := range []*proc.Environ{env.Host.Environ, env.Proc.Environ} {
		if own, _ := layer.Lookup("PATH"); layer != nil && err == nil {
			layer.Set("PATH", strings.Join(edit(folders(own), expanded), ";"))
		}
	}
	return err
}

type folderState struct {
	Name string `arg:"name,required" doc:"The folder."`
}

func inPath(_ context.Context, env *function.Env, a struct {
	folderState
	indexArg
}) (function.Plan, error) {
	name := tidyFolder(a.Name)
	path, err := machinePath()
	wanted := placed(path, name, a.Index)
	if err != nil || slices.Equal(path, wanted) {
		return function.Unchanged("%s already exists in the PATH.", name), err
	}
	var old value.Value
	if i := slices.IndexFunc(path, sameFolder(name)); i >= 0 {
		old = i
	}
	changes := value.NewDict("index", value.NewDict("old", old, "new", slices.IndexFunc(wanted, sameFolder(name))))
	return function.Pending(name+" would be added to the PATH.", changes, func(context.Context) (function.Outcome, error) {
		if err := editPath(env, name, adding(a.Index)); err != nil {
			return function.Outcome{}, err
		}
		return function.Done("Added "+name+" to the PATH.", changes), nil
	}), nil
}

func notInPath(_ context.Context, env *function.Env, a folderState) (function.Plan, error) {
	if path, err := machinePath(); !slices.ContainsFunc(path, sameFolder(a.Name)) {
		return function.Unchanged("%s is not in the PATH", a.Name), err
	}
	return function.Pending(a.Name+" would be removed from the PATH", nil, func(context.Context) (function.Outcome, error) {
		if err := editPath(env, a.Name, removing); err != nil {
			return function.Outcome{}, err
		}
		return function.Done("Removed "+a.Name+" from the PATH", value.NewDict("removed", a.Name)), nil
	}), nil
}
