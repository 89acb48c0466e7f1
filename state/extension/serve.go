package extension

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"salt/state/function"
	"salt/state/match"
	"salt/state/upstream"
	"salt/state/value"
)

// serve answers what a module asks for in the middle of a request.
func (x exchange) serve(question *value.Dict) (value.Value, error) {
	name, args, kwargs := question.Text("name"), value.Listify(question.Get("args")), question.Dict("kwargs").Copy()
	env := x.env.Derive()
	if x.file.kind == Engines || x.file.kind == Beacons {
		// These never end, so each question is a job of its own, with the grains, pillar and files of the moment.
		env = x.env.NewEnv(x.env.Job)
		env.Begin(x.ctx)
		defer env.Memo.Release()
	}
	kind := Kind(question.Text("kind"))
	if kind == "" {
		kind = Modules
		if x.file.kind == Runners {
			kind = Runners
		}
	}
	// A module may make its own calls a dry run, but never the reverse.
	env.Test = env.Test || question.Get("test") == true
	switch asked := question.Text("ask"); asked {
	case "call":
		return x.callFunction(env, kind, name, args, kwargs)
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
		return value.Strings(x.registry(env, kind).FunctionNames()), nil
	case "states":
		if question.Get("all") == true {
			return value.Strings(append(env.Registry.StateNames(), upstream.States().All()...)), nil
		}
		return value.Strings(env.Registry.StateNames()), nil
	case "locate":
		return x.locate(env, kind, name), nil
	case "match":
		return matches(x.ctx, env, name, question)
	case "fire":
		return nil, env.Events.Fire(x.ctx, name, question.Dict("data").Copy())
	case "event":
		return nextEvent(x.ctx, question)
	case "imported":
		for _, name := range value.Texts(args) {
			noteBorrowed(env.Host, imports, name)
		}
		return nil, nil
	case "source":
		return x.source(question.Text("path"))
	default:
		return nil, fmt.Errorf("'%s' is not something that a module can ask for", asked)
	}
}

// registry holds the functions of a kind. Away from a master there are no runners.
func (x exchange) registry(env *function.Env, kind Kind) *function.Registry {
	if kind != Runners {
		return env.Registry
	}
	if x.set != nil && x.set.runners != nil {
		return x.set.runners()
	}
	return function.NewRegistry()
}

func (x exchange) callFunction(env *function.Env, kind Kind, name string, args []value.Value, kwargs *value.Dict) (value.Value, error) {
	f, err := env.Own(x.registry(env, kind)).Function(name)
	if err != nil {
		return nil, err
	}
	if kind != Runners {
		// No command line that a module builds is the job's own, which would go through a shell.
		env.Job.Function = "custom." + x.file.name
	}
	result, err := f.Call(x.ctx, env, args, kwargs)
	return result.Value, err
}

// locate says where a function is, so that the shim can call one in Python directly.
// Only the shim can tell whether Python Salt has it, as its process is the one that would be asked.
func (x exchange) locate(env *function.Env, kind Kind, name string) value.Value {
	registry := x.registry(env, kind)
	exists := registry.Declaration(name, kind == States) != nil
	if x.set != nil && exists {
		if found, ok := x.set.defined[qualified{kind, name}]; ok && !found.file.isExecutable() {
			return value.NewDict("module", found.file.reference(), "function", found.function)
		}
	}
	answer := value.NewDict("built_in", exists, "borrow", nil)
	if registry.MayBorrow(name, kind == States) {
		answer.Set("borrow", string(kind))
	}
	return answer
}

// matches is one of Salt's matchers, for the minion that the question describes.
func matches(ctx context.Context, env *function.Env, kind string, question *value.Dict) (value.Value, error) {
	options := match.Options{Nodegroups: env.Opts.Dict("nodegroups"), Delimiter: question.Text("delimiter")}
	target, err := match.Compile(kind, question.Get("target"), options)
	if err != nil {
		return nil, err
	}
	given := question.Dict("minion")
	return target.Test(match.Minion{
		ID:     cmp.Or(given.Text("id"), env.ID),
		Grains: func() *value.Dict { return cmp.Or(given.Dict("grains"), env.Grains()) },
		Pillar: func() *value.Dict {
			own, _ := env.Pillar(ctx) // without one, nothing in it matches
			return cmp.Or(given.Dict("pillar"), own)
		},
	})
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
		return nil, &function.UnknownError{Name: name, Fault: env.Registry.StateFault(name)}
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
