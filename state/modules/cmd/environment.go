package cmd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"salt/state/account"
	"salt/state/function"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/value"
)

const (
	localeNames = "LC_CTYPE LC_NUMERIC LC_TIME LC_COLLATE LC_MONETARY LC_MESSAGES LC_PAPER LC_NAME " +
		"LC_ADDRESS LC_TELEPHONE LC_MEASUREMENT LC_IDENTIFICATION LANGUAGE"
	loginTimeout = time.Minute
)

var errEnvForm = errors.New("Invalidly-formatted 'env' parameter. See documentation.")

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

// environment returns the variables to lay over the job's; of two with one name the later wins.
func (o *options) environment(ctx context.Context, env *function.Env, user string) ([]string, error) {
	given, err := variables(o.Env)
	if err != nil {
		return nil, err
	}
	var pairs []string
	if o.ResetLocale {
		for name := range strings.FieldsSeq(localeNames) {
			pairs = append(pairs, name+"=C")
		}
	}
	if user != "" {
		login, err := o.loginEnvironment(ctx, env, user)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, login...)
	}
	pairs = append(pairs, given...)
	if o.PrependPath != "" {
		path, _ := env.Proc.Environ.Lookup("PATH")
		for _, pair := range pairs {
			if later, ok := strings.CutPrefix(pair, "PATH="); ok {
				path = later
			}
		}
		pairs = append(pairs, strings.TrimSuffix("PATH="+o.PrependPath+":"+path, ":")) // an empty item would mean "."
	}
	return pairs, nil
}

func variables(env value.Value) ([]string, error) {
	if !value.Truthy(env) {
		return nil, nil
	}
	var pairs []string
	for _, item := range value.Listify(env) {
		d, ok := item.(*value.Dict)
		if !ok {
			return nil, errEnvForm
		}
		for name := range d.All() {
			pairs = append(pairs, value.Str(name)+"="+d.Text(name))
		}
	}
	return pairs, nil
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
	command := proc.Command{Argv: []string{"su", "-s", shell, "-l", "-c", script, "--", who.Name}, Dir: "/", Timeout: loginTimeout}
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
