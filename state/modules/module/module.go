// Package module holds the states that call execution functions. A dry run calls none.
package module

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/value"
)

// Module returns the module states.
func Module() function.Module {
	return function.Module{Name: "module", States: []function.State{
		function.DefineWatcher("run", "Call execution functions.", run, run),
		function.DefineWatcher("wait", "Call execution functions when a watched state changes.", wait, run),
		function.DefineWatcher("watch", "Another name for module.wait.", wait, run),
	}}
}

type args struct {
	Name string      `arg:"name,required" doc:"The function to call, unless functions are given as keys."`
	Rest *value.Dict `arg:"**" doc:"Either 'module.function: [arguments]' for each call, or the arguments of the function in name, with m_ before any that a state also has."`
}

func wait(context.Context, *function.Env, args) (function.Plan, error) { return function.Plan{}, nil }

func run(_ context.Context, env *function.Env, a args) (function.Plan, error) {
	if a.Rest.Has("returner") {
		return function.Refused("'returner' is not supported in a module state; give the job one with --return"), nil
	}
	keys := value.Texts(a.Rest.Keys())
	if len(keys) == 0 || slices.ContainsFunc(keys, func(key string) bool { return !strings.Contains(key, ".") }) {
		return planNamed(env, a)
	}
	return planKeyed(env, keys, a.Rest), nil
}

// planKeyed plans the syntax in which each key is a function, with ":suffix" to call one twice.
func planKeyed(env *function.Env, keys []string, calls *value.Dict) function.Plan {
	var names, missing []string
	for _, key := range keys {
		name, _, _ := strings.Cut(key, ":")
		if names = append(names, name); !env.Registry.HasFunction(name) {
			missing = append(missing, name)
		}
	}
	plan := function.Pending("Function "+strings.Join(names, ", ")+" to be executed.", nil, func(ctx context.Context) (function.Outcome, error) {
		outcome := callAll(ctx, env, keys, names, calls)
		outcome.Extra = value.NewDict("name", value.Strings(keys))
		return outcome, nil
	})
	if len(names) > 1 {
		plan.Comment = "Functions" + strings.TrimPrefix(plan.Comment, "Function")
	}
	if len(missing) > 0 {
		plan = function.Refused("Unavailable function: %s.", strings.Join(missing, ", "))
	}
	plan.Extra = value.NewDict("name", value.Strings(keys))
	return plan
}

func callAll(ctx context.Context, env *function.Env, keys, names []string, calls *value.Dict) function.Outcome {
	var failures, successes []string
	changes := value.NewDict()
	for i, key := range keys {
		var positional []value.Value
		keywords := value.NewDict()
		for _, item := range value.Listify(calls.Get(key)) {
			if pairs, ok := item.(*value.Dict); ok {
				keywords.Update(pairs)
			} else {
				positional = append(positional, item)
			}
		}
		result, err := env.Call(ctx, names[i], positional, keywords)
		report, isDict := result.Value.(*value.Dict)
		said := func(fallback string) string {
			if report.Has("comment") {
				return report.Text("comment")
			}
			return fallback
		}
		switch {
		case err != nil:
			failures = append(failures, fmt.Sprintf("'%s' failed: %v", key, err))
		case result.Value == false:
			failures = append(failures, fmt.Sprintf("'%s': False", key))
		case reportsFailure(report):
			failures = append(failures, fmt.Sprintf("'%s' failed: %s", key, said("(error message N/A)")))
			if !report.Has("retcode") {
				changes.Set(key, report) // it says which part failed, and what the others changed
			}
		case isDict:
			successes = append(successes, key+": "+said("Success"))
			changes.Set(key, report)
		default:
			successes = append(successes, key+": "+value.Str(result.Value))
			changes.Set(key, result.Value)
		}
	}
	outcome := function.Done(strings.Join(append(failures, successes...), ", "), changes)
	if len(failures) > 0 {
		outcome.Verdict = function.Failure
	}
	return outcome
}

// reportsFailure looks for a retcode that is not 0, and for a result of False, such as that of one state in a run.
func reportsFailure(report *value.Dict) bool {
	retcode, has := report.Lookup("retcode")
	return has && !value.Equal(retcode, 0) || report.Get("result") != true && holdsFailure(report, 0)
}

// planNamed plans the syntax in which "name" is the function and the state's other arguments are its own.
func planNamed(env *function.Env, a args) (function.Plan, error) {
	f, err := env.Registry.Function(a.Name)
	if err != nil {
		return function.Refused("Module function %s is not available", a.Name), nil //nolint:nilerr // the plan says so
	}
	return function.Pending(fmt.Sprintf("Module function %s is set to execute", a.Name), nil, func(ctx context.Context) (function.Outcome, error) {
		positional, keywords, err := arrange(env, f, a.Rest)
		if err != nil {
			return function.Outcome{}, err
		}
		result, err := env.Call(ctx, a.Name, positional, keywords)
		if err != nil {
			return function.Outcome{}, fmt.Errorf("Module function %s threw an exception. Exception: %w", a.Name, err)
		}
		outcome := function.Done(fmt.Sprintf("Module function %s executed", a.Name), value.NewDict("ret", result.Value))
		if report, _ := result.Value.(*value.Dict); result.Value == false || reportsFailure(report) {
			outcome.Verdict = function.Failure
		}
		return outcome, nil
	}), nil
}

func holdsFailure(report *value.Dict, depth int) bool {
	for key, v := range report.All() {
		if inner, ok := v.(*value.Dict); key == "result" && v == false || ok && depth < value.MaxDepth && holdsFailure(inner, depth+1) {
			return true
		}
	}
	return false
}

// arrange turns a state's arguments into those of the function that it names.
func arrange(env *function.Env, f *function.Function, given *value.Dict) (positional []value.Value, keywords *value.Dict, err error) {
	signature := f.Signature()
	keywords = value.NewDict()
	for key, v := range given.All() {
		name := value.Str(key)
		if plain := strings.TrimPrefix(name, "m_"); slices.Contains([]string{"name", "names", "fun", "state", "saltenv"}, plain) {
			name = plain
		}
		extra, isDict := v.(*value.Dict)
		items, isList := value.Items(v)
		switch declared := signature.Declares(name); {
		case !declared && name == "kwargs" && isDict:
			keywords.Update(extra)
		case !declared && name == "kwargs":
			return nil, nil, errors.New("'kwargs' must be a dict.")
		case !declared && (name == "args" || name == "names") && isList:
			positional = items
		case !declared && name == "args":
			return nil, nil, errors.New("'args' must be a list.")
		case declared || signature.TakesAnyKeyword():
			keywords.Set(name, v)
		default:
			env.Log.Warn(fmt.Sprintf("%s: '%s' is not an argument of %s, and has no effect", env.Step.Position, name, f.Name))
		}
	}
	if len(positional) > 0 {
		return append(leading(signature, keywords), positional...), keywords, nil
	}
	var missing []string
	for _, p := range signature.Params {
		if has := func(name string) bool { return keywords.Has(name) }; !p.Required || has(p.Name) || slices.ContainsFunc(p.Aliases, has) {
			continue
		} else if p.Name == "name" || p.Name == "fun" {
			p.Name = "m_" + p.Name
		}
		missing = append(missing, p.Name)
	}
	if len(missing) > 0 {
		return nil, nil, errors.New("The following arguments are missing: " + strings.Join(missing, " "))
	}
	return nil, keywords, nil
}

// leading takes out of keywords those that must come before further positional arguments.
func leading(signature *bind.Signature, keywords *value.Dict) (positional []value.Value) {
	for _, p := range signature.Params {
		if p.Keyword || !keywords.Has(p.Name) {
			break
		}
		v, _ := keywords.Delete(p.Name)
		positional = append(positional, v)
	}
	return positional
}
