package localfs

import (
	"errors"
	"io/fs"
	"os"
	"runtime"

	"salt/state/function"
	"salt/state/store"
	"salt/state/value"
)

// Owner is the arguments that name a file's user and group.
type Owner struct {
	User  value.Value `arg:"user" doc:"The owning user, by name or number."`
	Group value.Value `arg:"group" doc:"The owning group, by name or number."`
}

// Perms is the owner and mode that a path should have. What is not given is left alone.
type Perms struct {
	Owner
	Mode Mode

	uid, gid int
}

// unknownID stands for an account that an earlier state of a dry run may be about to make.
const unknownID = -2

// Resolve looks the owner up. In a dry run a missing account is no error, but differs from any file's.
func (o Owner) Resolve(env *function.Env, mode Mode) (Perms, error) {
	if runtime.GOOS == "windows" { // which has neither groups of files nor modes
		if value.Truthy(o.User) {
			return Perms{}, errors.New("'user' is not supported here on Windows; use win_owner in a file state")
		}
		return Perms{}, nil
	}
	p, missing := Perms{Owner: o, Mode: mode}, ""
	var known bool
	if o.User == "" || o.User == false {
		p.User = nil
	}
	if o.Group == "" || o.Group == false {
		p.Group = nil
	}
	if p.User != nil {
		if p.uid, known = UserID(env, value.Str(o.User)); !known {
			p.uid, missing = unknownID, "User "+value.Str(o.User)+" is not available "
		}
	}
	if p.Group != nil {
		if p.gid, known = GroupID(env, value.Str(o.Group)); !known {
			p.gid, missing = unknownID, missing+"Group "+value.Str(o.Group)+" is not available"
		}
	}
	if missing != "" && !env.Test {
		return p, errors.New(missing)
	}
	return p, nil
}

// PermsOf returns the owner and mode that a file has.
func PermsOf(info fs.FileInfo) Perms {
	uid, gid := store.Owner(info)
	return Perms{Owner: Owner{User: uid, Group: gid}, Mode: ModeOf(info.Mode()), uid: uid, gid: gid}
}

// WithMode returns p with another mode, or none.
func (p Perms) WithMode(mode Mode) Perms {
	p.Mode = mode
	return p
}

// Differences returns, as a state's changes, what of p the file lacks; nil if nothing.
func (p Perms) Differences(info fs.FileInfo) *value.Dict {
	uid, gid := store.Owner(info)
	if info.Mode()&fs.ModeSymlink != 0 {
		p.Mode = Mode{}
	}
	return p.differences(uid, gid, ModeOf(info.Mode()))
}

// DifferencesFromNew is Differences for a file that this process has just made with the given mode.
func (p Perms) DifferencesFromNew(mode fs.FileMode) *value.Dict {
	return p.differences(os.Geteuid(), os.Getegid(), ModeOf(mode))
}

func (p Perms) differences(uid, gid int, mode Mode) *value.Dict {
	var pairs []value.Value
	if p.User != nil && p.uid != uid {
		pairs = append(pairs, "user", p.User)
	}
	if p.Group != nil && p.gid != gid {
		pairs = append(pairs, "group", p.Group)
	}
	if p.Mode.Given() && p.Mode != mode && runtime.GOOS != "windows" {
		pairs = append(pairs, "mode", p.Mode.String())
	}
	if pairs == nil {
		return nil
	}
	return value.NewDict(pairs...)
}

// IDs returns the arguments for chown, with -1 for what is to stay.
func (p Perms) IDs() (uid, gid int) {
	uid, gid = -1, -1
	if p.User != nil {
		uid = p.uid
	}
	if p.Group != nil {
		gid = p.gid
	}
	return uid, gid
}

// set changes what differs. Since chown clears set-id bits, the mode is then set again.
func (p Perms) set(info fs.FileInfo, chown func(uid, gid int) error, chmod func(fs.FileMode) error) error {
	differences := p.Differences(info)
	owned := differences.Has("user") || differences.Has("group")
	if owned {
		if err := chown(p.IDs()); err != nil {
			return err
		}
	}
	if p.Mode.Given() && info.Mode()&fs.ModeSymlink == 0 && (owned || differences.Has("mode")) {
		return chmod(p.Mode.FileMode())
	}
	return nil
}

// keepingMode makes a change of owner leave the file's set-id bits as they are.
func (p Perms) keepingMode(info fs.FileInfo) Perms {
	if !p.Mode.Given() {
		p.Mode = ModeOf(info.Mode())
	}
	return p
}

func (p Perms) empty() bool { return p.User == nil && p.Group == nil && !p.Mode.Given() }

// ApplyTo gives an open file p.
func (p Perms) ApplyTo(file *os.File) error {
	if p.empty() {
		return nil
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return p.keepingMode(info).set(info, file.Chown, file.Chmod)
}

// Apply gives a path p. Unless follow is set, a symlink gets the owner itself, and no mode.
func (p Perms) Apply(path string, follow bool) error {
	if p.empty() {
		return nil
	}
	stat, chown, chmod := os.Lstat, os.Lchown, chmodUnfollowed
	if follow {
		stat, chown, chmod = os.Stat, os.Chown, os.Chmod
	}
	info, err := stat(path)
	if err != nil {
		return err
	}
	return p.keepingMode(info).set(info,
		func(uid, gid int) error { return chown(path, uid, gid) },
		func(mode fs.FileMode) error { return chmod(path, mode) })
}

// ApplyWithin gives p to one entry of a tree that others may be changing, and never to anything outside it.
// A file that changes hands loses its set-id bits, as under chown -R.
func (p Perms) ApplyWithin(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	return p.set(info,
		func(uid, gid int) error { return root.Lchown(name, uid, gid) },
		func(mode fs.FileMode) error { return root.Chmod(name, mode) })
}
