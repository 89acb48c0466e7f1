// Package hg keeps Mercurial checkouts. A dry run asks the remote for its revision, and pulls nothing.
package hg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/modules/cmd"
	"salt/state/proc"
	"salt/state/value"
)

// Module returns the hg functions and state.
func Module() function.Module {
	return function.Module{
		Name: "hg",
		Functions: []function.Function{
			function.Define("revision", "Return the hash of a revision.", revision),
			function.Define("describe", "Describe a revision by its latest tag.", describe),
			function.Define("archive", "Write a revision's files to an archive.", archive),
			function.Define("clone", "Clone a repository.", clone),
			function.Define("pull", "Pull from a repository.", pull),
			function.Define("update", "Check out a revision.", update),
			function.Define("status", "List the files that differ, by how they do.", status),
		},
		States: []function.State{function.DefineState("latest", "Have a checkout at a repository's newest revision.",
			planLatest)},
	}
}

type checkout struct {
	Dir string `arg:"cwd,required" doc:"The checkout's folder."`
}

type asUser struct {
	User string `arg:"user" doc:"The user to run hg as."`
}

// run gives hg its operands after "--", so that none can be an option.
func (u asUser) run(
	ctx context.Context, env *function.Env, dir string, options []string, operands ...string,
) (string, error) {
	argv := slices.Concat([]string{"hg", "--noninteractive"}, options, []string{"--"}, operands)
	output, err := cmd.Program{Argv: argv, User: u.User, Dir: dir, Env: value.NewDict("HGPLAIN", "1")}.Output(ctx, env)
	if err != nil && files.RedactURL(err.Error()) != err.Error() {
		err = errors.New(files.RedactURL(err.Error()))
	}
	return output, err
}

func (u asUser) show(ctx context.Context, env *function.Env, dir, rev, template string) (string, error) {
	return u.run(ctx, env, dir, []string{"log", "--limit=1", "--rev=" + rev, "--template=" + template})
}

type revArgs struct {
	checkout
	Rev string `arg:"rev" default:"tip" doc:"The revision."`
}

func revision(ctx context.Context, env *function.Env, a struct {
	revArgs
	Short bool `arg:"short" doc:"Return only its first twelve digits."`
	asUser
}) (string, error) {
	if a.Short {
		return a.show(ctx, env, a.Dir, a.Rev, "{node|short}")
	}
	return a.show(ctx, env, a.Dir, a.Rev, "{node}")
}

func describe(ctx context.Context, env *function.Env, a struct {
	revArgs
	asUser
}) (string, error) {
	return a.show(ctx, env, a.Dir, a.Rev, "{latesttag}-{latesttagdistance}-{node|short}")
}

func archive(ctx context.Context, env *function.Env, a struct {
	checkout
	Output string `arg:"output,required" doc:"The archive's path."`
	Rev    string `arg:"rev" default:"tip" doc:"The revision."`
	Format string `arg:"fmt" doc:"files, tar, tbz2, tgz, uzip or zip."`
	Prefix string `arg:"prefix" doc:"The folder that its members are in."`
	asUser
}) (string, error) {
	return a.run(ctx, env, a.Dir, []string{"archive", "--rev=" + a.Rev, "--type=" + a.Format,
		"--prefix=" + a.Prefix}, a.Output)
}

// reaching is the arguments of a command that talks to another repository.
type reaching struct {
	Options bind.TextOrFalse `arg:"opts" doc:"More options for hg clone and hg pull."`
	asUser
	Identity string `arg:"identity" doc:"The path of a private SSH key."`
}

func (r reaching) reach(
	ctx context.Context, env *function.Env, dir string, options []string, operands ...string,
) (string, error) {
	more, err := proc.Split(string(r.Options))
	if err != nil {
		return "", err
	}
	if r.Identity != "" {
		more = append(more, "--ssh", proc.Quote("ssh", "-i", r.Identity))
	}
	return r.run(ctx, env, dir, slices.Concat(options, more), operands...)
}

func clone(ctx context.Context, env *function.Env, a struct {
	checkout
	Repository string `arg:"repository,required" doc:"The repository's URL."`
	reaching
}) (string, error) {
	return a.reach(ctx, env, "", []string{"clone"}, a.Repository, a.Dir)
}

func pull(ctx context.Context, env *function.Env, a struct {
	checkout
	reaching
	Repository string `arg:"repository" default:"default" doc:"The repository's URL; by default the one that was cloned."`
}) (string, error) {
	return a.reach(ctx, env, a.Dir, []string{"pull"}, a.Repository)
}

type updateArgs struct {
	checkout
	Rev   string `arg:"rev,required" doc:"The revision."`
	Force bool   `arg:"force" doc:"Discard changes that were not committed."`
	asUser
}

func update(ctx context.Context, env *function.Env, a updateArgs) (string, error) {
	options := []string{"update", "--rev=" + a.Rev}
	if a.Force {
		options = append(options, "--clean")
	}
	return a.run(ctx, env, a.Dir, options)
}

func status(ctx context.Context, env *function.Env, a struct {
	Dir     value.Value      `arg:"cwd,required" doc:"The checkout's folder, or a list of them."`
	Options bind.TextOrFalse `arg:"opts" doc:"More options for hg status."`
	asUser
}) (value.Value, error) {
	kinds := map[string]string{
		"M": "modified", "A": "added", "R": "removed", "C": "clean", "!": "missing", "?": "not tracked", "I": "ignored",
	}
	all := value.NewDict()
	for _, dir := range value.Texts(value.Listify(a.Dir)) {
		output, err := reaching{Options: a.Options, asUser: a.asUser}.reach(ctx, env, dir, []string{"status"})
		if err != nil {
			return nil, err
		}
		paths := map[string][]string{}
		for line := range value.Lines(output, false) {
			mark, path, _ := strings.Cut(line, " ")
			kind := cmp.Or(kinds[mark], "origin of the previous file")
			paths[kind] = append(paths[kind], strings.TrimLeft(path, " "))
		}
		all.Set(dir, value.From(paths))
	}
	if dir, single := a.Dir.(string); single {
		return all.Get(dir), nil
	}
	return all, nil
}

type latestArgs struct {
	Name   string `arg:"name,required" doc:"The repository's URL."`
	Rev    string `arg:"rev" default:"tip" doc:"A branch, a tag, a bookmark or a hash."`
	Target string `arg:"target,required" doc:"The checkout's folder."`
	Clean  bool   `arg:"clean" doc:"Discard changes that were not committed."`
	Force  bool   `arg:"force" doc:"Remove a folder in the way that is neither empty nor a checkout."`
	Update bool   `arg:"update_head" default:"true" doc:"Check out what was pulled."`
	reaching
}

func planLatest(ctx context.Context, env *function.Env, a latestArgs) (function.Plan, error) {
	if !filepath.IsAbs(a.Target) || filepath.Clean(a.Target) == "/" {
		return function.Refused("The target '%s' must be an absolute path below /", a.Target), nil
	}
	asking := reaching{asUser: a.asUser, Identity: a.Identity}
	if strings.Contains(string(a.Options), "--insecure") {
		asking.Options = "--insecure"
	}
	goal, err := asking.reach(ctx, env, "/", []string{"identify", "--rev=" + a.Rev, "--template={node}"}, a.Name)
	if err != nil {
		return function.Plan{}, err
	}
	if !localfs.IsDir(filepath.Join(a.Target, ".hg")) {
		return a.planClone(env, goal), nil
	}
	current, err := a.show(ctx, env, a.Target, ".", "{node}")
	if err != nil {
		return function.Plan{}, fmt.Errorf("Seems that %s is not a valid hg repo: %w", a.Target, err)
	}
	pulled, err := a.show(ctx, env, a.Target, "id("+goal+")", "{node}")
	dirty := ""
	if err == nil && a.Clean && a.Update {
		dirty, err = a.run(ctx, env, a.Target, []string{"status", "-mard"})
	}
	changes := value.NewDict()
	if a.Update && current != goal {
		changes.Set("revision", current+" => "+goal)
	} else if pulled == "" {
		changes.Set("pulled", goal)
	}
	if dirty != "" {
		changes.Set("discarded", dirty)
	}
	if err != nil || changes.Len() == 0 {
		return function.Unchanged("Repository %s is up to date.", a.Target), err
	}
	comment := "Repository " + a.Target + " would be updated."
	return function.Pending(comment, changes, func(ctx context.Context) (_ function.Outcome, err error) {
		if pulled == "" {
			_, err = a.reach(ctx, env, a.Target, []string{"pull"}, a.Name)
		}
		if err == nil && a.Update {
			_, err = update(ctx, env, updateArgs{checkout{a.Target}, goal, a.Clean, a.asUser})
		}
		if err != nil {
			return function.Outcome{}, err
		}
		return function.Done("Repository "+a.Target+" updated.", changes), nil
	}), nil
}

func (a latestArgs) planClone(env *function.Env, goal string) function.Plan {
	entries, _ := os.ReadDir(a.Target) // hg says what else is wrong with it
	if len(entries) > 0 && !a.Force {
		return function.Refused("Directory exists, and is not empty")
	}
	shown := files.RedactURL(a.Name)
	changes := value.NewDict("new", shown, "revision", goal)
	comment := fmt.Sprintf("Repository %s is about to be cloned to %s", shown, a.Target)
	return function.Pending(comment, changes, func(ctx context.Context) (function.Outcome, error) {
		if len(entries) > 0 {
			// As the user, who may have put a link to anywhere in the folder's place.
			empty := cmd.Program{Argv: []string{"find", ".", "-mindepth", "1", "-delete"}, Dir: a.Target, User: a.User}
			if _, err := empty.Output(ctx, env); err != nil {
				return function.Outcome{}, err
			}
		}
		if _, err := a.reach(ctx, env, "/", []string{"clone", "--updaterev=" + goal}, a.Name, a.Target); err != nil {
			return function.Outcome{}, err
		}
		return function.Done(fmt.Sprintf("Repository %s cloned to %s", shown, a.Target), changes), nil
	})
}
