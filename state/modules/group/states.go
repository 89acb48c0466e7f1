package group

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"salt/state/account"
	"salt/state/function"
	"salt/state/value"
)

type presentArgs struct {
	addArgs
	Add     Names `arg:"addusers" doc:"Users that must be members."`
	Delete  Names `arg:"delusers" doc:"Users that must not be members."`
	Members Names `arg:"members" doc:"The whole list of members."`

	directory directory
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

// differences returns what is amiss, in Salt's terms, and the tools to run to mend it.
func (a presentArgs) differences(g account.Group) (amiss *value.Dict, commands [][]string) {
	amiss = value.NewDict()
	if a.GID != nil && *a.GID != g.GID {
		amiss.Set("gid", *a.GID)
		commands = append(commands, append([]string{"groupmod"}, a.idOptions(*a.GID)...))
	}
	if a.Members != nil && len(without(a.Members, g.Members))+len(without(g.Members, a.Members)) > 0 {
		if len(a.Members) == 0 {
			amiss.Set("delusers", value.Strings(g.Members))
		} else {
			amiss.Set("members", value.Strings(a.Members))
		}
		commands = append(commands, []string{"gpasswd", "--members", strings.Join(a.Members, ",")})
	}
	each := func(key, option string, users []string) {
		for _, user := range users {
			amiss.Set(key, value.Strings(users))
			commands = append(commands, []string{"gpasswd", option + user})
		}
	}
	each("addusers", "--add=", without(a.Add, g.Members))
	each("delusers", "--delete=", without(a.Delete, without(a.Delete, g.Members)))
	return amiss, commands
}

// mend returns the group as it then is, and what is still amiss.
func (a presentArgs) mend(ctx context.Context) (account.Group, *value.Dict, error) {
	g, _, err := a.directory.find(ctx, a.Name)
	amiss, commands := a.differences(g)
	if err != nil {
		return g, amiss, err
	}
	failure := a.directory.mend(ctx, a.Name, amiss, commands)
	g, _, err = a.directory.find(ctx, a.Name)
	amiss, _ = a.differences(g)
	return g, amiss, errors.Join(failure, err)
}

func unfinished(comment string, amiss *value.Dict, cause error) function.Outcome {
	if cause != nil {
		comment += ": " + cause.Error()
	}
	return function.Outcome{Verdict: function.Failure, Comment: comment, Changes: value.NewDict("Failed", amiss)}
}

func present(ctx context.Context, env *function.Env, a presentArgs) (_ function.Plan, err error) {
	if a.Members != nil && (a.Add != nil || a.Delete != nil) {
		return function.Refused(`Error: Conflicting options "members" with "addusers" and/or "delusers" can not be used together. `), nil
	}
	if len(without(a.Add, a.Delete)) < len(a.Add) {
		return function.Refused("Error. Same user(s) can not be added and deleted simultaneously"), nil
	}
	a.directory, err = directoryOf(env)
	if err != nil {
		return function.Plan{}, err
	}
	g, exists, err := a.directory.find(ctx, a.Name)
	if err != nil {
		return function.Plan{}, err
	}
	if !exists {
		return function.Pending("Group "+a.Name+" set to be added", nil, func(ctx context.Context) (function.Outcome, error) {
			return a.createWithMembers(ctx), nil
		}), nil
	}
	amiss, _ := a.differences(g)
	if amiss.Len() == 0 {
		return function.Unchanged("Group %s is present and up to date", a.Name), nil
	}
	comment := "The following group attributes are set to be changed:\n"
	for key, v := range amiss.All() {
		comment += fmt.Sprintf("%s: %s\n", key, value.Str(v))
	}
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) {
		if _, amiss, cause := a.mend(ctx); amiss.Len() > 0 {
			return unfinished(comment+"Some changes could not be applied", amiss, cause), nil
		}
		return function.Done(comment, value.NewDict("Final", "All changes applied successfully")), nil
	}), nil
}

func (a presentArgs) createWithMembers(ctx context.Context) function.Outcome {
	if a.GID != nil && !a.NonUnique {
		if holder, err := account.LookupGroup(strconv.Itoa(*a.GID)); err == nil {
			return function.Failed("Group %s is not present but gid %d is already taken by group %s", a.Name, *a.GID, holder.Name)
		}
	}
	if err := a.directory.create(ctx, a.addArgs); err != nil {
		return function.Failed("Failed to create new group %s: %v", a.Name, err)
	}
	g, amiss, cause := a.mend(ctx)
	if amiss.Len() > 0 {
		return unfinished("Group "+a.Name+" has been created but, some changes could not be applied", amiss, cause)
	}
	return function.Done("New group "+a.Name+" created", describe(g))
}

func absent(ctx context.Context, env *function.Env, a deleteArgs) (function.Plan, error) {
	groups, err := directoryOf(env)
	if err != nil {
		return function.Plan{}, err
	}
	if _, exists, err := groups.find(ctx, a.Name); !exists {
		return function.Unchanged("Group not present"), err
	}
	return function.Pending("Group "+a.Name+" is set for removal", nil, func(ctx context.Context) (function.Outcome, error) {
		if err := groups.remove(ctx, a.Name); err != nil {
			return function.Failed("Failed to remove group %s: %v", a.Name, err), nil
		}
		return function.Done("Removed group "+a.Name, value.NewDict(a.Name, "")), nil
	}), nil
}
