package winreg

import (
	"cmp"
	"context"

	"golang.org/x/sys/windows/registry"

	"salt/state/function"
	"salt/state/value"
)

// Module returns the reg functions and states.
func Module() function.Module {
	return function.Module{Name: "reg", Functions: []function.Function{
		function.Query("read_value", "Return a value with its type.", readValue),
		function.Query("list_values", "Return the values of a key.", listValues),
		function.Query("list_keys", "List the keys in a key.",
			func(_ context.Context, _ *function.Env, a keyArgs) ([]string, error) {
				return a.key().list(registry.Key.ReadSubKeyNames)
			}),
		function.Query("key_exists", "Say whether a key exists.",
			func(_ context.Context, _ *function.Env, a keyArgs) (bool, error) {
				return a.key().exists()
			}),
		function.Query("value_exists", "Say whether a value exists.",
			func(_ context.Context, _ *function.Env, a valueArgs) (bool, error) {
				_, exists, err := a.key().read(a.Name)
				return exists, err
			}),
		function.Define("set_value", "Set a value, making its key.", writeValue),
		function.Define("delete_value", "Remove a value.",
			func(_ context.Context, _ *function.Env, a valueArgs) (value.Value, error) {
				if removed, err := a.key().erase(a.Name); !removed {
					return nil, err
				}
				return true, nil
			}),
		function.Define("delete_key_recursive", "Remove a key and all that it holds.", deleteTree),
		function.Define("broadcast_change", "Tell running programs that the environment has changed.", rehash),
	}, States: []function.State{
		function.DefineState("present", "Give a key a value.", present),
		function.DefineState("absent", "Remove a value.", absent),
		function.DefineState("key_absent", "Remove a key and all that it holds.", keyAbsent),
	}}
}

type place struct {
	Hive string `arg:"hive,required" doc:"HKLM, HKCU, HKU, HKCR or HKCC, or the long name."`
	Path string `arg:"key" doc:"The key below it."`
}

type viewArg struct {
	Narrow bool `arg:"use_32bit_registry" doc:"Use the registry as 32-bit programs see it."`
}

type entryArg struct {
	Name string `arg:"vname" doc:"The value's name; without one, the key's default value."`
}

func (e entryArg) shown() string { return cmp.Or(e.Name, "(Default)") }

type dataArgs struct {
	Data value.Value `arg:"vdata" doc:"The data."`
	Kind string      `arg:"vtype" default:"REG_SZ" doc:"REG_SZ, REG_EXPAND_SZ, REG_MULTI_SZ, REG_DWORD, REG_QWORD or REG_BINARY."`
}

type keyArgs struct {
	place
	viewArg
}

func (a keyArgs) key() key { return key{a.Hive, a.Path, a.Narrow} }

type valueArgs struct {
	place
	entryArg
	viewArg
}

func (a valueArgs) key() key { return key{a.Hive, a.Path, a.Narrow} }

func readValue(_ context.Context, _ *function.Env, a valueArgs) (*value.Dict, error) {
	answer := value.NewDict("hive", a.Hive, "key", a.Path, "vname", a.shown(), "vdata", nil, "vtype", nil, "success", true)
	d, exists, err := a.key().read(a.Name)
	switch keyExists, _ := a.key().exists(); {
	case exists:
		answer.Update(value.NewDict("vdata", d.Value(), "vtype", d.kindName()))
	case !keyExists:
		answer.Update(value.NewDict("success", false, "comment", "Cannot find key: "+a.key().String()))
	case a.Name == "":
		answer.Update(value.NewDict("vdata", "(value not set)", "vtype", "REG_SZ"))
	default:
		answer.Update(value.NewDict("success", false, "comment", "Cannot find "+a.Name+" in "+a.key().String()))
	}
	return answer, err
}

func listValues(ctx context.Context, env *function.Env, a keyArgs) (*value.List, error) {
	names, err := a.key().list(registry.Key.ReadValueNames)
	all := value.NewList()
	for _, name := range names {
		one, failed := readValue(ctx, env, valueArgs{a.place, entryArg{name}, a.viewArg})
		all.Append(one)
		err = cmp.Or(err, failed)
	}
	return all, err
}

func writeValue(_ context.Context, _ *function.Env, a struct {
	place
	entryArg
	dataArgs
	viewArg
	Volatile bool `arg:"volatile,unsupported"`
}) (bool, error) {
	d, err := encode(a.Kind, a.Data)
	if err != nil {
		return false, err
	}
	return true, key{a.Hive, a.Path, a.Narrow}.write(a.Name, d)
}

func deleteTree(_ context.Context, _ *function.Env, a keyArgs) (value.Value, error) {
	if exists, err := a.key().exists(); !exists {
		return false, err
	}
	removed, err := a.key().eraseTree()
	return value.NewDict("Deleted", value.Strings(removed), "Failed", value.NewList()), err
}

func rehash(context.Context, *function.Env, function.NoArgs) (bool, error) { return broadcast(), nil }

type fullKey struct {
	Key string `arg:"name,required" doc:"The key, starting with its hive."`
}

func changed(what string, change *value.Dict) *value.Dict {
	return value.NewDict("reg", value.NewDict(what, change))
}

func present(_ context.Context, _ *function.Env, a struct {
	fullKey
	entryArg
	dataArgs
	viewArg
	Owner   value.Value `arg:"win_owner,unsupported"`
	Grant   value.Value `arg:"win_perms,unsupported"`
	Deny    value.Value `arg:"win_deny_perms,unsupported"`
	Reset   bool        `arg:"win_perms_reset,unsupported"`
	Inherit bool        `arg:"win_inheritance" default:"true" doc:"False is not supported."`
}) (function.Plan, error) {
	if !a.Inherit {
		return function.Refused("'win_inheritance: False' is not supported for the registry"), nil
	}
	k := parseKey(a.Key, a.Narrow)
	wanted, invalid := encode(a.Kind, a.Data)
	current, exists, err := k.read(a.Name)
	if err = cmp.Or(invalid, err); err != nil || exists && current.equal(wanted) {
		return function.Unchanged("%s in %s is already present", a.shown(), a.Key), err
	}
	change := value.NewDict("Key", k.String(), "Entry", a.shown(), "Value", wanted.Value(), "Owner", nil,
		"Perms", value.NewDict("Grant", nil, "Deny", nil), "Inheritance", true)
	return function.Pending("", changed("Will add", change), func(context.Context) (function.Outcome, error) {
		if err := k.write(a.Name, wanted); err != nil {
			return function.Outcome{}, err
		}
		return function.Done("Added "+a.shown()+" to "+k.String(), changed("Added", change)), nil
	}), nil
}

func absent(_ context.Context, _ *function.Env, a struct {
	fullKey
	entryArg
	viewArg
}) (function.Plan, error) {
	k := parseKey(a.Key, a.Narrow)
	if _, exists, err := k.read(a.Name); !exists {
		return function.Unchanged("%s is already absent", a.Key), err
	}
	change := value.NewDict("Key", k.String(), "Entry", a.shown())
	return function.Pending("", changed("Will remove", change), func(context.Context) (function.Outcome, error) {
		if _, err := k.erase(a.Name); err != nil {
			return function.Outcome{}, err
		}
		return function.Done("Removed "+k.path+" from "+k.hive, changed("Removed", change)), nil
	}), nil
}

func keyAbsent(_ context.Context, _ *function.Env, a struct {
	fullKey
	viewArg
}) (function.Plan, error) {
	k := parseKey(a.Key, a.Narrow)
	if exists, err := k.exists(); !exists {
		return function.Unchanged("%s is already absent", a.Key), err
	}
	changes := changed("Removed", value.NewDict("Key", k.String()))
	return function.Pending("", changes, func(context.Context) (function.Outcome, error) {
		if _, err := k.eraseTree(); err != nil {
			return function.Outcome{}, err
		}
		return function.Done("", changes), nil
	}), nil
}
