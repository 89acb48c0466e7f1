package grains

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

type named struct {
	Name string `arg:"name,required" doc:"The grain, such as roles or site:rack."`
	delimited
}

func (n named) path() string { return strings.ReplaceAll(n.Name, n.Delimiter, ":") }

type valued struct {
	named
	Value value.Value `arg:"value,required" doc:"The value."`
}

func exists(_ context.Context, env *function.Env, a named) (function.Plan, error) {
	if _, ok := Lookup(env, a.path(), ":"); !ok {
		return function.Refused("Grain does not exist"), nil
	}
	return function.Unchanged("Grain exists"), nil
}

// assigning returns what carries an assignment out; done words its success.
func assigning(env *function.Env, a assignment, done func(updates *value.Dict) function.Outcome) func(context.Context) (function.Outcome, error) {
	return func(ctx context.Context) (function.Outcome, error) {
		r, err := set(ctx, env, a)
		if err != nil || !r.Result {
			return function.Failed("%s", r.Comment), err
		}
		return done(r.Changes), nil
	}
}

func present(_ context.Context, env *function.Env, a struct {
	valued
	Force bool `arg:"force" doc:"Allow a dict or list to replace, or be replaced by, another value."`
}) (function.Plan, error) {
	path := a.path()
	old, found := Lookup(env, path, ":")
	if found && value.Equal(old, a.Value) {
		return function.Unchanged("Grain is already set"), nil
	}
	apply := assigning(env, assignment{keyArgs{path}, a.Value, a.Force, false, delimited{":"}}, func(updates *value.Dict) function.Outcome {
		return function.Done(fmt.Sprintf("Set grain %s to %s", path, value.Str(a.Value)), updates)
	})
	if !found {
		return function.Pending("Grain "+path+" is set to be added", value.NewDict("new", path), apply), nil
	}
	return function.Pending("Grain "+path+" is set to be changed", value.NewDict("changed", value.NewDict(path, a.Value)), apply), nil
}

func absent(_ context.Context, env *function.Env, a struct {
	named
	Destructive bool `arg:"destructive" doc:"Remove the grain rather than make it None."`
	Force       bool `arg:"force" doc:"Do so even to a dict or list."`
}) (function.Plan, error) {
	path := a.path()
	old, found := Lookup(env, path, ":")
	if !found {
		return function.Unchanged("Grain %s does not exist", path), nil
	}
	would, did, changes := "Grain %s is set to be deleted", "Grain %s was deleted", value.NewDict("deleted", path)
	if !a.Destructive {
		if old == nil {
			return function.Unchanged("Grain is already set"), nil
		}
		would, did = "Value for grain %s is set to be deleted (None)", "Value for grain %s was set to None"
		changes = value.NewDict("grain", path, "value", nil)
	}
	apply := assigning(env, assignment{keyArgs{path}, nil, a.Force, a.Destructive, delimited{":"}}, func(*value.Dict) function.Outcome {
		return function.Done(fmt.Sprintf(did, path), changes)
	})
	return function.Pending(fmt.Sprintf(would, path), changes, apply), nil
}

func lacking(have, wanted []value.Value) []value.Value {
	return slices.DeleteFunc(slices.Clone(wanted), func(v value.Value) bool { return value.Contains(have, v) })
}

// addMissing returns the new top-level grain.
func addMissing(ctx context.Context, env *function.Env, path string, wanted value.Value) (value.Value, error) {
	updates, err := editList(ctx, env, path, ":", true, func(l *value.List) string {
		l.Append(lacking(l.Items, itemsOf(wanted))...)
		return ""
	})
	if refusal, refused := updates.(string); refused {
		return nil, errors.New(refusal)
	}
	return updates, err
}

func appended(_ context.Context, env *function.Env, a struct {
	valued
	Convert bool `arg:"convert" doc:"Make a list of a grain that is not one."`
}) (function.Plan, error) {
	path, text := a.path(), value.Str(a.Value)
	old, found := Lookup(env, path, ":")
	list, isList := old.(*value.List)
	comment := fmt.Sprintf("Value %s in grain %s is set to be added", text, path)
	switch {
	case !found:
		return function.Refused("Grain %s does not exist", path), nil
	case isList && len(lacking(list.Items, itemsOf(a.Value))) == 0:
		return function.Unchanged("Value %s is already in the list for grain %s", text, path), nil
	case !isList && !a.Convert:
		return function.Refused("Grain %s is not a valid list", path), nil
	case !isList:
		comment = fmt.Sprintf("Grain %s is set to be converted to list and value %s will be added", path, text)
	}
	changes := value.NewDict("added", a.Value)
	return function.Pending(comment, changes, func(ctx context.Context) (function.Outcome, error) {
		if _, err := addMissing(ctx, env, path, a.Value); err != nil {
			return function.Outcome{}, err
		}
		return function.Done(fmt.Sprintf("Value %s was added to grain %s", text, path), changes), nil
	}), nil
}

func listPresent(_ context.Context, env *function.Env, a valued) (function.Plan, error) {
	path, text := a.path(), value.Str(a.Value)
	old := lookupOr(env, path, ":", "")
	comment := "Grain " + path + " is set to be added"
	switch list, isList := old.(*value.List); {
	case isList && len(lacking(list.Items, itemsOf(a.Value))) == 0:
		return function.Unchanged("Value %s is already in grain %s", text, path), nil
	case value.Truthy(old) && !isList:
		return function.Refused("Grain %s is not a valid list", path), nil
	case value.Truthy(old):
		comment = fmt.Sprintf("Value %s is set to be appended to grain %s", text, path)
	}
	return function.Pending(comment, value.NewDict("new", old), func(ctx context.Context) (function.Outcome, error) {
		updates, err := addMissing(ctx, env, path, a.Value)
		if err != nil {
			return function.Outcome{}, err
		}
		return function.Done(fmt.Sprintf("Append value %s to grain %s", text, path), value.NewDict("new", updates)), nil
	}), nil
}

func listAbsent(_ context.Context, env *function.Env, a valued) (function.Plan, error) {
	path := a.path()
	old, _ := Lookup(env, path, ":")
	list, isList := old.(*value.List)
	if !value.Truthy(old) {
		return function.Unchanged("Grain %s does not exist", path), nil
	} else if !isList {
		return function.Refused("Grain %s is not a valid list", path), nil
	}
	unwanted, deleted := itemsOf(a.Value), value.NewList()
	var would, did []string
	for _, v := range unwanted {
		text := "Value " + value.Str(v)
		if value.Contains(list.Items, v) {
			deleted.Append(v)
			would, did = append(would, text+" in grain "+path+" is set to be deleted"), append(did, text+" was deleted from grain "+path)
		} else {
			text += " is absent from grain " + path
			would, did = append(would, text), append(did, text)
		}
	}
	if len(deleted.Items) == 0 {
		return function.Unchanged("%s", strings.Join(did, "\n")), nil
	}
	changes := value.NewDict("deleted", deleted)
	return function.Pending(strings.Join(would, "\n"), changes, func(ctx context.Context) (function.Outcome, error) {
		if _, err := editList(ctx, env, path, ":", false, func(l *value.List) string {
			l.Items = lacking(unwanted, l.Items)
			return ""
		}); err != nil {
			return function.Outcome{}, err
		}
		return function.Done(strings.Join(did, "\n"), changes), nil
	}), nil
}
