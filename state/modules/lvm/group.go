package lvm

import (
	"cmp"
	"context"

	"salt/state/function"
	"salt/state/need"
	"salt/state/value"
)

type groupName struct {
	Group string `arg:"vgname,required" doc:"The volume group."`
}

type members struct {
	Devices devices `arg:"devices" doc:"The devices, as a list or parted by commas."`
	forcing
}

type newGroup struct {
	groupName
	members
	extras
}

func createGroup(ctx context.Context, env *function.Env, a newGroup) (*value.Dict, error) {
	options, err := a.words(groupOptions)
	if err != nil {
		return nil, err
	}
	said, err := change(ctx, env, "vgcreate", a.Force, options, operands(a.Group), a.Devices)
	if err != nil {
		return nil, err
	}
	described, err := displayGroups(ctx, env, groupArgs{Name: a.Group})
	described.Set("Output from vgcreate", said)
	return described, err
}

func extendGroup(ctx context.Context, env *function.Env, a struct {
	groupName
	members
}) (*value.Dict, error) {
	said, err := change(ctx, env, "vgextend", a.Force, operands(a.Group), a.Devices)
	return value.NewDict("Output from vgextend", said), err
}

type confirming struct {
	Force bool `arg:"force" default:"true" doc:"Answer the tool's questions with yes."`
}

func removeGroup(ctx context.Context, env *function.Env, a struct {
	groupName
	confirming
}) (string, error) {
	return change(ctx, env, "vgremove", a.Force, operands(a.Group))
}

type namedGroup struct {
	Name string `arg:"name,required" doc:"The volume group."`
}

type groupState struct {
	namedGroup
	members
	extras
}

func planGroup(ctx context.Context, env *function.Env, a groupState) (function.Plan, error) {
	_, invalid := a.words(groupOptions)
	exists, err := groupExists(ctx, env, a.Name)
	if err = cmp.Or(invalid, err); err != nil {
		return function.Plan{}, err
	}
	if exists {
		return a.planExtension(ctx, env)
	}
	return volume("Volume Group " + a.Name).creation(func(ctx context.Context) (value.Value, error) {
		return createGroup(ctx, env, newGroup{groupName{a.Name}, a.members, a.extras})
	}), nil
}

func (a groupState) planExtension(ctx context.Context, env *function.Env) (function.Plan, error) {
	comment, changes := "Volume Group "+a.Name+" already present", value.NewDict()
	for _, device := range a.Devices {
		group, isVolume, err := groupOf(ctx, env, device)
		switch {
		case err != nil:
			return function.Plan{}, err
		case !isVolume:
			return function.Plan{}, need.Missing("lvm", device, "%s\npv %s is not present", comment, device)
		case group == "":
			changes.Set(device, "added to "+a.Name)
		case group != a.Name:
			return function.Refused("%s\n%s is part of %s", comment, device, group), nil
		default:
			comment += "\n" + device + " is part of Volume Group"
		}
	}
	if changes.Len() == 0 {
		return function.Unchanged("%s", comment), nil
	}
	return function.Pending(comment, changes, func(ctx context.Context) (function.Outcome, error) {
		if _, err := change(ctx, env, "vgextend", a.Force, operands(a.Name), value.Texts(changes.Keys())); err != nil {
			return function.Outcome{}, err
		}
		return function.Done(comment, changes), nil
	}), nil
}

func planNoGroup(ctx context.Context, env *function.Env, a namedGroup) (function.Plan, error) {
	v := volume("Volume Group " + a.Name)
	if exists, err := groupExists(ctx, env, a.Name); err != nil || !exists {
		return function.Unchanged("%s already absent", v), err
	}
	return v.removal(env, "vgremove", a.Name), nil
}
