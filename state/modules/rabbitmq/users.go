package rabbitmq

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/modules/internal/ensure"
	"salt/state/value"
)

func listUsers(ctx context.Context, env *function.Env, r runas) (*value.Dict, error) {
	users, err := r.list(ctx, env, "user", on("list_users"))
	for _, name := range users.Keys() {
		users.Set(name, users.Dict(name).Get("tags"))
	}
	return users, err
}

func userExists(ctx context.Context, env *function.Env, a named) (bool, error) {
	users, err := listUsers(ctx, env, a.runas)
	return users.Has(a.Name), err
}

type login struct {
	Name     string `arg:"name,required" doc:"The user."`
	Password string `arg:"password" doc:"The password."`
	runas
}

func (l login) call(verb string) call {
	return call{verb: verb, operands: []string{l.Name}, password: l.Password}
}

// creation gives a user who is to have no password an unguessable one, until that is cleared.
func (l login) creation() []call {
	if l.Password != "" {
		return []call{l.call("add_user")}
	}
	l.Password = rand.Text()
	return []call{l.call("add_user"), on("clear_password", l.Name)}
}

func checkPassword(ctx context.Context, env *function.Env, a login) (bool, error) {
	_, err := a.control(ctx, env, a.call("authenticate_user"))
	if exited(err, badData) {
		return false, nil
	}
	return err == nil, err
}

func addUser(ctx context.Context, env *function.Env, a login) (*value.Dict, error) {
	calls := a.creation()
	said, err := a.said(ctx, env, "Added", calls[0])
	if err == nil && len(calls) > 1 {
		_, err = a.control(ctx, env, calls[1])
	}
	return said, err
}

func deleteUser(ctx context.Context, env *function.Env, a named) (*value.Dict, error) {
	return a.said(ctx, env, "Deleted", on("delete_user", a.Name))
}

func changePassword(ctx context.Context, env *function.Env, a login) (*value.Dict, error) {
	return a.said(ctx, env, "Password Changed", a.call("change_password"))
}

func clearPassword(ctx context.Context, env *function.Env, a named) (*value.Dict, error) {
	return a.said(ctx, env, "Password Cleared", on("clear_password", a.Name))
}

func tagging(name string, tags []string) call {
	return on("set_user_tags", append([]string{name}, tags...)...)
}

func setUserTags(ctx context.Context, env *function.Env, a struct {
	Name string   `arg:"name,required" doc:"The user."`
	Tags []string `arg:"tags,required" doc:"All of its tags."`
	runas
}) (*value.Dict, error) {
	return a.said(ctx, env, "Tag(s) set", tagging(a.Name, a.Tags))
}

func listPermissions(ctx context.Context, env *function.Env, a vhost) (*value.Dict, error) {
	return a.list(ctx, env, "user", on("list_permissions").in(a.Vhost))
}

func listUserPermissions(ctx context.Context, env *function.Env, a named) (*value.Dict, error) {
	return a.list(ctx, env, "vhost", on("list_user_permissions", a.Name))
}

func setPermissions(ctx context.Context, env *function.Env, a struct {
	Vhost     string `arg:"vhost,required" doc:"The virtual host."`
	User      string `arg:"user,required" doc:"The user."`
	Configure string `arg:"conf" default:".*" doc:"A regex of what it may configure."`
	Write     string `arg:"write" default:".*" doc:"A regex of what it may write to."`
	Read      string `arg:"read" default:".*" doc:"A regex of what it may read."`
	runas
}) (*value.Dict, error) {
	return a.said(ctx, env, "Permissions Set", on("set_permissions", a.User, a.Configure, a.Write, a.Read).in(a.Vhost))
}

type userState struct {
	login
	Force       bool          `arg:"force" doc:"With no password given, remove the user's, on every run."`
	Tags        value.Value   `arg:"tags" doc:"All of its tags."`
	Permissions []*value.Dict `arg:"perms" doc:"A list of VHOST: [configure, write, read]."`
}

// work gathers what a user needs.
type work struct {
	calls   []call
	changes *value.Dict
}

func (w *work) add(key string, before, after value.Value, calls ...call) {
	w.calls = append(w.calls, calls...)
	w.changes.Set(key, value.NewDict("old", before, "new", after))
}

func (a userState) planPassword(ctx context.Context, env *function.Env, w *work) error {
	if a.Password == "" {
		if a.Force {
			w.add("password", "Removed password.", "", on("clear_password", a.Name))
		}
		return nil
	}
	same, err := checkPassword(ctx, env, a.login)
	if !same {
		w.add("password", "", "Set password.", a.call("change_password"))
	}
	return err
}

func (a userState) planTags(present value.Value, w *work) {
	before := value.Texts(value.Listify(present))
	tags := strings.Fields(strings.Join(value.Texts(value.Listify(a.Tags)), " "))
	set := func(tags []string) []string { return slices.Compact(slices.Sorted(slices.Values(tags))) }
	if a.Tags != nil && !slices.Equal(set(before), set(tags)) {
		w.add("tags", value.Strings(before), value.Strings(tags), tagging(a.Name, tags))
	}
}

func (a userState) planPermissions(present *value.Dict, w *work) error {
	for _, entry := range a.Permissions {
		for key, given := range entry.All() {
			vhost, p := value.Str(key), value.Texts(value.Listify(given))
			if len(p) != 3 {
				return fmt.Errorf("'perms' needs three patterns for %s: configure, write and read", vhost)
			}
			wanted := value.NewDict("configure", p[0], "write", p[1], "read", p[2])
			if value.Equal(present.Get(vhost), wanted) {
				continue
			}
			change := value.NewDict("new", value.NewDict(vhost, wanted))
			if present.Has(vhost) {
				change.Set("old", present.Get(vhost))
			}
			value.Merge(w.changes, value.NewDict("perms", change), false)
			w.calls = append(w.calls, on("set_permissions", a.Name, p[0], p[1], p[2]).in(vhost))
		}
	}
	return nil
}

func planUser(ctx context.Context, env *function.Env, a userState) (function.Plan, error) {
	users, err := listUsers(ctx, env, a.runas)
	if ensure.NotYet(env, err) != nil {
		return function.Plan{}, err
	}
	w, would := &work{changes: value.NewDict()}, "Configuration for '"+a.Name+"' will change."
	var permissions *value.Dict
	if users.Has(a.Name) {
		err = a.planPassword(ctx, env, w)
		if err == nil && len(a.Permissions) > 0 {
			permissions, err = listUserPermissions(ctx, env, named{a.Name, a.runas})
		}
		if err != nil {
			return function.Plan{}, err
		}
	} else {
		w.add("user", "", a.Name, a.creation()...)
		would = "User '" + a.Name + "' is set to be created."
	}
	a.planTags(users.Get(a.Name), w)
	if err := a.planPermissions(permissions, w); err != nil {
		return function.Plan{}, err
	}
	switch {
	case len(w.calls) > 0:
		return a.pending(env, would, "'"+a.Name+"' was configured.", w.changes, w.calls...), nil
	case value.Truthy(a.Tags) || len(a.Permissions) > 0 || a.Force:
		return function.Unchanged("'%s' is already in the desired state.", a.Name), nil
	}
	return function.Unchanged("User '%s' is already present.", a.Name), nil
}

func planUserAbsent(ctx context.Context, env *function.Env, a named) (function.Plan, error) {
	subject := "The user '" + a.Name + "'"
	if present, err := userExists(ctx, env, a); !present {
		return function.Unchanged("%s is not present.", subject), err
	}
	changes := value.NewDict("name", value.NewDict("old", a.Name, "new", ""))
	return a.pending(env, subject+" will be removed.", subject+" was removed.", changes, on("delete_user", a.Name)), nil
}
