// Package grains reads grains, and keeps those that are set in the grains file.
// An edit reads the file afresh under a lock, and never overwrites one that it cannot read.
package grains

import (
	"context"
	"errors"
	"strings"

	"salt/state/function"
	"salt/state/regex"
	"salt/state/value"
)

// Module returns the grains functions and states.
func Module() function.Module {
	return function.Module{
		Name: "grains",
		Functions: []function.Function{
			function.Query("get", "Return a grain, or a part of one.", get),
			function.Query("fetch", "The same as grains.get.", get),
			function.Query("item", "Return the named grains as a dict.", item),
			function.Query("items", "Return every grain.", items),
			function.Query("ls", "List the names of the grains.", list),
			function.Query("has_value", "Say whether a grain exists.", hasValue),
			function.Query("equals", "Say whether a grain, as text, is the given value.", equals),
			function.Query("filter_by", "Pick the entry of a dict whose key matches a grain.", filterBy),
			function.Define("set", "Set a grain or a nested key in the grains file.", set),
			function.Define("setval", "Set one top-level grain in the grains file.", setValue),
			function.Define("setvals", "Set several top-level grains in the grains file.", setValues),
			function.Define("append", "Add to a list grain in the grains file.", appendValue),
			function.Define("remove", "Take a value out of a list grain in the grains file.", removeValue),
			function.Define("delkey", "Remove a grain from the grains file.", deleteKey),
			function.Define("delval", "Set a grain to None in the grains file.", deleteValue),
		},
		States: []function.State{
			function.DefineState("present", "Make a grain have a value.", present),
			function.DefineState("absent", "Make a grain None, or remove it.", absent),
			function.DefineState("exists", "Fail unless a grain exists.", exists),
			function.DefineState("append", "Make an existing list grain hold a value.", appended),
			function.DefineState("list_present", "Make a list grain exist and hold values.", listPresent),
			function.DefineState("list_absent", "Make a list grain lack values.", listAbsent),
		},
	}
}

type delimited struct {
	Delimiter string `arg:"delimiter" default:":" doc:"What separates nested keys."`
}

// Lookup follows a path such as "site:rack" into the job's grains, gathering only the grain that it starts with.
func Lookup(env *function.Env, path, delimiter string) (value.Value, bool) {
	name, rest, nested := strings.Cut(path, delimiter)
	grain, ok := env.Grain(name)
	if !ok || !nested {
		return grain, ok
	}
	return value.Traverse(grain, rest, delimiter)
}

func lookupOr(env *function.Env, path, delimiter string, fallback value.Value) value.Value {
	if v, ok := Lookup(env, path, delimiter); ok {
		return v
	}
	return fallback
}

type keyArgs struct {
	Key string `arg:"key,required" doc:"The grain, such as os or site:rack."`
}

func get(_ context.Context, env *function.Env, a struct {
	keyArgs
	Default value.Value `arg:"default" default:"" doc:"What to return if it is missing."`
	delimited
	Ordered bool `arg:"ordered" default:"true" doc:"Accepted; dicts always keep their order."`
}) (value.Value, error) {
	return lookupOr(env, a.Key, a.Delimiter, a.Default), nil
}

type sanitizing struct {
	Sanitize bool `arg:"sanitize" doc:"Mask the grains that identify the machine."`
}

func (s sanitizing) apply(grains *value.Dict) *value.Dict {
	if !s.Sanitize {
		return grains
	}
	serial := grains.Text("serialnumber")
	kept := len(serial) * 3 / 4
	for name, mask := range map[string]string{
		"serialnumber": serial[:kept] + strings.Repeat("X", len(serial)-kept), "domain": "DOMAINNAME",
		"fqdn": "MINION.DOMAINNAME", "id": "MINION.DOMAINNAME", "host": "MINION", "localhost": "MINION", "nodename": "MINION",
	} {
		if grains.Has(name) {
			grains.Set(name, mask)
		}
	}
	return grains
}

func item(_ context.Context, env *function.Env, a struct {
	Keys    []string    `arg:"*" doc:"The grains."`
	Default value.Value `arg:"default" default:"" doc:"What to give for a missing one."`
	delimited
	sanitizing
}) (*value.Dict, error) {
	found := value.NewDict()
	for _, key := range a.Keys {
		found.Set(key, lookupOr(env, key, a.Delimiter, a.Default))
	}
	return a.apply(found), nil
}

func items(_ context.Context, env *function.Env, a sanitizing) (*value.Dict, error) {
	return a.apply(env.Grains().Copy()), nil
}

func list(_ context.Context, env *function.Env, _ function.NoArgs) (*value.List, error) {
	return value.NewList(env.Grains().SortedKeys()...), nil
}

func hasValue(_ context.Context, env *function.Env, a keyArgs) (bool, error) {
	_, ok := Lookup(env, a.Key, ":")
	return ok, nil
}

func equals(_ context.Context, env *function.Env, a struct {
	keyArgs
	Value value.Value `arg:"value,required" doc:"The value to compare with."`
}) (bool, error) {
	return value.Str(a.Value) == value.Str(lookupOr(env, a.Key, ":", "")), nil
}

func filterBy(_ context.Context, env *function.Env, a struct {
	Table   *value.Dict `arg:"lookup_dict,required" doc:"Entries by grain value or glob."`
	Grain   string      `arg:"grain" default:"os_family" doc:"The grain to look up."`
	Merge   value.Value `arg:"merge" doc:"A dict to lay over the entry."`
	Default value.Value `arg:"default" default:"default" doc:"The key of the entry to use if none matches."`
	Base    value.Value `arg:"base" doc:"The key of an entry to lay the chosen one over."`
}) (value.Value, error) {
	return FilterBy(a.Table, lookupOr(env, a.Grain, ":", value.NewList()), a.Merge, a.Default, a.Base)
}

// FilterBy picks the entry of table whose key is a glob for fact, or for an item of it. As in Salt, it merges into the entry itself.
func FilterBy(table *value.Dict, fact, merge, defaultKey, baseKey value.Value) (value.Value, error) {
	chosen := firstEntry(table, fact)
	if chosen == nil {
		chosen = table.Get(defaultKey)
	}
	if base, ok := table.Lookup(baseKey); ok && value.Truthy(baseKey) {
		baseDict, layered := base.(*value.Dict)
		switch over, isDict := chosen.(*value.Dict); {
		case chosen == nil:
			chosen = base
		case layered && !isDict:
			return nil, errors.New("filter_by default and look-up values must both be dictionaries.")
		case layered:
			chosen = value.Merge(baseDict.Clone(), over, false)
		}
	}
	return Overlay(chosen, merge, false)
}

// Overlay applies filter_by's merge argument to the chosen entry.
func Overlay(chosen, merge value.Value, lists bool) (value.Value, error) {
	if !value.Truthy(merge) {
		return chosen, nil
	}
	over, ok := merge.(*value.Dict)
	if !ok {
		return nil, errors.New("filter_by merge argument must be a dictionary.")
	}
	if chosen == nil {
		return over, nil
	}
	under, ok := chosen.(*value.Dict)
	if !ok {
		return nil, errors.New("filter_by cannot merge into a " + value.TypeName(chosen))
	}
	return value.Merge(under, over.Clone(), lists), nil
}

func firstEntry(table *value.Dict, fact value.Value) value.Value {
	facts := []value.Value{fact}
	if l, ok := fact.(*value.List); ok {
		facts = l.Items
	}
	for _, text := range value.Texts(facts) {
		for key, entry := range table.All() {
			if regex.Glob(value.Str(key), text) {
				if entry != nil {
					return entry
				}
				break
			}
		}
	}
	return nil
}
