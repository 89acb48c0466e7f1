// Package event sends events to the master's bus. An event that could not be sent is an error.
package event

import (
	"context"

	"salt/state/function"
	"salt/state/value"
)

// Module returns the event functions and states.
func Module() function.Module {
	return function.Module{
		Name: "event",
		Functions: []function.Function{
			function.Define("send", "Send an event to the master.", send),
			function.Define("fire_master", "Send an event to the master, with the data first. False if there is no master.", fireMaster),
			function.Define("fire", "Send an event, with the data first. A minion has no bus of its own, so it goes to the master's.", fire),
		},
		States: []function.State{
			function.DefineWatcher("send", "Send an event to the master.", sendState, sendState),
			function.DefineWatcher("fire_master", "The same as event.send.", sendState, sendState),
			function.DefineWatcher("wait", "Send an event to the master only when a watched state changes.", wait, sendState),
			function.DefineWatcher("watch", "The same as event.wait.", wait, sendState),
		},
	}
}

type payload struct {
	Data        value.Value `arg:"data" doc:"A dict to send."`
	Preload     value.Value `arg:"preload,unsupported"`
	WithEnv     value.Value `arg:"with_env" doc:"Add the environment: True, or a list of names."`
	WithGrains  value.Value `arg:"with_grains" doc:"Add the grains: True, or a list of names."`
	WithPillar  value.Value `arg:"with_pillar" doc:"Add the pillar: True, or a list of keys."`
	WithEnvOpts bool        `arg:"with_env_opts" doc:"Add saltenv and pillarenv."`
	Extra       *value.Dict `arg:"**" doc:"More keys to send."`
}

func (p payload) send(ctx context.Context, env *function.Env, tag string) error {
	data := value.NewDict()
	if value.Truthy(p.WithEnv) {
		data.Set("environ", subset(value.DictFrom(env.Proc.Environ.All()), p.WithEnv))
	}
	if value.Truthy(p.WithGrains) {
		data.Set("grains", subset(env.Grains(), p.WithGrains))
	}
	if value.Truthy(p.WithPillar) {
		pillar, err := env.Pillar(ctx)
		if err != nil {
			return err
		}
		data.Set("pillar", subset(pillar, p.WithPillar))
	}
	if p.WithEnvOpts {
		data.Set("saltenv", env.Opts.Get("saltenv"))
		data.Set("pillarenv", env.Opts.Get("pillarenv"))
	}
	data.Update(p.Extra)
	if p.Data != nil {
		data.Update(asDict(p.Data))
	}
	return env.Events.Fire(ctx, tag, data.Clone())
}

// subset takes a name alone as a list of one: reading it as True would send the whole pillar.
func subset(all *value.Dict, choice value.Value) *value.Dict {
	if choice == true {
		return all
	}
	chosen := value.NewDict()
	for key, v := range all.All() {
		if value.Contains(value.Listify(choice), key) {
			chosen.Set(key, v)
		}
	}
	return chosen
}

func asDict(data value.Value) *value.Dict {
	if d, ok := data.(*value.Dict); ok {
		return d
	}
	return value.NewDict("data", data)
}

func send(ctx context.Context, env *function.Env, a struct {
	Tag string `arg:"tag,required" doc:"The event's tag."`
	payload
}) (bool, error) {
	return true, a.send(ctx, env, a.Tag)
}

type fireArgs struct {
	Data    value.Value `arg:"data,required" doc:"A dict to send."`
	Tag     string      `arg:"tag,required" doc:"The event's tag."`
	Preload value.Value `arg:"preload,unsupported"`
}

func fire(ctx context.Context, env *function.Env, a fireArgs) (bool, error) {
	return true, env.Events.Fire(ctx, a.Tag, asDict(a.Data).Clone())
}

func fireMaster(ctx context.Context, env *function.Env, a fireArgs) (bool, error) {
	local := env.Opts.Text("file_client") == "local" || value.Truthy(env.Opts.Get("local"))
	if local && !value.Truthy(env.Opts.Get("use_master_when_local")) {
		env.Log.Warn("there is no master to send the event to", "tag", a.Tag)
		return false, nil
	}
	return fire(ctx, env, a)
}

type stateArgs struct {
	Tag string `arg:"name,required" doc:"The event's tag."`
	payload
	ShowChanged bool `arg:"show_changed" default:"true" doc:"Report the event as a change."`
}

func sendState(_ context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
	var changes *value.Dict
	if a.ShowChanged {
		changes = value.NewDict("tag", a.Tag, "data", a.Data)
	}
	return function.Pending("Event would have been fired", changes, func(ctx context.Context) (function.Outcome, error) {
		if err := a.send(ctx, env, a.Tag); err != nil {
			return function.Outcome{}, err
		}
		return function.Done("Event fired", changes), nil
	}), nil
}

func wait(context.Context, *function.Env, stateArgs) (function.Plan, error) {
	return function.Plan{}, nil
}
