package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/value"
)

// isWorktree reports a checkout that "git worktree add" made.
func (r repository) isWorktree(ctx context.Context) bool {
	folders := linefile.Split(r.ask(ctx, "rev-parse", "--absolute-git-dir"))
	return len(folders) == 1 && localfs.IsFile(filepath.Join(folders[0], "commondir"))
}

func isWorktree(ctx context.Context, env *function.Env, a struct {
	inCheckout
	runAs
	encoded
}) (bool, error) {
	return a.open(env, a.runAs).isWorktree(ctx), nil
}

func listWorktrees(ctx context.Context, env *function.Env, a struct {
	inCheckout
	Stale bool `arg:"stale" doc:"List only those whose folder is gone."`
	runAs
	encoded
	All bool `arg:"all,keyword" doc:"List those too."`
}) (*value.Dict, error) {
	if a.All && a.Stale {
		return nil, errors.New("'all' and 'stale' cannot both be set to True")
	}
	r := a.open(env, a.runAs)
	out, err := r.run(ctx, "worktree", "list", "--porcelain")
	listed := value.NewDict()
	for record := range strings.SplitSeq(out, "\n\n") {
		fields := map[string]string{}
		for _, line := range linefile.Split(record) {
			key, text, _ := strings.Cut(line, " ")
			fields[key] = text
		}
		stale := !localfs.IsDir(fields["worktree"])
		if fields["HEAD"] == "" || !a.All && stale != a.Stale {
			continue
		}
		branch := strings.TrimPrefix(fields["branch"], "refs/heads/")
		entry := value.NewDict(
			"stale", stale, "HEAD", fields["HEAD"], "detached", branch == "", "branch", textOrNone(branch),
		)
		if branch == "" {
			if tags := strings.Fields(r.ask(ctx, "tag", "--points-at", fields["HEAD"])); len(tags) > 0 {
				entry.Set("tags", value.Strings(tags))
			}
		}
		listed.Set(fields["worktree"], entry)
	}
	return listed, err
}

func addWorktree(ctx context.Context, env *function.Env, a struct {
	inCheckout
	Path   string `arg:"worktree_path,required" doc:"The new checkout."`
	Ref    string `arg:"ref" doc:"What to start it at."`
	Reset  bool   `arg:"reset_branch" doc:"Move the branch if it exists."`
	Force  bool   `arg:"force" doc:"Check a branch out even if it is checked out elsewhere."`
	Detach bool   `arg:"detach" doc:"Make no branch."`
	tail
	Branch string `arg:"branch,keyword" doc:"The new branch; by default, the folder's name."`
}) (string, error) {
	if a.Branch != "" && a.Detach {
		return "", errors.New("Only one of 'branch' and 'detach' is allowed")
	}
	create := "-b"
	if a.Reset {
		create = "-B"
	}
	verb := slices.Concat(
		[]string{"worktree", "add"}, when(a.Force, "--force"), when(a.Detach, "--detach"),
		when(!a.Detach, create, cmp.Or(a.Branch, filepath.Base(a.Path))),
	)
	return a.command(ctx, a.open(env, a.runAs).chatty(), verb, a.Path, a.Ref)
}

func pruneWorktrees(ctx context.Context, env *function.Env, a struct {
	inCheckout
	DryRun  bool   `arg:"dry_run" doc:"Only say what would be forgotten."`
	Verbose bool   `arg:"verbose" default:"true" doc:"Say what is forgotten."`
	Expire  string `arg:"expire" doc:"Only those that have been unused since this time."`
	tail
}) (string, error) {
	verb := slices.Concat(
		[]string{"worktree", "prune"}, when(a.DryRun, "--dry-run"), when(a.Verbose, "--verbose"),
		option("--expire", a.Expire),
	)
	return a.command(ctx, a.open(env, a.runAs).chatty(), verb)
}

func removeWorktree(ctx context.Context, env *function.Env, a struct {
	inCheckout
	User string `arg:"user" doc:"The user to run git as."`
	encoded
}) (bool, error) {
	r := a.open(env, runAs{User: a.User})
	if !r.isWorktree(ctx) {
		return false, fmt.Errorf("%s is not a git worktree", a.Cwd)
	}
	return tuning{}.succeeded(ctx, r, []string{"worktree", "remove", "--force"}, r.dir)
}
