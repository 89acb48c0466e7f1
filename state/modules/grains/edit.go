package grains

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/grains"
	"salt/state/linefile"
	"salt/state/store"
	"salt/state/value"
	"salt/state/yaml"
)

// editor works out new top-level grains from the current ones, which it may change. It returns nil to leave the file alone.
type editor func(current *value.Dict) *value.Dict

type saving struct {
	Destructive   bool `arg:"destructive" doc:"Remove a grain whose value is None."`
	RefreshPillar bool `arg:"refresh_pillar" default:"true" doc:"Have the master compile the pillar again."`
}

// save runs edit, whose view holds the top-level grain called name, and stores what it returns.
func (s saving) save(ctx context.Context, env *function.Env, name string, edit editor) (*value.Dict, error) {
	updates, err := s.rewrite(env, name, edit)
	if err != nil || updates == nil {
		return nil, err
	}
	if err := env.RefreshGrains(ctx); err != nil {
		return nil, err
	}
	if s.RefreshPillar && env.Opts.Text("file_client") != "local" && !value.Truthy(env.Opts.Get("local")) {
		if err := env.PillarSource.Refresh(ctx); err != nil {
			env.Log.Warn("the grains were saved, but the pillar was not refreshed", "error", err)
		}
	}
	return updates, nil
}

func (s saving) rewrite(env *function.Env, name string, edit editor) (*value.Dict, error) {
	defer linefile.Lock(env.ConfDir)()
	// A proxy minion's own config folder does not exist until it has something to save.
	if err := os.MkdirAll(env.ConfDir, 0o755); err != nil {
		return nil, err
	}
	path := grains.FilePath(env.ConfDir)
	stored, err := grains.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("Unable to read existing grains file: %w", err)
	}
	updates := edit(view(env, stored, name))
	if updates == nil {
		return nil, nil
	}
	for key, v := range updates.All() {
		if stored.Set(key, v); v == nil && s.Destructive {
			stored.Delete(key)
		}
		if env.Opts.Dict("grains").Has(key) {
			env.Log.Warn("the config's grains override this one of the grains file", "grain", key)
		}
	}
	text, err := yaml.Dump(stored, yaml.Style{SortKeys: true})
	if err != nil {
		return nil, err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return updates, store.WriteFile(path, []byte(text), 0o644)
}

// view prefers the file, which another job may have changed since this one began.
func view(env *function.Env, stored *value.Dict, name string) *value.Dict {
	grain, ok := stored.Lookup(name)
	if !ok {
		grain, ok = env.Grain(name)
	}
	if !ok {
		return value.NewDict()
	}
	return value.NewDict(name, value.Clone(grain))
}

func setValues(ctx context.Context, env *function.Env, a struct {
	Grains *value.Dict `arg:"grains,required" doc:"The grains and their values."`
	saving
}) (*value.Dict, error) {
	return a.save(ctx, env, "", func(*value.Dict) *value.Dict { return a.Grains })
}

type pair struct {
	keyArgs
	Value value.Value `arg:"val,required" doc:"The value."`
}

func setValue(ctx context.Context, env *function.Env, a struct {
	pair
	saving
}) (*value.Dict, error) {
	return a.save(ctx, env, "", func(*value.Dict) *value.Dict { return value.NewDict(a.Key, a.Value) })
}

// assignment puts a value at a path.
type assignment struct {
	keyArgs
	Value       value.Value `arg:"val" default:"" doc:"The value."`
	Force       bool        `arg:"force" doc:"Allow a dict or list to replace, or be replaced by, another value."`
	Destructive bool        `arg:"destructive" doc:"Remove the key if the value is None."`
	delimited
}

type report struct {
	Comment string      `salt:"comment"`
	Changes *value.Dict `salt:"changes"`
	Result  bool        `salt:"result"`
}

func isCollection(v value.Value) bool {
	switch v.(type) {
	case *value.Dict, *value.List:
		return true
	}
	return false
}

func (a assignment) top() string {
	name, _, _ := strings.Cut(a.Key, a.Delimiter)
	return name
}

// decide returns the top-level grain as it would be, or else why it stays.
func (a assignment) decide(current *value.Dict) (*value.Dict, report) {
	const mend = " Use 'force=True' to overwrite."
	old, found := value.Traverse(current, a.Key, a.Delimiter)
	switch {
	case found && value.Equal(old, a.Value) && (a.Value != nil || !a.Destructive):
		return nil, report{Comment: "Grain is already set", Result: true}
	case !a.Force && isCollection(old):
		return nil, report{Comment: "The key '" + a.Key + "' exists but is a dict or a list." + mend}
	case !a.Force && old != nil && isCollection(a.Value):
		return nil, report{Comment: "The key '" + a.Key + "' exists and the given value is a dict or a list." + mend}
	}
	updates, err := a.nest(current)
	if err != nil {
		return nil, report{Comment: err.Error() + "." + mend}
	}
	return updates, report{Result: true}
}

// nest wraps the value in each of its parents in turn, from the inside out.
func (a assignment) nest(current *value.Dict) (*value.Dict, error) {
	parts, v := strings.Split(a.Key, a.Delimiter), a.Value
	for depth := len(parts) - 1; depth > 0; depth-- {
		path, key := strings.Join(parts[:depth], a.Delimiter), parts[depth]
		parent, found := value.Traverse(current, path, a.Delimiter)
		if !found {
			parent = value.NewDict()
		}
		switch p := parent.(type) {
		case *value.Dict:
			if p.Set(key, v); v == nil && a.Destructive {
				p.Delete(key)
			}
		case *value.List:
			setInList(p, key, v)
		default:
			if parent != key && !a.Force {
				return nil, fmt.Errorf("The key '%s' value is '%s', which is different from the provided key '%s'", path, value.Str(parent), key)
			}
			parent = value.NewDict(key, v)
		}
		v = parent
	}
	return value.NewDict(parts[0], v), nil
}

func setInList(l *value.List, key string, v value.Value) {
	placed := false
	for i, item := range l.Items {
		if d, ok := item.(*value.Dict); ok && d.Has(key) {
			d.Set(key, v)
			placed = true
		} else if value.Equal(item, key) {
			l.Items[i], placed = value.NewDict(key, v), true
		}
	}
	if !placed {
		l.Append(value.NewDict(key, v))
	}
}

func set(ctx context.Context, env *function.Env, a assignment) (r report, err error) {
	updates, err := saving{a.Destructive, true}.save(ctx, env, a.top(), func(current *value.Dict) (updates *value.Dict) {
		updates, r = a.decide(current)
		return updates
	})
	r.Changes = updates.Copy()
	return r, err
}

func deleteValue(ctx context.Context, env *function.Env, a struct {
	keyArgs
	Destructive bool `arg:"destructive" doc:"Remove the key too."`
	Force       bool `arg:"force" doc:"Do so even to a dict or list."`
}) (report, error) {
	return set(ctx, env, assignment{a.keyArgs, nil, a.Force, a.Destructive, delimited{":"}})
}

func deleteKey(ctx context.Context, env *function.Env, a struct {
	keyArgs
	Force bool `arg:"force" doc:"Do so even to a dict or list."`
}) (report, error) {
	return set(ctx, env, assignment{a.keyArgs, nil, a.Force, true, delimited{":"}})
}

// editList changes the list at key. It returns the new top-level grain, or the text with which change declined.
func editList(ctx context.Context, env *function.Env, key, delimiter string, convert bool, change func(*value.List) string) (value.Value, error) {
	a := assignment{keyArgs: keyArgs{key}, delimited: delimited{delimiter}}
	var refusal string
	updates, err := saving{RefreshPillar: true}.save(ctx, env, a.top(), func(current *value.Dict) *value.Dict {
		old, found := value.Traverse(current, key, delimiter)
		list, ok := old.(*value.List)
		if !ok && found && !convert {
			refusal = "The key " + key + " is not a valid list"
			return nil
		} else if !ok {
			list = value.NewList(value.Listify(old)...)
		}
		if refusal = change(list); refusal != "" {
			return nil
		}
		a.Value = list
		updates, err := a.nest(current)
		if err != nil {
			refusal = err.Error()
		}
		return updates
	})
	if refusal != "" {
		return refusal, err
	}
	return updates, err
}

func itemsOf(v value.Value) []value.Value {
	if l, ok := v.(*value.List); ok {
		return l.Items
	}
	return []value.Value{v}
}

type appendArgs struct {
	pair
	Convert bool `arg:"convert" doc:"Make a list of a grain that is not one."`
	delimited
}

func appendValue(ctx context.Context, env *function.Env, a appendArgs) (value.Value, error) {
	return editList(ctx, env, a.Key, a.Delimiter, a.Convert, func(l *value.List) string {
		if value.Contains(l.Items, a.Value) {
			return fmt.Sprintf("The val %s was already in the list %s", value.Str(a.Value), a.Key)
		}
		l.Append(itemsOf(a.Value)...)
		return ""
	})
}

func removeValue(ctx context.Context, env *function.Env, a struct {
	pair
	delimited
}) (value.Value, error) {
	return editList(ctx, env, a.Key, a.Delimiter, false, func(l *value.List) string {
		at := slices.IndexFunc(l.Items, func(item value.Value) bool { return value.Equal(item, a.Value) })
		if at < 0 {
			return fmt.Sprintf("The val %s was not in the list %s", value.Str(a.Value), a.Key)
		}
		l.Items = slices.Delete(l.Items, at, at+1)
		return ""
	})
}
