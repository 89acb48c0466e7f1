package group

import (
	"context"
	"errors"
	"strings"

	"salt/state/account"
	"salt/state/function"
	"salt/state/value"
)

// directory is where the states find and change groups.
type directory interface {
	find(ctx context.Context, name string) (g account.Group, exists bool, err error)
	create(ctx context.Context, a addArgs) error
	// mend does what presentArgs.differences has found.
	mend(ctx context.Context, name string, amiss *value.Dict, commands [][]string) error
	remove(ctx context.Context, name string) error
}

// directoryOf returns the shadow tools, unless the tree or the config has put functions of its own in place of ours.
func directoryOf(env *function.Env) (directory, error) {
	provider := env.Provider("group")
	if name := provider.BuiltIn(); name != "" && name != "groupadd" {
		return nil, provider.Unknown("groupadd")
	}
	if provider.Has("info", "add", "delete", "chgid", "members", "adduser", "deluser") {
		return custom{provider}, nil
	}
	return shadowTools{env}, nil
}

type shadowTools struct{ env *function.Env }

func (shadowTools) find(_ context.Context, name string) (account.Group, bool, error) {
	return account.FindGroup(name)
}

func (t shadowTools) create(ctx context.Context, a addArgs) error { return a.create(ctx, t.env) }

func (t shadowTools) mend(ctx context.Context, name string, _ *value.Dict, commands [][]string) (err error) {
	for _, argv := range commands {
		err = errors.Join(err, named{name}.run(ctx, t.env, argv...))
	}
	return err
}

func (t shadowTools) remove(ctx context.Context, name string) error {
	return named{name}.run(ctx, t.env, "groupdel")
}

// custom calls the group functions by name, so that each is the tree's own if it has one, and else ours.
type custom struct{ provider function.Provider }

func (c custom) find(ctx context.Context, name string) (account.Group, bool, error) {
	result, err := c.provider.Call(ctx, "info", nil, name)
	info, _ := result.Value.(*value.Dict)
	gid, _ := info.Get("gid").(int)
	members := value.Texts(value.Listify(info.Get("members")))
	return account.Group{Name: name, Password: info.Text("passwd"), GID: gid, Members: members}, info.Len() > 0, err
}

func (c custom) create(ctx context.Context, a addArgs) error {
	options := value.NewDict("gid", value.From(a.GID), "system", a.System, "non_unique", a.NonUnique)
	return c.provider.Do(ctx, "add", options, a.Name)
}

func (c custom) mend(ctx context.Context, name string, amiss *value.Dict, _ [][]string) (err error) {
	do := func(function string, operands ...value.Value) {
		for _, operand := range operands {
			err = errors.Join(err, c.provider.Do(ctx, function, nil, name, operand))
		}
	}
	do("chgid", value.Listify(amiss.Get("gid"))...)
	if amiss.Has("members") {
		do("members", strings.Join(value.Texts(value.Listify(amiss.Get("members"))), ","))
	}
	do("adduser", value.Listify(amiss.Get("addusers"))...)
	do("deluser", value.Listify(amiss.Get("delusers"))...)
	return err
}

func (c custom) remove(ctx context.Context, name string) error {
	return c.provider.Do(ctx, "delete", nil, name)
}
