// Package orchestrate runs states on the master, among them the salt.* states
// that act on minions. A step waits for every target; one that fails or does not
// answer fails the step. Each job that it starts carries the orchestration's id.
//
// An orchestration outlives its master. It is not rendered again, no step that ended
// runs again, and no step's job is sent twice.
package orchestrate

import (
	"cmp"
	"context"

	"salt/modes/invoke"
	"salt/modes/master/dispatch"
	"salt/modes/master/events"
	"salt/state/engine"
	"salt/state/function"
	"salt/state/modules/state"
	"salt/state/value"
	"salt/transport/wire"
)

// Runners returns the state runners.
func Runners() function.Module {
	const doc = "Apply SLS files on the master, whose salt.* states drive the minions."
	functions := []function.Function{
		function.Define("orchestrate", doc, orchestrate), function.Define("orch", doc, orchestrate), function.Define("sls", doc, orchestrate),
		function.Define("orchestrate_single", "Apply one state on the master.", orchestrateSingle),
		function.Define("orchestrate_high", "Apply high data on the master.", orchestrateHigh),
		function.Define("orchestrate_resume", "Take up a failed orchestration at its failed steps, as a new job.", resume),
		function.Define("pause", "Pause an orchestration before a state, as state.pause does on a minion.", forward("state.pause")),
		function.Define("resume", "Let a paused orchestration go on.", forward("state.resume")),
		function.Define("soft_kill", "End an orchestration before a state.", forward("state.soft_kill")),
	}
	for _, name := range []string{"orchestrate_show_sls", "orch_show_sls"} {
		functions = append(functions, function.Query(name, "Show the states of an orchestration, and run none.",
			func(ctx context.Context, env *function.Env, args showArgs) (function.Result, error) {
				options := state.Options{Saltenv: args.Saltenv, Test: args.Test, Exclude: args.Exclude, Pillar: args.Pillar, Pillarenv: args.Pillarenv}
				result, err := state.ShowSLS(ctx, env, state.SLSArgs{Mods: args.Mods, Options: options})
				return function.Result{Value: value.NewDict(env.ID, result.Value), Retcode: result.Retcode}, err
			}))
	}
	return function.Module{Name: "state", Functions: functions}
}

// orchestrateArgs differ from state.sls's only in their order.
type orchestrateArgs struct {
	Mods      state.Names `arg:"mods,required" doc:"The SLS files: a list, or names with commas between."`
	Saltenv   string      `arg:"saltenv" default:"base" doc:"The saltenv to take them from."`
	Test      *bool       `arg:"test" doc:"Change nothing, and report what would change."`
	Exclude   value.Value `arg:"exclude" doc:"SLS names to leave out, or a list of {id: ID} and {sls: NAME}."`
	Pillar    *value.Dict `arg:"pillar" doc:"Pillar data to lay over the master's own."`
	Pillarenv string      `arg:"pillarenv" doc:"The pillar environment."`
	PillarEnc value.Value `arg:"pillar_enc,unsupported"`
	JID       string      `arg:"orchestration_jid" doc:"The id that the steps carry. The default is this job's, or that of the orchestration that started it."`
}

type showArgs struct {
	Mods    state.Names `arg:"mods,required" doc:"The SLS files: a list, or names with commas between."`
	Saltenv string      `arg:"saltenv" default:"base" doc:"The saltenv to take them from."`
	runArgs
	Pillarenv string      `arg:"pillarenv" doc:"The pillar environment."`
	PillarEnc value.Value `arg:"pillar_enc,unsupported"`
	Exclude   value.Value `arg:"exclude,keyword" doc:"SLS names to leave out, or a list of {id: ID} and {sls: NAME}."`
	JID       string      `arg:"orchestration_jid,keyword" doc:"Not needed: nothing runs."`
}

func (a orchestrateArgs) forState() state.SLSArgs {
	return state.SLSArgs{Mods: a.Mods, Options: state.Options{Saltenv: a.Saltenv, Test: a.Test, Exclude: a.Exclude, Pillar: a.Pillar, Pillarenv: a.Pillarenv}}
}

// within returns the Env of an orchestration's run.
func within(ctx context.Context, env *function.Env, jid string) (*function.Env, error) {
	env = env.Derive()
	env.Job.OrchestrationJID = cmp.Or(jid, env.Job.OrchestrationJID, env.Job.JID)
	journal, err := dispatch.Journal(ctx)
	state.Offer(env, journal)
	return env, err
}

type resumeArgs struct {
	JID wire.JID `arg:"jid,required" doc:"The orchestration's id."`
}

func resume(ctx context.Context, env *function.Env, args resumeArgs) (function.Result, error) {
	call, runners, err := dispatch.Retake(ctx, args.JID)
	if err != nil {
		return function.Result{}, err
	}
	outcome := invoke.Run(ctx, env, runners, call)
	return outcome.Result, outcome.Err
}

func orchestrate(ctx context.Context, env *function.Env, args orchestrateArgs) (function.Result, error) {
	env, err := within(ctx, env, args.JID)
	if err != nil {
		return function.Result{}, err
	}
	result, err := state.Orchestrate(ctx, env, args.forState())
	return wrap(env, result), err
}

func wrap(env *function.Env, result function.Result) function.Result {
	retcode := min(result.Retcode, 1)
	return function.Result{Value: value.NewDict("data", value.NewDict(env.ID, result.Value), "outputter", "highstate", "retcode", retcode), Retcode: retcode}
}

type anyArgs struct {
	Args   []value.Value `arg:"*" doc:"The arguments of the execution function of the same name."`
	Kwargs *value.Dict   `arg:"**" doc:"Its keyword arguments."`
}

func forward(name string) func(context.Context, *function.Env, anyArgs) (function.Result, error) {
	return func(ctx context.Context, env *function.Env, args anyArgs) (function.Result, error) {
		return env.Call(ctx, name, args.Args, args.Kwargs)
	}
}

type runArgs struct {
	Test   *bool       `arg:"test" doc:"Change nothing, and report what would change."`
	Queue  value.Value `arg:"queue" doc:"Not needed: any number of orchestrations may run."`
	Pillar *value.Dict `arg:"pillar" doc:"Pillar data to lay over the master's own."`
}

// call runs a function of the state module, and returns its states under the master's id.
func (a runArgs) call(ctx context.Context, env *function.Env, name string, kwargs *value.Dict, args ...value.Value) (function.Result, error) {
	kwargs.Set("concurrent", true)
	if a.Test != nil {
		kwargs.Set("test", *a.Test)
	}
	if a.Pillar != nil {
		kwargs.Set("pillar", a.Pillar)
	}
	env, err := within(ctx, env, "")
	if err != nil {
		return function.Result{}, err
	}
	result, err := env.Call(ctx, name, args, kwargs)
	return function.Result{Value: value.NewDict(env.ID, result.Value), Retcode: min(result.Retcode, 1), Outputter: "highstate"}, err
}

type singleArgs struct {
	Function string      `arg:"fun,required" doc:"The state function, such as salt.wheel."`
	Name     value.Value `arg:"name,required" doc:"Its name argument."`
	runArgs
	Kwargs *value.Dict `arg:"**" doc:"Its other arguments."`
}

func orchestrateSingle(ctx context.Context, env *function.Env, args singleArgs) (function.Result, error) {
	return args.call(ctx, env, "state.single", args.Kwargs, args.Function, args.Name)
}

type highArgs struct {
	Data *value.Dict `arg:"data,required" doc:"High data, as state.show_sls returns it."`
	runArgs
	Kwargs *value.Dict `arg:"**" doc:"Further arguments of state.high."`
}

func orchestrateHigh(ctx context.Context, env *function.Env, args highArgs) (function.Result, error) {
	return args.call(ctx, env, "state.high", args.Kwargs, args.Data)
}

// starter is how steps start work.
type starter interface {
	Step(ctx context.Context, user string, p wire.Publication, turn *engine.Turn) (*wire.Tally, error)
	StepOverSSH(ctx context.Context, user, roster string, p wire.Publication) (*wire.Tally, error)
	RunFor(ctx context.Context, user string, call wire.MasterCall) (wire.JID, invoke.Outcome)
}

type mineReader interface {
	ReadMine(ctx context.Context, reader wire.MinionID, query wire.MineQuery) ([]wire.MineResult, error)
}

// conductor is what the salt.* states need of a master.
type conductor struct {
	starter
	mine    mineReader
	bus     *events.Bus
	runners func() *function.Registry
	id      string
}

// Modules returns what templates and states have on a master, beyond the built-in modules.
// With a nil d, they are only declared.
func Modules(d *dispatch.Dispatcher) []function.Module {
	var c conductor
	if d != nil {
		c = conductor{starter: d, mine: d.Roster, bus: d.Bus, runners: d.Runners, id: d.Host.ID}
	}
	return []function.Module{
		{Name: "salt", States: []function.State{
			function.DefineState("state", "Apply states on minions.", c.planState),
			function.DefineState("function", "Run an execution function on minions.", c.planFunction),
			function.DefineState("runner", "Run a runner.", c.planOnMaster(false, "Runner")),
			function.DefineState("wheel", "Run a wheel function.", c.planOnMaster(true, "Wheel")),
			function.DefineState("parallel_runners", "Run several runners at once.", c.planRunners),
			function.DefineState("wait_for_event", "Wait until an event has come for each of some ids.", c.planWait),
		}},
		{Name: "saltutil", Functions: []function.Function{
			function.Define("runner", "Run a runner.", c.callOnMaster(false)),
			function.Define("wheel", "Run a wheel function.", c.callOnMaster(true)),
		}},
		{Name: "mine", Functions: []function.Function{
			function.Query("get", "Return what the targeted minions have put in the mine under a name.",
				func(ctx context.Context, env *function.Env, args invoke.MineArgs) (*value.Dict, error) {
					// A pillar is rendered for a minion, and gets only what that minion may read.
					reader := wire.MinionID(env.ID)
					if env.ID == c.id {
						reader = ""
					}
					return args.Get(reader, func(query wire.MineQuery) ([]wire.MineResult, error) {
						results, err := c.mine.ReadMine(ctx, reader, query)
						for _, result := range results {
							env.Conceal(value.Strings(result.Secrets))
						}
						return results, err
					})
				}),
		}},
	}
}
