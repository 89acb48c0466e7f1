package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/value"
)

func copyFile(ctx context.Context, env *function.Env, from, to string, perms localfs.Perms) error {
	content, err := os.Open(from)
	if err != nil {
		return err
	}
	defer content.Close()
	return localfs.Replace(ctx, env, to, content, perms)
}

// copyTree copies anything to a path, merging folders and keeping links, modes and times.
// permsFor chooses each entry's owner and mode.
func copyTree(ctx context.Context, env *function.Env, from, to string, permsFor func(fs.FileInfo) localfs.Perms) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	switch {
	case isSymlink(info):
		target, err := os.Readlink(from)
		return cmp.Or(err, linkInPlace(to, func(draft string) error {
			return errors.Join(os.Symlink(target, draft), permsFor(info).Apply(draft, false))
		}))
	case info.Mode().IsRegular():
		err = copyFile(ctx, env, from, to, permsFor(info))
	case info.IsDir():
		err = copyFolder(ctx, env, from, to, permsFor)
		if err == nil {
			err = permsFor(info).Apply(to, false)
		}
	default:
		err = fmt.Errorf("%s is a special file", from)
	}
	if err != nil {
		return err
	}
	return os.Chtimes(to, time.Time{}, info.ModTime())
}

func copyFolder(ctx context.Context, env *function.Env, from, to string, permsFor func(fs.FileInfo) localfs.Perms) error {
	entries, err := os.ReadDir(from)
	if err == nil && !localfs.IsDir(to) {
		err = os.Mkdir(to, 0o700)
	}
	for _, entry := range entries {
		if err == nil {
			err = copyTree(ctx, env, filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), permsFor)
		}
	}
	return err
}

// refuseNested keeps a copy or a move from consuming its own source.
func refuseNested(from, to string) error {
	resolve := func(path string) string {
		path = filepath.Clean(path)
		return filepath.Join(localfs.RealPath(filepath.Dir(path)), filepath.Base(path))
	}
	if contains(resolve(from), resolve(to)) || contains(resolve(to), resolve(from)) {
		return fmt.Errorf("%s and %s are the same, or one is inside the other", from, to)
	}
	return nil
}

// renameOver renames, removing whatever is at to only once from has taken its place.
func renameOver(from, to string) error {
	to = filepath.Clean(to)
	old, _ := look(to, false)
	if moved, _ := look(from, false); old == nil || moved == nil || !old.IsDir() && !moved.IsDir() {
		return os.Rename(from, to)
	}
	aside := draftBeside(to)
	if err := os.Rename(to, aside); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return errors.Join(err, os.Rename(aside, to))
	}
	return removeTree(aside)
}

// copyOver copies a tree beside to, and then puts it in to's place.
func copyOver(ctx context.Context, env *function.Env, from, to string, permsFor func(fs.FileInfo) localfs.Perms) error {
	draft := draftBeside(to)
	defer os.RemoveAll(draft)
	if err := copyTree(ctx, env, from, draft, permsFor); err != nil {
		return err
	}
	return renameOver(draft, to)
}

// move is renameOver that also crosses file systems.
func move(ctx context.Context, env *function.Env, from, to string) error {
	err := refuseNested(from, to)
	if err == nil {
		err = renameOver(from, to)
	}
	if errors.Is(err, syscall.EXDEV) {
		if err = copyOver(ctx, env, filepath.Clean(from), to, localfs.PermsOf); err == nil {
			err = removeTree(from)
		}
	}
	return err
}

type transferArgs struct {
	nameArg
	Source   localfs.Path `arg:"source,required" doc:"A path on this machine."`
	Force    bool         `arg:"force" doc:"Replace what is already there."`
	MakeDirs bool         `arg:"makedirs" doc:"Make missing parents."`
}

func missingTargetDir(path string) string {
	return "The target directory " + filepath.Dir(filepath.Clean(path)) + " is not present"
}

type copyArgs struct {
	transferArgs
	Preserve bool `arg:"preserve" doc:"Keep the source's owner and mode, whatever user, group and mode say."`
	localfs.Owner
	Mode    localfs.Mode `arg:"mode" doc:"The mode; by default the source's."`
	DirMode localfs.Mode `arg:"dir_mode" doc:"The mode of parents that are made."`
	Subdir  bool         `arg:"subdir" doc:"If name is a folder, copy into it."`
}

func planCopy(_ context.Context, env *function.Env, a copyArgs) (function.Plan, error) {
	name, err := a.absolute()
	if err != nil {
		return function.Plan{}, err
	}
	source := string(a.Source)
	info, _ := look(source, true)
	if info == nil {
		return function.Plan{}, need.Missing(need.Path, source, `Source file "%s" is not present`, source)
	}
	perms := localfs.PermsOf(info)
	if !a.Preserve {
		if perms, err = a.Owner.OrSelf().Resolve(env, cmp.Or(a.Mode, perms.Mode)); err != nil {
			return function.Plan{}, err
		}
	}
	comment := fmt.Sprintf(`Copied "%s" to "%s"`, source, name)
	if a.Subdir && localfs.IsDir(name) {
		name = filepath.Join(name, filepath.Base(source))
	}
	if lexists(name) && !a.Force {
		return function.Unchanged(`The target file "%s" exists and will not be overwritten`, name), nil
	}
	if err := refuseNested(localfs.RealPath(source), name); err != nil {
		return function.Plan{}, err
	}
	if sameContent(source, name) {
		comment += " - files are identical but force flag is set"
	}
	return function.Pending(fmt.Sprintf(`File "%s" is set to be copied to "%s"`, source, name), nil, func(ctx context.Context) (function.Outcome, error) {
		if err := ensureParent(env, name, a.MakeDirs, perms.WithMode(cmp.Or(a.DirMode, perms.Mode.Searchable())), missingTargetDir(name)); err != nil {
			return function.Outcome{}, err
		}
		if err := a.copy(ctx, env, name, info, perms); err != nil {
			return function.Outcome{}, fmt.Errorf(`Failed to copy "%s" to "%s": %w`, source, name, err)
		}
		changes := value.NewDict(name, source)
		if !a.Preserve {
			changes.Update(perms.DifferencesFromNew(info.Mode()))
		}
		return function.Done(comment, changes), nil
	}), nil
}

func (a *copyArgs) copy(ctx context.Context, env *function.Env, to string, top fs.FileInfo, perms localfs.Perms) error {
	err := copyOver(ctx, env, localfs.RealPath(string(a.Source)), to, func(info fs.FileInfo) localfs.Perms {
		if a.Preserve {
			return localfs.PermsOf(info)
		} else if os.SameFile(info, top) {
			return perms
		}
		return perms.WithMode(localfs.ModeOf(info.Mode()))
	})
	if err == nil && !top.IsDir() {
		err = os.Chtimes(to, time.Time{}, time.Now())
	}
	return err
}

func sameContent(paths ...string) bool {
	var sums []string
	for _, path := range slices.Backward(paths) {
		if !localfs.IsFile(path) {
			return false
		}
		sum, err := files.HashFile(path, files.SHA256)
		if sums = append(sums, sum); err != nil {
			return false
		}
	}
	return len(slices.Compact(sums)) == 1
}

func planRename(_ context.Context, env *function.Env, a transferArgs) (function.Plan, error) {
	a.Name = localfs.Path(expandVariables(env, string(a.Name)))
	name, err := a.absolute()
	source := expandVariables(env, string(a.Source))
	switch {
	case err != nil:
		return function.Plan{}, err
	case !lexists(source):
		return function.Unchanged(`Source file "%s" has already been moved out of place`, source), nil
	case lexists(name) && !a.Force:
		return function.Unchanged(`The target file "%s" exists and will not be overwritten`, name), nil
	}
	return function.Pending(fmt.Sprintf(`File "%s" is set to be moved to "%s"`, source, name), nil, func(ctx context.Context) (function.Outcome, error) {
		if err := ensureParent(env, name, a.MakeDirs, localfs.Perms{}, missingTargetDir(name)); err != nil {
			return function.Outcome{}, err
		}
		if err := move(ctx, env, source, name); err != nil {
			return function.Outcome{}, fmt.Errorf(`Failed to move "%s" to "%s": %w`, source, name, err)
		}
		return function.Done(fmt.Sprintf(`Moved "%s" to "%s"`, source, name), value.NewDict(name, source)), nil
	}), refuseNested(source, name)
}

// expandVariables is Python's os.path.expandvars: a variable that is not set stays as it was written.
func expandVariables(env *function.Env, path string) string {
	for _, name := range variableNames(path) {
		if _, set := env.Proc.Environ.Lookup(name); !set {
			return path
		}
	}
	return os.Expand(path, func(name string) string {
		text, _ := env.Proc.Environ.Lookup(name)
		return text
	})
}

func variableNames(text string) (names []string) {
	os.Expand(text, func(name string) string {
		names = append(names, name)
		return ""
	})
	return names
}
