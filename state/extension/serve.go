package extension

import (
	"errors"
	"fmt"

	"salt/state/function"
	"salt/state/value"
)

// serve answers what a module asks for in the middle of a request.
func (x exchange) serve(question *value.Dict) (value.Value, error) {
	name, args, kwargs := question.Text("name"), value.Listify(question.Get("args")), question.Dict("kwargs").Copy()
	env := x.env.Derive()
	// A module may make its own calls a dry run, but never the reverse.
	env.Test = env.Test || question.Get("test") == true
	switch asked := question.Text("ask"); asked {
	case "call":
		return x.callFunction(env, name, args, kwargs)
	case "state":
		return x.applyState(env, name, args, kwargs)
	case "grains":
		return env.Grains(), nil
	case "pillar":
		return env.Pillar(x.ctx)
	case "opts":
		opts := env.Opts.Copy()
		opts.Set("test", env.Test || env.Step == nil && value.Truthy(opts.Get("test")))
		return opts, nil
	case "low":
		if env.Step == nil {
			return value.NewDict(), nil
		}
		return env.Step.Low(), nil
	case "functions":
		return value.Strings(x.functions().FunctionNames()), nil
	case "states":
		return value.Strings(env.Registry.StateNames()), nil
	case "locate":
		return x.locate(question.Get("state") == true, name), nil
	case "source":
		return x.source(question.Text("path"))
	default:
		return nil, fmt.Errorf("'%s' is not something that a module can ask for", asked)
	}
}

// functions is what __salt__ holds: the other runners for a runner, and otherwise the execution functions.
func (x exchange) functions() *function.Registry {
	if x.file.kind == Runners {
		return x.set.runners()
	}
	return x.env.Registry
}

func (x exchange) callFunction(env *function.Env, name string, args []value.Value, kwargs *value.Dict) (value.Value, error) {
	f, err := x.functions().Function(name)
	if err != nil {
		return nil, err
	}
	if x.file.kind != Runners {
		// No command line that a module builds is the job's own, which would go through a shell.
		env.Job.Function = "custom." + x.file.name
	}
	result, err := f.Call(x.ctx, env, args, kwargs)
	return result.Value, err
}

// locate says whether a function exists. For one in Python it says where, so that the shim can call it directly.
func (x exchange) locate(state bool, name string) value.Value {
	kind, exists := Modules, x.functions().HasFunction(name)
	if state {
		kind, exists = States, x.env.Registry.State(name) != nil
	} else if x.file.kind == Runners {
		kind = Runners
	}
	if x.set != nil && exists {
		if found, ok := x.set.defined[qualified{kind, name}]; ok && !found.file.isExecutable() {
			return value.NewDict("module", found.file.reference(), "function", found.function)
		}
	}
	return exists
}

func (x exchange) source(path string) (value.Value, error) {
	if path == x.file.path {
		return value.Bytes(x.file.source), nil
	}
	if x.set != nil {
		for _, found := range x.set.defined {
			if found.file.path == path {
				return value.Bytes(found.file.source), nil
			}
		}
	}
	return nil, errors.New("there is no such module")
}

// applyState is __states__[name](...).
func (x exchange) applyState(env *function.Env, name string, args []value.Value, arguments *value.Dict) (value.Value, error) {
	state := env.Registry.State(name)
	if state == nil {
		return nil, &function.UnknownError{Name: name, Fault: env.Registry.Fault(name)}
	}
	params := state.Signature().Params
	if len(args) > len(params) {
		return nil, fmt.Errorf("%s takes at most %d positional arguments", name, len(params))
	}
	for i, arg := range args {
		arguments.Set(params[i].Name, arg)
	}
	if env.Step == nil {
		none := func() []*value.Dict { return nil }
		env.Step = &function.Step{ID: arguments.Text("name"), Low: arguments.Copy, Requires: none, Run: none}
	}
	plan, err := state.Plan(x.ctx, env, arguments)
	outcome := plan.Outcome
	if err == nil && plan.Apply != nil && !env.Test {
		outcome, err = plan.Apply(x.ctx)
	}
	if err != nil {
		outcome.Verdict, outcome.Comment = function.Failure, err.Error()
	}
	report := value.NewDict("name", arguments.Get("name"), "result", outcome.Verdict.Value(), "changes", outcome.Changes.Copy(), "comment", outcome.Comment)
	if report.Update(outcome.Extra); len(outcome.Warnings) > 0 {
		report.Set("warnings", value.Strings(outcome.Warnings))
	}
	return report, nil
}
