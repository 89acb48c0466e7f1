// Package environ reads and sets the environment that a job's commands get.
// A change lasts for the job, or with update_minion until the daemon stops.
package environ

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/proc"
	"salt/state/value"
)

// Module returns the environ functions and state.
func Module() function.Module {
	return function.Module{
		Name: "environ",
		Functions: []function.Function{
			function.Query("get", "Return an environment variable.", get),
			function.Query("has_value", "Say whether a variable is set, or set to a value.", hasValue),
			function.Query("item", "Return the named variables as a dict.", item),
			function.Query("items", "Return the whole environment.", items),
			function.Define("setenv", "Set several variables.", setEnv),
			function.Define("setval", "Set one variable.", setValue),
		},
		States: []function.State{function.DefineState("setenv", "Set variables for the rest of the run.", setEnvState)},
	}
}

type keyArgs struct {
	Key string `arg:"key,required" doc:"The variable's name."`
}

type defaulted struct {
	Default value.Value `arg:"default" default:"" doc:"What to give for a variable that is not set."`
}

func (d defaulted) lookup(env *function.Env, name string) value.Value {
	if text, ok := env.Proc.Environ.Lookup(name); ok {
		return text
	}
	return d.Default
}

func get(_ context.Context, env *function.Env, a struct {
	keyArgs
	defaulted
}) (value.Value, error) {
	return a.lookup(env, a.Key), nil
}

func hasValue(_ context.Context, env *function.Env, a struct {
	keyArgs
	Value *string `arg:"value" doc:"The value that it must have."`
}) (bool, error) {
	text, ok := env.Proc.Environ.Lookup(a.Key)
	return ok && (a.Value == nil || text == *a.Value), nil
}

func item(_ context.Context, env *function.Env, a struct {
	Keys []string `arg:"keys,required" doc:"A name or a list of names."`
	defaulted
}) (*value.Dict, error) {
	found := value.NewDict()
	for _, name := range a.Keys {
		found.Set(name, a.lookup(env, name))
	}
	return found, nil
}

func items(_ context.Context, env *function.Env, _ function.NoArgs) (map[string]string, error) {
	return env.Proc.Environ.All(), nil
}

type unsetting struct {
	FalseUnsets bool `arg:"false_unsets" doc:"Let False remove a variable rather than empty it."`
}

type permanence struct {
	Permanent value.Value `arg:"permanent" doc:"On Windows, also set it in the registry: HKLM for the machine, or else for the minion's user."`
}

type options struct {
	unsetting
	ClearAll     bool `arg:"clear_all" doc:"Treat every other variable as if given False."`
	UpdateMinion bool `arg:"update_minion" doc:"Also set them for the minion's later jobs."`
	permanence
}

// resolve returns what each variable becomes: text, or None to be removed.
func (o options) resolve(env *function.Env, given *value.Dict) (*value.Dict, error) {
	var cleared value.Value = ""
	if o.FalseUnsets {
		cleared = nil
	}
	wanted := value.NewDict()
	if o.ClearAll {
		for _, name := range slices.Sorted(maps.Keys(env.Proc.Environ.All())) {
			wanted.Set(name, cleared)
		}
	}
	for key, v := range given.All() {
		name := value.Str(key)
		text, isText := v.(string)
		switch {
		case name == "" || strings.ContainsAny(name, "=\x00"):
			return nil, fmt.Errorf("%q is not a valid name for an environment variable", name)
		case v == false:
			wanted.Set(name, cleared)
		case isText && !strings.Contains(text, "\x00"):
			wanted.Set(name, text)
		default:
			return nil, fmt.Errorf("the value of %s must be text or False, not %.80s; put it in quotes", name, value.Repr(v))
		}
	}
	return wanted, nil
}

func (o options) apply(env *function.Env, wanted *value.Dict) error {
	if err := o.persist(wanted); err != nil {
		return err
	}
	layers := []*proc.Environ{env.Proc.Environ}
	if o.UpdateMinion && env.Host.Environ != nil {
		layers = append(layers, env.Host.Environ)
	}
	for _, layer := range layers {
		for name, v := range wanted.All() {
			if v == nil {
				layer.Unset(value.Str(name))
			} else {
				layer.Set(value.Str(name), value.Str(v))
			}
		}
	}
	return nil
}

type setEnvArgs struct {
	Environ *value.Dict `arg:"environ,required" doc:"Names, each with text or False."`
	options
}

func setEnv(_ context.Context, env *function.Env, a setEnvArgs) (*value.Dict, error) {
	wanted, err := a.resolve(env, a.Environ)
	if err == nil {
		err = a.apply(env, wanted)
	}
	return wanted, err
}

func setValue(ctx context.Context, env *function.Env, a struct {
	keyArgs
	Value value.Value `arg:"val,required" doc:"Text, or False."`
	unsetting
	permanence
}) (value.Value, error) {
	wanted, err := setEnv(ctx, env, setEnvArgs{value.NewDict(a.Key, a.Value), options{unsetting: a.unsetting, permanence: a.permanence}})
	return wanted.Get(a.Key), err
}

func setEnvState(_ context.Context, env *function.Env, a struct {
	Name  string      `arg:"name,required" doc:"The variable, unless value is a dict."`
	Value value.Value `arg:"value,required" doc:"Text, False, or a dict of names with these."`
	options
}) (function.Plan, error) {
	given, isDict := a.Value.(*value.Dict)
	if _, isText := a.Value.(string); isText || a.Value == false {
		given = value.NewDict(a.Name, a.Value)
	} else if !isDict {
		return function.Refused("Environ value must be string, dict or False"), nil
	}
	wanted, err := a.resolve(env, given)
	if err != nil {
		return function.Plan{}, err
	}
	changes := value.NewDict()
	for name, v := range wanted.All() {
		if (defaulted{}).lookup(env, value.Str(name)) != v || !a.lasts(value.Str(name), v) {
			changes.Set(name, v)
		}
	}
	switch {
	case changes.Len() == 0 && env.Test:
		return function.Unchanged("Environ values are already set with the correct values"), nil
	case changes.Len() == 0:
		return function.Unchanged("Environ values were already set with the correct values"), nil
	}
	return function.Pending("Environ values will be changed", changes, func(context.Context) (function.Outcome, error) {
		if err := a.apply(env, wanted); err != nil {
			return function.Outcome{}, err
		}
		return function.Done("Environ values were set", wanted), nil
	}), nil
}
