package cmd

import (
	"context"
	"errors"
	"os"
	"runtime"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

const (
	localeNames = "LC_CTYPE LC_NUMERIC LC_TIME LC_COLLATE LC_MONETARY LC_MESSAGES LC_PAPER LC_NAME " +
		"LC_ADDRESS LC_TELEPHONE LC_MEASUREMENT LC_IDENTIFICATION LANGUAGE"
)

var errEnvForm = errors.New("Invalidly-formatted 'env' parameter. See documentation.")

// environment returns the variables to lay over the job's; of two with one name the later wins.
func (o *options) environment(ctx context.Context, env *function.Env, user string) ([]string, error) {
	given, err := variables(o.Env)
	if err != nil {
		return nil, err
	}
	var pairs []string
	if o.ResetLocale && runtime.GOOS != "windows" {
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
		const separator = string(os.PathListSeparator)
		path, _ := env.Proc.Environ.Lookup("PATH")
		for _, pair := range pairs {
			if later, ok := strings.CutPrefix(pair, "PATH="); ok {
				path = later
			}
		}
		pairs = append(pairs, strings.TrimSuffix("PATH="+o.PrependPath+separator+path, separator)) // an empty item would mean "."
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
