//go:build unix

package cmd

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"salt/state/account"
	"salt/state/charset"
	"salt/state/files"
	"salt/state/function"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/store"
)

const loginTimeout = time.Minute

// homeOf returns the home of user, or ours, and makes sure that user and group exist.
func homeOf(env *function.Env, user, group string) (string, error) {
	if _, err := account.LookupGroup(group); group != "" && err != nil {
		return "", need.Missing(need.Group, group, "Group '%s' is not available", group)
	}
	if user != "" {
		who, err := account.LookupUser(user)
		if err != nil {
			return "", need.Missing(need.User, user, "User '%s' is not available", user)
		}
		return who.Home, nil
	}
	if home, ok := env.Proc.Environ.Lookup("HOME"); ok {
		return home, nil
	}
	self, _ := account.LookupUser(strconv.Itoa(os.Geteuid())) // without an entry there is no home
	return self.Home, nil
}

// loginEnvironment returns what a login would give user. It is read for each command, since an
// earlier state may have changed the profile.
func (o *options) loginEnvironment(ctx context.Context, env *function.Env, user string) ([]string, error) {
	who, err := account.LookupUser(user)
	if err != nil {
		return nil, err
	}
	shell, err := o.shell(env)
	if err != nil {
		return nil, err
	}
	marker := rand.Text() // a profile may print what it likes
	script := "printf " + marker + "; env -0; printf " + marker
	command := proc.Command{Argv: []string{"su", "-s", shell, "-l", "-c", script, "--", who.Name}, Dir: "/",
		Timeout: loginTimeout}
	if os.Geteuid() != 0 || env.Proc.Which("su") == "" {
		command.Argv, command.User = []string{shell, "-l", "-c", script}, user
	}
	children := env.Proc
	children.User = ""
	result, err := children.Run(ctx, command)
	if err != nil {
		return nil, fmt.Errorf("Environment could not be retrieved for user '%s': %w", user, err)
	}
	parts := strings.Split(result.Stdout, marker)
	if len(parts) != 3 {
		env.Log.Warn(fmt.Sprintf("The login environment of '%s' could not be read: %s", user, strings.TrimSpace(result.Stderr)))
		return nil, nil
	}
	return slices.DeleteFunc(strings.Split(parts[1], "\x00"), func(pair string) bool {
		name, _, ok := strings.Cut(pair, "=")
		return !ok || slices.Contains([]string{"PWD", "OLDPWD", "SHLVL", "_", "HOME", "USER"}, name)
	}), nil
}

// setLine makes the command run a text.
func (o *options) setLine(command *proc.Command, env *function.Env, text string, useShell bool) (err error) {
	if !useShell {
		command.Argv, err = proc.Split(text)
		return err
	}
	shell, err := o.shell(env)
	command.Argv = []string{shell, "-c", text}
	return err
}

func decode(output, encoding string) (string, error) { return charset.Decode(output, encoding) }

// launchScript runs a staged script, and removes it.
func (o *options) launchScript(
	ctx context.Context, env *function.Env, script string, args scriptArgs, useShell bool,
) (Report, error) {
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
