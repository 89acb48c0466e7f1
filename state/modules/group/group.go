// Package group manages groups through the shadow tools, which do the locking.
package group

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"salt/state/account"
	"salt/state/function"
	"salt/state/modules/shadow"
	"salt/state/value"
)

// Module returns the group functions and states.
func Module() function.Module {
	return function.Module{
		Name: "group",
		Functions: []function.Function{
			function.Query("info", "Return a group's id and members, or an empty dict.", info),
			function.Query("getent", "Return the info of every group.", all),
			function.Define("add", "Create a group.", func(ctx context.Context, env *function.Env, a addArgs) (function.Result, error) {
				return env.Succeeded(a.create(ctx, env))
			}),
			function.Define("delete", "Remove a group.", func(ctx context.Context, env *function.Env, a deleteArgs) (function.Result, error) {
				return env.Succeeded(a.run(ctx, env, "groupdel"))
			}),
			function.Define("chgid", "Change a group's id.", changeID),
			function.Define("adduser", "Add a user to a group.", addUser),
			function.Define("deluser", "Take a user out of a group.", deleteUser),
			function.Define("members", "Replace a group's members.", setMembers),
		},
		States: []function.State{
			function.DefineState("present", "Make a group exist, with the given id and members.", present),
			function.DefineState("absent", "Remove a group.", absent),
		},
	}
}

// Names is a list of users or groups, which may also be given with commas between them.
type Names []string

// Bind implements bind.Binder. None leaves the list nil, and an empty list does not.
func (n *Names) Bind(v value.Value) error {
	if v != nil {
		*n = append(Names{}, strings.FieldsFunc(strings.Join(value.Texts(value.Listify(v)), ","), func(c rune) bool { return c == ',' })...)
		for i, name := range *n {
			(*n)[i] = strings.TrimSpace(name)
		}
	}
	return nil
}

// Local declares Salt's argument for using libuser's tools.
type Local struct {
	Local bool `arg:"local,unsupported"`
}

type named struct {
	Name string `arg:"name,required" doc:"The group."`
}

func (n named) run(ctx context.Context, env *function.Env, argv ...string) error {
	_, err := env.Proc.Output(ctx, append(argv, "--", n.Name)...)
	return err
}

func describe(g account.Group) *value.Dict {
	return value.NewDict("name", g.Name, "passwd", g.Password, "gid", g.GID, "members", value.Strings(g.Members))
}

func info(_ context.Context, _ *function.Env, a struct {
	named
	shadow.Rooted
}) (*value.Dict, error) {
	g, exists, err := account.FindGroup(a.Name)
	if !exists {
		return value.NewDict(), err
	}
	return describe(g), nil
}

func all(context.Context, *function.Env, struct {
	Refresh bool `arg:"refresh" doc:"Accepted; the list is always fresh."`
	shadow.Rooted
}) (*value.List, error) {
	groups := value.NewList()
	listed, err := account.ListGroups()
	for _, g := range listed {
		groups.Append(describe(g))
	}
	return groups, err
}

type sharing struct {
	NonUnique bool `arg:"non_unique" doc:"Allow an id that another group has."`
}

func (s sharing) idOptions(gid int) []string {
	if s.NonUnique {
		return []string{"-o", "-g", strconv.Itoa(gid)}
	}
	return []string{"-g", strconv.Itoa(gid)}
}

type addArgs struct {
	named
	GID    *int `arg:"gid" doc:"Its id; the next free one by default."`
	System bool `arg:"system" doc:"Choose the id from the range for system groups."`
	shadow.Rooted
	sharing
	Local
}

func (a addArgs) create(ctx context.Context, env *function.Env) error {
	argv := []string{"groupadd"}
	if a.GID != nil {
		argv = append(argv, a.idOptions(*a.GID)...)
	}
	if a.System {
		argv = append(argv, "-r")
	}
	return a.run(ctx, env, argv...)
}

type deleteArgs struct {
	named
	shadow.Rooted
	Local
}

func changeID(ctx context.Context, env *function.Env, a struct {
	named
	GID int `arg:"gid,required" doc:"The new id."`
	shadow.Rooted
	sharing
}) (function.Result, error) {
	return env.Succeeded(a.run(ctx, env, append([]string{"groupmod"}, a.idOptions(a.GID)...)...))
}

type memberArgs struct {
	named
	User string `arg:"username,required" doc:"The user."`
	shadow.Rooted
}

func addUser(ctx context.Context, env *function.Env, a memberArgs) (function.Result, error) {
	return env.Succeeded(a.run(ctx, env, "gpasswd", "--add="+a.User))
}

func deleteUser(ctx context.Context, env *function.Env, a memberArgs) (function.Result, error) {
	if g, _, err := account.FindGroup(a.Name); !slices.Contains(g.Members, a.User) {
		return function.Result{Value: true}, err
	}
	return env.Succeeded(a.run(ctx, env, "gpasswd", "--delete="+a.User))
}

func setMembers(ctx context.Context, env *function.Env, a struct {
	named
	Members Names `arg:"members_list,required" doc:"The users."`
	shadow.Rooted
}) (function.Result, error) {
	return env.Succeeded(a.run(ctx, env, "gpasswd", "--members", strings.Join(a.Members, ",")))
}
