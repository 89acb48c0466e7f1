package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"salt/state/account"
	"salt/state/function"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/value"
)

type runas struct {
	Account string `arg:"runas" doc:"The system account that runs the tool."`
}

type named struct {
	Name string `arg:"name,required" doc:"Its name."`
	runas
}

// call is one run of rabbitmqctl.
type call struct {
	verb     string
	options  []string
	operands []string
	password string
}

func on(verb string, operands ...string) call { return call{verb: verb, operands: operands} }

func (c call) in(vhost string) call {
	c.options = append(c.options, "--vhost="+vhost)
	return c
}

func (r runas) control(ctx context.Context, env *function.Env, c call) (string, error) {
	if c.password != strings.TrimSpace(c.password) || strings.ContainsAny(c.password, "\r\n") {
		return "", errors.New("rabbitmqctl cannot take a password with a line break, or a space at either end")
	}
	// Run by root, the packages' wrapper passes its arguments through a shell.
	_, packaged := account.UserNamed("rabbitmq")
	if (r.Account == "" || r.Account == "root") && packaged && os.Geteuid() == 0 {
		r.Account = "rabbitmq"
	}
	result, err := env.Proc.Check(ctx, proc.Command{
		Argv:  slices.Concat([]string{"rabbitmqctl", c.verb}, c.options, []string{"--"}, c.operands),
		User:  r.Account,
		Dir:   "/",
		Env:   []string{"LC_ALL=C.UTF-8"},
		Stdin: strings.NewReader(c.password + "\n"),
	})
	if exited(err, unavailable) {
		err = need.Missing(need.Program, "rabbitmq-server", "%w", err)
	}
	return strings.TrimSpace(strings.Replace(result.Stdout, "Password: \n", "", 1)), err
}

// said returns the tool's words under a key, as Salt does.
func (r runas) said(ctx context.Context, env *function.Env, key string, c call) (*value.Dict, error) {
	out, err := r.control(ctx, env, c)
	return value.NewDict(key, out), err
}

// list returns the rows of a listing, each under one of its columns and without that.
func (r runas) list(ctx context.Context, env *function.Env, key string, c call) (*value.Dict, error) {
	c.options = append(c.options, "--formatter=json")
	out, err := r.control(ctx, env, c)
	if err != nil {
		return nil, err
	}
	parsed, err := value.ParseJSON([]byte(out))
	if err != nil {
		return nil, fmt.Errorf("the output of rabbitmqctl %s: %w", c.verb, err)
	}
	rows := value.NewDict()
	for _, item := range value.Listify(parsed) {
		if row, ok := item.(*value.Dict); ok {
			name, _ := row.Delete(key)
			rows.Set(name, row)
		}
	}
	return rows, nil
}

// The tools' exit statuses.
const (
	badData     = 65
	unavailable = 69
)

func exited(err error, status int) bool {
	exit, ran := errors.AsType[*proc.ExitError](err)
	return ran && exit.Exit == status
}

func plain(verb string) func(context.Context, *function.Env, runas) (string, error) {
	return func(ctx context.Context, env *function.Env, r runas) (string, error) {
		return r.control(ctx, env, on(verb))
	}
}

// pending plans calls. The words of the first become the comment, unless done is given.
func (r runas) pending(env *function.Env, would, done string, changes *value.Dict, calls ...call) function.Plan {
	return function.Pending(would, changes, func(ctx context.Context) (function.Outcome, error) {
		for _, c := range calls {
			out, err := r.control(ctx, env, c)
			if err != nil {
				return function.Failed("Error: %v", err), nil
			}
			if done == "" {
				done = out
			}
		}
		return function.Done(done, changes), nil
	})
}
