// Package match tries targets against this minion. As in Salt, a faulty target is logged and matches nothing.
package match

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/match"
	"salt/state/modules/grains"
	"salt/state/value"
)

// Module returns the match functions.
func Module() function.Module {
	functions := []function.Function{
		function.Query("filter_by", "Return the entry of a dict whose key is the first target that matches.", filterBy),
		function.Query("search_by", "List the keys of a dict whose lists hold a target that matches.", searchBy),
		function.Query("ifelse", "Return the value after the first target that matches, or else the last argument.", ifElse),
		function.Query("ipcidr", "Say whether the minion has an address, or one in a network.",
			func(ctx context.Context, env *function.Env, a targetArgs) (bool, error) {
				return matcher{Kind: "ipcidr"}.matches(ctx, env, a.Target)
			}),
	}
	for _, kind := range []string{"glob", "pcre", "list", "compound"} {
		functions = append(functions, function.Query(kind, "Say whether a "+kind+" target matches.",
			func(ctx context.Context, env *function.Env, a struct {
				targetArgs
				identity
			}) (bool, error) {
				return matcher{Kind: kind, identity: a.identity}.matches(ctx, env, a.Target)
			}))
	}
	for _, kind := range []string{"grain", "grain_pcre", "pillar", "pillar_pcre"} {
		functions = append(functions, function.Query(kind, "Say whether a "+kind+" target matches.",
			func(ctx context.Context, env *function.Env, a struct {
				targetArgs
				Delimiter string `arg:"delimiter" default:":" doc:"What separates nested keys."`
			}) (bool, error) {
				return matcher{Kind: kind, delimiter: a.Delimiter}.matches(ctx, env, a.Target)
			}))
	}
	return function.Module{Name: "match", Functions: functions}
}

type targetArgs struct {
	Target value.Value `arg:"tgt,required" doc:"The target."`
}

type identity struct {
	MinionID string `arg:"minion_id" doc:"An id to use in place of this minion's."`
}

type matcher struct {
	Kind string `arg:"tgt_type" default:"compound" doc:"The kind of the targets."`
	identity
	delimiter string
}

func (m matcher) matches(ctx context.Context, env *function.Env, target value.Value) (bool, error) {
	kind := strings.TrimSuffix(m.Kind, "_")
	if !slices.Contains(match.Kinds(), kind) {
		return false, fmt.Errorf("tgt_type must be one of %s, not '%s'", strings.Join(match.Kinds(), ", "), m.Kind)
	}
	compiled, fault := match.Compile(kind, target, match.Options{Delimiter: m.delimiter, Nodegroups: env.Opts.Dict("nodegroups")})
	if fault != nil {
		env.Log.Error(fault.Error())
		return false, nil //nolint:nilerr // as in Salt, a faulty target is logged and matches nothing
	}
	var err error
	matched, fault := compiled.Test(match.Minion{
		ID: cmp.Or(m.MinionID, env.ID), Grains: env.Grains,
		Pillar: func() (pillar *value.Dict) {
			pillar, err = env.Pillar(ctx)
			return pillar
		},
	})
	return matched, cmp.Or(err, fault)
}

type merging struct {
	Merge      value.Value `arg:"merge" doc:"A dict to lay over the entry."`
	MergeLists bool        `arg:"merge_lists" doc:"Join lists when merging."`
}

func filterBy(ctx context.Context, env *function.Env, a struct {
	Lookup *value.Dict `arg:"lookup,required" doc:"Entries by target."`
	matcher
	merging
	Default value.Value `arg:"default" default:"default" doc:"The key of the entry to use if none matches."`
}) (value.Value, error) {
	for target, entry := range a.Lookup.All() {
		if matched, err := a.matches(ctx, env, target); err != nil {
			return nil, err
		} else if matched {
			return grains.Overlay(entry, a.Merge, a.MergeLists)
		}
	}
	return a.Lookup.Get(a.Default), nil
}

func searchBy(ctx context.Context, env *function.Env, a struct {
	Lookup *value.Dict `arg:"lookup,required" doc:"Lists of targets, by name."`
	matcher
}) (value.Value, error) {
	found := value.NewList()
	for key, targets := range a.Lookup.All() {
		for _, target := range value.Listify(targets) {
			if matched, err := a.matches(ctx, env, target); err != nil {
				return nil, err
			} else if matched {
				found.Append(key)
			}
		}
	}
	if len(found.Items) == 0 {
		return nil, nil
	}
	return found, nil
}

func ifElse(ctx context.Context, env *function.Env, a struct {
	Choices []value.Value `arg:"*" doc:"Targets or booleans, each followed by its value, and then the default."`
	matcher
	merging
}) (value.Value, error) {
	if len(a.Choices)%2 == 0 {
		return nil, errors.New("The ifelse function must have an odd number of arguments!")
	}
	for rest := a.Choices; len(rest) > 1; rest = rest[2:] {
		matched, decided := rest[0].(bool)
		if !decided {
			var err error
			if matched, err = a.matches(ctx, env, rest[0]); err != nil {
				return nil, err
			}
		}
		if matched {
			return grains.Overlay(rest[1], a.Merge, a.MergeLists)
		}
	}
	return a.Choices[len(a.Choices)-1], nil
}
