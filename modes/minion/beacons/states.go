package beacons

import (
	"context"
	"strings"

	"salt/modes/editable"
	"salt/state/function"
	"salt/state/value"
)

func states() []function.State {
	return []function.State{
		function.DefineState("present", "Have a beacon running.", present),
		function.DefineState("absent", "Have no beacon of this name.", absent),
		function.DefineState("enabled", "Have a beacon enabled.", switched(true)),
		function.DefineState("disabled", "Have a beacon disabled.", switched(false)),
	}
}

type stateArgs struct {
	Name string `arg:"name,required" doc:"The kind of beacon, or any name if beacon_module gives the kind."`
	Save bool   `arg:"save" doc:"Also save the beacons, so that the change outlasts a restart."`
}

func (a stateArgs) current(ctx context.Context, env *function.Env) (value.Value, error) {
	listed, err := env.Call(ctx, "beacons.list", nil, value.NewDict("return_yaml", false))
	beacons, _ := listed.Value.(*value.Dict)
	return beacons.Get(a.Name), err
}

// edit is one call that a state needs. Its change is how to report it, unless the function does.
type edit struct {
	function        string
	args            []value.Value
	comment, change string
}

// plan makes the edit, if it has a function, and saves if that would leave the file without wanted.
func (a stateArgs) plan(ctx context.Context, env *function.Env, e edit, wanted value.Value) (function.Plan, error) {
	save := a.Save && (e.function != "" || !value.Equal(savedFile().Saved(env.Host).Get(a.Name), wanted))
	dry, done, changes := []string{e.comment}, []string{e.comment}, value.NewDict(a.Name, "saved")
	if e.function != "" {
		answer, err := editable.Call(ctx, env, e.function, e.args, value.NewDict("test", true))
		if err != nil {
			return function.Plan{}, err
		}
		if dry[0], changes = answer.Text("comment"), answer.Dict("changes"); changes == nil {
			changes = value.NewDict(a.Name, e.change)
		}
	} else if !save {
		return function.Unchanged("%s", e.comment), nil
	}
	if save {
		dry, done = append(dry, "Beacon "+a.Name+" would be saved"), append(done, "Beacon "+a.Name+" saved")
	}
	return function.Pending(strings.Join(dry, "\n"), changes, func(ctx context.Context) (outcome function.Outcome, err error) {
		if e.function != "" {
			if _, err = editable.Call(ctx, env, e.function, e.args, nil); err != nil {
				return outcome, err
			}
		}
		if save {
			_, err = editable.Call(ctx, env, "beacons.save", nil, nil)
		}
		return function.Done(strings.Join(done, "\n"), changes), err
	}), nil
}

func present(ctx context.Context, env *function.Env, a struct {
	stateArgs
	Settings *value.Dict `arg:"**" doc:"The beacon's configuration."`
}) (function.Plan, error) {
	wanted := value.NewList()
	for key, v := range a.Settings.All() {
		wanted.Append(value.NewDict(key, v))
	}
	e, args := edit{comment: "Job " + a.Name + " in correct state"}, []value.Value{a.Name, wanted}
	switch now, err := a.current(ctx, env); {
	case err != nil:
		return function.Plan{}, err
	case now == nil:
		e = edit{"beacons.add", args, "Adding " + a.Name + " to beacons", "added"}
	case !value.Equal(now, wanted):
		e = edit{"beacons.modify", args, "Modifying " + a.Name + " in beacons", "modified"}
	}
	return a.plan(ctx, env, e, wanted)
}

func absent(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
	if now, err := a.current(ctx, env); err != nil {
		return function.Plan{}, err
	} else if now == nil {
		return a.plan(ctx, env, edit{comment: a.Name + " not configured in beacons"}, nil)
	}
	return a.plan(ctx, env, edit{"beacons.delete", []value.Value{a.Name}, "Removed " + a.Name + " from beacons", "removed"}, nil)
}

func switched(on bool) func(context.Context, *function.Env, stateArgs) (function.Plan, error) {
	verb, capital := switchWords(on)
	return func(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
		now, err := a.current(ctx, env)
		if now == nil {
			return function.Unchanged("%s not a configured beacon", a.Name), err
		}
		if settings, _ := flatten(now); (settings.Get("enabled") != false) == on {
			return a.plan(ctx, env, edit{comment: "Beacon " + a.Name + " is already " + verb + "d"}, now)
		}
		return a.plan(ctx, env, edit{"beacons." + verb + "_beacon", []value.Value{a.Name}, capital + " beacon " + a.Name + ".", verb + "d"}, now)
	}
}
