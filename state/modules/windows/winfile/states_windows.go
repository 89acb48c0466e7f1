package winfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
	"salt/state/winacl"
)

// Over returns the file module, with its states obeying Windows's arguments.
func Over(files function.Module) function.Module {
	for i, state := range files.States {
		switch state.Name {
		case "managed", "serialize", "copy", "directory", "recurse":
			files.States[i].Plan = guarded(state)
		case "symlink":
			files.States[i].Plan = unguarded(state.Plan)
		}
	}
	files.Functions = append(files.Functions, function.Query("get_user", "Return the name of a file's owner.", owner))
	return files
}

func owner(_ context.Context, _ *function.Env, a struct {
	Path string `arg:"path,required" doc:"The file."`
}) (string, error) {
	access, err := winacl.Of(a.Path)
	return winacl.Name(access.Owner), err
}

type wishes struct {
	Name    localfs.Path `arg:"name"`
	User    string       `arg:"user"`
	Owner   string       `arg:"win_owner"`
	Grant   *value.Dict  `arg:"win_perms"`
	Deny    *value.Dict  `arg:"win_deny_perms"`
	Inherit *bool        `arg:"win_inheritance"`
	Reset   bool         `arg:"win_perms_reset"`
}

func (w wishes) any() bool {
	return w.User+w.Owner != "" || w.Grant.Len()+w.Deny.Len() > 0 || w.Inherit != nil || w.Reset
}

func (w wishes) resolve(isFolder bool) (wish winacl.Wish, err error) {
	wish = winacl.Wish{Inherit: w.Inherit == nil || *w.Inherit, Reset: w.Reset}
	if owner := cmp.Or(w.Owner, w.User); owner != "" {
		if wish.Owner, err = winacl.SID(owner); err != nil {
			return wish, err
		}
	}
	for i, accounts := range []*value.Dict{w.Grant, w.Deny} {
		for account, given := range accounts.All() {
			sid, unknown := winacl.SID(value.Str(account))
			e, err := entry(sid, i == 1, isFolder, given)
			if err = cmp.Or(err, unknown); err != nil {
				return wish, fmt.Errorf("the permissions of %s: %w", account, err)
			}
			wish.Entries = append(wish.Entries, e)
		}
	}
	return wish, nil
}

// portable takes out of a state's arguments what Windows has no use for, and refuses a mode as Salt does.
func portable(arguments *value.Dict) (w wishes, rest *value.Dict, _ error) {
	for _, mode := range []string{"mode", "dir_mode", "file_mode", "sym_mode"} {
		if arguments.Get(mode) != nil {
			return w, nil, fmt.Errorf("The '%s' option is not supported on Windows", mode)
		}
	}
	rest = arguments.Copy()
	rest.Delete("user")
	rest.Delete("group")
	err := bind.Settings(&w, arguments)
	return w, rest, err
}

func unguarded(inner function.Planner) function.Planner {
	return func(ctx context.Context, env *function.Env, arguments *value.Dict) (function.Plan, error) {
		w, rest, err := portable(arguments)
		if err == nil && w.any() {
			err = errors.New("an owner or permissions for a link are not supported on Windows; give them to its target")
		}
		if err != nil {
			return function.Plan{}, err
		}
		return inner(ctx, env, rest)
	}
}

func guarded(state function.State) function.Planner {
	inner, isFolder := state.Plan, state.Name == "directory" || state.Name == "recurse"
	return func(ctx context.Context, env *function.Env, arguments *value.Dict) (function.Plan, error) {
		w, rest, err := portable(arguments)
		if err != nil {
			return function.Plan{}, err
		}
		if !w.any() {
			return inner(ctx, env, rest)
		}
		if slices.Contains(value.Texts(value.Listify(rest.Get("recurse"))), "user") {
			return function.Refused("'recurse' of an owner is not supported on Windows"), nil
		}
		t := target{path: localfs.RealPath(string(w.Name)), filled: state.Name == "recurse"}
		t.isNew = !localfs.Exists(t.path)
		var unresolved error
		if t.wish, unresolved = w.resolve(isFolder || localfs.IsDir(t.path)); unresolved != nil && !env.Test {
			return function.Plan{}, unresolved
		}
		if t.isNew && !isFolder {
			env = env.Derive()
			env.Proc.Umask, t.wish.Reset = new(localfs.PrivateUmask), true
		}
		plan, err := inner(ctx, env, rest)
		if err != nil || plan.Verdict == function.Failure {
			return plan, err
		}
		if unresolved != nil { // an earlier state of the dry run may be about to make the account
			plan.Verdict, plan.Comment = function.WouldChange, unresolved.Error()
			return plan, nil //nolint:nilerr // the comment carries it
		}
		return t.around(plan)
	}
}

// target is a path with the access that it should have.
type target struct {
	path   string
	isNew  bool
	filled bool // a folder that gets its content from the state
	wish   winacl.Wish
}

// settle returns what differs, and mends it if asked.
func (t target) settle(mend bool) (*value.Dict, error) {
	has, err := winacl.Of(t.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	wanted := has.Granted(t.wish)
	changes := differences(has, wanted, winacl.Name)
	if err == nil && mend && changes.Len() > 0 {
		err = winacl.Set(t.path, wanted)
	}
	if t.isNew { // what a new file had for a moment is no news
		changes.Delete("remove_perms")
		changes.Delete("inheritance")
	}
	return changes, err
}

func (t target) around(plan function.Plan) (function.Plan, error) {
	pending, err := t.settle(false)
	if err != nil || pending.Len() == 0 && plan.Apply == nil {
		return plan, err
	}
	inner := plan.Apply
	if inner == nil {
		plan.Comment = "The permissions of " + t.path + " are set to be changed"
		inner = func(context.Context) (function.Outcome, error) {
			return function.Done("The permissions of "+t.path+" were updated", nil), nil
		}
	}
	plan.Verdict, plan.Changes = function.WouldChange, merged(plan.Changes, pending)
	plan.Apply = func(ctx context.Context) (function.Outcome, error) {
		if t.filled && t.isNew {
			if err := os.MkdirAll(t.path, 0o777); err != nil {
				return function.Outcome{}, err
			}
		}
		// First, so that new content never lies under the old permissions.
		before, err := t.settle(true)
		if err != nil {
			return function.Outcome{}, err
		}
		outcome, err := inner(ctx)
		if _, missing := os.Stat(t.path); err != nil || missing != nil {
			return outcome, err
		}
		after, err := t.settle(true)
		outcome.Changes = merged(outcome.Changes, merged(before, after))
		return outcome, err
	}
	return plan, nil
}

func merged(changes, more *value.Dict) *value.Dict { return value.Merge(changes.Copy(), more, false) }
