package state

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"salt/state/engine"
	"salt/state/function"
	"salt/state/value"
)

func running(ctx context.Context, env *function.Env, a struct {
	Concurrent bool `arg:"concurrent" doc:"Return nothing, since a concurrent run waits for no other."`
}) (*value.List, error) {
	if a.Concurrent {
		return nil, nil
	}
	tickets, err := engine.Running(ctx, env.Host)
	return describe(slices.DeleteFunc(tickets, func(t engine.Ticket) bool { return t.JID == env.Job.JID })), err
}

func describe(tickets []engine.Ticket) *value.List {
	lines := value.NewList()
	for _, ticket := range tickets {
		lines.Append(ticket.String())
	}
	return lines
}

type turn struct {
	JID string `arg:"jid,required" doc:"The run's job id."`
	ID  string `arg:"state_id" default:"__all__" doc:"The state's ID. Without it, whichever state is next."`
}

func pause(_ context.Context, env *function.Env, a struct {
	turn
	Duration float64 `arg:"duration" doc:"Go on by itself after this many seconds."`
}) (value.Value, error) {
	return nil, engine.SetPause(env.Host, a.JID, engine.Pause{ID: a.ID, Duration: a.Duration})
}

func resume(_ context.Context, env *function.Env, a turn) (value.Value, error) {
	return nil, engine.Resume(env.Host, a.JID, a.ID)
}

func softKill(_ context.Context, env *function.Env, a turn) (value.Value, error) {
	return nil, engine.SetPause(env.Host, a.JID, engine.Pause{ID: a.ID, Kill: true})
}

func getPauses(ctx context.Context, env *function.Env, a struct {
	JIDs []string `arg:"jid" doc:"Only these jobs."`
}) (*value.Dict, error) {
	tickets, err := engine.Running(ctx, env.Host)
	if err != nil {
		return nil, err
	}
	pauses, err := engine.Pauses(env.Host)
	jobs := value.NewDict()
	for _, jid := range slices.Sorted(maps.Keys(pauses)) {
		if !slices.ContainsFunc(tickets, func(t engine.Ticket) bool { return t.JID == jid }) || len(a.JIDs) > 0 && !slices.Contains(a.JIDs, jid) {
			continue
		}
		jobs.Set(jid, value.NewDict())
		for _, p := range pauses[jid] {
			shown := value.DictFrom(p)
			if whole := int(p.Duration); shown.Has("duration") && float64(whole) == p.Duration {
				shown.Set("duration", whole)
			}
			jobs.Dict(jid).Set(p.ID, shown)
		}
	}
	return jobs, err
}

type switched struct {
	States Names `arg:"states,required" doc:"SLS names, state functions such as cmd.run, globs such as web.*, or highstate."`
}

func disable(ctx context.Context, env *function.Env, a switched) (*value.Dict, error) {
	return a.turn(ctx, env, "disabled")
}

func enable(ctx context.Context, env *function.Env, a switched) (*value.Dict, error) {
	return a.turn(ctx, env, "enabled")
}

func (a switched) turn(ctx context.Context, env *function.Env, to string) (*value.Dict, error) {
	before := engine.Disabled(env)
	after := slices.Clone(before)
	var messages []string
	for _, name := range a.States {
		switch i := slices.Index(after, name); {
		case (i >= 0) == (to == "disabled"):
			messages = append(messages, fmt.Sprintf("Info: %s state already %s.", name, to))
			continue
		case i >= 0:
			after = slices.Delete(after, i, i+1)
		default:
			after = append(after, name)
		}
		messages = append(messages, fmt.Sprintf("Info: %s state %s.", name, to))
	}
	if !slices.Equal(before, after) {
		if _, err := env.Call(ctx, "grains.setval", []value.Value{"state_runs_disabled", value.Strings(after)}, nil); err != nil {
			return nil, err
		}
	}
	return value.NewDict("res", true, "msg", strings.Join(messages, "\n")), nil
}

func listDisabled(_ context.Context, env *function.Env, _ function.NoArgs) (value.Value, error) {
	if disabled, set := env.Grain("state_runs_disabled"); set {
		return disabled, nil
	}
	return "", nil
}

// disabledFiles gives a reason for each of the SLS names that is switched off.
func disabledFiles(env *function.Env, names Names) []string {
	var reasons []string
	for _, entry := range engine.Disabled(env) {
		folder, _, isGlob := strings.Cut(entry, ".*")
		for _, name := range names {
			if isGlob && strings.HasPrefix(name, folder+".") {
				reasons = append(reasons, fmt.Sprintf(`The state file "%s" is currently disabled by "%s", to re-enable, run state.enable %[2]s.`, name, entry))
			} else if name == entry {
				reasons = append(reasons, fmt.Sprintf(`The state file "%s" is currently disabled, to re-enable, run state.enable %[1]s.`, name))
			}
		}
	}
	return reasons
}
