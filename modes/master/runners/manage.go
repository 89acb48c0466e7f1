package runners

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"time"

	"salt/modes/invoke"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

func (m master) manageModule() function.Module {
	functions := []function.Function{
		function.Query("status", "Ping the minions, and list those that are up and those that are down.",
			func(ctx context.Context, env *function.Env, args struct {
				Output bool `arg:"output" default:"true" doc:"Not needed: the result is printed once."`
				pingArgs
			},
			) (roll, error) {
				return m.roll(ctx, env, args.pingArgs)
			}),
		function.Query("up", "List the minions that answer a ping.", func(ctx context.Context, env *function.Env, args pingArgs) ([]wire.MinionID, error) {
			roll, err := m.roll(ctx, env, args)
			return roll.Up, err
		}),
		function.Define("down", "List the minions that do not answer a ping.", m.down),
		function.Query("versions", "Group the minions by how their version and release compare with the master's.",
			m.versions),
	}
	for _, name := range []string{"present", "alived", "list_state", "joined", "allowed", "reaped"} {
		functions = append(functions, function.Query(name, "List the minions that are connected, without asking them.", m.connected))
	}
	for _, name := range []string{
		"not_present", "not_alived", "list_not_state", "not_joined", "not_allowed", "not_reaped",
	} {
		functions = append(functions, function.Query(name, "List the accepted minions that are not connected.", m.notConnected))
	}
	return function.Module{Name: "manage", Functions: functions}
}

type pingArgs struct {
	Target  value.Value   `arg:"tgt" default:"*" doc:"The minions to ask."`
	Kind    string        `arg:"tgt_type" default:"glob" doc:"How to read tgt."`
	Timeout time.Duration `arg:"timeout" doc:"Seconds to wait for an answer, together with gather_job_timeout."`
	Gather  time.Duration `arg:"gather_job_timeout" doc:"Further seconds to wait."`
}

type roll struct {
	Up   []wire.MinionID `salt:"up"`
	Down []wire.MinionID `salt:"down"`
}

// poll runs a function that answers at once, and does not wait for a minion that hangs.
func (m master) poll(ctx context.Context, env *function.Env, name string, args pingArgs) (*wire.Tally, error) {
	waiting, cancel := context.WithTimeout(ctx,
		cmp.Or(args.Timeout, m.config.Timeout)+cmp.Or(args.Gather, m.config.GatherTimeout))
	defer cancel()
	tally, err := m.collect(waiting, env, executeArgs{Target: args.Target, Kind: args.Kind, Function: name, Timeout: args.Timeout})
	if waiting.Err() != nil && tally.Targets != nil || wire.CodeOf(err) == wire.CodeNoMatch {
		err = context.Cause(ctx)
	}
	return tally, err
}

func (m master) roll(ctx context.Context, env *function.Env, args pingArgs) (r roll, err error) {
	tally, err := m.poll(ctx, env, "test.ping", args)
	for _, minion := range slices.Sorted(slices.Values(tally.Targets)) {
		if tally.Status(minion).Answered() {
			r.Up = append(r.Up, minion)
		} else {
			r.Down = append(r.Down, minion)
		}
	}
	return r, err
}

type downArgs struct {
	RemoveKeys bool `arg:"removekeys" doc:"Delete their keys."`
	pingArgs
}

func (m master) down(ctx context.Context, env *function.Env, args downArgs) ([]wire.MinionID, error) {
	roll, err := m.roll(ctx, env, args.pingArgs)
	if err != nil || !args.RemoveKeys {
		return roll.Down, err
	}
	call, err := invoke.NewCall("key.delete", []value.Value{value.NewDict("minions", value.Strings(roll.Down))}, nil)
	if err != nil {
		return nil, err
	}
	_, outcome := m.RunFor(ctx, env.Job.User, wire.MasterCall{Call: call, Wheel: true})
	return roll.Down, outcome.Err
}

type presenceArgs struct {
	Subset []wire.MinionID `arg:"subset" doc:"Consider only these minions."`
	ShowIP bool            `arg:"show_ip" doc:"Give each connected minion's address."`
}

func (args presenceArgs) excludes(id wire.MinionID) bool {
	return len(args.Subset) > 0 && !slices.Contains(args.Subset, id)
}

func (m master) connected(_ context.Context, _ *function.Env, args presenceArgs) (value.Value, error) {
	hosts := map[wire.MinionID]string{}
	for id, address := range m.present() {
		if !args.excludes(id) {
			hosts[id], _, _ = net.SplitHostPort(address)
		}
	}
	if args.ShowIP {
		return hosts, nil
	}
	return slices.Sorted(maps.Keys(hosts)), nil
}

func (m master) notConnected(ctx context.Context, _ *function.Env, args presenceArgs) ([]wire.MinionID, error) {
	accepted, err := m.store.KeyIDs(ctx, wire.Accepted)
	present := m.present()
	return slices.DeleteFunc(slices.Clone(accepted), func(id wire.MinionID) bool { return present[id] != "" || args.excludes(id) }), err
}
