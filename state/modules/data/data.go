// Package data keeps a few values on the minion from one job to the next.
//
// Each change is atomic and durable, and changes made at once, even by two processes, all count.
package data

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/store"
	"salt/state/value"
	"salt/state/yaml"
)

// Store names a dict that is kept in the minion's cache, for its user alone.
type Store string

const own Store = "datastore"

func (s Store) path(env *function.Env) string {
	return filepath.Join(env.CacheDir, "data", string(s)+".yaml")
}

// Load returns the dict, which is empty if it was never saved.
func (s Store) Load(env *function.Env) (*value.Dict, error) {
	return yaml.ReadMapping("data", s.path(env))
}

// Change saves what change makes of the dict. No other change comes between.
func (s Store) Change(env *function.Env, change func(*value.Dict)) error {
	return s.write(env, func() (*value.Dict, error) {
		held, err := s.Load(env)
		if err == nil {
			change(held)
		}
		return held, err
	})
}

// Replace saves a dict in the place of the old one, even of one that cannot be read.
func (s Store) Replace(env *function.Env, held *value.Dict) error {
	return s.write(env, func() (*value.Dict, error) { return held.Copy(), nil })
}

func (s Store) write(env *function.Env, content func() (*value.Dict, error)) error {
	folder := filepath.Dir(s.path(env))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	defer linefile.Lock(folder)()
	held, err := content()
	if err != nil {
		return err
	}
	text, err := yaml.Dump(held, yaml.Style{})
	if err != nil {
		return err
	}
	return store.WriteFile(s.path(env), []byte(text), 0o600)
}

// Module returns the data functions.
func Module() function.Module {
	view := func(name, doc string, pick func(*value.Dict) value.Value) function.Function {
		return function.Query(name, doc, func(_ context.Context, env *function.Env, _ function.NoArgs) (value.Value, error) {
			held, err := own.Load(env)
			return pick(held), err
		})
	}
	whole := func(held *value.Dict) value.Value { return held }
	return function.Module{Name: "data", Functions: []function.Function{
		view("load", "Return all that is stored.", whole),
		view("items", "Another name for data.load.", whole),
		view("keys", "List the keys.", func(held *value.Dict) value.Value { return value.NewList(held.Keys()...) }),
		view("values", "List the values.", values),
		function.Query("get", "Return the value of a key, or a list of those of several.", get),
		function.Query("has_key", "Report whether a key is stored.", hasKey),
		function.Define("update", "Store a value under a key.", update),
		function.Define("cas", "Store a value if the key still has the old one, and report whether it had.", swap),
		function.Define("pop", "Remove a key, and return its value.", pop),
		function.Define("dump", "Replace all that is stored.", dump),
		function.Define("clear", "Remove all that is stored.", empty),
	}}
}

func values(held *value.Dict) value.Value {
	list := value.NewList()
	for _, v := range held.All() {
		list.Append(v)
	}
	return list
}

// key is a value that may be a dict's key.
type key struct{ value.Value }

func (k *key) Bind(v value.Value) error {
	if _, isTuple := v.(value.Tuple); isTuple || value.Hashable(v) != nil {
		return fmt.Errorf("must be text or a number, not a %s", value.TypeName(v))
	}
	k.Value = v
	return nil
}

type keyArgs struct {
	Key key `arg:"key,required" doc:"The key."`
}

type fallback struct {
	Default value.Value `arg:"default" doc:"What stands for a key that is not stored."`
}

func get(_ context.Context, env *function.Env, a struct {
	Key value.Value `arg:"key,required" doc:"A key, or a list of them."`
	fallback
}) (value.Value, error) {
	held, err := own.Load(env)
	if err != nil {
		return nil, err
	}
	keys, several := value.Items(a.Key)
	if !several {
		keys = []value.Value{a.Key}
	}
	found := value.NewList()
	for _, key := range keys {
		if v, stored := held.Lookup(key); stored {
			found.Append(v)
		} else if a.Default != nil || !several {
			found.Append(a.Default)
		}
	}
	if several {
		return found, nil
	}
	return found.Items[0], nil
}

func hasKey(_ context.Context, env *function.Env, a keyArgs) (bool, error) {
	held, err := own.Load(env)
	return held.Has(a.Key.Value), err
}

type updateArgs struct {
	keyArgs
	Value value.Value `arg:"value,required" doc:"The value."`
}

func update(_ context.Context, env *function.Env, a updateArgs) (bool, error) {
	return true, own.Change(env, func(held *value.Dict) { held.Set(a.Key.Value, a.Value) })
}

func swap(_ context.Context, env *function.Env, a struct {
	updateArgs
	Old value.Value `arg:"old_value,required" doc:"The value that the key must have."`
}) (swapped bool, err error) {
	err = own.Change(env, func(held *value.Dict) {
		current, stored := held.Lookup(a.Key.Value)
		swapped = stored && value.Equal(current, a.Old)
		if swapped {
			held.Set(a.Key.Value, a.Value)
		}
	})
	return swapped, err
}

func pop(_ context.Context, env *function.Env, a struct {
	keyArgs
	fallback
}) (value.Value, error) {
	popped := a.Default
	err := own.Change(env, func(held *value.Dict) {
		if v, stored := held.Delete(a.Key.Value); stored {
			popped = v
		}
	})
	return popped, err
}

func dump(_ context.Context, env *function.Env, a struct {
	Data value.Value `arg:"new_data,required" doc:"A dict."`
}) (bool, error) {
	if text, isText := a.Data.(string); isText {
		a.Data = yaml.Argument(text)
	}
	held, isDict := a.Data.(*value.Dict)
	if !isDict {
		return false, fmt.Errorf("'new_data' must be a dict, not a %s", value.TypeName(a.Data))
	}
	return true, own.Replace(env, held)
}

func empty(_ context.Context, env *function.Env, _ function.NoArgs) (bool, error) {
	return true, own.Replace(env, nil)
}
