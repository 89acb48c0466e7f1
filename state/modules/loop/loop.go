// Package loop holds the states that wait for a function to return what is expected. A dry run calls nothing.
package loop

import (
	"context"
	"fmt"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/match"
	"salt/state/value"
)

// Module returns the loop states.
func Module() function.Module {
	return function.Module{Name: "loop", States: []function.State{
		function.DefineState("until", "Call a function until an expression about its return is true.", untilCondition),
		function.DefineState("until_no_eval", "Call a function until its return compares true with a value.", until),
	}}
}

type args struct {
	Name     string        `arg:"name,required" doc:"The execution function."`
	Expected value.Value   `arg:"expected,required" doc:"What to compare its return with."`
	Operator string        `arg:"compare_operator" default:"eq" doc:"eq, ne, lt, le, gt, ge, contains, is_, is_not, data.subdict_match, or an execution function that takes the two values."`
	Timeout  time.Duration `arg:"timeout" default:"60" doc:"Seconds after which to give up."`
	Period   time.Duration `arg:"period" default:"1" doc:"Seconds between calls."`
	InitWait time.Duration `arg:"init_wait" doc:"Seconds to wait before the first call."`
	Args     []value.Value `arg:"args" doc:"The function's positional arguments."`
	Kwargs   *value.Dict   `arg:"kwargs" doc:"Its keyword arguments."`
}

func until(_ context.Context, env *function.Env, a args) (function.Plan, error) {
	compare := comparison(env, a.Operator)
	if !env.Registry.HasFunction(a.Name) {
		return function.Refused(`Module.function "%s" is unavailable.`, a.Name), nil
	} else if compare == nil {
		return function.Refused(`Invalid operator "%s" supplied.`, a.Operator), nil
	}
	comment := fmt.Sprintf(`Would have waited for "%s" to produce "%s".`, a.Name, value.Str(a.Expected))
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) {
		attempts, err := 0, function.Sleep(ctx, a.InitWait)
		for deadline := time.Now().Add(a.Timeout); err == nil && time.Now().Before(deadline); err = function.Sleep(ctx, a.Period) {
			attempts++
			returned, err := env.Call(ctx, a.Name, a.Args, a.Kwargs.Clone())
			if err != nil {
				return function.Outcome{}, fmt.Errorf("Exception occurred while executing %s: %w", a.Name, err)
			}
			if met, err := compare(ctx, returned.Value, a.Expected); met || err != nil {
				return function.Done(fmt.Sprintf("Call provided the expected results in %d attempts", attempts), nil), err
			}
		}
		return function.Failed("Call did not produce the expected result after %d attempts", attempts), err
	}), nil
}

type comparer func(ctx context.Context, got, expected value.Value) (bool, error)

// comparison returns nil for an unknown operator.
func comparison(env *function.Env, operator string) comparer {
	switch operator {
	case "eq", "ne", "is_", "is_not":
		return func(_ context.Context, got, expected value.Value) (bool, error) {
			return value.Equal(got, expected) == (operator == "eq" || operator == "is_"), nil
		}
	case "lt", "le", "gt", "ge":
		return func(_ context.Context, got, expected value.Value) (bool, error) {
			order, err := value.Compare(got, expected)
			return order == 0 && operator[1] == 'e' || order < 0 && operator[0] == 'l' || order > 0 && operator[0] == 'g', err
		}
	case "contains":
		return func(_ context.Context, got, expected value.Value) (bool, error) {
			if text, ok := got.(string); ok {
				return strings.Contains(text, value.Str(expected)), nil
			} else if d, ok := got.(*value.Dict); ok {
				return value.Contains(d.Keys(), expected), nil
			}
			return value.Contains(value.Listify(got), expected), nil
		}
	case "data.subdict_match":
		return func(_ context.Context, got, expected value.Value) (bool, error) {
			data, _ := got.(*value.Dict)
			target, err := match.Compile("grain", expected, match.Options{})
			if err != nil {
				return false, err
			}
			return target.Test(match.Minion{Grains: func() *value.Dict { return data }})
		}
	}
	if !env.Registry.HasFunction(operator) {
		return nil
	}
	return func(ctx context.Context, got, expected value.Value) (bool, error) {
		returned, err := env.Call(ctx, operator, []value.Value{got, expected}, nil)
		return value.Truthy(returned.Value), err
	}
}
