package user

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"salt/state/account"
	"salt/state/function"
	"salt/state/value"
)

// directory is where the states find and change accounts.
type directory interface {
	abilities() abilities
	find(ctx context.Context, name string) (u account.User, exists bool, err error)
	// memberships returns the user's primary group, then the others.
	memberships(ctx context.Context, u account.User) ([]int, error)
	create(ctx context.Context, a addArgs) error
	modify(ctx context.Context, name string, w work) error
	remove(ctx context.Context, a deleteArgs) error
}

// abilities is what sets one directory apart from another.
type abilities struct {
	// passwords is set if its accounts have entries in the shadow file.
	passwords bool
}

// directoryOf returns the shadow tools, unless the tree or the config has put functions of its own in place of ours.
func directoryOf(env *function.Env) (directory, error) {
	provider := env.Provider("user")
	if name := provider.BuiltIn(); name != "" && name != "useradd" {
		return nil, provider.Unknown("useradd")
	}
	if provider.Has("info", "add", "delete", "chuid", "chgid", "chgroups", "chhome", "chshell", "chfullname") {
		return custom{shadowTools{env}, provider}, nil
	}
	return shadowTools{env}, nil
}

type shadowTools struct{ env *function.Env }

func (shadowTools) abilities() abilities { return abilities{passwords: true} }

func (shadowTools) find(_ context.Context, name string) (account.User, bool, error) {
	return account.FindUser(name)
}

func (shadowTools) memberships(_ context.Context, u account.User) ([]int, error) {
	return account.Memberships(u)
}

func (t shadowTools) create(ctx context.Context, a addArgs) error    { return a.create(ctx, t.env) }
func (t shadowTools) remove(ctx context.Context, a deleteArgs) error { return a.remove(ctx, t.env) }

func (t shadowTools) modify(ctx context.Context, name string, w work) error {
	return named{name}.run(ctx, t.env, append([]string{"usermod"}, w.options...)...)
}

// custom calls the user functions by name, so that each is the tree's own if it has one, and else ours.
type custom struct {
	shadowTools
	provider function.Provider
}

func (c custom) abilities() abilities { return abilities{passwords: !c.provider.Has("info")} }

func (c custom) info(ctx context.Context, name string) (*value.Dict, error) {
	result, err := c.provider.Call(ctx, "info", nil, name)
	info, _ := result.Value.(*value.Dict)
	return info, err
}

func (c custom) find(ctx context.Context, name string) (account.User, bool, error) {
	info, err := c.info(ctx, name)
	if err != nil || info.Len() == 0 {
		return account.User{}, false, err
	}
	uid, hasUID := info.Get("uid").(int)
	gid, hasGID := info.Get("gid").(int)
	if !hasUID || !hasGID {
		return account.User{}, false, fmt.Errorf("user.info must return a uid and a gid, not %.200s", value.Repr(info))
	}
	var comment gecos
	for i, field := range gecosNames() {
		comment[i] = info.Text(field)
	}
	return account.User{
		Name: name, Password: info.Text("passwd"), UID: uid, GID: gid,
		Gecos: comment.String(), Home: info.Text("home"), Shell: info.Text("shell"),
	}, true, nil
}

func (c custom) memberships(ctx context.Context, u account.User) ([]int, error) {
	info, err := c.info(ctx, u.Name)
	ids := []int{u.GID}
	for _, name := range value.Texts(value.Listify(info.Get("groups"))) {
		if gid := groupID(name); gid >= 0 && !slices.Contains(ids, gid) {
			ids = append(ids, gid)
		}
	}
	return ids, err
}

// numberOrText gives an id as the number that Python code expects.
func numberOrText(text string) value.Value {
	if number, err := strconv.Atoi(text); err == nil {
		return number
	}
	return text
}

func (c custom) create(ctx context.Context, a addArgs) error {
	if !c.provider.Has("add") {
		return c.shadowTools.create(ctx, a)
	}
	options := value.NewDict("unique", a.Unique, "system", a.System, "createhome", a.CreateHome)
	given := func(key string, v value.Value) {
		if v != "" {
			options.Set(key, v)
		}
	}
	given("uid", numberOrText(a.UID))
	given("gid", numberOrText(a.GID))
	given("home", a.Home)
	given("shell", a.Shell)
	for i, text := range a.gecosOver(gecos{}) {
		given(gecosNames()[i], text)
	}
	if a.Groups != nil {
		options.Set("groups", value.Strings(a.Groups))
	}
	return c.provider.Do(ctx, "add", options, a.Name)
}

func (c custom) modify(ctx context.Context, name string, w work) (err error) {
	fields := gecosNames()
	for _, key := range append([]string{"uid", "gid", "groups", "home", "shell"}, fields[:]...) {
		wanted, amiss := w.amiss.Lookup(key)
		if key == "uid" || key == "gid" {
			wanted = numberOrText(value.Str(wanted))
		}
		if amiss {
			err = errors.Join(err, c.provider.Do(ctx, "ch"+key, nil, name, wanted))
		}
	}
	return err
}

func (c custom) remove(ctx context.Context, a deleteArgs) error {
	return c.provider.Do(ctx, "delete", value.NewDict("remove", a.Purge, "force", a.Force), a.Name)
}
