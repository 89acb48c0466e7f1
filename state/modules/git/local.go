package git

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/value"
)

// tail is the arguments with which most functions that change a checkout end.
type tail struct {
	tuning
	runAs
	reporting
}

type fileArgs struct {
	inCheckout
	Filename string `arg:"filename,required" doc:"The file or folder."`
	tail
}

func add(ctx context.Context, env *function.Env, a fileArgs) (string, error) {
	return a.command(ctx, a.open(env, a.runAs), []string{"add", "--verbose"}, "--", a.Filename)
}

func remove(ctx context.Context, env *function.Env, a fileArgs) (string, error) {
	return a.command(ctx, a.open(env, a.runAs), []string{"rm"}, "--", a.Filename)
}

func initialize(ctx context.Context, env *function.Env, a struct {
	inCheckout
	Bare bool `arg:"bare" doc:"Make a repository without a checkout."`
	layout
	tail
}) (string, error) {
	return a.command(ctx, a.open(env, a.runAs).outside(), a.initVerb(a.Bare), string(a.Cwd))
}

type layout struct {
	Template string      `arg:"template" doc:"A folder of files to start the repository with."`
	GitDir   string      `arg:"separate_git_dir" doc:"Where to keep the repository in place of .git."`
	Shared   value.Value `arg:"shared" doc:"Who else may use it, as for git init --shared."`
}

func (l layout) initVerb(bare bool) []string {
	shared := strings.ToLower(value.Str(l.Shared))
	if _, isMode := l.Shared.(int); isMode {
		shared = "0" + shared
	}
	return slices.Concat(
		[]string{"init"}, when(bare, "--bare"), option("--template", l.Template),
		option("--separate-git-dir", l.GitDir), when(l.Shared != nil, "--shared="+shared),
	)
}

func commit(ctx context.Context, env *function.Env, a struct {
	inCheckout
	Message string `arg:"message,required" doc:"The commit's message."`
	tuning
	runAs
	Filename string `arg:"filename" doc:"Commit only this file or folder."`
	reporting
}) (string, error) {
	return a.command(ctx, a.open(env, a.runAs), []string{"commit", "-m", a.Message}, "--", a.Filename)
}

func branch(ctx context.Context, env *function.Env, a struct {
	inCheckout
	Name string `arg:"name" doc:"The branch."`
	tail
}) (bool, error) {
	return a.succeeded(ctx, a.open(env, a.runAs), []string{"branch"}, a.Name)
}

func tag(ctx context.Context, env *function.Env, a struct {
	inCheckout
	Name    string  `arg:"name,required" doc:"The tag."`
	Ref     string  `arg:"ref" default:"HEAD" doc:"What it stands for."`
	Message *string `arg:"message" doc:"A message, which makes it an annotated tag."`
	tail
}) (string, error) {
	verb := []string{"tag"}
	if a.Message != nil {
		verb = append(verb, "-m", *a.Message)
	}
	if slices.Contains(a.Options, "-d") || slices.Contains(a.Options, "--delete") {
		a.Ref = ""
	}
	return a.command(ctx, a.open(env, a.runAs).chatty(), verb, a.Name, a.Ref)
}

type revised struct {
	Rev string `arg:"rev" doc:"The branch, tag or commit."`
}

func checkOut(ctx context.Context, env *function.Env, a struct {
	inCheckout
	revised
	Force bool `arg:"force" doc:"Discard local changes."`
	tail
}) (string, error) {
	if a.Rev == "" && !slices.Contains(a.Options, "-b") && !slices.Contains(a.Options, "-B") {
		return "", errors.New("'rev' argument is required unless -b or -B in opts")
	}
	verb := append([]string{"checkout"}, when(a.Force, "--force")...)
	return a.command(ctx, a.open(env, a.runAs).chatty(), verb, a.Rev)
}

func discard(ctx context.Context, env *function.Env, a struct {
	inCheckout
	Path string `arg:"path" default:"." doc:"Only this file or folder."`
	runAs
	reporting
}) (string, error) {
	return tuning{}.command(ctx, a.open(env, a.runAs).chatty(), []string{"checkout"}, "--", a.Path)
}

func merge(ctx context.Context, env *function.Env, a struct {
	inCheckout
	revised
	tuning
	runAs
	keyed
	reporting
}) (string, error) {
	return a.command(ctx, a.open(env, a.runAs).using(a.keyed, served{}), []string{"merge"}, a.Rev)
}

func rebase(ctx context.Context, env *function.Env, a struct {
	inCheckout
	Rev string `arg:"rev" default:"master" doc:"The new base."`
	tail
}) (string, error) {
	if slices.Contains(a.Options, "-i") || slices.Contains(a.Options, "--interactive") {
		return "", errors.New("Interactive rebases are not supported")
	}
	return a.command(ctx, a.open(env, a.runAs), []string{"rebase"}, a.Rev)
}

func reset(ctx context.Context, env *function.Env, a struct {
	inCheckout
	tuning
	runAs
	keyed
	reporting
}) (string, error) {
	return a.command(ctx, a.open(env, a.runAs).using(a.keyed, served{}), []string{"reset"})
}

func stash(ctx context.Context, env *function.Env, a struct {
	inCheckout
	Action string `arg:"action" default:"save" doc:"What to do, such as save, list or pop."`
	tail
}) (string, error) {
	return a.command(ctx, a.open(env, a.runAs), []string{"stash", a.Action})
}

func symbolicRef(ctx context.Context, env *function.Env, a struct {
	inCheckout
	Ref    string `arg:"ref,required" doc:"The symbolic ref, such as HEAD."`
	Target string `arg:"value" doc:"What it is to stand for; without it, that is returned."`
	tail
}) (string, error) {
	return a.command(ctx, a.open(env, a.runAs), []string{"symbolic-ref"}, a.Ref, a.Target)
}

func archive(ctx context.Context, env *function.Env, a struct {
	inCheckout
	Output     localfs.Path `arg:"output,required" doc:"The file to write."`
	Rev        string       `arg:"rev" default:"HEAD" doc:"The revision."`
	Prefix     *string      `arg:"prefix" doc:"What every name in it begins with; the checkout's folder by default."`
	GitOptions words        `arg:"git_opts" doc:"Options for git itself."`
	runAs
	reporting
	Format string `arg:"format,keyword" doc:"The format, if the file's name does not say."`
}) (bool, error) {
	prefix := filepath.Base(string(a.Cwd)) + "/"
	if a.Prefix != nil {
		prefix = *a.Prefix
	}
	verb := slices.Concat(
		[]string{"archive", "--output", string(a.Output)}, option("--prefix", prefix), option("--format", a.Format),
	)
	return tuning{GitOptions: a.GitOptions}.succeeded(ctx, a.open(env, a.runAs), verb, a.Rev)
}
