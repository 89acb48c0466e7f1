package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"salt/state/account"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/proc"
	"salt/state/store"
	"salt/state/value"
)

type checkoutArgs struct {
	Name   string `arg:"name,required" doc:"The repository's URL."`
	Target string `arg:"target,required" doc:"The absolute path of the checkout."`
	Branch string `arg:"branch" doc:"The local branch to have checked out."`
	runAs
	keyed
	login
	encoded
}

func (a *checkoutArgs) open(env *function.Env) (r repository, address string, err error) {
	address, err = a.address(a.Name)
	switch {
	case !filepath.IsAbs(a.Target):
		err = fmt.Errorf("target '%s' is not an absolute path", a.Target)
	case localfs.IsFile(a.Target):
		err = fmt.Errorf("Target '%s' exists and is a regular file, cannot proceed", a.Target)
	}
	a.Name = files.RedactURL(a.Name)
	r = repository{env: env, dir: a.Target, user: a.User, identity: a.Identity}
	return r, address, errors.Join(err, proc.Operand("The branch", a.Branch))
}

func (a *checkoutArgs) newChanges() *value.Dict { return value.NewDict("new", a.Name+" => "+a.Target) }

func (r repository) clone(ctx context.Context, address string, options ...string) error {
	if _, err := r.outside().online(ctx, append(append([]string{"clone"}, options...), "--", address, r.dir)...); err != nil {
		return fmt.Errorf("Clone failed: %w", err)
	}
	return nil
}

func isEmpty(dir string) bool {
	entries, _ := os.ReadDir(dir) // git will say what is wrong with one that cannot be read
	return len(entries) == 0
}

// empty removes all that the folder holds. For another user, who could have made it a symlink,
// root's rights are used only if the folder that is reached belongs to that user.
func (r repository) empty(ctx context.Context) error {
	root, err := os.OpenRoot(r.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	info, err := root.Stat(".")
	if err != nil {
		return err
	}
	if name := cmp.Or(r.user, r.env.Proc.User); name != "" {
		user, err := account.LookupUser(name)
		if owner, _ := store.Owner(info); err != nil || owner != user.UID {
			_, err := r.env.Proc.Check(ctx, proc.Command{Argv: []string{"find", ".", "-mindepth", "1", "-delete"}, Dir: r.dir, User: name})
			return err
		}
	}
	entries, err := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		err = cmp.Or(err, root.RemoveAll(entry.Name()))
	}
	return err
}

func planCloned(ctx context.Context, env *function.Env, a checkoutArgs) (function.Plan, error) {
	r, address, err := a.open(env)
	if err != nil {
		return function.Plan{}, err
	}
	if isEmpty(a.Target) {
		where, options := a.Target, []string(nil)
		if a.Branch != "" {
			where, options = where+" with branch '"+a.Branch+"'", []string{"--branch", a.Branch}
		}
		return function.Pending(a.Name+" would be cloned to "+where, a.newChanges(), func(ctx context.Context) (function.Outcome, error) {
			if err := r.clone(ctx, address, options...); err != nil {
				return function.Outcome{}, err
			}
			return function.Done(a.Name+" cloned to "+where, a.newChanges()), nil
		}), nil
	}
	if within, err := r.run(ctx, "rev-parse", "--show-prefix"); within != "" {
		// git would act on the repository above, such as the one that etckeeper keeps in /etc.
		return function.Refused("Target '%s' exists, is non-empty and is not a git repository", a.Target), nil
	} else if err != nil || a.Branch == "" {
		return function.Unchanged("Repository already exists at %s", a.Target), err
	}
	current := cmp.Or(r.branch(ctx), "HEAD")
	if current == a.Branch || current == "HEAD" && r.commit(ctx, "refs/tags/"+a.Branch) == r.head(ctx) {
		return function.Unchanged("Repository already exists at %s and is checked out to branch '%s'", a.Target, a.Branch), nil
	}
	changes := value.NewDict("branch", value.NewDict("old", current, "new", a.Branch))
	return function.Pending("Branch would be changed to '"+a.Branch+"'", changes, func(ctx context.Context) (function.Outcome, error) {
		if _, err := r.run(ctx, "checkout", a.Branch, "--"); err != nil {
			return function.Outcome{}, fmt.Errorf("Failed to change branch to '%s': %w", a.Branch, err)
		}
		return function.Done("Branch changed to '"+a.Branch+"'", changes), nil
	}), nil
}
