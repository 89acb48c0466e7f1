package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

type plainArgs struct {
	inCheckout
	runAs
	reporting
}

func (a plainArgs) run(ctx context.Context, env *function.Env, args ...string) (string, error) {
	return tuning{}.command(ctx, a.open(env, a.runAs), args)
}

type atRevision struct {
	inCheckout
	Rev string `arg:"rev" default:"HEAD" doc:"The revision."`
}

func revision(ctx context.Context, env *function.Env, a struct {
	atRevision
	Short bool `arg:"short" doc:"Abbreviate the hash."`
	runAs
	reporting
}) (string, error) {
	verb := append([]string{"rev-parse"}, when(a.Short, "--short")...)
	return tuning{}.command(ctx, a.open(env, a.runAs), verb, a.Rev)
}

func describe(ctx context.Context, env *function.Env, a struct {
	atRevision
	runAs
	reporting
}) (string, error) {
	return tuning{}.command(ctx, a.open(env, a.runAs), []string{"describe", "--always"}, a.Rev)
}

func revParse(ctx context.Context, env *function.Env, a struct {
	inCheckout
	revised
	tail
}) (string, error) {
	return a.command(ctx, a.open(env, a.runAs), []string{"rev-parse"}, a.Rev)
}

func currentBranch(ctx context.Context, env *function.Env, a plainArgs) (string, error) {
	name, err := a.run(ctx, env, "rev-parse", "--symbolic-full-name", "HEAD")
	return strings.TrimPrefix(name, "refs/heads/"), err
}

func (a plainArgs) listRefs(ctx context.Context, env *function.Env, folder string) ([]string, error) {
	out, err := a.run(ctx, env, "for-each-ref", "--format=%(refname:strip=2)", folder)
	return strings.Fields(out), err
}

func listTags(ctx context.Context, env *function.Env, a plainArgs) ([]string, error) {
	return a.listRefs(ctx, env, "refs/tags/")
}

func listBranches(ctx context.Context, env *function.Env, a struct {
	inCheckout
	Remote bool `arg:"remote" doc:"List those of the remotes."`
	runAs
	reporting
}) ([]string, error) {
	folder := "refs/heads/"
	if a.Remote {
		folder = "refs/remotes/"
	}
	return plainArgs{inCheckout: a.inCheckout, runAs: a.runAs}.listRefs(ctx, env, folder)
}

func status(ctx context.Context, env *function.Env, a plainArgs) (map[string][]string, error) {
	out, err := a.run(ctx, env, "status", "-z", "--porcelain")
	return parseStatus(out), err
}

func parseStatus(out string) map[string][]string {
	kinds := map[string]string{"M": "modified", "A": "new", "D": "deleted", "??": "untracked"}
	byKind := map[string][]string{}
	records := strings.Split(out, "\x00")
	for i := 0; i < len(records) && len(records[i]) > 3; i++ {
		code, name := strings.TrimSpace(records[i][:2]), records[i][3:]
		kind := cmp.Or(kinds[code], code)
		byKind[kind] = append(byKind[kind], name)
		if strings.ContainsAny(code, "RC") {
			i++ // the old name follows
		}
	}
	return byKind
}

func diff(ctx context.Context, env *function.Env, a struct {
	inCheckout
	First  string `arg:"item1" doc:"A revision, or with no_index a file."`
	Second string `arg:"item2" doc:"Another."`
	tuning
	runAs
	NoIndex bool      `arg:"no_index" doc:"Compare two files."`
	Cached  bool      `arg:"cached" doc:"Compare what is staged."`
	Paths   commaList `arg:"paths" doc:"Only these files."`
	encoded
}) (string, error) {
	if a.NoIndex && a.Cached {
		return "", errors.New("The 'no_index' and 'cached' options cannot be used together")
	}
	if a.Cached {
		a.Second = ""
	}
	verb := slices.Concat([]string{"diff"}, when(a.NoIndex, "--no-index"), when(a.Cached, "--cached"))
	operands := slices.Concat([]string{a.First, a.Second}, when(len(a.Paths) > 0, "--"), a.Paths)
	out, err := a.command(ctx, a.open(env, a.runAs), verb, operands...)
	if a.NoIndex && saidNo(err) && out != "" { // they differ
		err = nil
	}
	return out, err
}

func mergeBase(ctx context.Context, env *function.Env, a struct {
	inCheckout
	Refs        commaList `arg:"refs" doc:"The revisions."`
	Octopus     bool      `arg:"octopus" doc:"Find the base of all of them."`
	IsAncestor  bool      `arg:"is_ancestor" doc:"Say whether the first of two is an ancestor of the second."`
	Independent bool      `arg:"independent" doc:"Keep those that cannot be reached from another."`
	ForkPoint   string    `arg:"fork_point" doc:"Find where the revision left this branch."`
	tail
	All bool `arg:"all,keyword" doc:"Return a list of all bases."`
}) (value.Value, error) {
	verb := slices.Concat(
		[]string{"merge-base"}, when(a.All, "--all"), when(a.Octopus, "--octopus"), when(a.IsAncestor, "--is-ancestor"),
		when(a.Independent, "--independent"), when(a.ForkPoint != "", "--fork-point"),
	)
	out, err := a.command(ctx, a.open(env, a.runAs), verb, append([]string{a.ForkPoint}, a.Refs...)...)
	switch {
	case a.IsAncestor && saidNo(err):
		return false, nil
	case a.IsAncestor:
		return true, err
	case a.All:
		return strings.Fields(out), err
	}
	first, _, _ := strings.Cut(out, "\n")
	return first, err
}

func mergeTree(ctx context.Context, env *function.Env, a struct {
	inCheckout
	First  string `arg:"ref1,required" doc:"A revision."`
	Second string `arg:"ref2,required" doc:"Another."`
	Base   string `arg:"base" doc:"Their base; by default, the one that git finds."`
	runAs
	reporting
}) (_ string, err error) {
	r := a.open(env, a.runAs)
	if a.Base == "" {
		a.Base, err = tuning{}.command(ctx, r, []string{"merge-base"}, a.First, a.Second)
		if err != nil {
			return "", fmt.Errorf("Unable to determine merge base for %s and %s: %w", a.First, a.Second, err)
		}
	}
	return tuning{}.command(ctx, r, []string{"merge-tree"}, a.Base, a.First, a.Second)
}

func version(ctx context.Context, env *function.Env, a struct {
	Parts bool `arg:"versioninfo" doc:"Return a list of its parts."`
}) (value.Value, error) {
	out, err := repository{env: env}.outside().run(ctx, "--version")
	number, _, _ := strings.Cut(strings.TrimPrefix(out, "git version "), " ")
	number, _, _ = strings.Cut(number, ".windows")
	if !a.Parts {
		return number, err
	}
	parts := value.NewList()
	for part := range strings.SplitSeq(number, ".") {
		if n, notNumber := strconv.Atoi(part); notNumber == nil {
			parts.Append(n)
		} else {
			parts.Append(part)
		}
	}
	return parts, err
}
