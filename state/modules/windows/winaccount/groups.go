package winaccount

import (
	"context"
	"errors"
	"slices"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/modules/internal/powershell"
	"salt/state/value"
)

// Directory tells accounts apart, however their names are spelt.
type Directory struct {
	// ID returns an account's security id.
	ID func(name string) (string, error)
	// Name returns the name of an id.
	Name func(id string) string
	// Members returns the ids in a local group.
	Members func(group string) ([]string, error)
}

// GroupModule returns the group functions and states.
func (d Directory) GroupModule() function.Module {
	return function.Module{Name: "group", Functions: []function.Function{
		function.Query("info", "Describe a local group, or return an empty dict.", d.info),
		function.Query("list_groups", "List the local groups.", lister("Get-LocalGroup")),
	}, States: []function.State{
		function.DefineState("present", "Have a local group.", d.present),
		function.DefineState("absent", "Remove a local group.", groupAbsent),
	}}
}

const (
	findGroup  = "$g = Get-LocalGroup | Where-Object Name -eq $a.name\n"
	readGroup  = findGroup + `if ($g) { @{ name = $g.Name; gid = $g.SID.Value } }`
	writeGroup = findGroup + `if (-not $g) { $g = New-LocalGroup $a.name }
foreach ($id in $a.add) { Add-LocalGroupMember -Group $g -Member $id }
foreach ($id in $a.remove) { Remove-LocalGroupMember -Group $g -Member $id }`
)

func (d Directory) names(ids []string) *value.List {
	names := value.NewList()
	for _, id := range ids {
		names.Append(d.Name(id))
	}
	return names
}

func (d Directory) info(ctx context.Context, env *function.Env, a named) (*value.Dict, error) {
	info, err := describe(ctx, env, readGroup, a.Name)
	if info.Len() == 0 {
		return info, err
	}
	members, err := d.Members(a.Name)
	info.Set("members", d.names(members))
	return info, err
}

type groupArgs struct {
	named
	Members *[]string `arg:"members" doc:"All of its members."`
	Add     []string  `arg:"addusers" doc:"Accounts to put in it."`
	Remove  []string  `arg:"delusers" doc:"Accounts to take out of it."`
}

// moves returns the ids to add and to remove. An account to add that is not known is returned by name, with an error.
func (d Directory) moves(a groupArgs, current []string) (add, remove []string, unknown error) {
	wanted := a.Add
	if a.Members != nil {
		wanted = *a.Members
	}
	for _, name := range wanted {
		id, err := d.ID(name)
		if unknown = errors.Join(unknown, err); err != nil {
			id = name
		}
		if !slices.Contains(add, id) {
			add = append(add, id)
		}
	}
	if a.Members != nil {
		remove = without(current, add)
	}
	for _, name := range a.Remove {
		if id, err := d.ID(name); err == nil && slices.Contains(current, id) {
			remove = append(remove, id)
		}
	}
	return without(add, current), remove, unknown
}

func (d Directory) present(ctx context.Context, env *function.Env, a groupArgs) (function.Plan, error) {
	if a.Members != nil && len(a.Add)+len(a.Remove) > 0 || len(without(a.Add, a.Remove)) < len(a.Add) {
		return function.Refused("'members' excludes 'addusers' and 'delusers', and those cannot share an account"), nil
	}
	has, err := describe(ctx, env, readGroup, a.Name)
	var current []string
	if has.Len() > 0 {
		current, err = d.Members(a.Name)
	}
	add, remove, unknown := d.moves(a, current)
	if !env.Test { // where an earlier state may be about to make the account
		err = errors.Join(err, unknown)
	}
	if err != nil || has.Len() > 0 && len(add)+len(remove) == 0 {
		return function.Unchanged("Group %s is present and up to date", a.Name), err
	}
	change := ensure.Change{Would: "Group " + a.Name + " set to be changed", Done: "Updated group " + a.Name}
	if has.Len() == 0 {
		change = ensure.Change{Would: "Group " + a.Name + " set to be added", Done: "New group " + a.Name + " created"}
	}
	change.Changes = value.NewDict("name", a.Name, "members", d.names(append(without(current, remove), add...)))
	change.Planned, change.Failed = change.Changes, "Failed to set up group "+a.Name
	orders := value.NewDict("name", a.Name, "add", value.Strings(add), "remove", value.Strings(remove))
	return change.By(powershell.Action(env.Proc, writeGroup, orders)), nil
}

func groupAbsent(ctx context.Context, env *function.Env, a named) (function.Plan, error) {
	if has, err := describe(ctx, env, readGroup, a.Name); has.Len() == 0 {
		return function.Unchanged("Group not present"), err
	}
	return ensure.Change{
		Would: "Group " + a.Name + " is set for removal", Done: "Removed group " + a.Name,
		Failed:  "Failed to remove group " + a.Name,
		Changes: value.NewDict(a.Name, ""),
	}.By(powershell.Action(env.Proc, findGroup+"$g | Remove-LocalGroup", value.NewDict("name", a.Name))), nil
}
