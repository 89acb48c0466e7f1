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
	"salt/state/localfs"
	"salt/state/proc"
	"salt/state/value"
)

type detachedArgs struct {
	Name   string `arg:"name,required" doc:"The repository's URL."`
	Rev    string `arg:"rev,required" doc:"The remote's branch, tag or commit."`
	Target string `arg:"target,required" doc:"The absolute path of the checkout."`
	originOr
	runAs
	ForceClone    bool `arg:"force_clone" doc:"Empty a target that is not a repository."`
	ForceCheckout bool `arg:"force_checkout" doc:"Discard local changes to move the checkout."`
	FetchRemote   bool `arg:"fetch_remote" default:"true" doc:"Ask the remote, unless rev is a commit that is here."`
	HardReset     bool `arg:"hard_reset" doc:"Discard local changes in any case."`
	Submodules    bool `arg:"submodules" doc:"Update the submodules too."`
	keyed
	login
	encoded
}

// detached is one git.detached state. It finds its goal, and reports, as git.latest does.
type detached struct {
	*latest
	fetchRemote bool
}

func planDetached(ctx context.Context, env *function.Env, a detachedArgs) (_ function.Plan, err error) {
	d := detached{fetchRemote: a.FetchRemote, latest: &latest{changes: value.NewDict(), latestArgs: latestArgs{
		checkoutArgs: checkoutArgs{Name: a.Name, Target: a.Target, runAs: a.runAs, keyed: a.keyed, login: a.login},
		Rev:          a.Rev, Remote: a.Remote, Submodules: a.Submodules,
		ForceClone: a.ForceClone, ForceCheckout: a.ForceCheckout || a.HardReset, ForceReset: a.HardReset,
	}}}
	d.repository, d.address, err = d.open(env)
	if err := errors.Join(err, proc.Operand("The rev", d.Rev), proc.Operand("The remote", d.Remote)); err != nil {
		return function.Plan{}, err
	}
	exists := localfs.Exists(filepath.Join(d.Target, ".git"))
	if err := d.locate(ctx, exists); err != nil {
		return function.Plan{}, err
	}
	if !exists {
		return d.planClone(d.checkOut), nil
	}
	head := d.head(ctx)
	inPlace, dirty := d.at(head) && d.branch(ctx) == "", false
	if inPlace && a.HardReset {
		dirty, err = d.dirty(ctx)
	}
	if err != nil || inPlace && !dirty {
		return function.Unchanged("%s", d.upToDate()), err
	}
	predicted := value.NewDict("HEAD", value.NewDict("old", textOrNone(head), "new", d.goal.commit))
	comment := "Commit ID " + d.goal.commit + " would be checked out at " + d.Target
	return function.Pending(comment, predicted, func(ctx context.Context) (function.Outcome, error) {
		if err := d.checkOut(ctx); err != nil {
			return function.Outcome{}, err
		}
		predicted.Dict("HEAD").Set("new", d.commit(ctx, "HEAD"))
		return function.Done(sentences(d.remarks), predicted), nil
	}), nil
}

func (d detached) locate(ctx context.Context, exists bool) error {
	const unmistakable = 7 // a shorter word may well be a branch
	if hex := strings.ToLower(d.Rev); exists && len(hex) >= unmistakable && strings.Trim(hex, "0123456789abcdef") == "" {
		local := d.detachedAt()
		if !strings.HasPrefix(local, hex) {
			local = d.commit(ctx, d.Rev)
		}
		if strings.HasPrefix(local, hex) {
			d.goal.commit = local
			return nil
		}
	}
	if !exists || d.fetchRemote {
		return d.askRemote(ctx)
	}
	d.goal.commit = cmp.Or(d.commit(ctx, "refs/remotes/"+d.Remote+"/"+d.Rev), d.commit(ctx, "refs/tags/"+d.Rev))
	if d.goal.commit == "" {
		return fmt.Errorf("Revision '%s' does not exist", d.Rev)
	}
	return nil
}

func (d detached) checkOut(ctx context.Context) error {
	if d.commit(ctx, d.goal.commit) == "" {
		if err := d.pointAtRemote(ctx, d.remoteAddress(ctx)); err != nil {
			return err
		}
		if err := d.prune(ctx); err != nil {
			return err
		}
		if err := d.fetch(ctx, "+refs/heads/*:refs/remotes/"+d.Remote+"/*", "+refs/tags/*:refs/tags/*"); err != nil {
			return err
		}
		d.remark("Remote %s was fetched, resulting in updated refs", d.Remote)
	}
	args := slices.Concat([]string{"checkout", "--detach"}, when(d.ForceCheckout, "--force"))
	if _, err := d.run(ctx, append(args, d.goal.commit, "--")...); err != nil {
		return err
	}
	d.remark("Commit ID %s was checked out at %s", d.goal.commit, d.Target)
	return d.finish(ctx)
}
