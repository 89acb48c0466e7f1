package pillar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/files"
	"salt/state/jinja"
	"salt/state/render"
	"salt/state/render/filters"
	"salt/state/value"
	"salt/state/yaml"
)

// stack is PillarStack: config files that list YAML files, each a template that sees the data before it.
func stack(ctx context.Context, k *Compilation, config value.Value, sofar *value.Dict) (*value.Dict, error) {
	configs, err := stackConfigs(k, config, sofar)
	s := stacker{Compilation: k, data: value.NewDict(), pillar: sofar.Clone()}
	for i := 0; i < len(configs) && err == nil; i++ {
		err = s.process(configs[i])
	}
	return s.data, cmp.Or(err, ctx.Err())
}

// stackConfigs lists the config files: those given, or those that keys such as "grains:role" choose.
func stackConfigs(k *Compilation, config value.Value, sofar *value.Dict) ([]string, error) {
	args, choices := splitConfig(config)
	configs := value.Texts(args)
	saltenv := cmp.Or(k.Pillarenv, k.request.Saltenv, "base")
	for key := range choices.All() {
		kind, path, _ := strings.Cut(value.Str(key), ":")
		facts, known := value.NewDict("pillar", sofar, "grains", k.Env.Grains(), "opts", k.Env.Opts).Lookup(kind)
		if !known {
			return nil, fmt.Errorf("'%s' must start with pillar:, grains: or opts:", value.Str(key))
		}
		fact, _ := value.Traverse(facts, path, ":")
		if value.Hashable(fact) != nil {
			continue
		}
		chosen, found := choices.Dict(key).Lookup(fact)
		if !found && fact == saltenv {
			chosen = choices.Dict(key).Get("__env__")
		}
		for _, name := range value.Texts(value.Listify(chosen)) {
			configs = append(configs, strings.ReplaceAll(name, "__env__", saltenv))
		}
	}
	return configs, nil
}

type stacker struct {
	*Compilation
	data, pillar *value.Dict
}

func (s *stacker) process(config string) error {
	if _, err := os.Stat(config); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	folder := filepath.Dir(config)
	roots, err := files.NewRoots(value.NewDict("base", value.NewList(folder)), nil)
	if err != nil {
		return err
	}
	imports := files.NewClient(roots, s.host.CacheDir)
	renderFile := func(name, pipeline string) (value.Value, error) {
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		return s.Compilation.data(render.Request{
			Name: name, Text: text, Saltenv: "base", Pipeline: pipeline, Files: imports, AllowUndefined: true,
			Context: value.NewDict("stack", s.data, "pillar", s.pillar, "minion_id", s.Env.ID, "ymlpath", name,
				"__grains__", s.Env.Grains(), "__opts__", s.Env.Opts.Clone(), "__salt__", render.Functions(s.Env),
				"__stack__", value.NewDict("cfg_path", config, "traverse", jinja.NewFunction("traverse", filters.Library().Filters["traverse"]))),
		})
	}
	listing, err := renderFile(config, "jinja")
	if err != nil {
		return err
	}
	for _, name := range stackFiles(folder, listing, s.Env.ID) {
		rendered, err := renderFile(name, "jinja|yaml")
		if err != nil {
			return err
		}
		if layer, ok := rendered.(*value.Dict); ok {
			if s.data, err = stackDicts(s.data, layer); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

// stackFiles expands a rendered config: a YAML list of globs, or one on each line.
func stackFiles(folder string, listing value.Value, id string) []string {
	text, _ := listing.(string)
	patterns := strings.Split(text, "\n")
	if loaded, err := yaml.Load(text); err == nil {
		if items, ok := value.Items(loaded); ok {
			patterns = value.Texts(items)
		}
	}
	var names []string
	for _, pattern := range patterns {
		pattern = strings.TrimSpace(pattern)
		if globsByID(pattern, id) {
			pattern = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(pattern)
		}
		if pattern != "" {
			matches, _ := filepath.Glob(filepath.Join(folder, pattern)) // a malformed glob names nothing
			names = append(names, matches...)
		}
	}
	return names
}

const strategyKey = "__"

func stackStrategy(declared value.Value) (string, error) {
	if declared == nil {
		return "merge-last", nil
	}
	if name := value.Str(declared); slices.Contains([]string{"merge-last", "merge-first", "remove", "overwrite"}, name) {
		return name, nil
	}
	return "", fmt.Errorf("the strategy %s is unknown; use merge-last, merge-first, remove or overwrite", value.Repr(declared))
}

// takeStrategy removes and returns what a list's first item says under "__".
func takeStrategy(l *value.List) value.Value {
	if len(l.Items) > 0 {
		if first, _ := l.Items[0].(*value.Dict); first.Has(strategyKey) {
			l.Items = l.Items[1:]
			return first.Get(strategyKey)
		}
	}
	return nil
}

func withoutStrategies(v value.Value) value.Value {
	switch v := v.(type) {
	case *value.List:
		takeStrategy(v)
	case *value.Dict:
		v.Delete(strategyKey)
		for _, item := range v.All() {
			withoutStrategies(item)
		}
	}
	return v
}

func stackDicts(under, over *value.Dict) (*value.Dict, error) {
	declared, _ := over.Delete(strategyKey)
	strategy, err := stackStrategy(declared)
	if err != nil || strategy == "overwrite" {
		return withoutStrategies(over).(*value.Dict), err
	}
	for key, v := range over.All() {
		present, found := under.Lookup(key)
		if strategy == "remove" {
			under.Delete(key)
			continue
		} else if strategy == "merge-first" && found {
			present, v = withoutStrategies(v), present
		}
		if v, err = stackValues(present, v); err != nil {
			return nil, err
		}
		under.Set(key, v)
	}
	return under, nil
}

func stackValues(under, over value.Value) (value.Value, error) {
	switch over := over.(type) {
	case *value.Dict:
		if under, ok := under.(*value.Dict); ok {
			return stackDicts(under, over)
		}
	case *value.List:
		if under, ok := under.(*value.List); ok {
			return stackLists(under.Items, over)
		}
	}
	return withoutStrategies(over), nil
}

func stackLists(under []value.Value, over *value.List) (*value.List, error) {
	strategy, err := stackStrategy(takeStrategy(over))
	switch strategy {
	case "merge-last":
		return value.NewList(slices.Concat(under, over.Items)...), nil
	case "merge-first":
		return value.NewList(slices.Concat(over.Items, under)...), nil
	case "remove":
		return value.NewList(slices.DeleteFunc(slices.Clone(under), func(item value.Value) bool { return value.Contains(over.Items, item) })...), nil
	}
	return over, err
}
