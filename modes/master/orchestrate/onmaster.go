package orchestrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"salt/modes/invoke"
	"salt/modes/master/events"
	"salt/state/bind"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

func (c conductor) run(ctx context.Context, env *function.Env, args invoke.MasterArgs, wheel bool) (wire.MasterCall, wire.JID, invoke.Outcome) {
	call, err := args.Call(env, wheel)
	if err != nil {
		return call, "", invoke.Failure(args.Name, err)
	}
	jid, outcome := c.RunFor(ctx, env.Job.User, call)
	return call, jid, outcome
}

func (c conductor) callOnMaster(wheel bool) func(context.Context, *function.Env, invoke.MasterArgs) (function.Result, error) {
	return func(ctx context.Context, env *function.Env, args invoke.MasterArgs) (function.Result, error) {
		call, jid, outcome := c.run(ctx, env, args, wheel)
		return args.Shape(call, jid, env.Job.User, outcome.Result), outcome.Err
	}
}

func succeeded(outcome invoke.Outcome) bool {
	returned, _ := outcome.Value.(*value.Dict)
	return outcome.Retcode == 0 && !returned.Has("Error")
}

// inSaltenv gives a nested orchestration the saltenv of the one that starts it.
func (c conductor) inSaltenv(env *function.Env, args invoke.MasterArgs) invoke.MasterArgs {
	f, err := c.runners().Function(args.Name)
	if err == nil && f.Signature().Declares("saltenv") && len(args.Args) < 2 && !args.Kwargs.Has("saltenv") && !args.Extra.Has("saltenv") {
		args.Extra = args.Extra.Copy()
		args.Extra.Set("saltenv", env.SaltenvOr(""))
	}
	return args
}

func (c conductor) planOnMaster(wheel bool, kind string) func(context.Context, *function.Env, invoke.MasterArgs) (function.Plan, error) {
	return func(_ context.Context, env *function.Env, args invoke.MasterArgs) (function.Plan, error) {
		comment := fmt.Sprintf("%s function '%s' ", kind, args.Name)
		return function.Pending(comment+"would be executed.", nil, func(ctx context.Context) (function.Outcome, error) {
			_, jid, result := c.run(ctx, env, c.inSaltenv(env, args), wheel)
			outcome := function.Done(comment+"executed.", value.NewDict("return", result.Value))
			if outcome.Extra = value.NewDict("__jid__", string(jid)); !succeeded(result) {
				outcome.Verdict, outcome.Comment = function.Failure, comment+"failed."
			}
			return outcome, nil
		}), nil
	}
}

type runnersArgs struct {
	Name    string      `arg:"name" doc:"A name for the step."`
	Runners *value.Dict `arg:"runners,required" doc:"By id, a list with each runner's name and kwarg."`
}

func (c conductor) planRunners(_ context.Context, env *function.Env, args runnersArgs) (function.Plan, error) {
	calls := make([]invoke.MasterArgs, args.Runners.Len())
	for i := range calls {
		id, items := args.Runners.At(i)
		settings := value.NewDict("name", id)
		for _, item := range value.Listify(items) {
			entry, _ := item.(*value.Dict)
			settings.Update(entry)
		}
		if err := bind.Settings(&calls[i], settings); err != nil {
			return function.Plan{}, fmt.Errorf("the runner '%s': %w", id, err)
		}
	}
	return function.Pending("The runner functions would be executed.", nil, func(ctx context.Context) (function.Outcome, error) {
		results := make([]invoke.Outcome, len(calls))
		var running sync.WaitGroup
		for i, call := range calls {
			running.Go(func() { _, _, results[i] = c.run(ctx, env, c.inSaltenv(env, call), false) })
		}
		running.Wait()
		returns := value.NewDict()
		var failed []string
		for i, id := range args.Runners.Keys() {
			if returns.Set(id, results[i].Value); !succeeded(results[i]) {
				failed = append(failed, value.Str(id))
			}
		}
		outcome := function.Done("All runner functions executed successfully.", value.NewDict("ret", returns))
		if len(failed) > 0 {
			outcome.Verdict, outcome.Comment = function.Failure, "Runner"+strings.Repeat("s", min(len(failed)-1, 1))+" "+strings.Join(failed, ", ")+" failed."
		}
		return outcome, nil
	}), nil
}

type waitArgs struct {
	Tag     string        `arg:"name,required" doc:"A glob for the events' tags."`
	IDs     []value.Value `arg:"id_list,required" doc:"The ids to wait for."`
	Key     string        `arg:"event_id" default:"id" doc:"The key of an event's data that holds an id, or a list of them."`
	Timeout time.Duration `arg:"timeout" default:"300" doc:"Seconds to wait."`
	Node    string        `arg:"node,unsupported" default:"master"`
}

func (c conductor) planWait(_ context.Context, _ *function.Env, args waitArgs) (function.Plan, error) {
	return function.Pending(fmt.Sprintf("Orchestration would wait for event '%s'", args.Tag), nil, func(ctx context.Context) (function.Outcome, error) {
		allSeen, began := errors.New("all seen"), time.Now()
		ctx, cancel := context.WithTimeoutCause(ctx, args.Timeout, errors.New("Timeout value reached."))
		defer cancel()
		awaited, seen, err := slices.Clone(args.IDs), value.NewList(), allSeen
		if len(awaited) > 0 {
			err = c.bus.Listen(events.Everywhere, args.Tag).Each(ctx, func(event wire.Event) error {
				data := event.Data.Dict()
				if data.Get(args.Key) == nil {
					data = data.Dict("data")
				}
				for _, id := range value.Listify(data.Get(args.Key)) {
					if i := slices.IndexFunc(awaited, func(other value.Value) bool { return value.Equal(id, other) }); i >= 0 {
						awaited = slices.Delete(awaited, i, i+1)
						seen.Append(id)
					}
				}
				if len(awaited) == 0 {
					return allSeen
				}
				return nil
			})
		}
		outcome := function.Done(fmt.Sprintf("All events seen in %v seconds.", time.Since(began).Seconds()), nil)
		if len(seen.Items) > 0 {
			outcome.Changes = value.NewDict("minions_seen", seen)
		}
		if errors.Is(err, allSeen) {
			err = nil
		}
		return outcome, err
	}), nil
}
