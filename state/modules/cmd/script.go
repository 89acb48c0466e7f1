package cmd

import (
	"cmp"
	"context"
	"io"
	"os"
	"path"
	"strings"

	"salt/state/account"
	"salt/state/fetch"
	"salt/state/files"
	"salt/state/function"
	"salt/state/proc"
	"salt/state/store"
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
	text := strings.TrimSpace(proc.Quote(script) + " " + string(args))
	if o.Background && useShell {
		return o.run(ctx, env, line{text: text + "\nrm -f " + proc.Quote(script)}, true)
	}
	if !o.Background {
		defer os.Remove(script)
		return o.run(ctx, env, line{text: text}, useShell)
	}
	words, err := proc.Split(text)
	if err != nil {
		_ = os.Remove(script)
		return Report{}, err
	}
	return o.run(ctx, env, line{words: append([]string{"/bin/sh", "-c", `"$0" "$@"; rm -f "$0"`}, words...)}, false)
}

func (o *options) openScript(ctx context.Context, env *function.Env, l files.Location, variables *value.Dict) (io.ReadCloser, error) {
	download := files.Download{Opts: env.Opts}
	if o.Template == "" {
		return env.Files.Fetch(ctx, l, download)
	}
	text, err := fetch.Rendered(ctx, nested(env), l, download, o.Template, variables)
	return io.NopCloser(strings.NewReader(text)), err
}

// stage writes a file that only the command's user may read and run.
func (o *options) stage(env *function.Env, content io.Reader, suffix string) (string, error) {
	user := cmp.Or(o.Runas, env.Proc.User)
	if _, err := o.folder(env, user); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(o.Cwd, "__salt.tmp.*"+strings.ReplaceAll(suffix, "*", ""))
	if err != nil {
		return "", err
	}
	if err = cmp.Or(files.Copy(file, content), file.Chmod(0o500)); err == nil && user != "" {
		var who account.User
		if who, err = account.LookupUser(user); err == nil {
			err = file.Chown(who.UID, -1)
		}
	}
	if err = cmp.Or(err, store.CloseWritten(file)); err != nil {
		_ = os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}
