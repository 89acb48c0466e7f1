package file

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/store"
	"salt/state/value"
)

type symlinkArgs struct {
	nameArg
	Target     string       `arg:"target,required" doc:"What the link points to."`
	Force      bool         `arg:"force" doc:"Remove a file or folder that is in the way, or at backupname."`
	BackupName localfs.Path `arg:"backupname" doc:"Move what is in the way to this path, or to this name beside it."`
	MakeDirs   bool         `arg:"makedirs" doc:"Make missing parents."`
	localfs.Owner
	Mode         localfs.Mode `arg:"mode" doc:"The mode of those parents."`
	Atomic       bool         `arg:"atomic" doc:"Replace a file that is in the way. A link is always replaced atomically."`
	NoCopy       bool         `arg:"disallow_copy_and_unlink" doc:"Fail rather than copy a backup to another file system."`
	InheritOwner bool         `arg:"inherit_user_and_group" doc:"Keep the owner of an existing link, unless one is given."`
	Follow       bool         `arg:"follow_symlinks" doc:"Has no effect: the link itself is always what is examined."`
	windowsOnly
}

// linkPerms resolves the owner of a link, with Salt's words for a missing one.
func linkPerms(env *function.Env, owner localfs.Owner) (localfs.Perms, error) {
	perms, err := owner.OrSelf().Resolve(env, localfs.Mode{})
	if err != nil {
		err = errors.New(strings.NewReplacer(" is not available G", " does not exist. G", " is not available ", " does not exist", " is not available", " does not exist").Replace(err.Error()))
	}
	return perms, err
}

func ownerText(owner localfs.Owner) string {
	return value.Str(owner.User) + ":" + value.Str(owner.Group)
}

func ownerOf(info fs.FileInfo) localfs.Owner {
	uid, gid := store.Owner(info)
	return localfs.Owner{User: localfs.UserName(uid), Group: localfs.GroupName(gid)}
}

func planSymlink(_ context.Context, env *function.Env, a symlinkArgs) (function.Plan, error) {
	name, err := a.absolute()
	if err != nil {
		return function.Plan{}, err
	}
	path := filepath.Clean(name) // with a final slash, it would name what the link leads to
	info, err := look(path, false)
	if err != nil {
		return function.Plan{}, err
	}
	if current := info; a.InheritOwner && isSymlink(current) {
		if a.User == nil {
			a.User = ownerOf(current).User
		}
		if a.Group == nil {
			a.Group = ownerOf(current).Group
		}
	}
	perms, err := linkPerms(env, a.Owner)
	if err != nil {
		return function.Plan{}, err
	}
	plan := function.Pending("Symlink "+name+" to "+a.Target+" is set for creation", value.NewDict("new", name),
		func(ctx context.Context) (function.Outcome, error) { return a.create(ctx, env, info, perms) })
	switch parent := filepath.Dir(path); {
	case isSymlink(info):
		if current, err := os.Readlink(path); err == nil && filepath.Clean(current) == filepath.Clean(a.Target) {
			return planLinkOwner(env, name, info, perms), nil
		}
		plan.Comment, plan.Changes = "Link "+name+" target is set to be changed to "+a.Target, value.NewDict("change", name)
	case info != nil:
		if err := a.mayDisplace(env, info); err != nil {
			return function.Plan{}, err
		}
		plan.Comment, plan.Changes = "The file or directory "+name+" is set for removal to make way for a new symlink targeting "+a.Target, nil
	case !localfs.IsDir(parent) && a.MakeDirs:
		plan.Comment += "\n" + parent + " will be created"
	case !localfs.IsDir(parent):
		plan.Comment += "\nDirectory " + parent + " for symlink is not present"
	}
	return plan, nil
}

func planLinkOwner(env *function.Env, name string, info fs.FileInfo, perms localfs.Perms) function.Plan {
	wanted := ownerText(perms.Owner)
	if perms.Differences(info) == nil {
		return unchanged(env, "The symlink "+name+" is present", "Symlink "+name+" is present and owned by "+wanted)
	}
	current := ownerText(ownerOf(info))
	comment := fmt.Sprintf("The symlink %s is present, but the ownership of the symlink would be changed from %s to %s", name, current, wanted)
	return function.Pending(comment, value.NewDict("ownership", current), func(context.Context) (function.Outcome, error) {
		if err := perms.Apply(filepath.Clean(name), false); err != nil {
			return function.Outcome{}, fmt.Errorf("Failed to set ownership of symlink %s to %s: %w", name, wanted, err)
		}
		return function.Done("Set ownership of symlink "+name+" to "+wanted, value.NewDict("ownership", wanted)), nil
	})
}

func (a *symlinkArgs) mayDisplace(env *function.Env, info fs.FileInfo) error {
	backup := string(a.BackupName)
	switch {
	case backup != "" && !filepath.IsAbs(backup) && backup != filepath.Base(backup):
		return fmt.Errorf("Backupname must be an absolute path or a file name: %s", backup)
	case backup != "":
		if !filepath.IsAbs(backup) {
			a.BackupName = localfs.Path(filepath.Join(filepath.Dir(filepath.Clean(string(a.Name))), backup))
		}
		if lexists(string(a.BackupName)) && !a.Force {
			return fmt.Errorf("Symlink & backup dest exists and Force not set. %s -> %s - backup: %s", a.Name, a.Target, a.BackupName)
		}
	case a.Force || a.Atomic && !info.IsDir():
	case env.Test:
		return fmt.Errorf("File or directory exists where the symlink %s should be. Did you mean to use force?", a.Name)
	case info.IsDir():
		return fmt.Errorf("Directory exists where the symlink %s should be", a.Name)
	default:
		return fmt.Errorf("File exists where the symlink %s should be", a.Name)
	}
	return nil
}

func (a *symlinkArgs) create(ctx context.Context, env *function.Env, info fs.FileInfo, perms localfs.Perms) (function.Outcome, error) {
	path := filepath.Clean(string(a.Name))
	err := ensureParent(env, path, a.MakeDirs, perms.WithMode(a.Mode), "Directory "+filepath.Dir(path)+" for symlink is not present")
	if err != nil {
		return function.Outcome{}, err
	}
	switch backup := string(a.BackupName); {
	case info == nil || isSymlink(info):
	case backup != "" && a.NoCopy:
		err = renameOver(path, backup)
	case backup != "":
		err = move(ctx, env, path, backup)
	case info.IsDir():
		err = removeTree(path)
	}
	if err == nil {
		err = linkInPlace(path, func(draft string) error { return errors.Join(os.Symlink(a.Target, draft), perms.Apply(draft, false)) })
	}
	if err != nil {
		return function.Outcome{}, fmt.Errorf("Unable to create new symlink %s -> %s: %w", a.Name, a.Target, err)
	}
	return function.Done(fmt.Sprintf("Created new symlink %s -> %s", a.Name, a.Target), value.NewDict("new", string(a.Name))), nil
}

func draftBeside(path string) string {
	return filepath.Join(filepath.Dir(filepath.Clean(path)), ".salt-"+rand.Text()[:12])
}

// linkInPlace makes a link beside path and renames it there, so that path never stops existing.
func linkInPlace(path string, link func(draft string) error) error {
	draft := draftBeside(path)
	defer os.Remove(draft)
	if err := link(draft); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func planHardlink(_ context.Context, env *function.Env, a struct {
	nameArg
	Target   string `arg:"target,required" doc:"The existing file."`
	Force    bool   `arg:"force" doc:"Replace a file that is in the way."`
	MakeDirs bool   `arg:"makedirs" doc:"Make missing parents."`
	localfs.Owner
	DirMode localfs.Mode `arg:"dir_mode" doc:"The mode of those parents, which also get the user and group."`
},
) (function.Plan, error) {
	name, err := a.absolute()
	perms, ownerErr := linkPerms(env, a.Owner)
	if err = errors.Join(err, ownerErr); err != nil {
		return function.Plan{}, err
	}
	target, _ := look(a.Target, true)
	info, _ := look(name, false)
	details, _ := localfs.Describe(name, false)
	link := name + " -> " + a.Target
	comment, predicted := "Hard link "+name+" to "+a.Target+" is set for creation", value.NewDict("new", name)
	done := function.Done("Created new hard link "+link, value.NewDict("new", name))
	switch {
	case !filepath.IsAbs(a.Target):
		return function.Refused("Specified target %s is not an absolute path", a.Target), nil
	case localfs.IsDir(name):
		return function.Refused("Unable to hard link to directory %s", name), nil
	case target == nil:
		return function.Plan{}, need.Missing(need.Path, a.Target, "Target %s for hard link does not exist", a.Target)
	case target.IsDir():
		return function.Refused("Unable to hard link from directory %s", a.Target), nil
	case info == nil:
	case os.SameFile(info, target):
		return unchanged(env, "The hard link "+name+" is presently targetting "+a.Target, "Target of hard link "+name+" is already pointing to "+a.Target), nil //nolint:misspell // Salt's spelling
	case details.Links > 1:
		comment, predicted = "Link "+name+" target is set to be changed to "+a.Target, value.NewDict("change", name)
		done.Comment = "Set target of hard link " + link
	case a.Force:
		comment, predicted = "The file or directory "+name+" is set for removal to make way for a new hard link targeting "+a.Target, nil
		done.Changes.Set("forced", "File for hard link was forcibly replaced")
	case env.Test:
		return function.Refused("File or directory exists where the hard link %s should be. Did you mean to use force?", name), nil
	default:
		return function.Refused("File exists where the hard link %s should be", name), nil
	}
	return function.Pending(comment, predicted, func(context.Context) (function.Outcome, error) {
		if err := ensureParent(env, name, a.MakeDirs, perms.WithMode(a.DirMode), "Directory "+filepath.Dir(name)+" for hard link is not present"); err != nil {
			return function.Outcome{}, err
		}
		if err := linkInPlace(name, func(draft string) error { return os.Link(localfs.RealPath(a.Target), draft) }); err != nil {
			return function.Outcome{}, fmt.Errorf("Unable to create new hard link %s: %w", link, err)
		}
		return done, nil
	}), nil
}
