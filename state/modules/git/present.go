package git

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

type presentArgs struct {
	Name  string `arg:"name,required" doc:"The repository's folder."`
	Force bool   `arg:"force" doc:"Empty a folder that is not a repository."`
	Bare  bool   `arg:"bare" default:"true" doc:"Make a repository without a checkout."`
	layout
	runAs
	encoded
}

func planPresent(_ context.Context, env *function.Env, a presentArgs) (function.Plan, error) {
	kind, sign := "repository", ".git"
	if a.Bare {
		kind, sign = "bare repository", "HEAD"
	}
	occupied := !isEmpty(a.Name)
	switch {
	case !filepath.IsAbs(a.Name):
		return function.Refused("'%s' is not an absolute path", a.Name), nil
	case localfs.Exists(filepath.Join(a.Name, sign)):
		return function.Unchanged(""), nil
	case occupied && !a.Force:
		return function.Refused("Target '%s' exists, is non-empty, and is not a git repository. Set the 'force' "+
			"option to True to remove this directory's contents and proceed with initializing a repository",
			a.Name), nil
	}
	comment, changes := "New "+kind+" would be created", value.NewDict("new", a.Name)
	if occupied {
		comment = fmt.Sprintf("Target directory %s exists. Since force=True, the contents of %[1]s would be deleted, "+
			"and a %s would be initialized in its place.", a.Name, kind)
		changes.Set("forced init", true)
	}
	return function.Pending(comment, changes, func(ctx context.Context) (function.Outcome, error) {
		r := repository{env: env, dir: a.Name, user: a.User}
		if occupied {
			if err := r.empty(ctx); err != nil {
				return function.Outcome{}, err
			}
		}
		if _, err := r.outside().run(ctx, append(a.initVerb(a.Bare), "--", a.Name)...); err != nil {
			return function.Outcome{}, err
		}
		remarks := slices.Concat(
			[]string{"Initialized " + kind + " in " + a.Name},
			when(a.Template != "", "Template directory set to "+a.Template),
			when(a.GitDir != "", "Gitdir set to "+a.GitDir),
		)
		return function.Done(sentences(remarks), changes), nil
	}), nil
}
