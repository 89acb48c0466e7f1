package loop

import (
	"context"
	"fmt"
	"slices"
	"time"

	"salt/state/function"
	"salt/state/jinja"
	"salt/state/jinja/syntax"
	"salt/state/value"
)

type conditionArgs struct {
	Name      string        `arg:"name,required" doc:"The execution function."`
	Args      []value.Value `arg:"m_args" doc:"Its positional arguments."`
	Kwargs    *value.Dict   `arg:"m_kwargs" doc:"Its keyword arguments."`
	Condition string        `arg:"condition" doc:"An expression about m_ret, its return. It is read as Jinja, with len, int, float, str, bool, any and all."`
	Period    time.Duration `arg:"period" default:"1" doc:"Seconds between calls."`
	Timeout   time.Duration `arg:"timeout" default:"60" doc:"Seconds after which to give up."`
}

// pythonLibrary adds to Jinja's expressions the few things that a condition written for Python tends to use.
func pythonLibrary() *jinja.Library {
	library := jinja.NewLibrary()
	for builtin, filter := range map[string]string{"len": "length", "int": "int", "float": "float", "str": "string"} {
		library.Globals[builtin] = jinja.NewFunction(builtin, library.Filters[filter])
	}
	for name, f := range map[string]jinja.Func{
		"bool": func(c *jinja.Call) value.Value { return jinja.Truthy(c.Arg("value")) },
		"any":  func(c *jinja.Call) value.Value { return slices.ContainsFunc(c.Items("items"), jinja.Truthy) },
		"all": func(c *jinja.Call) value.Value {
			return !slices.ContainsFunc(c.Items("items"), func(v value.Value) bool { return !jinja.Truthy(v) })
		},
	} {
		library.Globals[name] = jinja.NewFunction(name, f)
	}
	for python, test := range map[string]string{"None": "none", "True": "true", "False": "false"} {
		library.Tests[python] = library.Tests[test]
	}
	return library
}

// lastReturn is a condition's one variable.
type lastReturn struct{ value value.Value }

func (r lastReturn) Lookup(name string) (value.Value, bool, error) {
	return r.value, name == "m_ret", nil
}
func (r lastReturn) Names() []string { return []string{"m_ret"} }

func untilCondition(_ context.Context, env *function.Env, a conditionArgs) (function.Plan, error) {
	if !env.Registry.HasFunction(a.Name) {
		return function.Refused("Cannot find module %s", a.Name), nil
	}
	if a.Condition == "" {
		return function.Refused("An exit condition must be specified"), nil
	}
	evaluator := jinja.Environment{Library: pythonLibrary()}
	condition, err := evaluator.Library.Compile("condition", "{% if ("+a.Condition+") %}met{% endif %}", syntax.Options{})
	if err != nil {
		return function.Plan{}, fmt.Errorf("The condition is not supported, since it is not a Jinja expression: %w", err)
	}
	comment := "The execution module " + a.Name + " will be run"
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) {
		for deadline := time.Now().Add(a.Timeout); time.Now().Before(deadline); {
			returned, err := env.Call(ctx, a.Name, a.Args, a.Kwargs.Clone())
			if err != nil {
				return function.Outcome{}, err
			}
			output, err := evaluator.Render(ctx, condition, lastReturn{returned.Value})
			if err != nil {
				return function.Outcome{}, err
			}
			if output.Text != "" {
				return function.Done("Condition "+a.Condition+" was met", nil), nil
			}
			if err := function.Sleep(ctx, a.Period); err != nil {
				return function.Outcome{}, err
			}
		}
		return function.Failed("Timed out while waiting for condition %s", a.Condition), nil
	}), nil
}
