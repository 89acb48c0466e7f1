package cron

import (
	"context"
	"fmt"
	"os"
	"strings"

	"salt/state/fetch"
	"salt/state/files"
	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/value"
)

type fileArgs struct {
	Name files.Choices `arg:"name,required" doc:"The URL of the crontab's text."`
	stateOwner
	Template string `arg:"template" doc:"The engine to render it with."`
	Replace  bool   `arg:"replace" default:"true" doc:"Replace a crontab that the user has already."`
	Backup   string `arg:"backup,unsupported"`
	fetch.Variables
	fetch.Verification
}

func (a fileArgs) text(ctx context.Context, env *function.Env) (string, error) {
	if err := a.Check(); err != nil {
		return "", err
	}
	source, err := a.Resolve(ctx, env, a.Name, env.SaltenvOr(""), "")
	if err != nil {
		return "", err
	}
	if err := source.VerifyLocal(); err != nil {
		return "", err
	}
	data, err := env.Files.FetchAll(ctx, source.Location, source.Download)
	if err != nil || a.Template == "" {
		return string(data), source.Explain(err)
	}
	return fetch.Render(ctx, env, source.Location, data, a.Template, a.Over(value.NewDict("user", a.User)))
}

// tidy ends every line with a bare newline: cron takes a carriage return for part of the command.
func tidy(text string) string { return linefile.Join(linefile.Split(text)) }

func planFile(ctx context.Context, env *function.Env, a fileArgs) (function.Plan, error) {
	if !a.Replace {
		inUse := func(text string) bool { return strings.TrimSpace(text) != "" }
		if current, err := readUnless(ctx, env, a.User, inUse); err != nil || inUse(current) {
			return function.Unchanged("User %s already has a crontab. No changes made", a.User), err
		}
	}
	wanted, err := a.text(ctx, env)
	if err != nil {
		return function.Plan{}, err
	}
	wanted = tidy(wanted)
	current, err := readUnless(ctx, env, a.User, func(text string) bool { return text == wanted })
	if err != nil || wanted == current {
		return function.Unchanged("Crontab for user %s is in the correct state", a.User), err
	}
	changes := value.NewDict("diff", localfs.Diff(current, wanted))
	apply := func(ctx context.Context) (function.Outcome, error) {
		if err := replace(ctx, env, a.User, wanted); err != nil {
			return function.Outcome{}, fmt.Errorf("Unable to update user %s crontab. Error: %w", a.User, err)
		}
		return function.Done("Crontab for user "+a.User+" was updated", changes), nil
	}
	return function.Pending("Crontab for user "+a.User+" is set to be updated", changes, apply), nil
}

func replace(ctx context.Context, env *function.Env, user, text string) error {
	mine := function.Instance[turn](&env.Shared)
	mine.Lock()
	defer mine.Unlock()
	return write(ctx, env, user, text)
}

func writeFile(ctx context.Context, env *function.Env, a struct {
	owned
	Path string `arg:"path,required" doc:"The file on this machine."`
}) (function.Result, error) {
	text, err := os.ReadFile(a.Path)
	if err != nil {
		return function.Result{}, err
	}
	return env.Succeeded(replace(ctx, env, a.User, tidy(string(text))))
}
