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
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

type directoryArgs struct {
	nameArg
	localfs.Owner
	DirMode      localfs.Mode     `arg:"dir_mode,alias=mode" doc:"The folder's mode, in octal."`
	FileMode     localfs.Mode     `arg:"file_mode" doc:"The mode of files below it, with recurse; by default dir_mode."`
	Recurse      recursion        `arg:"recurse" doc:"What to apply below it: a list of user, group, mode, ignore_files, ignore_dirs and silent."`
	MaxDepth     *int             `arg:"max_depth" doc:"How many levels of folders recurse enters."`
	ChildrenOnly bool             `arg:"children_only" doc:"Leave the folder's own owner and mode alone."`
	Follow       bool             `arg:"follow_symlinks" doc:"Give the owner and mode to what symlinks lead to."`
	MakeDirs     bool             `arg:"makedirs" doc:"Make missing parents."`
	Clean        bool             `arg:"clean" doc:"Remove all in it that no required file state manages."`
	Exclude      localfs.Patterns `arg:"exclude_pat" doc:"What clean spares: a glob, a regex after E@, or a list."`
	Force        bool             `arg:"force" doc:"Remove a file or symlink that is in the way."`
	BackupName   localfs.Path     `arg:"backupname" doc:"Move what is in the way to this path."`
	AllowSymlink bool             `arg:"allow_symlink" default:"true" doc:"Accept a symlink to a folder."`
	windowsOnly
}

type recursion struct{ given, user, group, mode, skipFiles, skipDirs, silent bool }

func (r *recursion) Bind(v value.Value) error {
	if r.given = value.Truthy(v); !r.given {
		return nil
	}
	words, ok := value.Items(v)
	if !ok {
		return errors.New("must be formed as a list of strings")
	}
	flags := map[string]*bool{"user": &r.user, "group": &r.group, "mode": &r.mode, "ignore_files": &r.skipFiles, "ignore_dirs": &r.skipDirs, "silent": &r.silent}
	for _, word := range value.Texts(words) {
		if flags[word] == nil {
			return fmt.Errorf(`is limited to "user", "group", "mode", "ignore_files", "ignore_dirs", "silent", not "%s"`, word)
		}
		*flags[word] = true
	}
	if r.skipFiles && r.skipDirs {
		return errors.New(`must not have "ignore_files" and "ignore_dirs" at the same time`)
	}
	return nil
}

// correction is one path whose owner or mode is wrong.
type correction struct {
	relative    string
	perms       localfs.Perms
	differences *value.Dict
}

func planDirectory(ctx context.Context, env *function.Env, a directoryArgs) (function.Plan, error) {
	name, err := a.absolute()
	if err != nil {
		return function.Plan{}, err
	}
	if name != filepath.VolumeName(name)+"/" {
		name = cmp.Or(strings.TrimRight(name, "/"), "/")
	}
	if a.MaxDepth != nil && a.Clean {
		return function.Refused("Cannot specify both max_depth and clean"), nil
	}
	perms, err := a.Owner.Resolve(env, a.DirMode)
	if err != nil {
		return function.Plan{}, err
	}
	info, err := look(name, false)
	if err != nil {
		return function.Plan{}, err
	}
	if info == nil {
		return planNewDirectory(env, name, perms, a.MakeDirs), nil
	}
	if !info.IsDir() && (!localfs.IsDir(name) || !a.AllowSymlink || a.Force) {
		return a.planDisplacing(env, name, info, perms), nil
	}
	return a.planExisting(ctx, env, name, perms)
}

// listChanges is the comment of a dry run.
func listChanges(changes *value.Dict) string {
	var out strings.Builder
	out.WriteString("The following files will be changed:\n")
	for path, v := range changes.All() {
		details, _ := v.(*value.Dict)
		for key, detail := range details.All() {
			fmt.Fprintf(&out, "%s: %s - %s\n", path, key, value.Str(detail))
		}
	}
	return out.String()
}

func planNewDirectory(env *function.Env, name string, perms localfs.Perms, makeDirs bool) function.Plan {
	changes := value.NewDict(name, value.NewDict("directory", "new"))
	return function.Pending(listChanges(changes), changes, func(context.Context) (function.Outcome, error) {
		err := ensureParent(env, name, makeDirs, perms, "No directory to create "+name+" in")
		if err == nil {
			err = localfs.MakeDirs(env, name, perms)
		}
		if err != nil {
			return function.Outcome{}, err
		}
		return function.Done("", changes), nil
	})
}

// planDisplacing is for a name that something else has.
func (a *directoryArgs) planDisplacing(env *function.Env, name string, info fs.FileInfo, perms localfs.Perms) function.Plan {
	noun, backup := "File", string(a.BackupName)
	if isSymlink(info) && !localfs.IsFile(name) {
		noun = "Symlink"
	}
	if backup != "" && !filepath.IsAbs(backup) {
		backup = filepath.Join(filepath.Dir(name), backup)
	}
	plan := planNewDirectory(env, name, perms, false)
	predicted := plan.Changes.Copy()
	switch {
	case backup != "" && lexists(backup) && !a.Force:
		return function.Refused("File exists where the backup target %s should go", backup)
	case backup != "":
		if lexists(backup) {
			predicted.Set("forced", "Existing file at backup path "+backup+" would be removed")
		}
		predicted.Set("backup", name+" would be renamed to "+backup)
		plan.Comment = name + " would be backed up and replaced with a new directory"
	case a.Force:
		predicted.Set("forced", noun+" would be forcibly replaced")
		plan.Changes.Set("forced", noun+" was forcibly replaced")
	default:
		return function.Refused("Specified location %s exists and is a %s", name, strings.ToLower(noun))
	}
	return function.Pending(plan.Comment, predicted, func(ctx context.Context) (outcome function.Outcome, err error) {
		if backup == "" {
			err = os.Remove(name)
		} else {
			err = move(ctx, env, name, backup)
		}
		if err != nil {
			return outcome, err
		}
		return plan.Apply(ctx)
	})
}

func (a *directoryArgs) planExisting(ctx context.Context, env *function.Env, name string, perms localfs.Perms) (function.Plan, error) {
	corrections, err := a.survey(ctx, name, perms)
	if err != nil {
		return function.Plan{}, err
	}
	var doomed sweep
	if a.Clean {
		if doomed, err = planSweep(ctx, env, name, nil, a.Exclude); err != nil {
			return function.Plan{}, err
		}
	}
	changes := value.NewDict()
	for _, c := range corrections {
		changes.Set(filepath.Join(name, c.relative), c.differences)
	}
	for _, path := range doomed.all {
		changes.Set(path, value.NewDict("removed", "Removed due to clean"))
	}
	if changes.Len() == 0 {
		return function.Unchanged("The directory %s is in the correct state", name), nil
	}
	comment := listChanges(changes)
	if a.Recurse.silent {
		changes, comment = value.NewDict("recursion", "Changes silenced"), "The following files will be changed:\n"+name+": recursion - Changes silenced\n"
	}
	return function.Pending(comment, changes, func(ctx context.Context) (function.Outcome, error) {
		outcome := function.Done("Directory "+name+" updated", changes.Copy())
		if a.ChildrenOnly {
			outcome.Comment = "Directory " + name + "/* updated"
		}
		for _, c := range corrections {
			outcome.Changes.Update(c.differences)
		}
		if len(doomed.tops) > 0 {
			outcome.Comment = "Files cleaned from directory " + name
			outcome.Changes.Set("removed", value.Strings(doomed.tops))
		}
		return outcome, errors.Join(a.correct(ctx, name, corrections), doomed.remove(ctx), a.missingOwner(perms))
	}), nil
}

func (a *directoryArgs) missingOwner(perms localfs.Perms) error {
	const problem = " not specified, but configured as a target for recursive ownership management"
	if a.Recurse.group && perms.Group == nil {
		return errors.New("group" + problem)
	}
	if a.Recurse.user && perms.User == nil {
		return errors.New("user" + problem)
	}
	return nil
}

// survey finds what has the wrong owner or mode: first what is below the folder, then the folder.
func (a *directoryArgs) survey(ctx context.Context, name string, perms localfs.Perms) (corrections []correction, err error) {
	note := func(relative string, perms localfs.Perms) error {
		info, err := look(filepath.Join(name, relative), a.Follow)
		if info != nil {
			if differences := perms.Differences(info); differences != nil {
				corrections = append(corrections, correction{relative, perms, differences})
			}
		}
		return err
	}
	if a.Recurse.given {
		forDirs, forFiles := a.inherited(perms)
		err = walk(ctx, name, func(relative string, entry fs.DirEntry) error {
			isDir := entry.IsDir() || entry.Type()&fs.ModeSymlink != 0 && localfs.IsDir(filepath.Join(name, relative))
			switch {
			case isDir && a.MaxDepth != nil && strings.Count(filepath.ToSlash(relative), "/") >= *a.MaxDepth:
				return fs.SkipDir
			case isDir && !a.Recurse.skipDirs:
				return note(relative, forDirs)
			case !isDir && !a.Recurse.skipFiles:
				return note(relative, forFiles)
			}
			return nil
		})
	}
	if err == nil && !a.ChildrenOnly {
		err = note("", perms)
	}
	return corrections, err
}

func (a *directoryArgs) inherited(perms localfs.Perms) (forDirs, forFiles localfs.Perms) {
	if !a.Recurse.user {
		perms.User = nil
	}
	if !a.Recurse.group {
		perms.Group = nil
	}
	if !a.Recurse.mode {
		perms.Mode = localfs.Mode{}
		return perms, perms
	}
	return perms, perms.WithMode(cmp.Or(a.FileMode, a.DirMode))
}

func (a *directoryArgs) correct(ctx context.Context, name string, corrections []correction) error {
	var root *os.Root
	if slices.ContainsFunc(corrections, func(c correction) bool { return c.relative != "" }) {
		var err error
		if root, err = os.OpenRoot(name); err != nil {
			return err
		}
		defer root.Close()
	}
	var faults []error
	for _, c := range corrections {
		err := context.Cause(ctx)
		if err != nil {
			return err
		} else if c.relative == "" || a.Follow {
			err = c.perms.Apply(filepath.Join(name, c.relative), a.Follow)
		} else {
			err = c.perms.ApplyWithin(root, c.relative)
		}
		if err != nil && !localfs.Absent(err) {
			faults = append(faults, err)
		}
	}
	return errors.Join(faults...)
}
