// Package pillar is the execution module that reads the minion's pillar.
// Only items, ls and a call that names an environment compile a new one.
package pillar

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"salt/state/bind"
	"salt/state/files"
	"salt/state/function"
	"salt/state/modules/grains"
	"salt/state/render"
	"salt/state/value"
)

// Module returns the pillar module.
func Module() function.Module {
	return function.Module{Name: "pillar", Functions: []function.Function{
		function.Query("get", "Return the value at a path in the minion's copy of the pillar.", get),
		function.Query("fetch", "The same as pillar.get.", get),
		function.Query("item", "Return the values at several paths.", item),
		function.Query("items", "Compile the pillar afresh and return it.", items),
		function.Query("data", "The same as pillar.items.", items),
		function.Query("ls", "Compile the pillar afresh and list its top-level keys.", list),
		function.Query("obfuscate", "Like pillar.items, with each value replaced by the name of its type.", obfuscate),
		function.Query("keys", "List the keys of the dict at a path.", keys),
		function.Query("raw", "Return the minion's copy of the pillar, or one top-level key of it.", raw),
		function.Query("filter_by", "Pick an entry of a lookup table by a pillar value.", filterBy),
		function.Query("file_exists", "Say whether a file is in this machine's pillar_roots.", fileExists),
	}}
}

type environment struct {
	Pillarenv string `arg:"pillarenv" doc:"Compile the pillar of this environment."`
	Saltenv   string `arg:"saltenv" doc:"Stands for pillarenv if pillarenv_from_saltenv is set."`
}

func (e environment) compile(ctx context.Context, env *function.Env, override *value.Dict) (*value.Dict, error) {
	if value.Truthy(env.Opts.Get("pillarenv_from_saltenv")) {
		e.Pillarenv = cmp.Or(e.Pillarenv, e.Saltenv)
	}
	return env.PillarSource.Compile(ctx, function.PillarRequest{Pillarenv: e.Pillarenv, Override: override, Inert: env.Inert})
}

func (e environment) pillar(ctx context.Context, env *function.Env) (*value.Dict, error) {
	if e == (environment{}) {
		return env.Pillar(ctx)
	}
	return e.compile(ctx, env, nil)
}

func missing(key string) error { return fmt.Errorf("Pillar key not found: %s", key) }

func get(ctx context.Context, env *function.Env, a struct {
	Key        string        `arg:"key,required" doc:"The path, such as app:db:host."`
	Default    bind.Optional `arg:"default" doc:"What to return if it is missing; otherwise an empty string."`
	Merge      bool          `arg:"merge" doc:"Lay the value over the default, if both are dicts or both are lists."`
	MergeLists *bool         `arg:"merge_nested_lists" doc:"Join lists inside merged dicts; pillar_merge_lists by default."`
	Delimiter  string        `arg:"delimiter" default:":" doc:"What separates the parts of the path."`
	environment
}) (value.Value, error) {
	pillar, err := a.pillar(ctx, env)
	if err != nil {
		return nil, err
	}
	found, ok := value.Traverse(pillar, a.Key, a.Delimiter)
	switch {
	case !ok && !a.Default.Given && value.Truthy(env.Opts.Get("pillar_raise_on_missing")):
		return nil, missing(a.Key)
	case !ok && !a.Default.Given:
		return "", nil
	case !ok && a.Merge:
		return value.Clone(a.Default.Value), nil
	case !ok:
		return a.Default.Value, nil
	case a.Merge:
		lists := *cmp.Or(a.MergeLists, new(value.Truthy(env.Opts.Get("pillar_merge_lists"))))
		_, isList := found.(*value.List)
		return value.Merge(value.NewDict("", value.Clone(a.Default.Value)), value.NewDict("", found), lists || isList).Get(""), nil
	}
	return found, nil
}

type itemArgs struct {
	Keys      []value.Value `arg:"*" doc:"The paths."`
	Default   value.Value   `arg:"default" doc:"The value of one that is missing; otherwise an empty string."`
	Delimiter string        `arg:"delimiter" default:":" doc:"What separates the parts of a path."`
	environment
}

func item(ctx context.Context, env *function.Env, a itemArgs) (*value.Dict, error) {
	pillar, err := a.pillar(ctx, env)
	if a.Default == nil {
		a.Default = ""
	}
	all := value.NewDict()
	for _, key := range a.Keys {
		found, ok := value.Traverse(pillar, value.Str(key), a.Delimiter)
		if !ok {
			found = a.Default
		}
		all.Set(value.Str(key), found)
	}
	return all, err
}

type itemsArgs struct {
	Keys       []value.Value `arg:"*" doc:"Paths to return, as pillar.item does."`
	Override   *value.Dict   `arg:"pillar" doc:"Data to lay over the pillar."`
	Encryption string        `arg:"pillar_enc" doc:"gpg, if that data holds PGP messages."`
	environment
}

func items(ctx context.Context, env *function.Env, a itemsArgs) (*value.Dict, error) {
	if len(a.Keys) > 0 {
		return item(ctx, env, itemArgs{Keys: a.Keys, environment: a.environment})
	}
	if a.Encryption == "gpg" {
		if _, _, err := render.Decrypt(ctx, env, a.Override); err != nil {
			return nil, fmt.Errorf("Failed to decrypt pillar override: %w", err)
		}
	} else if a.Encryption != "" {
		return nil, fmt.Errorf("pillar_enc '%s' is not supported; use gpg", a.Encryption)
	}
	return a.compile(ctx, env, a.Override)
}

func list(ctx context.Context, env *function.Env, a itemsArgs) ([]value.Value, error) {
	pillar, err := items(ctx, env, a)
	return pillar.Keys(), err
}

func obfuscate(ctx context.Context, env *function.Env, a itemsArgs) (value.Value, error) {
	pillar, err := items(ctx, env, a)
	return typeNames(pillar, 0), err
}

func typeNames(v value.Value, depth int) value.Value {
	if d, ok := v.(*value.Dict); ok && depth < value.MaxDepth {
		names := value.NewDict()
		for key, item := range d.All() {
			names.Set(key, typeNames(item, depth+1))
		}
		return names
	}
	if items, ok := value.Items(v); ok && depth < value.MaxDepth {
		names := value.NewList()
		for _, item := range items {
			names.Append(typeNames(item, depth+1))
		}
		return names
	}
	return "<" + value.TypeName(v) + ">"
}

func keys(ctx context.Context, env *function.Env, a struct {
	Key       string `arg:"key,required" doc:"The path of a dict."`
	Delimiter string `arg:"delimiter" default:":" doc:"What separates the parts of the path."`
}) ([]value.Value, error) {
	pillar, err := env.Pillar(ctx)
	found, ok := value.Traverse(pillar, a.Key, a.Delimiter)
	d, isDict := found.(*value.Dict)
	if err != nil || !ok {
		return nil, cmp.Or(err, missing(a.Key))
	} else if !isDict {
		return nil, fmt.Errorf("Pillar value in key %s is not a dict", a.Key)
	}
	return d.Keys(), nil
}

func raw(ctx context.Context, env *function.Env, a struct {
	Key string `arg:"key" doc:"A top-level key."`
}) (value.Value, error) {
	pillar, err := env.Pillar(ctx)
	if a.Key == "" {
		return pillar.Copy(), err
	} else if found, ok := pillar.Lookup(a.Key); ok {
		return found, nil
	}
	return value.NewDict(), err
}

func filterBy(ctx context.Context, env *function.Env, a struct {
	Table   *value.Dict `arg:"lookup_dict,required" doc:"Entries by pillar value or glob."`
	Key     string      `arg:"pillar,required" doc:"The path of the value to look up."`
	Merge   value.Value `arg:"merge" doc:"A dict to lay over the entry."`
	Default value.Value `arg:"default" default:"default" doc:"The key of the entry to use if none matches."`
	Base    value.Value `arg:"base" doc:"The key of an entry to lay the chosen one over."`
}) (value.Value, error) {
	pillar, err := env.Pillar(ctx)
	if err != nil {
		return nil, err
	}
	fact, ok := value.Traverse(pillar, a.Key, ":")
	if !ok {
		fact = value.NewList()
	}
	return grains.FilterBy(a.Table, fact, a.Merge, a.Default, a.Base)
}

func fileExists(ctx context.Context, env *function.Env, a struct {
	Path    string `arg:"path,required" doc:"A path inside a pillar root."`
	Saltenv string `arg:"saltenv" doc:"Look in this environment alone."`
}) (bool, error) {
	configured := env.Opts.Dict("pillar_roots")
	if configured.Len() == 0 {
		return false, errors.New("No pillar_roots found. Are you running this on the master?")
	}
	roots, err := files.NewRoots(configured, env.Opts)
	if err != nil {
		return false, err
	}
	for _, saltenv := range value.Texts(configured.Keys()) {
		if saltenv == "__env__" {
			saltenv = cmp.Or(a.Saltenv, env.Opts.Text("pillarenv"), env.SaltenvOr(""))
		}
		if a.Saltenv != "" && a.Saltenv != saltenv {
			continue
		}
		if _, err := roots.Stat(ctx, saltenv, a.Path); !errors.Is(err, files.ErrNotFound) {
			return err == nil, err
		}
	}
	return false, nil
}
