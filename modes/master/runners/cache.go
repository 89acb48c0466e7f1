package runners

import (
	"context"

	"salt/modes/invoke"
	"salt/modes/master/dispatch"
	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

type targetArgs struct {
	Target value.Value `arg:"tgt,required" doc:"The minions."`
	Kind   string      `arg:"tgt_type" default:"glob" doc:"How to read tgt."`
}

func (m master) cacheModule() function.Module {
	data := func(table storage.Table) func(context.Context, wire.MinionID) (value.Value, error) {
		return func(ctx context.Context, id wire.MinionID) (value.Value, error) { return m.roster.Data(ctx, table, id) }
	}
	return function.Module{Name: "cache", Functions: []function.Function{
		function.Query("grains", "Return the grains that the minions last reported.", m.perMinion(data(storage.Grains))),
		function.Query("pillar", "Return the pillar that the minions last got, with secrets hashed.", m.perMinion(data(storage.Pillar))),
		function.Query("mine", "Return the minions' entries in the mine.", m.perMinion(func(ctx context.Context, id wire.MinionID) (value.Value, error) {
			entries, err := m.roster.Mine(ctx, id)
			byName := value.NewDict()
			for _, entry := range entries {
				byName.Set(entry.Name, entry.Value.Value())
			}
			return byName, err
		})),
		function.Define("clear_grains", "Forget the minions' grains, until they next report.", m.clear(storage.Grains)),
		function.Define("clear_pillar", "Forget the minions' pillars, until they next refresh them.",
			m.clear(storage.Pillar)),
		function.Define("clear_mine", "Remove the minions' entries from the mine.", m.clear(storage.Mine)),
		function.Define("clear_all", "Do the work of clear_grains, clear_pillar and clear_mine.",
			m.clear(storage.Grains, storage.Pillar, storage.Mine)),
		function.Define("clear_mine_func", "Remove one of the minions' entries from the mine.", m.clearMineEntry),
		function.Query("clear_git_lock", noLocksDoc, func(context.Context, *function.Env, gitLockArgs) (string, error) {
			return noLocks, nil
		}),
	}}
}

type gitLockArgs struct {
	Role   string      `arg:"role,required" doc:"gitfs or git_pillar."`
	Remote string      `arg:"remote" doc:"One of its remotes."`
	Kind   value.Value `arg:"type,keyword" doc:"The kinds of lock."`
}

type clearArgs struct {
	Target value.Value `arg:"tgt" doc:"The minions. Without any, the answer is False."`
	Kind   string      `arg:"tgt_type" default:"glob" doc:"How to read tgt."`
}

func (m master) forEach(ctx context.Context, args clearArgs, change func(wire.MinionID) error) (bool, error) {
	if args.Target == nil {
		return false, nil
	}
	_, err := m.perMinion(func(_ context.Context, id wire.MinionID) (value.Value, error) {
		return nil, change(id)
	})(ctx, nil, targetArgs(args))
	return err == nil, err
}

func (m master) clear(tables ...storage.Table) func(context.Context, *function.Env, clearArgs) (bool, error) {
	return func(ctx context.Context, _ *function.Env, args clearArgs) (bool, error) {
		return m.forEach(ctx, args, func(id wire.MinionID) error { return m.roster.Clear(ctx, id, tables...) })
	}
}

type clearEntryArgs struct {
	clearArgs
	Name string `arg:"clear_mine_func_flag,alias=clear_mine_func,required" doc:"The entry's name."`
}

func (m master) clearMineEntry(ctx context.Context, _ *function.Env, args clearEntryArgs) (bool, error) {
	return m.forEach(ctx, args.clearArgs, func(id wire.MinionID) error {
		return m.roster.ChangeMine(ctx, id, wire.MineChange{Delete: []string{args.Name}})
	})
}

func (m master) perMinion(read func(context.Context, wire.MinionID) (value.Value, error)) func(context.Context, *function.Env, targetArgs) (*value.Dict, error) {
	return func(ctx context.Context, _ *function.Env, args targetArgs) (*value.Dict, error) {
		target, err := givenTarget(ctx, args.Kind, args.Target)
		if err != nil {
			return nil, err
		}
		minions, _, err := m.roster.Resolve(ctx, target)
		found := value.NewDict()
		for i := 0; i < len(minions) && err == nil; i++ {
			var data value.Value
			data, err = read(ctx, minions[i])
			found.Set(string(minions[i]), data)
		}
		return found, err
	}
}

type mineUpdateArgs struct {
	targetArgs
	Clear     bool        `arg:"clear" doc:"Also remove the entries that are not being updated."`
	Functions *value.Dict `arg:"mine_functions" doc:"Run these instead of the configured ones."`
}

func (m master) mineModule() function.Module {
	return function.Module{Name: "mine", Functions: []function.Function{
		function.Query("get", "Return what the targeted minions have put in the mine under a name.",
			func(ctx context.Context, _ *function.Env, args invoke.MineArgs) (*value.Dict, error) {
				return args.Get("", func(query wire.MineQuery) ([]wire.MineResult, error) {
					target, err := dispatch.AsCaller(ctx, query.Target)
					if err != nil {
						return nil, err
					}
					return m.roster.ReadMine(ctx, "", wire.MineQuery{Target: target, Names: query.Names})
				})
			}),
		function.Define("update", "Have the targeted minions update the mine.",
			func(ctx context.Context, env *function.Env, args mineUpdateArgs) (function.Result, error) {
				kwargs := value.NewDict("clear", args.Clear)
				if args.Functions != nil {
					kwargs.Set("mine_functions", args.Functions)
				}
				return m.execute(ctx, env, executeArgs{Target: args.Target, Kind: args.Kind, Function: "mine.update", Kwargs: kwargs})
			}),
	}}
}
