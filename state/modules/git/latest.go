package git

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/proc"
	"salt/state/value"
)

type latestArgs struct {
	checkoutArgs
	Rev           string      `arg:"rev" default:"HEAD" doc:"The remote's branch, tag or commit."`
	Remote        string      `arg:"remote" default:"origin" doc:"The remote's name."`
	UpdateHead    bool        `arg:"update_head" default:"true" doc:"Move the checkout; if False, only fetch."`
	ForceCheckout bool        `arg:"force_checkout" doc:"Discard local changes to switch branch."`
	ForceClone    bool        `arg:"force_clone" doc:"Empty a target that is not a repository."`
	ForceFetch    bool        `arg:"force_fetch" doc:"Fetch branches that were rewritten."`
	ForceReset    value.Value `arg:"force_reset" doc:"Discard local changes and commits: True, or 'remote-changes' for only when the remote moved."`
	Submodules    bool        `arg:"submodules" doc:"Update the submodules too."`
	Bare          bool        `arg:"bare" doc:"Keep a repository without a checkout."`
	Mirror        bool        `arg:"mirror" doc:"Keep a bare copy of all refs."`
	FetchTags     bool        `arg:"fetch_tags" default:"true" doc:"Fetch all tags."`
	SyncTags      bool        `arg:"sync_tags" default:"true" doc:"Delete the local tags that the remote lacks."`
	Depth         int         `arg:"depth" doc:"Clone only so many commits, of a branch or tag."`
	BranchSpec    string      `arg:"refspec_branch" default:"*" doc:"A glob for the branches to fetch."`
	TagSpec       string      `arg:"refspec_tag" default:"*" doc:"A glob for the tags to fetch."`
}

// goal is the commit that "rev" stands for on the remote.
type goal struct {
	commit   string // "" for a bare or empty repository; may be abbreviated
	label    string
	ref      string // if it is a branch or a tag
	upstream string // if it is a branch
	isHead   bool
}

func short(commit string) string { return commit[:min(7, len(commit))] }

// latest is one git.latest state as it is worked out.
type latest struct {
	latestArgs
	repository
	address string
	refs    map[string]string // the remote's
	goal    goal
	remarks []string
	changes *value.Dict
}

func (l *latest) remark(format string, args ...any) {
	l.remarks = append(l.remarks, fmt.Sprintf(format, args...))
}

func planLatest(ctx context.Context, env *function.Env, a latestArgs) (plan function.Plan, err error) {
	l := &latest{latestArgs: a, changes: value.NewDict()}
	l.Bare = l.Bare || l.Mirror
	l.repository, l.address, err = l.open(env)
	switch err = errors.Join(err, proc.Operand("The rev", l.Rev), proc.Operand("The remote", l.Remote)); {
	case err != nil:
		return plan, err
	case l.ForceReset != nil && l.ForceReset != true && l.ForceReset != false && l.ForceReset != "remote-changes":
		return function.Refused("'force_reset' must be one of True, False, or 'remote-changes'"), nil
	case l.Bare && l.Rev != "HEAD":
		return function.Refused("'rev' is not compatible with the 'mirror' and 'bare' arguments"), nil
	}
	if err := l.askRemote(ctx); err != nil {
		return plan, err
	}
	switch {
	case l.Bare && localfs.IsDir(filepath.Join(l.Target, "refs")):
		return l.planBare(ctx)
	case !l.Bare && localfs.Exists(filepath.Join(l.Target, ".git")):
		return l.planUpdate(ctx)
	}
	return l.planClone(l.settle), nil
}

func (l *latest) askRemote(ctx context.Context) error {
	listing, err := l.outside().online(ctx, "ls-remote", "--", l.address)
	if err != nil {
		return fmt.Errorf("Failed to check remote refs: %w", err)
	}
	l.refs = parseRefs(listing)
	return l.findGoal()
}

func parseRefs(listing string) map[string]string {
	refs := map[string]string{}
	for line := range strings.Lines(listing) {
		if fields := strings.Fields(line); len(fields) == 2 {
			refs[fields[1]] = fields[0]
		}
	}
	return refs
}

func (l *latest) findGoal() error {
	branch, tag := "refs/heads/"+l.Rev, "refs/tags/"+l.Rev
	switch hex := strings.ToLower(l.Rev); {
	case l.Bare:
		return nil
	case l.Rev == "HEAD":
		l.goal = goal{commit: l.refs["HEAD"], label: "remote HEAD", isHead: true}
	case l.refs[branch] != "":
		l.goal = goal{commit: l.refs[branch], label: l.Remote + "/" + l.Rev, ref: branch, upstream: l.Remote + "/" + l.Rev}
	case l.refs[tag+"^{}"] != "":
		l.goal = goal{commit: l.refs[tag+"^{}"], label: l.Rev, ref: tag}
	case l.refs[tag] != "":
		l.goal = goal{commit: l.refs[tag], label: l.Rev, ref: tag}
	case len(hex) >= 4 && strings.Trim(hex, "0123456789abcdef") == "":
		l.goal = goal{commit: hex}
	default:
		return fmt.Errorf("No revision matching '%s' exists in the remote repository", l.Rev)
	}
	if l.Depth > 0 && l.goal.ref == "" && !l.goal.isHead {
		return errors.New("When 'depth' is used, 'rev' must be set to the name of a branch or tag on the remote repository")
	}
	if l.goal.label == "" {
		l.goal.label = short(l.goal.commit)
	} else {
		l.goal.label += " (" + short(l.goal.commit) + ")"
	}
	return nil
}

// pending returns a plan whose work reports through l's remarks and changes.
func (l *latest) pending(comment string, predicted *value.Dict, work func(context.Context) error) function.Plan {
	return function.Pending(comment, predicted, func(ctx context.Context) (function.Outcome, error) {
		err := work(ctx)
		done := function.Done(sentences(l.remarks), l.changes)
		if err != nil && len(l.remarks) > 0 {
			err = fmt.Errorf("%w\n\nChanges already made: %s", err, done.Comment)
		}
		if !l.changes.Has("revision") && !l.changes.Has("new") {
			if done.Comment = l.upToDate(); len(l.remarks) > 0 {
				done.Comment += "\n\nChanges made: " + sentences(l.remarks)
			}
		}
		return done, err
	})
}

func (l *latest) upToDate() string { return "Repository " + l.Target + " is up-to-date" }

// planClone plans a new clone, which settle then brings to the goal.
func (l *latest) planClone(settle func(context.Context) error) function.Plan {
	comment, predicted, occupied := "Repository "+l.Name+" would be cloned to "+l.Target, l.newChanges(), !isEmpty(l.Target)
	if occupied && !l.ForceClone {
		return function.Refused("Target '%s' exists, is non-empty and is not a git repository. "+
			"Set the 'force_clone' option to True to remove this directory's contents and proceed with cloning the remote repository", l.Target)
	}
	if l.ForceClone && localfs.IsDir(l.Target) {
		comment = fmt.Sprintf("Target directory %s exists. Since force_clone=True, the contents of %[1]s would be deleted, and %s would be cloned into this directory.", l.Target, l.Name)
		predicted.Set("forced clone", true)
	}
	return l.pending(comment, predicted, func(ctx context.Context) error {
		if occupied {
			if err := l.empty(ctx); err != nil {
				return err
			}
		}
		options, kind := l.cloneOptions()
		if err := l.clone(ctx, l.address, options...); err != nil {
			return err
		}
		l.changes.Update(predicted)
		l.remark("%s cloned to %s%s", l.Name, l.Target, kind)
		err := settle(ctx)
		if head := l.commit(ctx, "HEAD"); head != "" {
			l.changes.Set("revision", value.NewDict("old", nil, "new", head))
		}
		return err
	})
}

func (l *latest) cloneOptions() (options []string, kind string) {
	if l.Mirror {
		options, kind = []string{"--mirror"}, " as mirror"
	} else if l.Bare {
		options, kind = []string{"--bare"}, " as bare repository"
	}
	if l.Remote != "origin" {
		options = append(options, "--origin", l.Remote)
	}
	if l.Depth > 0 {
		options = append(options, "--depth", strconv.Itoa(l.Depth))
	}
	if l.goal.ref != "" && (l.Depth > 0 || l.refs["HEAD"] == "") {
		options = append(options, "--branch", l.Rev)
	}
	return options, kind
}

// settle brings a new clone to the goal.
func (l *latest) settle(ctx context.Context) error {
	if l.goal.commit == "" {
		return nil
	}
	if l.Branch != "" && l.Branch != l.branch(ctx) {
		if _, err := l.run(ctx, "checkout", "-b", l.Branch, l.startPoint(), "--"); err != nil {
			return err
		}
		l.remark("Branch '%s' checked out, with %s as a starting point", l.Branch, l.goal.label)
	}
	if !strings.HasPrefix(l.commit(ctx, "HEAD"), l.goal.commit) {
		if _, err := l.run(ctx, "reset", "--hard", l.goal.commit, "--"); err != nil {
			return err
		}
		l.remark("Repository was reset to %s", l.goal.label)
	}
	return l.finish(ctx)
}

func (l *latest) startPoint() string {
	if l.goal.upstream != "" {
		return "refs/remotes/" + l.goal.upstream
	}
	return l.goal.commit
}

// tracking returns the option for "git branch" that the current branch needs, if any, and the words for it.
func (l *latest) tracking(refs localRefs) (option, words string) {
	switch current := strings.TrimPrefix(refs.upstream, "refs/remotes/"); {
	case l.goal.isHead, refs.branch == "", current == l.goal.upstream:
		return "", ""
	case l.goal.upstream == "":
		return "--unset-upstream", "unset"
	case current == "":
		return "--set-upstream-to=" + l.startPoint(), "set to " + l.goal.upstream
	}
	return "--set-upstream-to=" + l.startPoint(), "updated to " + l.goal.upstream
}

func (l *latest) finish(ctx context.Context) error {
	refs, err := l.localRefs(ctx)
	if err != nil {
		return err
	}
	if option, words := l.tracking(refs); option != "" {
		if _, err := l.run(ctx, "branch", option); err != nil {
			return err
		}
		l.remark("Tracking branch was %s", words)
	}
	if l.Submodules {
		if _, err := l.online(ctx, "submodule", "update", "--init", "--recursive"); err != nil {
			return fmt.Errorf("Failed to update submodules: %w", err)
		}
	}
	return nil
}
