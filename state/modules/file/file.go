// Package file manages files, folders and links, as states and as functions.
//
// A state's plan only reads. Content is replaced atomically, through package
// localfs, and an edit keeps the file's line ends and every byte it does not touch.
package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

// Module returns the file functions and states.
func Module() function.Module {
	functions := make([]function.Function, 0, 80)
	for _, group := range [][]function.Function{
		pathFunctions(), inspectFunctions(), changeFunctions(), editFunctions(), stageFunctions(), partFunctions(),
	} {
		functions = append(functions, group...)
	}
	return function.Module{Name: "file", Functions: functions, States: []function.State{
		function.DefineState("managed", "Give a file its content, owner and mode.", planManaged),
		function.DefineState("serialize", "Write data to a file as YAML, JSON, TOML or INI.", planSerialize),
		function.DefineState("decode", "Write base64 data to a file.", planDecode),
		function.DefineState("accumulated", "Collect text for a file.managed or file.blockreplace that depends on this state.", planAccumulated),
		function.DefineState("directory", "Make a folder, and give it and what it holds an owner and mode.", planDirectory),
		function.DefineState("recurse", "Copy a tree from the file server.", planRecurse),
		function.DefineState("absent", "Remove a file, a link or a whole folder.", planAbsent),
		function.DefineState("tidied", "Remove what is old, large or named so below a folder.", planTidied),
		function.DefineState("pruned", "Remove an empty folder, or a tree of them.", planPruned),
		function.DefineState("symlink", "Make a symbolic link.", planSymlink),
		function.DefineState("hardlink", "Make a hard link.", planHardlink),
		function.DefineState("exists", "Fail unless a path exists.", planExists),
		function.DefineState("missing", "Fail if a path exists.", planMissing),
		function.DefineState("touch", "Create an empty file, or update its times, every time.", planTouch),
		function.DefineState("mknod", "Make a device file or a named pipe.", planNode),
		function.DefineState("copy", "Copy a file or folder of this machine.", planCopy),
		function.DefineState("rename", "Move a file or folder of this machine.", planRename),
		function.DefineState("append", "Add text to the end of a file that lacks it.", planAppend),
		function.DefineState("prepend", "Add text to the start of a file that lacks it.", planPrepend),
		function.DefineState("replace", "Replace what a regex matches in a file.", planReplace),
		function.DefineState("line", "Insert, replace or delete one line of a file.", planLine),
		function.DefineState("blockreplace", "Keep a block of text between two markers in a file.", planBlock),
		function.DefineState("comment", "Comment out the lines that match a regex.", planComment),
		function.DefineState("uncomment", "Uncomment the lines that match a regex.", planUncomment),
		function.DefineState("keyvalue", "Set keys in a file of key=value lines.", planKeyValue),
		function.DefineState("patch", "Apply a patch to a file or a folder.", planPatch),
		function.DefineState("cached", "Keep a source in the minion's cache.", planCached),
		function.DefineState("not_cached", "Drop a source from the minion's cache.", planNotCached),
	}}
}

// nameArg is the path that a state is about.
type nameArg struct {
	Name localfs.Path `arg:"name,required" doc:"The absolute path."`
}

func (n nameArg) absolute() (string, error) {
	if n.Name == "" {
		return "", errors.New("Must provide a name")
	}
	if !filepath.IsAbs(string(n.Name)) {
		return "", fmt.Errorf("Specified file %s is not an absolute path", n.Name)
	}
	return string(n.Name), nil
}

// windowsOnly is read by package winfile. It is ignored elsewhere by Salt too, so that one state can serve both.
type windowsOnly struct {
	WinOwner       value.Value `arg:"win_owner" doc:"For Windows; ignored elsewhere."`
	WinPerms       value.Value `arg:"win_perms" doc:"For Windows; ignored elsewhere."`
	WinDenyPerms   value.Value `arg:"win_deny_perms" doc:"For Windows; ignored elsewhere."`
	WinInheritance value.Value `arg:"win_inheritance" doc:"For Windows; ignored elsewhere."`
	WinPermsReset  value.Value `arg:"win_perms_reset" doc:"For Windows; ignored elsewhere."`
}

// look returns a path's status, or nil if there is none.
func look(path string, follow bool) (fs.FileInfo, error) {
	stat := os.Lstat
	if follow {
		stat = os.Stat
	}
	info, err := stat(path)
	if localfs.Absent(err) {
		return nil, nil
	}
	return info, err
}

func isSymlink(info fs.FileInfo) bool { return info != nil && info.Mode()&fs.ModeSymlink != 0 }

func lexists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// ensureParent makes the folder that path is in if allowed, and else fails with missing.
func ensureParent(env *function.Env, path string, allowed bool, perms localfs.Perms, missing string) error {
	parent := filepath.Dir(filepath.Clean(path))
	if localfs.IsDir(parent) {
		return nil
	}
	if !allowed {
		return errors.New(missing)
	}
	return localfs.MakeDirs(env, parent, perms)
}

// removeTree refuses the root, however it is spelt.
func removeTree(path string) error {
	if info, err := os.Lstat(filepath.Clean(path)); err == nil {
		if root, err := os.Stat(filepath.VolumeName(path) + "/"); err == nil && os.SameFile(root, info) {
			return errors.New(`Refusing to make "/" absent`)
		}
	}
	return os.RemoveAll(filepath.Clean(path))
}

// unchanged words an unchanged state as Salt does, which is differently in a dry run.
func unchanged(env *function.Env, dry, real string) function.Plan {
	if env.Test {
		real = dry
	}
	return function.Plan{Outcome: function.Done(real, nil)}
}
