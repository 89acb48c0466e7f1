package cmd

import (
	"context"
	"io"
	"path"
	"strings"

	"salt/state/fetch"
	"salt/state/files"
	"salt/state/function"
	"salt/state/proc"
	"salt/state/value"
)

// scriptArgs is the text after a script's name. A list's items are each one argument.
type scriptArgs string

func (a *scriptArgs) Bind(v value.Value) error {
	if items, ok := value.Items(v); ok {
		*a = scriptArgs(proc.Quote(value.Texts(items)...))
	} else if v != nil {
		*a = scriptArgs(value.Str(v))
	}
	return nil
}

// runScript fetches a script to a private file, runs it and removes it.
func (o *options) runScript(ctx context.Context, env *function.Env, source string, args scriptArgs, variables *value.Dict, useShell bool) (Report, error) {
	l, err := files.Locate(source, env.SaltenvOr(o.Saltenv))
	if err != nil {
		return Report{}, err
	}
	content, err := o.openScript(ctx, env, l, variables)
	if files.Missing(err) {
		return Report{Retcode: 1, uncached: true}, nil
	} else if err != nil {
		return Report{}, err
	}
	defer content.Close()
	script, err := o.stage(env, content, path.Ext(l.Path))
	if err != nil {
		return Report{}, err
	}
	return o.launchScript(ctx, env, script, args, useShell)
}

func (o *options) openScript(ctx context.Context, env *function.Env, l files.Location, variables *value.Dict) (io.ReadCloser, error) {
	download := files.Download{Opts: env.Opts}
	if o.Template == "" {
		return env.Files.Fetch(ctx, l, download)
	}
	text, err := fetch.Rendered(ctx, nested(env), l, download, o.Template, variables)
	return io.NopCloser(strings.NewReader(text)), err
}
