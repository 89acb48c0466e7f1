// Package config looks a setting up in the config, the grains, the pillar and
// the master's settings in the pillar, in that order. It reads a later source
// only if the earlier ones lack the key, and never hands out the shared config itself.
package config

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/localfs"
	"salt/state/platform"
	"salt/state/regex"
	"salt/state/value"
)

// Module returns the config functions.
func Module() function.Module {
	return function.Module{Name: "config", Functions: []function.Function{
		function.Query("manage_mode", "Return a file's mode as four octal digits.", manageMode),
		function.Query("backup_mode", "Return the given way to back files up, or else the config's backup_mode.", backupMode),
		function.Query("get", "Look a nested key up in the config, the grains and the pillar.", get),
		function.Query("option", "Look a top-level key up in the config, the grains and the pillar.", option),
		function.Query("merge", "Join a key's lists or dicts from the config and the pillar.", merge),
		function.Query("items", "Return the whole config.", items),
	}}
}

type omissions struct{ opts, grains, pillar, master bool }

// candidates calls visit with each source's value of a top-level key until it returns false.
func candidates(ctx context.Context, env *function.Env, key string, omit omissions, visit func(value.Value) bool) error {
	if v, ok := env.Opts.Lookup(key); !omit.opts && key != "grains" && key != "pillar" && ok && !visit(value.Clone(v)) {
		return nil
	}
	// Salt keeps all of the grains, and the pillar, in its config.
	if key == "grains" && !omit.opts && !visit(env.Grains()) {
		return nil
	}
	if !omit.grains {
		if v, ok := env.Grain(key); ok && !visit(v) {
			return nil
		}
	}
	pillar, err := env.Pillar(ctx)
	if err != nil || key == "pillar" && !omit.opts && !visit(pillar) {
		return err
	}
	if v, ok := value.Child(pillar, key); ok && !omit.pillar && !visit(v) {
		return nil
	}
	if v, ok := pillar.Dict("master").Lookup(key); ok && !omit.master && !visit(v) {
		return nil
	}
	if v, ok := defaults().Lookup(key); ok {
		visit(v)
	}
	return nil
}

func defaults() *value.Dict {
	return value.NewDict("hosts.file", platform.HostsFile(), "aliases.file", "/etc/aliases", "test.foo", "unconfigured")
}

// Option returns a top-level setting, or None.
func Option(ctx context.Context, env *function.Env, key string) (found value.Value, err error) {
	err = candidates(ctx, env, key, omissions{}, func(v value.Value) bool { found = v; return false })
	if err != nil {
		return nil, err
	}
	return lookUp(ctx, env, key, found)
}

func get(ctx context.Context, env *function.Env, a struct {
	Key        string      `arg:"key,required" doc:"The key, such as app:port."`
	Default    value.Value `arg:"default" default:"" doc:"What to return if it is missing."`
	Delimiter  string      `arg:"delimiter" default:":" doc:"What separates nested keys."`
	Merge      string      `arg:"merge" doc:"Merge every source, by recurse or overwrite, rather than take the first."`
	OmitOpts   bool        `arg:"omit_opts" doc:"Pass over the config."`
	OmitPillar bool        `arg:"omit_pillar" doc:"Pass over the pillar."`
	OmitMaster bool        `arg:"omit_master" doc:"Pass over the master's settings in the pillar."`
	OmitGrains bool        `arg:"omit_grains" doc:"Pass over the grains."`
}) (value.Value, error) {
	top, rest, nested := strings.Cut(a.Key, a.Delimiter)
	result := a.Default
	take := func(v value.Value) (more bool) {
		found := true
		if nested {
			v, found = value.Traverse(v, rest, a.Delimiter)
		}
		if found {
			result = v
		}
		return !found
	}
	var layers []value.Value
	visit := take
	if a.Merge != "" {
		visit = func(v value.Value) bool { layers = append(layers, v); return a.Merge != "overwrite" }
	}
	if err := candidates(ctx, env, top, omissions{a.OmitOpts, a.OmitGrains, a.OmitPillar, a.OmitMaster}, visit); err != nil {
		return nil, err
	}
	if len(layers) > 0 {
		merged := value.NewDict()
		for _, layer := range slices.Backward(layers) {
			value.Merge(merged, value.NewDict(top, value.Clone(layer)), value.Truthy(env.Opts.Get("pillar_merge_lists")))
		}
		take(merged.Get(top))
	}
	return lookUp(ctx, env, top, result)
}

func option(ctx context.Context, env *function.Env, a struct {
	Key        string      `arg:"value,required" doc:"The key."`
	Default    value.Value `arg:"default" doc:"What to return if it is missing."`
	OmitOpts   bool        `arg:"omit_opts" doc:"Pass over the config."`
	OmitGrains bool        `arg:"omit_grains" doc:"Pass over the grains."`
	OmitPillar bool        `arg:"omit_pillar" doc:"Pass over the pillar."`
	OmitMaster bool        `arg:"omit_master" doc:"Pass over the master's settings in the pillar."`
	OmitAll    bool        `arg:"omit_all" doc:"Look only at the built-in defaults."`
	Wildcard   bool        `arg:"wildcard" doc:"Read the key as a glob, and return a dict."`
}) (value.Value, error) {
	omit := omissions{a.OmitOpts || a.OmitAll, a.OmitGrains || a.OmitAll, a.OmitPillar || a.OmitAll, a.OmitMaster || a.OmitAll}
	keys := []string{a.Key}
	if a.Wildcard {
		pillar, err := env.Pillar(ctx)
		if err != nil {
			return nil, err
		}
		keys = value.Texts(slices.Concat(pillar.Dict("master").Keys(), pillar.Keys(), env.Grains().Keys(), env.Opts.Keys(), defaults().Keys()))
		keys = slices.DeleteFunc(keys, func(key string) bool { return !regex.Glob(a.Key, key) })
	}
	found := value.NewDict()
	for _, key := range keys {
		if err := candidates(ctx, env, key, omit, func(v value.Value) bool { found.Set(key, v); return false }); err != nil {
			return nil, err
		}
	}
	switch {
	case found.Len() == 0 && a.Default != nil:
		return a.Default, nil
	case a.Wildcard:
		return found, nil
	case found.Len() == 0:
		return "", nil
	}
	return lookUp(ctx, env, a.Key, found.Get(a.Key))
}

func merge(ctx context.Context, env *function.Env, a struct {
	Key        string      `arg:"value,required" doc:"The key."`
	Default    value.Value `arg:"default" default:"" doc:"What to return if it is missing."`
	OmitOpts   bool        `arg:"omit_opts" doc:"Pass over the config."`
	OmitMaster bool        `arg:"omit_master" doc:"Pass over the master's settings in the pillar."`
	OmitPillar bool        `arg:"omit_pillar" doc:"Pass over the pillar."`
}) (joined value.Value, err error) {
	err = candidates(ctx, env, a.Key, omissions{a.OmitOpts, true, a.OmitPillar, a.OmitMaster}, func(v value.Value) bool {
		switch earlier := joined.(type) {
		case nil:
			joined = v
		case *value.Dict:
			if later, ok := v.(*value.Dict); ok {
				both := later.Copy()
				both.Update(earlier)
				joined = both
			}
		case *value.List:
			if later, ok := value.Items(v); ok {
				joined = value.NewList(slices.Concat(earlier.Items, later)...)
			}
		}
		return true
	})
	if joined == nil {
		joined = a.Default
	}
	return joined, err
}

func items(_ context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	return env.Opts.Clone(), nil
}

func manageMode(_ context.Context, _ *function.Env, a struct {
	Mode localfs.Mode `arg:"mode,required" doc:"The mode."`
}) (localfs.Mode, error) {
	return a.Mode, nil
}

func backupMode(_ context.Context, env *function.Env, a struct {
	Backup string `arg:"backup" doc:"The way, if one is given."`
}) (string, error) {
	return cmp.Or(a.Backup, env.Opts.Text("backup_mode")), nil
}
