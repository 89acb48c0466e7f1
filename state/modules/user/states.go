package user

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"salt/state/account"
	"salt/state/function"
	"salt/state/modules/group"
	"salt/state/modules/shadow"
	"salt/state/need"
	"salt/state/value"
)

type presentArgs struct {
	addArgs
	Optional       group.Names `arg:"optional_groups" doc:"More groups, passed over where they do not exist."`
	RemoveGroups   bool        `arg:"remove_groups" default:"true" doc:"Take the user out of groups that are not listed, if any are."`
	AllowUIDChange bool        `arg:"allow_uid_change" doc:"Allow an existing user's id to change."`
	AllowGIDChange bool        `arg:"allow_gid_change" doc:"Allow an existing user's primary group to change."`
	passwordArgs

	directory directory
}

func present(ctx context.Context, env *function.Env, a presentArgs) (_ function.Plan, err error) {
	a.directory, err = directoryOf(env)
	if err := cmp.Or(err, a.gecosOver(gecos{}).check()); err != nil {
		return function.Plan{}, err
	}
	if a.given() && !a.directory.abilities().passwords {
		return function.Refused("A password and its ageing are not supported with this tree's own user.info"), nil
	}
	known, err := existingGroups(slices.Concat(a.Groups, a.Optional))
	if err != nil {
		return function.Plan{}, err
	}
	exists := func(name string) bool { return known[name] }
	if missing := slices.DeleteFunc(slices.Clone(a.Groups), exists); len(missing) > 0 {
		err := fmt.Errorf("The following group(s) are not present: %s", strings.Join(missing, ","))
		return function.Plan{}, &need.Error{Kind: need.Group, Name: missing[0], More: missing[1:], Err: err}
	}
	for _, name := range a.Optional {
		if exists(name) && !slices.Contains(a.Groups, name) {
			a.Groups = append(a.Groups, name)
		}
	}
	u, ok, err := a.directory.find(ctx, a.Name)
	if err != nil {
		return function.Plan{}, err
	}
	if !ok {
		return function.Pending("User "+a.Name+" set to be added", nil, func(ctx context.Context) (function.Outcome, error) {
			return a.createWithPassword(ctx, env)
		}), nil
	}
	if a.wantsOwnGroup() && groupID(a.Name) >= 0 {
		a.GID = a.Name
	}
	w, err := a.workFor(ctx, u)
	if err != nil {
		return function.Plan{}, err
	}
	if err := a.checkPermitted(u, w.amiss); err != nil {
		return function.Plan{}, err
	}
	if w.amiss.Len() == 0 {
		return function.Unchanged("User %s is present and up to date", a.Name), nil
	}
	comment := "The following user attributes are set to be changed:\n"
	for key, v := range w.amiss.All() {
		comment += fmt.Sprintf("%s: %s\n", key, value.Str(v))
	}
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) { return a.update(ctx, env, u, w) }), nil
}

func existingGroups(names []string) (map[string]bool, error) {
	known := map[string]bool{}
	for _, name := range names {
		_, exists, err := account.FindGroup(name)
		if err != nil {
			return nil, err
		}
		known[name] = exists
	}
	return known, nil
}

func (a presentArgs) checkPermitted(u account.User, amiss *value.Dict) error {
	var refusals string
	refuse := func(id string, allowed bool, old int) {
		if amiss.Has(id) && !allowed {
			refusals += fmt.Sprintf("\n- Changing %[1]s (%[2]d -> %[3]s) not permitted, set allow_%[1]s_change to True to force this change. "+
				"Note that this will not change file ownership.", id, old, amiss.Text(id))
		}
	}
	refuse("uid", a.AllowUIDChange, u.UID)
	refuse("gid", a.AllowGIDChange, u.GID)
	if refusals == "" {
		return nil
	}
	return errors.New("Encountered error checking for needed changes. Additional info follows:\n" + refusals)
}

// current returns the account, which must exist by now.
func (a presentArgs) current(ctx context.Context) (account.User, error) {
	u, exists, err := a.directory.find(ctx, a.Name)
	if err == nil && !exists {
		err = fmt.Errorf("User '%s' does not exist", a.Name)
	}
	return u, err
}

func (a presentArgs) describe(ctx context.Context, u account.User) *value.Dict {
	ids, _ := a.directory.memberships(ctx, u) // this only words a change that has been made
	return describeWith(u, ids)
}

func (a presentArgs) createWithPassword(ctx context.Context, env *function.Env) (function.Outcome, error) {
	if err := a.directory.create(ctx, a.addArgs); err != nil {
		return function.Failed("Failed to create new user %s: %v", a.Name, err), nil
	}
	u, err := a.current(ctx)
	if err != nil {
		return function.Outcome{}, err
	}
	outcome := function.Done("New user "+a.Name+" created", a.describe(ctx, u))
	if !a.CreateHome {
		outcome.Changes.Set("home", "")
	}
	w, err := a.passwordArgs.work(a.Name)
	if err == nil {
		err = w.apply(ctx, env, a.Name)
	}
	if err != nil {
		return outcome, fmt.Errorf("User %s created but failed to set its password or ageing: %w", a.Name, err)
	}
	if a.Empty {
		outcome.Changes.Set("password", "")
	} else if a.hasPassword() {
		outcome.Changes.Set("password", redacted)
	}
	report := func(key string, days *shadow.Days) {
		if days != nil && (*days != 0 || key == "date") {
			outcome.Changes.Set(key, int(*days))
		}
	}
	report("date", a.Date)
	report("mindays", a.Min)
	report("maxdays", a.Max)
	report("inactdays", a.Inactive)
	report("warndays", a.Warn)
	report("expire", a.Expire)
	return outcome, nil
}

func (a presentArgs) update(ctx context.Context, env *function.Env, old account.User, w work) (function.Outcome, error) {
	before := a.describe(ctx, old)
	oldEntry, _ := shadow.Lookup(a.Name) // if it cannot be read, it cannot be changed either
	cause := a.applyWork(ctx, env, w)
	u, err := a.current(ctx)
	if err != nil {
		return function.Outcome{}, err
	}
	entry, _ := shadow.Lookup(a.Name)
	changes := differing(before, a.describe(ctx, u))
	changes.Update(differing(value.DictFrom(oldEntry), value.DictFrom(entry)))
	if changes.Has("passwd") {
		changes.Set("passwd", redacted)
	}
	if w.newHome != "" && cause == nil {
		changes.Set("home", w.newHome)
	}
	outcome := function.Done("Updated user "+a.Name, changes)
	left, err := a.workFor(ctx, u)
	if err == nil && left.amiss.Len() > 0 {
		err = fmt.Errorf("These values could not be changed: %s", value.Repr(left.amiss))
	}
	return outcome, errors.Join(err, cause)
}

func (a presentArgs) applyWork(ctx context.Context, env *function.Env, w work) error {
	// usermod refuses some changes for a user who is logged in; that must not keep a password from being locked.
	err := w.password.apply(ctx, env, a.Name)
	if len(w.options) > 0 {
		err = errors.Join(err, a.directory.modify(ctx, a.Name, w))
	}
	if err != nil || w.newHome == "" {
		return err
	}
	u, err := a.current(ctx)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(filepath.Clean(w.newHome)), 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(w.newHome, 0o755); err != nil {
		return err
	}
	return os.Lchown(w.newHome, u.UID, u.GID)
}

func differing(before, after *value.Dict) *value.Dict {
	changes := value.NewDict()
	for key, v := range after.All() {
		if !value.Equal(v, before.Get(key)) {
			changes.Set(key, v)
		}
	}
	return changes
}

func absent(ctx context.Context, env *function.Env, a deleteArgs) (function.Plan, error) {
	users, err := directoryOf(env)
	if err != nil {
		return function.Plan{}, err
	}
	u, ok, err := users.find(ctx, a.Name)
	if err != nil {
		return function.Plan{}, err
	}
	if !ok {
		return function.Unchanged("User %s is not present", a.Name), nil
	}
	return function.Pending("User "+a.Name+" set for removal", nil, func(ctx context.Context) (function.Outcome, error) {
		primary, unknown := account.LookupGroup(strconv.Itoa(u.GID))
		err := users.remove(ctx, a)
		if _, remains, _ := users.find(ctx, a.Name); remains && err != nil {
			return function.Failed("Failed to remove user %s: %v", a.Name, err), nil
		} else if err != nil {
			err = fmt.Errorf("Removed user %s, but not all of its files: %w", a.Name, err)
		}
		changes := value.NewDict()
		if _, remains := account.GroupNamed(primary.Name); unknown == nil && !remains {
			changes.Set(primary.Name+" group", "removed")
		}
		changes.Set(a.Name, "removed")
		return function.Done("Removed user "+a.Name, changes), err
	}), nil
}
