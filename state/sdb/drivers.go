package sdb

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"salt/state/bind"
	"salt/state/extension"
	"salt/state/fetch"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/merge"
	"salt/state/modules/http"
	"salt/state/render"
	"salt/state/value"
	"salt/state/vault"
	"salt/state/yaml"
)

// driverNamed prefers a tree's own driver to ours, and ours to Python Salt's.
func driverNamed(env *function.Env, name string) (driver, error) {
	ours, builtIn := map[string]driver{
		"env":   {get: getVariable, set: setVariable},
		"yaml":  {get: getYAML},
		"rest":  {get: getREST},
		"vault": {get: getVault, set: setVault, remove: deleteVault},
	}[name]
	unknown := fmt.Errorf("the sdb driver '%s' %w; %s", name, ErrNoDriver, extension.BorrowHint)
	plugin := extension.Find(env.Host, extension.SDB, name, builtIn)
	if plugin == nil && builtIn {
		return ours, nil
	}
	if plugin == nil {
		return ours, unknown
	}
	call := func(ctx context.Context, env *function.Env, verb string, e entry, more ...any) (value.Value, error) {
		if env.Inert {
			return nil, fmt.Errorf("the sdb driver '%s' was %w", name, function.ErrInert)
		}
		args := append([]value.Value{e.Key}, more...)
		found, err := plugin.Call(ctx, env, verb, args, value.NewDict("profile", e.Profile))
		if errors.Is(err, extension.ErrNoModule) {
			err = unknown
		}
		return found, err
	}
	return driver{
		get: func(ctx context.Context, env *function.Env, e entry) (value.Value, error) {
			return call(ctx, env, "get", e)
		},
		set: func(ctx context.Context, env *function.Env, e entry, v value.Value) (value.Value, error) {
			return call(ctx, env, "set", e, v)
		},
		remove: func(ctx context.Context, env *function.Env, e entry) (value.Value, error) {
			return call(ctx, env, "delete", e)
		},
	}, nil
}

func getVariable(_ context.Context, env *function.Env, e entry) (value.Value, error) {
	if text, set := env.Proc.Environ.Lookup(e.Key); set {
		return text, nil
	}
	return nil, nil
}

// setVariable leaves a variable that is set alone, as Salt does.
func setVariable(ctx context.Context, env *function.Env, e entry, v value.Value) (value.Value, error) {
	if _, set := env.Proc.Environ.Lookup(e.Key); !set {
		env.Proc.Environ.Set(e.Key, value.Str(v))
	}
	return getVariable(ctx, env, e)
}

func getYAML(ctx context.Context, env *function.Env, e entry) (value.Value, error) {
	var profile struct {
		Files []string `arg:"files,required"`
		GPG   bool     `arg:"gpg"`
		Merge struct {
			Strategy string `arg:"strategy"`
			Lists    bool   `arg:"merge_lists"`
		} `arg:"merge"`
	}
	if err := bind.Settings(&profile, e.Profile); err != nil {
		return nil, err
	}
	strategy, err := merge.Named(profile.Merge.Strategy, "yaml")
	if err != nil {
		return nil, err
	}
	data := value.NewDict()
	merger := merge.Merger{Strategy: strategy, Lists: profile.Merge.Lists, Aggregates: merge.Aggregates{}}
	for _, path := range profile.Files {
		if !localfs.Exists(path) {
			env.Log.Error("a file of an sdb profile cannot be found", "path", path)
		}
		more, err := yaml.ReadMapping("sdb", path)
		if err != nil {
			return nil, err
		}
		data = merger.Merge(data, more)
	}
	found, _ := value.Traverse(data, e.Key, ":")
	if profile.GPG {
		found, _, err = render.Decrypt(ctx, env, found)
	}
	return found, err
}

// getREST reads NAME?VARIABLE=TEXT. The profile's NAME holds a URL, which is a template, and arguments of http.query.
func getREST(ctx context.Context, env *function.Env, e entry) (value.Value, error) {
	name, query, _ := strings.Cut(e.Key, "?")
	arguments := e.Profile.Dict(name)
	if !arguments.Has("url") {
		return nil, fmt.Errorf("the profile has no '%s' with a url", name)
	}
	pairs, err := url.ParseQuery(query)
	if err != nil {
		return nil, err
	}
	variables := value.NewDict()
	for variable := range pairs {
		escaped := strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(pairs.Get(variable)))
		variables.Set(variable, escaped)
	}
	address, err := fetch.RenderText(ctx, env, arguments.Text("url"), "base", "jinja", variables)
	if err != nil {
		return nil, err
	}
	arguments.Delete("backend")
	arguments.Update(value.NewDict("url", strings.TrimSpace(address), "decode", true))
	get, err := function.NewRegistry(http.Module()).Function("http.query")
	if err != nil {
		return nil, err
	}
	result, err := get.Call(ctx, env, nil, arguments)
	answer, _ := result.Value.(*value.Dict)
	if err == nil && answer.Has("error") {
		err = errors.New(answer.Text("error"))
	}
	return answer.Get("dict"), err
}

// vaultKey splits PATH/KEY or PATH?KEY.
func (e entry) vaultKey() (path, key string) {
	if path, key, found := strings.Cut(e.Key, "?"); found {
		return path, key
	}
	slash := strings.LastIndexByte(e.Key, '/')
	return e.Key[:max(slash, 0)], e.Key[slash+1:]
}

// getVault returns a key of a secret, or else the whole secret that the entry names.
func getVault(ctx context.Context, env *function.Env, e entry) (value.Value, error) {
	path, key := e.vaultKey()
	secret, refusal := vault.Read(ctx, env, path)
	if found, ok := secret.Data.Lookup(key); ok || refusal != nil && !vault.Withheld(refusal) {
		return found, refusal
	}
	secret, err := vault.Read(ctx, env, path+"/"+key)
	switch {
	case err == nil:
		return secret.Data, nil
	case vault.Missing(err), vault.Withheld(err) && (refusal == nil || vault.Missing(refusal)):
		return nil, nil
	}
	return nil, err
}

func setVault(ctx context.Context, env *function.Env, e entry, v value.Value) (value.Value, error) {
	path, key := e.vaultKey()
	_, err := vault.Update(ctx, env, path, value.NewDict(key, v))
	return true, err
}

func deleteVault(ctx context.Context, env *function.Env, e entry) (value.Value, error) {
	return setVault(ctx, env, e, nil)
}
