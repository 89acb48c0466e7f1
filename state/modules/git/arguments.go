package git

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"salt/state/files"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/proc"
	"salt/state/value"
)

type inCheckout struct {
	Cwd localfs.Path `arg:"cwd,required" doc:"The checkout."`
}

type runAs struct {
	User     string `arg:"user" doc:"The user to run git as."`
	Password string `arg:"password" doc:"For user on Windows; root needs none."`
}

type encoded struct {
	Encoding value.Value `arg:"output_encoding,unsupported"`
}

type quietly struct {
	IgnoreRetcode bool `arg:"ignore_retcode" doc:"Has no effect: git's exit status is not logged."`
}

// reporting is the arguments with which most functions end.
type reporting struct {
	quietly
	encoded
}

// words is a list of arguments for git, or one text of them that is split as a shell would.
type words []string

func (w *words) Bind(v value.Value) (err error) {
	if items, isList := value.Items(v); isList {
		*w = value.Texts(items)
	} else if value.Truthy(v) {
		*w, err = proc.Split(value.Str(v))
	}
	return err
}

// commaList is a list, or one text of items parted by commas.
type commaList []string

func (l *commaList) Bind(v value.Value) error {
	if items, isList := value.Items(v); isList {
		*l = value.Texts(items)
	} else if value.Truthy(v) {
		for item := range strings.SplitSeq(value.Str(v), ",") {
			*l = append(*l, strings.TrimSpace(item))
		}
	}
	return nil
}

type tuning struct {
	Options    words `arg:"opts" doc:"More options for the git command."`
	GitOptions words `arg:"git_opts" doc:"Options for git itself, such as -c name=value."`
}

type keyed struct {
	Identity []string `arg:"identity" doc:"The path or salt:// URL of an SSH key, or a list of them."`
}

type served struct {
	Saltenv string `arg:"saltenv" doc:"The saltenv of a salt:// identity."`
}

type login struct {
	HTTPSUser string `arg:"https_user" doc:"The user for an https URL."`
	HTTPSPass string `arg:"https_pass" doc:"That user's password."`
}

// address returns the remote's URL as it is stored in the checkout.
func (l login) address(remote string) (string, error) {
	if err := proc.Operand("The repository", remote); err != nil || l.HTTPSUser == "" {
		return remote, err
	}
	parsed, err := url.Parse(remote)
	if err != nil || parsed.Scheme != "https" {
		return "", errors.New("Basic Auth only supported for HTTPS")
	}
	parsed.User = url.User(l.HTTPSUser)
	if l.HTTPSPass != "" {
		parsed.User = url.UserPassword(l.HTTPSUser, l.HTTPSPass)
	}
	return parsed.String(), nil
}

func (c inCheckout) open(env *function.Env, as runAs) repository {
	return repository{env: env, dir: string(c.Cwd), user: as.User}
}

func (r repository) using(key keyed, from served) repository {
	r.identity, r.saltenv = key.Identity, from.Saltenv
	return r
}

// when returns the words if they are wanted.
func when(wanted bool, words ...string) []string {
	if !wanted {
		return nil
	}
	return words
}

// option returns name=text, unless the text is empty.
func option(name, text string) []string { return when(text != "", name+"="+text) }

// command runs git's verb with our options, then the caller's, then the operands that are not empty.
func (t tuning) command(ctx context.Context, r repository, verb []string, operands ...string) (string, error) {
	args := slices.Concat(t.GitOptions, verb, t.Options)
	paths := false
	for _, operand := range operands {
		paths = paths || operand == "--"
		if err := proc.Operand("The argument", operand); err != nil && !paths {
			return "", err
		}
		if operand != "" {
			args = append(args, operand)
		}
	}
	out, err := r.online(ctx, args...)
	if _, failed := errors.AsType[*gitError](err); failed {
		err = fmt.Errorf("Command '%s' failed: %w", files.RedactURL("git "+strings.Join(args, " ")), err)
	}
	return out, err
}

// succeeded is command for a function that returns True.
func (t tuning) succeeded(ctx context.Context, r repository, verb []string, operands ...string) (bool, error) {
	_, err := t.command(ctx, r, verb, operands...)
	return err == nil, err
}
