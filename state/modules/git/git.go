// Package git manages checkouts and settings through the system's git, which never gets to prompt.
// No state discards a local change, commit or file unless one of its force arguments says so.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"salt/state/account"
	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/proc"
	"salt/state/value"
)

// Module returns the git functions and states.
func Module() function.Module {
	return function.Module{
		Name: "git",
		Functions: []function.Function{
			function.Query("revision", "Return the hash of a revision.", revision),
			function.Query("current_branch", "Return the branch that is checked out.", currentBranch),
			function.Query("config_get", "Return a setting's value, or None.", configGet),
			function.Define("config_set", "Set a setting, and return its values.", configSet),
		},
		States: []function.State{
			function.DefineState("latest", "Clone a repository, and keep it at a branch, tag or commit.", planLatest),
			function.DefineState("cloned", "Clone a repository once.", planCloned),
			function.DefineState("config_set", "Give a setting its value.", planConfigSet),
			function.DefineState("config_unset", "Remove the settings that match.", planConfigUnset),
		},
	}
}

type runAs struct {
	User     string      `arg:"user" doc:"The user to run git as."`
	Password string      `arg:"password" doc:"For user on Windows; root needs none."`
	Encoding value.Value `arg:"output_encoding,unsupported"`
}

type credentials struct {
	Identity  []string `arg:"identity" doc:"The path or salt:// URL of an SSH key, or a list of them."`
	HTTPSUser string   `arg:"https_user" doc:"The user for an https URL."`
	HTTPSPass string   `arg:"https_pass" doc:"That user's password."`
}

// address returns the remote's URL as it is stored in the checkout.
func (c credentials) address(remote string) (string, error) {
	if err := proc.Operand("The repository", remote); err != nil || c.HTTPSUser == "" {
		return remote, err
	}
	parsed, err := url.Parse(remote)
	if err != nil || parsed.Scheme != "https" {
		return "", errors.New("Basic Auth only supported for HTTPS")
	}
	if parsed.User = url.User(c.HTTPSUser); c.HTTPSPass != "" {
		parsed.User = url.UserPassword(c.HTTPSUser, c.HTTPSPass)
	}
	return parsed.String(), nil
}

// repository runs git in one folder.
type repository struct {
	env      *function.Env
	dir      string
	user     string
	identity []string
}

// run returns git's output without its last newline.
func (r repository) run(ctx context.Context, args ...string) (string, error) {
	return r.runWith(ctx, nil, args)
}

func (r repository) runWith(ctx context.Context, variables, args []string) (string, error) {
	result, err := r.env.Proc.Check(ctx, proc.Command{
		Argv: append([]string{"git"}, args...), Dir: r.dir, User: r.user,
		Env: append(variables, "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0"),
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
	path, saltenv, _ := files.SplitURL(source, r.env.SaltenvOr(""))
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

type inCheckout struct {
	Cwd localfs.Path `arg:"cwd,required" doc:"The checkout."`
}

type quietly struct {
	IgnoreRetcode bool `arg:"ignore_retcode,keyword" doc:"Has no effect: git's exit status is not logged."`
}

func revision(ctx context.Context, env *function.Env, a struct {
	inCheckout
	Rev   string `arg:"rev" default:"HEAD" doc:"The revision."`
	Short bool   `arg:"short" doc:"Abbreviate the hash."`
	runAs
	quietly
},
) (string, error) {
	if err := proc.Operand("The revision", a.Rev); err != nil {
		return "", err
	}
	r := repository{env: env, dir: string(a.Cwd), user: a.User}
	if a.Short {
		return r.run(ctx, "rev-parse", "--short", a.Rev)
	}
	return r.run(ctx, "rev-parse", a.Rev)
}

func currentBranch(ctx context.Context, env *function.Env, a struct {
	inCheckout
	runAs
	quietly
},
) (string, error) {
	return repository{env: env, dir: string(a.Cwd), user: a.User}.run(ctx, "rev-parse", "--abbrev-ref", "HEAD")
}

// sentences joins remarks as Salt does.
func sentences(remarks []string) string {
	if len(remarks) > 1 {
		return strings.Join(remarks, ". ") + "."
	}
	return strings.Join(remarks, "")
}
