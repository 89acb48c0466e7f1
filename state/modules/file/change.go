package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

func changeFunctions() []function.Function {
	return []function.Function{
		function.Define("mkdir", "Make a folder and its parents.", mkdir),
		function.Define("makedirs", "Make the folders that a path lies in.", makeDirs),
		function.Define("remove", "Remove a file, a link or a whole folder, and report whether there was one.", remove),
		function.Define("rmdir", "Remove an empty folder, or a tree of them.", rmdir),
		function.Define("makedirs_perms", "Another name for file.mkdir.", mkdir),
		function.Define("touch", "Create an empty file, or update its times.", touch),
		function.Define("mknod", "Make a device file or a named pipe.", makeNode),
		function.Define("chown", "Set the user and group of a path.", chown(true)),
		function.Define("lchown", "Set the user and group of a path, or of a symlink itself.", chown(false)),
		function.Define("chgrp", "Set the group of a path.", chgrp),
		function.Define("set_mode", "Set the mode of a path.", setMode),
		function.Define("symlink", "Make a symbolic link.", symlink),
		function.Define("link", "Make a hard link.", link),
		function.Define("rename", "Rename a path within one file system.", rename),
		function.Define("move", "Move a file or folder.", movePath),
		function.Define("copy", "Copy a file or folder, with its owner and mode.", copyPath),
		function.Define("patch", "Apply a patch.", patch),
		function.Define("restore_backup", "Put a backup of a file back, after backing up what is there.", restoreBackup),
		function.Define("delete_backup", "Delete a backup of a file.", deleteBackup),
	}
}

type newDirArgs struct {
	Path localfs.Path `arg:"path,required,alias=dir_path,alias=name" doc:"The path."`
	localfs.Owner
	Mode localfs.Mode `arg:"mode" doc:"The mode of each folder that is made."`
}

func mkdir(_ context.Context, env *function.Env, a newDirArgs) (bool, error) {
	perms, err := a.Resolve(env, a.Mode)
	if err != nil {
		return false, err
	}
	return true, localfs.MakeDirs(env, string(a.Path), perms)
}

func makeDirs(ctx context.Context, env *function.Env, a newDirArgs) (value.Value, error) {
	dir := normpath(dirname(string(a.Path)))
	if localfs.IsDir(dir) {
		return "Directory '" + dir + "' already exists", nil
	}
	a.Path = localfs.Path(dir)
	_, err := mkdir(ctx, env, a)
	return nil, err
}

func remove(_ context.Context, _ *function.Env, a struct {
	onePath
	Force bool `arg:"force" doc:"For Windows; ignored."`
},
) (bool, error) {
	path, err := a.absolute()
	if err != nil || !lexists(path) {
		return false, err
	}
	if err := removeTree(path); err != nil {
		return false, fmt.Errorf("Could not remove '%s': %w", path, err)
	}
	return true, nil
}

func touch(ctx context.Context, env *function.Env, a struct {
	nameArg
	times
},
) (bool, error) {
	return true, a.touch(ctx, env, string(a.Name))
}

type chownArgs struct {
	onePath
	localfs.Owner
}

func chown(follow bool) func(context.Context, *function.Env, chownArgs) (value.Value, error) {
	return func(_ context.Context, env *function.Env, a chownArgs) (value.Value, error) {
		perms, err := a.Resolve(env, localfs.Mode{})
		if err != nil {
			return nil, err
		}
		uid, gid := perms.IDs()
		if follow && localfs.Exists(string(a.Path)) {
			return nil, os.Chown(string(a.Path), uid, gid)
		}
		return nil, os.Lchown(string(a.Path), uid, gid)
	}
}

func chgrp(ctx context.Context, env *function.Env, a struct {
	onePath
	Group string `arg:"group,required" doc:"The group."`
},
) (value.Value, error) {
	return chown(true)(ctx, env, chownArgs{a.onePath, localfs.Owner{Group: a.Group}})
}

func setMode(_ context.Context, _ *function.Env, a struct {
	onePath
	Mode localfs.Mode `arg:"mode,required" doc:"The mode, in octal."`
},
) (localfs.Mode, error) {
	if !a.Mode.Given() {
		return a.Mode, errors.New("'mode' must be an octal mode such as 644")
	}
	if !localfs.Exists(string(a.Path)) {
		return a.Mode, fmt.Errorf("%s: File not found", a.Path)
	}
	return a.Mode, os.Chmod(string(a.Path), a.Mode.FileMode())
}

type linkArgs struct {
	Src string `arg:"src,required" doc:"What the link points to."`
	onePath
}

func symlink(_ context.Context, _ *function.Env, a struct {
	linkArgs
	Force  bool `arg:"force" doc:"Replace a file or link that is there."`
	Atomic bool `arg:"atomic" doc:"The same; it is always replaced atomically."`
	Follow bool `arg:"follow_symlinks" doc:"Has no effect."`
},
) (bool, error) {
	path, err := a.absolute()
	current, notLink := os.Readlink(path)
	switch {
	case err != nil || notLink == nil && filepath.Clean(current) == filepath.Clean(a.Src):
		return true, err
	case a.Force || a.Atomic || !lexists(path):
		return true, linkInPlace(path, func(draft string) error { return os.Symlink(a.Src, draft) })
	case notLink == nil:
		return false, fmt.Errorf("Found existing symlink: %s", path)
	}
	return false, fmt.Errorf("Existing path is not a symlink: %s", path)
}

func link(_ context.Context, _ *function.Env, a linkArgs) (bool, error) {
	source, err := onePath{localfs.Path(localfs.ExpandUser(a.Src))}.absolute()
	if err != nil {
		return false, err
	}
	return true, os.Link(source, string(a.Path))
}

type twoPaths struct {
	Src localfs.Path `arg:"src,required" doc:"The absolute path to take."`
	Dst localfs.Path `arg:"dst,required" doc:"Where it goes."`
}

func (p twoPaths) paths() (src, dst string, err error) {
	src, err = onePath{p.Src}.absolute()
	if err == nil && !lexists(src) {
		err = fmt.Errorf("No such file or directory '%s'", src)
	}
	return src, string(p.Dst), err
}

func rename(_ context.Context, _ *function.Env, a twoPaths) (bool, error) {
	src, dst, err := a.paths()
	if err != nil {
		return false, err
	}
	return true, os.Rename(src, dst)
}

func movePath(ctx context.Context, env *function.Env, a struct {
	twoPaths
	NoCopy bool `arg:"disallow_copy_and_unlink" doc:"Fail rather than copy to another file system."`
},
) (value.Value, error) {
	if a.NoCopy {
		return rename(ctx, env, a.twoPaths)
	}
	src, dst, err := a.paths()
	if _, relative := (onePath{a.Dst}).absolute(); err != nil || relative != nil {
		return nil, cmp.Or(err, relative)
	}
	into := localfs.IsDir(dst)
	if into {
		dst = filepath.Join(dst, filepath.Base(src))
	}
	if lexists(dst) && (into || localfs.IsDir(src)) {
		err = errors.New(dst + " already exists")
	} else {
		err = move(ctx, env, src, dst)
	}
	if err != nil {
		return nil, fmt.Errorf("Unable to move '%s' to '%s': %w", src, a.Dst, err)
	}
	return value.From(verdict{true, fmt.Sprintf("'%s' moved to '%s'", src, a.Dst)}), nil
}

func copyPath(ctx context.Context, env *function.Env, a struct {
	twoPaths
	Recurse bool `arg:"recurse" doc:"Needed to copy a folder."`
	Replace bool `arg:"remove_existing" doc:"Replace a folder that is there, instead of merging into it."`
},
) (bool, error) {
	src, dst, err := a.paths()
	if err != nil {
		return false, err
	}
	src, dst = localfs.RealPath(src), localfs.RealPath(dst)
	permsFor := localfs.PermsOf
	if os.Geteuid() != 0 {
		permsFor = func(info fs.FileInfo) localfs.Perms { return localfs.Perms{Mode: localfs.ModeOf(info.Mode())} }
	}
	switch {
	case !localfs.IsDir(src) && !localfs.IsDir(dst):
		err = duplicate(ctx, env, src, dst)
	case !a.Recurse:
		return false, errors.New("Cannot copy overwriting a directory without recurse flag set to true!")
	case !localfs.IsDir(src):
		err = duplicate(ctx, env, src, filepath.Join(dst, filepath.Base(src)))
	default:
		copier := copyTree
		if a.Replace {
			copier = copyOver
		}
		if err = refuseNested(src, dst); err == nil {
			err = cmp.Or(localfs.MakeDirs(env, filepath.Dir(dst), localfs.Perms{}), copier(ctx, env, src, dst, permsFor))
		}
	}
	if err != nil {
		return false, fmt.Errorf("Could not copy '%s' to '%s': %w", a.Src, a.Dst, err)
	}
	return true, nil
}
