package orchestrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"salt/modes/invoke"
	"salt/state/engine"
	"salt/state/function"
	"salt/state/modules/state"
	"salt/state/value"
	"salt/transport/wire"
)

// stepArgs say where and how a step's job runs.
type stepArgs struct {
	Name         string        `arg:"name" doc:"A name for the step; for salt.function, the function."`
	Target       value.Value   `arg:"tgt,required" doc:"The minions."`
	Kind         string        `arg:"tgt_type,alias=expr_form" default:"glob" doc:"How to read tgt."`
	MayFail      state.Names   `arg:"fail_minions" doc:"Minions whose failure does not fail the step."`
	Timeout      time.Duration `arg:"timeout" doc:"Seconds for which a minion may be out of touch."`
	Batch        string        `arg:"batch" doc:"Roll out in batches of this size, as salt -b does."`
	BatchWait    time.Duration `arg:"batch_wait" doc:"Seconds for which a freed slot of the batch stays empty."`
	BatchMaxFail string        `arg:"batch_max_fail" doc:"Halt the batch once more than this many have failed."`
	invoke.GateArgs
	Subset         int         `arg:"subset" doc:"Run on only this many of the minions, chosen at random."`
	FailHard       bool        `arg:"failhard" doc:"Halt the batch at its first failure."`
	Returners      state.Names `arg:"ret" doc:"Returners for the minions to use as well."`
	ReturnerConfig string      `arg:"ret_config" doc:"The prefix of the returners' settings."`
	ReturnerKwargs *value.Dict `arg:"ret_kwargs" doc:"Settings for the returners."`
	Expect         bool        `arg:"expect_minions" default:"true" doc:"If False, minions that are not connected are left out, and so may all be."`
	SSH            bool        `arg:"ssh" doc:"Reach the hosts of the roster by SSH, in place of minions."`
	Roster         string      `arg:"roster" doc:"With ssh, the kind of roster; by default the config's."`

	dry bool
}

// publish runs a step's job. A target that a halted batch never reached has no result.
func (c conductor) publish(ctx context.Context, env *function.Env, args stepArgs, name string, arg []value.Value, kwarg *value.Dict) (*wire.Tally, error) {
	call, err := invoke.NewCall(name, arg, kwarg)
	target, targetErr := invoke.NewTarget(args.Kind, args.Target)
	returnerKwargs, returnerErr := wire.Pack(args.ReturnerKwargs)
	if err := errors.Join(err, targetErr, returnerErr); err != nil {
		return nil, err
	}
	p := wire.Publication{Subset: args.Subset, Timeout: args.Timeout, Job: wire.Job{
		Calls: []wire.Call{call}, Target: target, Orchestration: wire.JID(env.Job.OrchestrationJID),
		Returners: slices.DeleteFunc(args.Returners, func(name string) bool { return name == "" }), ReturnerConfig: args.ReturnerConfig, ReturnerKwargs: returnerKwargs,
	}}
	p.Batch, err = args.Roll(wire.Batch{
		Size: args.Batch, Wait: args.BatchWait, MaxFail: args.BatchMaxFail,
		FailHard: args.FailHard || value.Truthy(env.Opts.Get("failhard")),
	})
	if err != nil {
		return nil, err
	}
	if args.dry && p.Batch != nil { // nothing changes that could be checked, approved or reverted
		p.Batch.Gates = nil
	}
	c.bus.Publish("salt/run/"+env.Job.OrchestrationJID+"/args", value.NewDict(
		"type", strings.TrimPrefix(env.Step.Low().Text("fun"), "salt."), "tgt", args.Target, "name", args.Name, "orchestration_jid", env.Job.OrchestrationJID))
	var tally *wire.Tally
	if args.SSH {
		tally, err = c.StepOverSSH(ctx, env.Job.User, args.Roster, p)
	} else {
		tally, err = c.Step(ctx, env.Job.User, p, engine.TurnOf(ctx, env))
	}
	if wire.CodeOf(err) == wire.CodeNoMatch {
		return tally, nil
	}
	// Of a silent target and its late return, the later counts.
	tally.Results = slices.DeleteFunc(tally.Results, func(r wire.Result) bool {
		return r.Status != tally.Status(r.Minion) || !args.Expect && r.Status == wire.StatusNotConnected
	})
	slices.SortFunc(tally.Results, func(a, b wire.Result) int { return strings.Compare(string(a.Minion), string(b.Minion)) })
	return tally, err
}

// conclude fails a step whose batch was reverted, or halted before it reached every target. It says why each gate failed.
func conclude(outcome function.Outcome, tally *wire.Tally) function.Outcome {
	outcome.Extra = value.NewDict("__jid__", string(tally.JID))
	if skipped := tally.With(wire.StatusPending); len(skipped) > 0 && outcome.Verdict != function.Failure {
		outcome.Verdict = function.Failure
		outcome.Comment = fmt.Sprintf("The batch was halted (%s), and never ran on: %s", tally.Halted, join(value.Strings(skipped).Items))
	}
	for _, result := range tally.Results {
		if health := result.Health; health != nil && health.Fault != "" {
			outcome.Comment += fmt.Sprintf("\nMinion %s %s.", result.Minion, health.Fault)
			if health.Last != nil {
				outcome.Comment += fmt.Sprintf(" Its last answer: %.2000s", value.Str(health.Last.Value.Value()))
			}
		}
	}
	if reverted := tally.Reverted; reverted != nil {
		outcome.Verdict = function.Failure
		outcome.Comment += fmt.Sprintf("\nThe batch was reverted, by job %s.", reverted.JID)
		if len(reverted.Failed) > 0 {
			outcome.Comment += " The revert failed on: " + join(value.Strings(reverted.Failed).Items)
		}
	}
	return outcome
}

func join(names []value.Value) string { return strings.Join(value.Texts(names), ", ") }

type stateArgs struct {
	stepArgs
	Highstate  bool        `arg:"highstate" doc:"Apply the top file."`
	SLS        []string    `arg:"sls" doc:"Apply these SLS files."`
	Top        string      `arg:"top" doc:"Apply this top file."`
	Saltenv    value.Value `arg:"saltenv" doc:"The saltenv to take them from."`
	Test       *bool       `arg:"test" doc:"Make it a dry run."`
	Pillar     *value.Dict `arg:"pillar" doc:"Pillar data to lay over the minions'."`
	Pillarenv  value.Value `arg:"pillarenv" doc:"The pillar environment."`
	Exclude    value.Value `arg:"exclude" doc:"What to leave out, as for state.sls."`
	AllowFail  int         `arg:"allow_fail" doc:"How many minions may fail without failing the step."`
	Concurrent bool        `arg:"concurrent" doc:"Run beside another run on the minion."`
	Queue      value.Value `arg:"queue" doc:"Wait for another run on the minion."`
}

func (args stateArgs) call(test bool) (name string, arg []value.Value, kwarg *value.Dict) {
	kwarg = value.NewDict()
	for key, given := range value.NewDict("saltenv", args.Saltenv, "pillarenv", args.Pillarenv, "pillar", args.Pillar,
		"exclude", args.Exclude, "queue", args.Queue, "concurrent", args.Concurrent).All() {
		if value.Truthy(given) {
			kwarg.Set(key, given)
		}
	}
	if test || args.Test != nil {
		kwarg.Set("test", test)
	}
	switch {
	case args.Highstate:
		return "state.highstate", nil, kwarg
	case args.Top != "":
		return "state.top", []value.Value{args.Top}, kwarg
	}
	return "state.sls", []value.Value{strings.Join(args.SLS, ",")}, kwarg
}

func (c conductor) planState(ctx context.Context, env *function.Env, args stateArgs) (function.Plan, error) {
	if !args.Highstate && args.Top == "" && len(args.SLS) == 0 {
		return function.Refused("No highstate or sls specified, no execution made"), nil
	}
	// In a dry run the step's own test: False counts for nothing.
	if env.Test || args.Test != nil && *args.Test {
		outcome, err := c.applyStates(ctx, env, args, true)
		if outcome.Verdict == function.Success && outcome.Changes != nil {
			outcome.Verdict = function.WouldChange
		}
		return function.Plan{Outcome: outcome}, err
	}
	return function.Pending("States would be applied.", nil, func(ctx context.Context) (function.Outcome, error) {
		return c.applyStates(ctx, env, args, false)
	}), nil
}

func (c conductor) applyStates(ctx context.Context, env *function.Env, args stateArgs, test bool) (function.Outcome, error) {
	name, arg, kwarg := args.call(test)
	args.dry = test
	tally, err := c.publish(ctx, env, args.stepArgs, name, arg, kwarg)
	if err != nil {
		return function.Outcome{}, err
	}
	if len(tally.Results) == 0 && args.Expect {
		return function.Failed("No minions returned"), nil
	}
	changes := value.NewDict()
	var failed, unchanged []value.Value
	for _, result := range tally.Results {
		minion, returned := string(result.Minion), result.Shown()
		if result.Exit() != 0 && !slices.Contains(args.MayFail, minion) {
			failed = append(failed, minion)
		}
		if result.Exit() != 0 || hasChanges(returned) {
			changes.Set(minion, returned)
		} else {
			unchanged = append(unchanged, minion)
		}
	}
	outcome := function.Done("States ran successfully.", nil)
	if changes.Len() > 0 {
		outcome.Changes = value.NewDict("out", "highstate", "ret", changes)
		outcome.Comment += " Updating " + join(changes.Keys()) + "."
	}
	if len(unchanged) > 0 {
		outcome.Comment += " No changes made to " + join(unchanged) + "."
	}
	if len(failed) > args.AllowFail {
		outcome.Verdict, outcome.Comment = function.Failure, "Run failed on minions: "+join(failed)
	}
	return conclude(outcome, tally), nil
}

func hasChanges(run value.Value) bool {
	states, _ := run.(*value.Dict)
	for tag := range states.All() {
		if value.Truthy(states.Dict(tag).Get("changes")) {
			return true
		}
	}
	return false
}

type functionArgs struct {
	stepArgs
	Args   value.Value `arg:"arg" doc:"The function's arguments."`
	Kwargs *value.Dict `arg:"kwarg" doc:"Its keyword arguments."`
	Judge  string      `arg:"fail_function" doc:"An execution function, run on the master, that returns False for a result that is a failure."`
}

func (c conductor) planFunction(_ context.Context, env *function.Env, args functionArgs) (function.Plan, error) {
	arg := value.Listify(args.Args)
	if text, ok := args.Args.(string); ok {
		arg = value.Strings(strings.Fields(text)).Items
	}
	comment := fmt.Sprintf("Function %s would be executed on target %s", args.Name, value.Str(args.Target))
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) {
		tally, err := c.publish(ctx, env, args.stepArgs, args.Name, arg, args.Kwargs)
		if err != nil {
			return function.Outcome{}, err
		}
		if len(tally.Results) == 0 {
			return function.Failed("No minions responded"), nil
		}
		returns := value.NewDict()
		var failed []value.Value
		for _, result := range tally.Results {
			minion, returned := string(result.Minion), result.Shown()
			returns.Set(minion, returned)
			good := result.Exit() == 0 && returned != false
			if good && args.Judge != "" {
				verdict, err := env.Call(ctx, args.Judge, []value.Value{returned}, nil)
				if good = value.Truthy(verdict.Value); err != nil {
					return function.Outcome{}, fmt.Errorf("fail_function: %w", err)
				}
			}
			if !good && !slices.Contains(args.MayFail, minion) {
				failed = append(failed, minion)
			}
		}
		outcome := function.Done("Function ran successfully.", value.NewDict("ret", returns))
		if len(failed) > 0 {
			outcome.Verdict, outcome.Comment = function.Failure, fmt.Sprintf("Running function %s failed on minions: %s", args.Name, join(failed))
		}
		outcome.Comment += fmt.Sprintf(" Function %s ran on %s.", args.Name, join(returns.Keys()))
		return conclude(outcome, tally), nil
	}), nil
}
