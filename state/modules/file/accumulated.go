package file

import (
	"context"
	"slices"
	"sync"

	"salt/state/function"
	"salt/state/value"
)

// accumulators holds what a job's file.accumulated states have collected.
type accumulators struct {
	mu     sync.Mutex
	byFile map[string][]*accumulator
}

type accumulator struct {
	name       string
	dependents []string // the IDs of the states that it is meant for
	texts      []value.Value
	seen       *value.Set
}

func planAccumulated(_ context.Context, env *function.Env, a struct {
	Name     string      `arg:"name,required" doc:"The accumulator's name: its key in the template variable 'accumulator'."`
	Filename string      `arg:"filename,required" doc:"The file that it is for."`
	Text     value.Value `arg:"text,required" doc:"A text, or a list of them; repeats are dropped."`
},
) (function.Plan, error) {
	if a.Text == nil {
		return function.Refused("No text supplied for accumulator"), nil
	}
	dependents := dependentsOf(env.Step)
	if env.Step != nil && len(dependents) == 0 {
		return function.Refused("Orphaned accumulator %s in %s:%s", a.Name, env.Step.SLS, env.Step.ID), nil
	}
	all := function.Instance[accumulators](env.Memo)
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byFile == nil {
		all.byFile = map[string][]*accumulator{}
	}
	i := slices.IndexFunc(all.byFile[a.Filename], func(other *accumulator) bool { return other.name == a.Name })
	if i < 0 {
		i, all.byFile[a.Filename] = len(all.byFile[a.Filename]), append(all.byFile[a.Filename], &accumulator{name: a.Name, seen: &value.Set{}})
	}
	own, plan := all.byFile[a.Filename][i], function.Plan{}
	own.dependents = append(own.dependents, dependents...)
	for _, text := range value.Listify(a.Text) {
		isNew := own.seen.Add(text)
		if isNew {
			own.texts = append(own.texts, text)
			plan = function.Unchanged("Accumulator %s for file %s was charged by text", a.Name, a.Filename)
		}
	}
	return plan, nil
}

func dependentsOf(step *function.Step) []string {
	if step == nil {
		return nil
	}
	var ids []string
	low := step.Low()
	for _, requisite := range slices.Concat(value.Listify(low.Get("require_in")), value.Listify(low.Get("watch_in"))) {
		if typed, ok := requisite.(*value.Dict); ok {
			for _, id := range typed.All() {
				ids = append(ids, value.Str(id))
			}
		} else {
			ids = append(ids, value.Str(requisite))
		}
	}
	return ids
}

func accumulatorsOf(env *function.Env, path string) []accumulator {
	all := function.Instance[accumulators](env.Memo)
	all.mu.Lock()
	defer all.mu.Unlock()
	var copies []accumulator
	for _, one := range all.byFile[path] {
		copies = append(copies, accumulator{name: one.name, dependents: slices.Clone(one.dependents), texts: slices.Clone(one.texts)})
	}
	return copies
}

// accumulatedFor returns a template's "accumulator" variable, or nil.
func accumulatedFor(env *function.Env, path string) *value.Dict {
	var collected *value.Dict
	for _, one := range accumulatorsOf(env, path) {
		collected = collected.Copy()
		collected.Set(one.name, value.NewList(one.texts...))
	}
	return collected
}

// accumulatedLines returns the texts meant for the state in hand, or all of the file's if none names it.
func accumulatedLines(env *function.Env, path string) []string {
	var own, all []string
	for _, one := range accumulatorsOf(env, path) {
		if all = append(all, value.Texts(one.texts)...); env.Step != nil && slices.Contains(one.dependents, env.Step.ID) {
			own = append(own, value.Texts(one.texts)...)
		}
	}
	if own != nil {
		return own
	}
	return all
}
