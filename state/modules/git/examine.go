package git

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/linefile"
	"salt/state/regex"
	"salt/state/value"
)

// checkout is what git.latest finds in an existing one.
type checkout struct {
	head, branch, address string
	base                  string // the commit that the wanted local branch is at; "" if it is yet to be made
	dirty                 bool
	switching             bool
	fetched               bool // the goal, and its ref, are here already
	newTags, staleTags    []string
	movedTags             []string
	refs                  localRefs
}

// localRefs is what one listing tells of a repository.
type localRefs struct {
	objects map[string]string // by the full name of each ref
	// branch is the one checked out, unless HEAD is detached or has no commit. upstream is its full name there.
	branch, upstream string
}

func (l *latest) localRefs(ctx context.Context) (localRefs, error) {
	listing, err := l.run(ctx, "for-each-ref", "--format=%(objectname)%09%(refname)%09%(HEAD)%09%(upstream)")
	refs := localRefs{objects: map[string]string{}}
	for _, line := range linefile.Split(listing) {
		fields := strings.Split(line, "\t")
		if len(fields) != 4 {
			continue
		}
		refs.objects[fields[1]] = fields[0]
		if fields[2] == "*" {
			refs.branch, refs.upstream = strings.TrimPrefix(fields[1], "refs/heads/"), fields[3]
		}
	}
	return refs, err
}

func (l *latest) remoteAddress(ctx context.Context) string {
	key := "remote." + l.Remote + ".url"
	settings := filepath.Join(l.dir, ".git", "config")
	if l.Bare {
		settings = filepath.Join(l.dir, "config")
	}
	if slices.Equal(plainValues(l.plainLines(settings), key), []string{l.address}) {
		return l.address
	}
	return l.ask(ctx, "config", "--get", key)
}

func (l *latest) examine(ctx context.Context) (c checkout, err error) {
	c.refs, err = l.localRefs(ctx)
	if err != nil {
		return c, err
	}
	objects := c.refs.objects
	c.branch, c.head = c.refs.branch, objects["refs/heads/"+c.refs.branch]
	if c.branch == "" {
		c.branch, c.head = l.branch(ctx), l.head(ctx)
	}
	c.address = l.remoteAddress(ctx)
	c.base, c.switching = c.head, l.Branch != "" && l.Branch != c.branch
	if c.switching {
		c.base = objects["refs/heads/"+l.Branch]
	}
	if l.goal.upstream != "" {
		c.fetched = objects["refs/remotes/"+l.goal.upstream] == l.goal.commit
	} else {
		c.fetched = l.goal.commit == "" || l.at(c.head) || l.commit(ctx, l.goal.commit) != ""
	}
	l.compareTags(&c)
	c.dirty, err = l.dirty(ctx)
	return c, err
}

func (l *latest) compareTags(c *checkout) {
	local, all := c.refs.objects, l.Depth == 0 && l.FetchTags
	for _, ref := range slices.Sorted(maps.Keys(l.refs)) {
		tag, isTag := strings.CutPrefix(ref, "refs/tags/")
		kept := all && regex.Glob(l.TagSpec, tag)
		switch {
		case !isTag, strings.HasSuffix(tag, "^{}"), local[ref] == l.refs[ref]:
		case local[ref] == "" && kept:
			c.newTags = append(c.newTags, tag)
		case local[ref] != "" && (kept || ref == l.goal.ref):
			c.movedTags = append(c.movedTags, tag)
		}
	}
	for _, ref := range slices.Sorted(maps.Keys(local)) {
		if tag, isTag := strings.CutPrefix(ref, "refs/tags/"); isTag && all && l.SyncTags && l.refs[ref] == "" {
			c.staleTags = append(c.staleTags, tag)
		}
	}
}

func (c checkout) needsFetch() bool { return !c.fetched || len(c.newTags)+len(c.movedTags) > 0 }

func (l *latest) at(commit string) bool {
	return commit != "" && strings.HasPrefix(commit, l.goal.commit)
}

// moves reports whether the wanted branch has to go to another commit.
func (l *latest) moves(c checkout) bool {
	return !l.at(c.base) && (c.switching && c.base != "" || !c.switching && l.UpdateHead)
}

func (l *latest) descends(ctx context.Context, c checkout) bool {
	_, err := l.run(ctx, "merge-base", "--is-ancestor", cmp.Or(c.base, l.goal.commit), l.goal.commit)
	return err == nil
}

// refusal says why an update would lose work that it may not, as far as that can be known.
func (l *latest) refusal(ctx context.Context, c checkout) error {
	const advice = "Set 'force_reset' to True"
	switch mayReset := value.Truthy(l.ForceReset); {
	case c.dirty && c.switching && !l.ForceCheckout:
		return fmt.Errorf("Local branch '%s' has uncommitted changes. "+
			"Set 'force_checkout' to True to discard them and proceed.", c.branch)
	case mayReset || !l.moves(c):
	case c.dirty && !c.switching:
		return fmt.Errorf("Repository would be updated from %s to %s, but there are uncommitted changes. "+
			"%s (or 'remote-changes') to force this update and discard these changes.",
			short(c.base), short(l.goal.commit), advice)
	case c.fetched && !l.descends(ctx, c):
		return fmt.Errorf("Repository would be updated to %s, but this is not a fast-forward merge. "+
			"%s to force this update.", short(l.goal.commit), advice)
	}
	return nil
}
