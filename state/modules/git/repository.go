package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"salt/state/account"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/proc"
)

// repository runs git in one folder.
type repository struct {
	env      *function.Env
	dir      string
	user     string
	identity []string
	saltenv  string // of a served identity
	merged   bool   // standard error counts as output
}

// chatty returns r for commands that report on standard error.
func (r repository) chatty() repository {
	r.merged = true
	return r
}

// run returns git's output without its last newline.
func (r repository) run(ctx context.Context, args ...string) (string, error) {
	return r.runWith(ctx, nil, args)
}

func (r repository) runWith(ctx context.Context, variables, args []string) (string, error) {
	result, err := r.env.Proc.Check(ctx, proc.Command{
		Argv: append([]string{"git"}, args...), Dir: r.dir, User: r.user, MergeStderr: r.merged,
		Env: append(variables, "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=:", "GIT_OPTIONAL_LOCKS=0"),
	})
	if failure, ok := errors.AsType[*proc.ExitError](err); ok {
		err = &gitError{failure.Exit, files.RedactURL(strings.TrimSpace(cmp.Or(failure.Stderr, failure.Stdout, failure.Error())))}
	}
	return strings.TrimSuffix(result.Stdout, "\n"), err
}

type gitError struct {
	exit int
	said string
}

func (e *gitError) Error() string { return e.said }

// saidNo reports the exit status with which git answers a question in the negative.
func saidNo(err error) bool {
	failure, ok := errors.AsType[*gitError](err)
	return ok && failure.exit == 1
}

// ask is run for a question whose failure just means that there is no answer.
func (r repository) ask(ctx context.Context, args ...string) string {
	if out, err := r.run(ctx, args...); err == nil {
		return out
	}
	return ""
}

func (r repository) commit(ctx context.Context, rev string) string {
	return r.ask(ctx, "rev-parse", "--verify", "--quiet", rev+"^{commit}")
}

func (r repository) head(ctx context.Context) string {
	if commit := r.detachedAt(); commit != "" {
		return commit
	}
	return r.commit(ctx, "HEAD")
}

func (r repository) dirty(ctx context.Context) (bool, error) {
	status, err := r.run(ctx, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty")
	return status != "", err
}

// branch returns "" if HEAD is detached. git's own short name would differ where a tag has the same one.
func (r repository) branch(ctx context.Context) string {
	if r.detachedAt() != "" {
		return ""
	}
	return strings.TrimPrefix(r.ask(ctx, "symbolic-ref", "--quiet", "HEAD"), "refs/heads/")
}

// outside returns r for commands that need no checkout.
func (r repository) outside() repository {
	r.dir = "/"
	return r
}

// online is run for a command that talks to the remote.
func (r repository) online(ctx context.Context, args ...string) (string, error) {
	if len(r.identity) == 0 {
		return r.run(ctx, args...)
	}
	ssh := []string{"ssh", "-oBatchMode=yes", "-oIdentitiesOnly=yes", "-oStrictHostKeyChecking=accept-new"}
	for _, identity := range r.identity {
		path := localfs.ExpandUser(identity)
		if strings.HasPrefix(identity, "salt://") {
			var err error
			if path, err = r.lendKey(ctx, identity); err != nil {
				return "", fmt.Errorf("identity '%s' cannot be used: %w", identity, err)
			}
			defer os.Remove(path)
		} else if !strings.HasPrefix(path, "/") || !localfs.IsFile(path) {
			return "", fmt.Errorf("identity '%s' is not the absolute path of a file", identity)
		}
		ssh = append(ssh, "-i", path)
	}
	return r.runWith(ctx, []string{"GIT_SSH_COMMAND=" + proc.Quote(ssh...)}, args)
}

// lendKey copies a served key to a file that only git's user can read.
func (r repository) lendKey(ctx context.Context, source string) (string, error) {
	path, saltenv, _ := files.SplitURL(source, r.env.SaltenvOr(r.saltenv))
	key, err := r.env.Files.Read(ctx, saltenv, path)
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", "__salt.tmp.*")
	if err != nil {
		return "", err
	}
	_, err = file.Write(key)
	if user, unknown := account.LookupUser(cmp.Or(r.user, r.env.Proc.User)); err == nil && unknown == nil {
		err = file.Chown(user.UID, -1)
	}
	if err = cmp.Or(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
	}
	return file.Name(), err
}

// sentences joins remarks as Salt does.
func sentences(remarks []string) string {
	if len(remarks) > 1 {
		return strings.Join(remarks, ". ") + "."
	}
	return strings.Join(remarks, "")
}
