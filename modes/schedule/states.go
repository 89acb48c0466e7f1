package schedule

import (
	"context"

	"salt/modes/editable"
	"salt/state/function"
	"salt/state/value"
)

func states() []function.State {
	return []function.State{
		function.DefineState("present", "Have a job in the schedule.", present),
		function.DefineState("absent", "Have no job of this name in the schedule.", absent),
		function.DefineState("enabled", "Have a job enabled.", switched(true)),
		function.DefineState("disabled", "Have a job disabled.", switched(false)),
	}
}

type stateArgs struct {
	Name string `arg:"name,required" doc:"The job's name."`
	manner
}

func (a stateArgs) current(ctx context.Context, env *function.Env) (*value.Dict, error) {
	listed, err := env.Call(ctx, "schedule.list", nil, value.NewDict("show_all", true, "return_yaml", false))
	jobs, _ := listed.Value.(*value.Dict)
	return jobs.Dict(a.Name), err
}

func (a stateArgs) call(ctx context.Context, env *function.Env, name string, keywords *value.Dict, test bool) (*value.Dict, error) {
	keywords = keywords.Copy()
	keywords.Update(value.NewDict("name", a.Name, "persist", a.Persist, "test", test))
	return editable.Call(ctx, env, name, nil, keywords)
}

// plan asks a function what it would do. With nil changes, they are the function's, and none means that the state holds.
func (a stateArgs) plan(ctx context.Context, env *function.Env, name string, keywords, changes *value.Dict, comment string) (function.Plan, error) {
	dry, err := a.call(ctx, env, name, keywords, true)
	if changes == nil {
		changes = dry.Dict("changes")
	}
	if err != nil || changes.Len() == 0 {
		return function.Unchanged("%s", dry.Text("comment")), err
	}
	return function.Pending(dry.Text("comment"), changes, func(ctx context.Context) (function.Outcome, error) {
		answer, err := a.call(ctx, env, name, keywords, false)
		return function.Done(comment, answer.Dict("changes")), err
	}), nil
}

func present(ctx context.Context, env *function.Env, a struct {
	stateArgs
	definition
}) (function.Plan, error) {
	job, err := a.current(ctx, env)
	if err != nil {
		return function.Plan{}, err
	} else if job == nil {
		return a.plan(ctx, env, "schedule.add", value.DictFrom(a.definition), value.NewDict(a.Name, "added"), "Adding new job "+a.Name+" to schedule")
	}
	return a.plan(ctx, env, "schedule.modify", value.DictFrom(a.definition), nil, "Modifying job "+a.Name+" in schedule")
}

func absent(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
	if job, err := a.current(ctx, env); job == nil {
		return function.Unchanged("Job %s not present in schedule", a.Name), err
	}
	return a.plan(ctx, env, "schedule.delete", nil, value.NewDict(a.Name, "removed"), "Removed job "+a.Name+" from schedule")
}

func switched(on bool) func(context.Context, *function.Env, stateArgs) (function.Plan, error) {
	lower, capital := switchWords(on)
	return func(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
		if job, err := a.current(ctx, env); job == nil {
			return function.Unchanged("Job %s not present in schedule", a.Name), err
		} else if job.Get("enabled") == on {
			return function.Unchanged("Job %s is already %s", a.Name, lower), nil
		}
		return a.plan(ctx, env, "schedule."+lower[:len(lower)-1]+"_job", nil, value.NewDict(a.Name, lower), capital+" job "+a.Name+" from schedule")
	}
}
