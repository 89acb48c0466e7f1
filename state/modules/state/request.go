package state

import (
	"cmp"
	"context"
	"fmt"

	"salt/state/function"
	"salt/state/modules/data"
	"salt/state/value"
)

// requests holds the runs that wait for someone at the minion to approve them, by name.
const requests data.Store = "state_requests"

// applyWith calls state.apply. The name of a request is not one of its arguments.
func applyWith(
	ctx context.Context, env *function.Env, mods value.Value, keywords *value.Dict,
) (function.Result, error) {
	keywords = keywords.Clone()
	keywords.Delete("name")
	return env.Call(ctx, "state.apply", []value.Value{mods}, keywords)
}

func request(ctx context.Context, env *function.Env, a struct {
	Mods     value.Value `arg:"mods" doc:"The SLS files. Without any, the highstate."`
	Keywords *value.Dict `arg:"**" doc:"The arguments of state.apply, and name for the request's own."`
}) (function.Result, error) {
	a.Keywords.Set("test", true)
	result, err := applyWith(ctx, env, a.Mods, a.Keywords)
	if err != nil {
		return result, err
	}
	entry := value.NewDict("test_run", result.Value, "mods", a.Mods, "kwargs", a.Keywords)
	name := cmp.Or(a.Keywords.Text("name"), "default")
	return result, requests.Change(env, func(held *value.Dict) { held.Set(name, entry) })
}

type requestName struct {
	Name string `arg:"name" doc:"The request's name; by default all."`
}

func checkRequest(_ context.Context, env *function.Env, a requestName) (*value.Dict, error) {
	held, err := requests.Load(env)
	if err != nil || a.Name == "" || held.Len() == 0 {
		return held, err
	}
	if !held.Has(a.Name) {
		return nil, fmt.Errorf("there is no request named '%s'", a.Name)
	}
	return held.Dict(a.Name), nil
}

func clearRequest(_ context.Context, env *function.Env, a requestName) (cleared bool, err error) {
	if a.Name == "" {
		return true, requests.Replace(env, nil)
	}
	err = requests.Change(env, func(held *value.Dict) {
		cleared = held.Len() == 0 || held.Has(a.Name)
		held.Delete(a.Name)
	})
	return cleared, err
}

func runRequest(ctx context.Context, env *function.Env, a struct {
	Name     string      `arg:"name" default:"default" doc:"The request's name."`
	Keywords *value.Dict `arg:"**" doc:"Arguments of state.apply, laid over those of the request."`
}) (function.Result, error) {
	held, err := requests.Load(env)
	entry := held.Dict(a.Name)
	if err != nil || entry == nil {
		return function.Result{Value: value.NewDict()}, err
	}
	keywords := entry.Dict("kwargs").Copy()
	keywords.Delete("test")
	keywords.Update(a.Keywords)
	runs := function.Instance[realRuns](env.Memo)
	before := runs.Load()
	result, err := applyWith(ctx, env, entry.Get("mods"), keywords)
	// A request stays if it did not run: in a dry run, or because it was refused or did not compile.
	if err != nil || runs.Load() == before {
		return result, err
	}
	return result, requests.Change(env, func(held *value.Dict) { held.Delete(a.Name) })
}
