package git

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/value"
)

func (l *latest) planUpdate(ctx context.Context) (function.Plan, error) {
	c, err := l.examine(ctx)
	switch {
	case err != nil:
		return function.Plan{}, err
	case l.goal.commit == "" && c.head != "":
		return function.Refused("Remote repository is empty, cannot update from a non-empty to an empty repository"), nil
	case l.goal.commit == "":
		return function.Unchanged("%s", l.upToDate()), nil
	}
	if err := l.refusal(ctx, c); err != nil {
		return function.Plan{}, err
	}
	actions, predicted := l.foresee(ctx, c)
	switch {
	case len(actions) > 0:
		return l.pending(sentences(actions), predicted, func(ctx context.Context) error { return l.update(ctx, c) }), nil
	case !l.at(c.head):
		return function.Unchanged("%s is already present and local HEAD (%s) does not match, but update_head=False. HEAD has not been updated locally.", l.goal.label, short(c.head)), nil
	case c.dirty:
		return function.Unchanged("%s, but with uncommitted changes. Set 'force_reset' to True to purge uncommitted changes.", l.upToDate()), nil
	}
	return function.Unchanged("%s", l.upToDate()), nil
}

func (l *latest) foresee(ctx context.Context, c checkout) (actions []string, predicted *value.Dict) {
	predicted = value.NewDict()
	say := func(when bool, format string, args ...any) {
		if when {
			actions = append(actions, fmt.Sprintf(format, args...))
		}
	}
	say(c.address != l.address, "Remote '%s' would be changed from %s to %s", l.Remote, cmp.Or(files.RedactURL(c.address), "None"), files.RedactURL(l.address))
	say(c.needsFetch(), "Remote '%s' would be fetched", l.Remote)
	say(len(c.staleTags) > 0, "The following tags would be removed from the local checkout: %s", strings.Join(c.staleTags, ", "))
	verb := "updated"
	if c.fetched && l.moves(c) {
		if verb = "hard-reset"; !c.dirty && l.descends(ctx, c) {
			verb = "fast-forwarded"
		}
	}
	say(c.switching && c.base == "", "New branch '%s' would be checked out, with %s as a starting point", l.Branch, l.goal.label)
	say(c.switching && c.base != "", "Branch '%s' would be checked out and %s to %s", l.Branch, verb, short(l.goal.commit))
	say(!c.switching && l.moves(c), "Repository would be %s from %s to %s", verb, short(c.head), short(l.goal.commit))
	if !l.at(c.head) && (c.switching || l.UpdateHead) {
		predicted.Set("revision", value.NewDict("old", textOrNone(c.head), "new", l.goal.commit))
	} else if c.dirty && l.ForceReset == true && l.at(c.head) {
		say(true, "%s is up-to-date, but with uncommitted changes. Since 'force_reset' is set to True, these local changes would be reset", l.Target)
		predicted.Set("forced update", true)
	}
	if !c.switching && (l.UpdateHead || l.at(c.head)) {
		option, words := l.tracking(c.refs)
		say(option != "", "Tracking branch would be %s", words)
		if l.Submodules && len(actions) == 0 {
			status := "\n" + l.ask(ctx, "submodule", "status", "--recursive")
			say(strings.Contains(status, "\n-") || strings.Contains(status, "\n+"), "Submodules would be updated")
		}
	}
	return actions, predicted
}

func textOrNone(text string) value.Value {
	if text == "" {
		return nil
	}
	return text
}

func (l *latest) update(ctx context.Context, c checkout) error {
	if err := l.catchUp(ctx, &c); err != nil {
		return err
	}
	if err := l.refusal(ctx, c); err != nil { // now that the history is known
		return err
	}
	err := l.advance(ctx, c)
	head := l.commit(ctx, "HEAD")
	if head != c.head {
		l.changes.Set("revision", value.NewDict("old", textOrNone(c.head), "new", head))
	}
	if err != nil || !l.at(head) {
		return err
	}
	return l.finish(ctx)
}

func (l *latest) pointAtRemote(ctx context.Context, current string) (err error) {
	switch current {
	case l.address:
	case "":
		_, err = l.run(ctx, "remote", "add", "--", l.Remote, l.address)
		l.remark("Remote '%s' set to %s", l.Remote, files.RedactURL(l.address))
		l.changes.Set("new", l.Name+" => "+l.Remote)
	default:
		_, err = l.run(ctx, "remote", "set-url", "--", l.Remote, l.address)
		l.remark("Remote '%s' changed from %s to %s", l.Remote, files.RedactURL(current), files.RedactURL(l.address))
	}
	return err
}

// catchUp brings in what the remote has, without touching the checkout.
func (l *latest) catchUp(ctx context.Context, c *checkout) error {
	if err := l.pointAtRemote(ctx, c.address); err != nil {
		return err
	}
	if len(c.staleTags) > 0 {
		if _, err := l.run(ctx, append([]string{"tag", "-d", "--"}, c.staleTags...)...); err != nil {
			return err
		}
		l.changes.Set("deleted_tags", value.Strings(c.staleTags))
		l.remark("The following tags were removed from the local checkout: %s", strings.Join(c.staleTags, ", "))
	}
	if !c.needsFetch() {
		return nil
	}
	if err := l.prune(ctx); err != nil {
		return err
	}
	branches, tags := l.BranchSpec, l.TagSpec
	if l.Depth > 0 && l.goal.upstream != "" {
		branches = l.Rev
		// A shallow clone knows only one branch, and could not track another.
		if _, err := l.run(ctx, "remote", "set-branches", "--", l.Remote, l.Rev); err != nil {
			return err
		}
	}
	specs := []string{"refs/heads/" + branches + ":refs/remotes/" + l.Remote + "/" + branches}
	if l.Depth > 0 && l.goal.isHead {
		specs = nil
	} else if l.Depth > 0 && l.goal.upstream == "" {
		specs = []string{"+" + l.goal.ref + ":" + l.goal.ref}
	} else if l.Depth == 0 && l.FetchTags {
		specs = append(specs, "+refs/tags/"+tags+":refs/tags/"+tags)
	}
	if l.Depth == 0 && strings.HasPrefix(l.goal.ref, "refs/tags/") {
		specs = append(specs, "+"+l.goal.ref+":"+l.goal.ref)
	}
	if err := l.fetch(ctx, specs...); err != nil {
		return err
	}
	if l.remark("%s was fetched, resulting in updated refs", l.Name); len(c.newTags) > 0 {
		l.changes.Set("new_tags", value.Strings(c.newTags))
	}
	if len(c.movedTags) > 0 {
		l.changes.Set("updated_tags", value.Strings(c.movedTags))
	}
	c.fetched = true
	if l.commit(ctx, l.goal.commit) == "" {
		return fmt.Errorf("Fetch did not successfully retrieve rev '%s' from %s", l.Rev, l.Name)
	}
	return nil
}

// prune forgets the remote's branches that are gone, since "feature" would be in the way of "feature/x".
// It is not left to "fetch --prune", which would also delete tags that are to be kept.
func (l *latest) prune(ctx context.Context) error {
	refs, err := l.localRefs(ctx)
	for ref := range refs.objects {
		name, tracks := strings.CutPrefix(ref, "refs/remotes/"+l.Remote+"/")
		if err == nil && tracks && name != "HEAD" && l.refs["refs/heads/"+name] == "" {
			_, err = l.run(ctx, "update-ref", "-d", ref)
		}
	}
	return err
}

func (l *latest) fetch(ctx context.Context, specs ...string) error {
	args := []string{"fetch"}
	if l.ForceFetch {
		args = append(args, "--force")
	}
	if l.Mirror || l.Bare && l.ForceFetch {
		args = append(args, "--prune")
	}
	if _, err := l.online(ctx, slices.Concat(args, []string{"--", l.Remote}, specs)...); err != nil {
		return fmt.Errorf("Fetch failed. Set 'force_fetch' to True to force the fetch if the failure was due to not being able to fast-forward. "+
			"Output of the fetch command follows:\n\n%w", err)
	}
	return nil
}

// advance moves the checkout; refusal has allowed whatever that discards.
func (l *latest) advance(ctx context.Context, c checkout) error {
	step := func(remark string, args ...string) error {
		_, err := l.run(ctx, args...)
		if err == nil {
			l.remarks = append(l.remarks, remark)
		}
		return err
	}
	if c.switching {
		args, remark := []string{"checkout"}, "'"+l.Branch+"' was checked out"
		if l.ForceCheckout {
			args = append(args, "--force")
		}
		if args = append(args, l.Branch); c.base == "" {
			args = append(args[:len(args)-1], "-b", l.Branch, l.startPoint())
			remark = "New branch '" + l.Branch + "' was checked out, with " + l.goal.label + " as a starting point"
		}
		if err := step(remark, append(args, "--")...); err != nil {
			return err
		}
		c.dirty = false
	}
	moves := l.moves(c)
	switch {
	case moves && !c.dirty && l.descends(ctx, c) && (l.goal.upstream != "" || l.goal.isHead):
		return step("Repository was fast-forwarded to "+l.goal.label, "merge", "--ff-only", l.goal.commit)
	case moves && !c.dirty && l.descends(ctx, c):
		return step("Repository was reset to "+l.Rev+" (fast-forward)", "merge", "--ff-only", l.goal.commit)
	case !moves && (!c.dirty || l.ForceReset != true || !l.at(c.head)):
		return nil
	case c.dirty:
		l.remark("Uncommitted changes were discarded")
	}
	l.changes.Set("forced update", true)
	return step("Repository was hard-reset to "+l.goal.label, "reset", "--hard", l.goal.commit, "--")
}

func (l *latest) planBare(ctx context.Context) (function.Plan, error) {
	refs, err := l.localRefs(ctx)
	local, address := refs.objects, l.remoteAddress(ctx)
	behind := address != l.address
	for ref, commit := range l.refs {
		kept := strings.HasPrefix(ref, "refs/heads/") || strings.HasPrefix(ref, "refs/tags/") || l.Mirror && strings.HasPrefix(ref, "refs/")
		behind = behind || kept && !strings.HasSuffix(ref, "^{}") && local[ref] != commit
	}
	for ref := range local {
		behind = behind || l.Mirror && l.refs[ref] == ""
	}
	if err != nil || !behind {
		return function.Unchanged("%s", l.upToDate()), err
	}
	return l.pending("Bare repository at "+l.Target+" would be fetched", nil, func(ctx context.Context) error {
		specs, before := []string{"refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"}, l.commit(ctx, "HEAD")
		if l.Mirror {
			specs = []string{"+refs/*:refs/*"}
		}
		if err := l.pointAtRemote(ctx, address); err != nil {
			return err
		}
		if err := l.fetch(ctx, specs...); err != nil {
			return err
		}
		l.remark("Bare repository at %s was fetched, resulting in updated refs", l.Target)
		if after := l.commit(ctx, "HEAD"); after != before {
			l.changes.Set("revision", value.NewDict("old", textOrNone(before), "new", after))
		}
		return nil
	}), nil
}
