package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/modules/service"
	"salt/state/proc"
)

// tool is a package manager's program.
type tool struct {
	env *function.Env
	// variables are added to its environment.
	variables []string
	// lockedOut reports a failure that only means that another program has the lock.
	lockedOut func(proc.Result) bool
}

// saying returns a lockedOut for a tool that gives one of these reasons.
func saying(reasons ...string) func(proc.Result) bool {
	return func(result proc.Result) bool {
		return slices.ContainsFunc(reasons, func(reason string) bool { return strings.Contains(result.Stderr, reason) })
	}
}

func (t tool) check(ctx context.Context, command proc.Command) (string, error) {
	command.Env = slices.Concat(command.Env, t.variables, []string{"LC_ALL=C"})
	var result proc.Result
	var failure error
	err := patiently(ctx, t.env, func() bool {
		result, failure = t.env.Proc.Check(ctx, command)
		return failure != nil && t.lockedOut(result)
	})
	return result.Stdout, cmp.Or(err, failure)
}

// ask runs a command that changes no package, and returns its output.
func (t tool) ask(ctx context.Context, argv ...string) (string, error) {
	return t.check(ctx, proc.Command{Argv: argv})
}

// change runs a transaction.
func (t tool) change(ctx context.Context, argv ...string) error {
	_, err := t.check(ctx, transaction(t.env, argv))
	return err
}

// unless drops the error of a tool that ended with one of these statuses.
func unless(err error, statuses ...int) error {
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && slices.Contains(statuses, exit.Exit) {
		return nil
	}
	return err
}

// prefixed puts an option before each of the values.
func prefixed(option string, values ...string) (words []string) {
	for _, text := range values {
		if text != "" {
			words = append(words, option+text)
		}
	}
	return words
}

// problem words a tool's failure as Salt does.
func problem(doing string, err error) error {
	if err == nil {
		return nil
	}
	detail := err.Error()
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && strings.TrimSpace(exit.Stderr) != "" {
		detail = exit.Stderr
	}
	detail = strings.ReplaceAll(strings.TrimSpace(detail), "\n", "\n      ")
	return fmt.Errorf("Problem encountered %s. Additional info follows:\n\nerrors:\n    - %s", doing, detail)
}

const lockWait = 10 * time.Minute

// patiently tries again for as long as try finds the database locked, up to lockWait.
func patiently(ctx context.Context, env *function.Env, try func() (locked bool)) error {
	for pause, deadline := 100*time.Millisecond, time.Now().Add(lockWait); try(); pause = min(2*pause, 3*time.Second) {
		if time.Now().After(deadline) {
			return fmt.Errorf("another program has kept the package database locked for %v", lockWait)
		}
		env.Log.Info("waiting for the package database, which another program has locked")
		if function.Sleep(ctx, pause) != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// transaction is a command that changes packages. Since half a change breaks the database, it goes on
// if the minion stops, and runs outside the minion's systemd unit, whose processes systemd may end.
func transaction(env *function.Env, argv []string) proc.Command {
	_, underSystemd := os.LookupEnv("INVOCATION_ID")
	wanted := underSystemd && env.Opts.Get("systemd.scope") != false
	if wanted && service.SystemdRuns() && os.Geteuid() == 0 && env.Proc.Which("systemd-run") != "" {
		argv = append([]string{"systemd-run", "--scope", "--quiet", "--"}, argv...)
	}
	return proc.Command{Argv: argv, Durable: true}
}

// flags returns option if it is wanted.
func flags(wanted bool, option ...string) []string {
	if !wanted {
		return nil
	}
	return option
}
