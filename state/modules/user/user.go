// Package user manages accounts through the shadow tools, which do the locking.
// It changes a uid or gid only when told that it may.
package user

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"salt/state/account"
	"salt/state/function"
	"salt/state/modules/group"
	"salt/state/modules/shadow"
	"salt/state/proc"
	"salt/state/value"
)

// Module returns the user functions and states.
func Module() function.Module {
	functions := []function.Function{
		function.Query("info", "Return a user's account, or an empty dict.", info),
		function.Query("getent", "Return the info of every user.", all),
		function.Query("list_users", "List the users.", listUsers),
		function.Query("list_groups", "List a user's groups.", listGroups),
		function.Query("primary_group", "Return the name of a user's primary group.", primaryGroup),
		function.Define("add", "Create a user.", func(ctx context.Context, env *function.Env, a addArgs) (function.Result, error) {
			return env.Succeeded(a.create(ctx, env))
		}),
		function.Define("delete", "Remove a user.", func(ctx context.Context, env *function.Env, a deleteArgs) (function.Result, error) {
			return env.Succeeded(a.remove(ctx, env))
		}),
		function.Define("chhome", "Change a user's home folder.", changeHome),
		function.Define("chgroups", "Replace or add to a user's supplementary groups.", changeGroups),
		changer("chuid", "-u", "Change a user's id."),
		changer("chgid", "-g", "Change a user's primary group."),
		changer("chshell", "-s", "Change a user's shell."),
		changer("rename", "-l", "Change a user's name."),
	}
	for i, name := range gecosNames() {
		functions = append(functions, gecosChanger(name, i))
	}
	return function.Module{Name: "user", Functions: functions, States: []function.State{
		function.DefineState("present", "Make a user exist, with the given attributes.", present),
		function.DefineState("absent", "Remove a user.", absent),
	}}
}

type named struct {
	Name string `arg:"name,required" doc:"The user."`
}

func (n named) run(ctx context.Context, env *function.Env, argv ...string) error {
	_, err := env.Proc.Output(ctx, append(argv, "--", n.Name)...)
	return err
}

func (n named) lookup() (account.User, error) {
	u, ok, err := account.FindUser(n.Name)
	if !ok && err == nil {
		return u, fmt.Errorf("User '%s' does not exist", n.Name)
	}
	return u, err
}

func (n named) modify(ctx context.Context, env *function.Env, options ...string) (function.Result, error) {
	if _, err := n.lookup(); err != nil {
		return function.Result{}, err
	}
	return env.Succeeded(n.run(ctx, env, append([]string{"usermod"}, options...)...))
}

// gecos is the fields of an account's comment.
type gecos [5]string

func gecosNames() gecos { return gecos{"fullname", "roomnumber", "workphone", "homephone", "other"} }

func parseGecos(text string) (g gecos) {
	copy(g[:], strings.SplitN(text, ",", len(g)))
	return g
}

func (g gecos) String() string { return strings.TrimRight(strings.Join(g[:], ","), ",") }

// check refuses a comma that would push text into the next field.
func (g gecos) check() error {
	for _, field := range g[:len(g)-1] {
		if strings.Contains(field, ",") {
			return fmt.Errorf("Unsupported char ',' in %s", field)
		}
	}
	return nil
}

func groupName(gid int) string {
	if g, err := account.LookupGroup(strconv.Itoa(gid)); err == nil {
		return g.Name
	}
	return strconv.Itoa(gid)
}

func groupNames(ids []int) []string {
	var names []string
	for _, gid := range ids {
		names = append(names, groupName(gid))
	}
	slices.Sort(names)
	return names
}

func describe(u account.User) *value.Dict { return describeWith(u, account.GroupIDs(u)) }

func describeWith(u account.User, groups []int) *value.Dict {
	d := value.NewDict(
		"gid", u.GID, "groups", value.Strings(groupNames(groups)), "home", u.Home, "name", u.Name,
		"passwd", u.Password, "shell", u.Shell, "uid", u.UID,
	)
	for i, field := range parseGecos(u.Gecos) {
		d.Set(gecosNames()[i], field)
	}
	return d
}

func info(_ context.Context, _ *function.Env, a struct {
	named
	shadow.Rooted
}) (*value.Dict, error) {
	u, exists, err := account.FindUser(a.Name)
	if !exists {
		return value.NewDict(), err
	}
	return describe(u), nil
}

func all(context.Context, *function.Env, struct {
	Refresh bool `arg:"refresh" doc:"Accepted; the list is always fresh."`
	shadow.Rooted
}) (*value.List, error) {
	users := value.NewList()
	listed, err := account.ListUsers()
	for _, u := range listed {
		users.Append(describe(u))
	}
	return users, err
}

func listUsers(context.Context, *function.Env, shadow.Rooted) (names []string, _ error) {
	listed, err := account.ListUsers()
	for _, u := range listed {
		names = append(names, u.Name)
	}
	slices.Sort(names)
	return names, err
}

func listGroups(_ context.Context, _ *function.Env, a named) ([]string, error) {
	u, exists, err := account.FindUser(a.Name)
	if !exists {
		return nil, err
	}
	ids, err := account.Memberships(u)
	return groupNames(ids), err
}

func primaryGroup(_ context.Context, _ *function.Env, a named) (string, error) {
	u, err := a.lookup()
	return groupName(u.GID), err
}

type addArgs struct {
	named
	UID        string      `arg:"uid" doc:"The user's id; the next free one by default."`
	GID        string      `arg:"gid" doc:"The primary group's name or id."`
	Groups     group.Names `arg:"groups" doc:"The supplementary groups."`
	Home       string      `arg:"home" doc:"The home folder."`
	Shell      string      `arg:"shell" doc:"The login shell."`
	Unique     bool        `arg:"unique" default:"true" doc:"Refuse a uid that another user has."`
	System     bool        `arg:"system" doc:"Choose the id from the range for system users."`
	FullName   *string     `arg:"fullname" doc:"The full name."`
	Room       *string     `arg:"roomnumber" doc:"The room number."`
	WorkPhone  *string     `arg:"workphone" doc:"The work phone."`
	HomePhone  *string     `arg:"homephone" doc:"The home phone."`
	Other      *string     `arg:"other" doc:"The rest of the account's comment."`
	CreateHome bool        `arg:"createhome" default:"true" doc:"Create the home folder."`
	LoginClass string      `arg:"loginclass" doc:"Accepted; it concerns the BSDs alone."`
	NoLogInit  bool        `arg:"nologinit" doc:"Leave the user out of the lastlog and faillog files."`
	shadow.Rooted
	UserGroup *bool `arg:"usergroup" doc:"Whether the primary group is one of the user's own name; as the system is set by default."`
	group.Local
}

// gecosOver returns g with the fields that were given.
func (a addArgs) gecosOver(g gecos) gecos {
	for i, given := range []*string{a.FullName, a.Room, a.WorkPhone, a.HomePhone, a.Other} {
		if given != nil {
			g[i] = *given
		}
	}
	return g
}

func (a addArgs) wantsOwnGroup() bool { return a.GID == "" && a.UserGroup != nil && *a.UserGroup }

func (a addArgs) create(ctx context.Context, env *function.Env) error {
	comment := a.gecosOver(gecos{})
	if err := comment.check(); err != nil {
		return err
	}
	if a.GID == "" && (a.wantsOwnGroup() || slices.Contains(a.Groups, a.Name)) {
		if _, exists := account.GroupNamed(a.Name); exists {
			a.GID = a.Name
		}
	}
	if len(a.Groups) == 1 && a.GID != "" && groupID(a.Groups[0]) == groupID(a.GID) {
		a.Groups = nil // as with Salt, the primary group alone does not list the user as a member
	}
	argv := []string{"useradd"}
	for _, o := range [][2]string{
		{"-u", a.UID}, {"-g", a.GID}, {"-G", strings.Join(a.Groups, ",")}, {"-d", a.Home}, {"-s", a.Shell}, {"-c", comment.String()},
	} {
		if o[1] != "" {
			argv = append(argv, o[:]...)
		}
	}
	flag := func(option string, set bool) {
		if set {
			argv = append(argv, option)
		}
	}
	flag("-U", a.wantsOwnGroup())
	flag("-N", a.UserGroup != nil && !*a.UserGroup)
	flag("-m", a.CreateHome)
	flag("-M", !a.CreateHome)
	flag("-l", a.NoLogInit)
	flag("-o", !a.Unique && a.UID != "")
	flag("-r", a.System)
	return a.run(ctx, env, argv...)
}

type deleteArgs struct {
	named
	Purge bool `arg:"remove,alias=purge" doc:"Also delete the home folder and mail."`
	Force bool `arg:"force" doc:"Do so even if the user is logged in."`
	shadow.Rooted
	group.Local
}

func (a deleteArgs) remove(ctx context.Context, env *function.Env) error {
	argv := []string{"userdel"}
	if a.Purge {
		argv = append(argv, "-r")
	}
	if a.Force {
		argv = append(argv, "-f")
	}
	err := a.run(ctx, env, argv...)
	const filesRemain = 12
	exit, ok := errors.AsType[*proc.ExitError](err)
	if !ok || exit.Exit != filesRemain {
		return err
	}
	for line := range strings.Lines(exit.Stderr) {
		if !strings.Contains(line, "not found") {
			return err
		}
	}
	return nil // there was no mail or home to delete
}

func changer(name, option, doc string) function.Function {
	return function.Define(name, doc, func(ctx context.Context, env *function.Env, a struct {
		named
		Value string `arg:"value,required,alias=uid,alias=gid,alias=shell,alias=new_name" doc:"The new value."`
		shadow.Rooted
	}) (function.Result, error) {
		return a.modify(ctx, env, option, a.Value)
	})
}

func gecosChanger(name string, field int) function.Function {
	return function.Define("ch"+name, "Change a user's "+name+" field.", func(ctx context.Context, env *function.Env, a struct {
		named
		Value string `arg:"value,required,alias=fullname,alias=roomnumber,alias=workphone,alias=homephone,alias=other" doc:"The new value."`
		shadow.Rooted
	}) (function.Result, error) {
		u, _ := account.UserNamed(a.Name)
		comment := parseGecos(u.Gecos)
		comment[field] = a.Value
		if err := comment.check(); err != nil {
			return function.Result{}, err
		}
		return a.modify(ctx, env, "-c", comment.String())
	})
}

func changeHome(ctx context.Context, env *function.Env, a struct {
	named
	Home    string `arg:"home,required" doc:"The new folder."`
	Persist bool   `arg:"persist" doc:"Move the old folder's content there."`
	shadow.Rooted
}) (function.Result, error) {
	if a.Persist {
		return a.modify(ctx, env, "-m", "-d", a.Home)
	}
	return a.modify(ctx, env, "-d", a.Home)
}

func changeGroups(ctx context.Context, env *function.Env, a struct {
	named
	Groups group.Names `arg:"groups,required" doc:"The groups."`
	Append bool        `arg:"append" doc:"Keep the user's other groups."`
	shadow.Rooted
}) (function.Result, error) {
	if a.Append {
		return a.modify(ctx, env, "-a", "-G", strings.Join(a.Groups, ","))
	}
	return a.modify(ctx, env, "-G", strings.Join(a.Groups, ","))
}
