package file

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/value"
)

func planExists(_ context.Context, _ *function.Env, a nameArg) (function.Plan, error) {
	if !localfs.Exists(string(a.Name)) {
		return function.Plan{}, need.Missing(need.Path, string(a.Name), "Specified path %s does not exist", a.Name)
	}
	return function.Unchanged("Path %s exists", a.Name), nil
}

func planMissing(_ context.Context, _ *function.Env, a nameArg) (function.Plan, error) {
	if localfs.Exists(string(a.Name)) {
		return function.Refused("Specified path %s exists", a.Name), nil
	}
	return function.Unchanged("Path %s is missing", a.Name), nil
}

func planAbsent(_ context.Context, _ *function.Env, a nameArg) (function.Plan, error) {
	name, err := a.absolute()
	if err != nil {
		return function.Plan{}, err
	}
	if clean := filepath.Clean(name); filepath.Dir(clean) == clean {
		return function.Refused(`Refusing to make "%s" absent`, clean), nil
	}
	info, err := look(filepath.Clean(name), false)
	if info == nil {
		return function.Unchanged("File %s is not present", name), err
	}
	pending, done := "File ", "Removed file "
	if info.IsDir() {
		pending, done = "Directory ", "Removed directory "
	}
	changes := value.NewDict("removed", name)
	return function.Pending(pending+name+" is set for removal", changes, func(context.Context) (function.Outcome, error) {
		if err := removeTree(name); err != nil {
			return function.Failed("Could not remove '%s': %v", name, err), nil
		}
		return function.Done(done+name, changes), nil
	}), nil
}

type times struct {
	Accessed *float64 `arg:"atime" doc:"The time of access, in seconds since 1970; by default now."`
	Modified *float64 `arg:"mtime" doc:"The time of change; by default now."`
}

func (t times) touch(ctx context.Context, env *function.Env, path string) error {
	if !localfs.Exists(path) {
		if err := localfs.Rewrite(ctx, env, path, ""); err != nil {
			return err
		}
	}
	now := float64(time.Now().UnixMicro()) / 1e6
	at := func(seconds *float64) time.Time { return time.UnixMicro(int64(*cmp.Or(seconds, &now) * 1e6)) }
	return os.Chtimes(path, at(t.Accessed), at(t.Modified))
}

func planTouch(_ context.Context, env *function.Env, a struct {
	nameArg
	times
	MakeDirs bool `arg:"makedirs" doc:"Make missing parents."`
},
) (function.Plan, error) {
	name, err := a.absolute()
	if err != nil {
		return function.Plan{}, err
	}
	comment, done := "Times set to be updated on file "+name, function.Done("Updated times on file "+name, value.NewDict("touched", name))
	if localfs.IsDir(name) {
		done.Comment = "Updated times on directory " + name
	} else if !localfs.Exists(name) {
		comment, done = "File "+name+" is set to be created", function.Done("Created empty file "+name, value.NewDict("new", name))
	}
	return function.Pending(comment, done.Changes, func(ctx context.Context) (function.Outcome, error) {
		err := ensureParent(env, name, a.MakeDirs, localfs.Perms{}, "Directory not present to touch file "+name)
		if err == nil {
			err = a.touch(ctx, env, name)
		}
		if err != nil {
			return function.Outcome{}, err
		}
		return done, nil
	}), nil
}
