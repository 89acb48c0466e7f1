package minion

import (
	"context"
	"errors"
	"fmt"
	"time"

	"salt/modes/invoke"
	"salt/state/function"
	"salt/state/match"
	"salt/state/value"
	"salt/transport/wire"
)

func (a *agent) mineModule() function.Module {
	return function.Module{Name: "mine", Functions: []function.Function{
		function.Query("get", "Return what the targeted minions have put in the mine under a name.",
			func(ctx context.Context, _ *function.Env, args invoke.MineArgs) (*value.Dict, error) {
				return args.Get(a.config.ID, func(query wire.MineQuery) ([]wire.MineResult, error) { return a.readMine(ctx, query) })
			}),
		function.Define("send", "Run a function and put its result in the mine.", a.mineSend),
		function.Define("update", "Run the mine_functions of the config and the pillar, and put their results in the mine.", a.mineUpdate),
		function.Define("delete", "Remove one of this minion's entries from the mine.",
			func(ctx context.Context, _ *function.Env, args struct {
				Name string `arg:"fun,required" doc:"The entry's name."`
			},
			) (bool, error) {
				return a.changeMine(ctx, wire.MineChange{Delete: []string{args.Name}})
			}),
		function.Define("flush", "Remove all of this minion's entries from the mine.",
			func(ctx context.Context, _ *function.Env, _ function.NoArgs) (bool, error) {
				return a.changeMine(ctx, wire.MineChange{Clear: true})
			}),
		function.Query("valid", "Return the mine_functions whose functions exist.", mineValid),
	}}
}

type mineSendArgs struct {
	Name   string        `arg:"name,required" doc:"The entry's name, and the function unless mine_function is given."`
	Args   []value.Value `arg:"*" doc:"The function's arguments."`
	Kwargs *value.Dict   `arg:"**" doc:"Its keyword arguments, and mine_function, allow_tgt and allow_tgt_type."`
}

func (a *agent) mineSend(ctx context.Context, env *function.Env, args mineSendArgs) (bool, error) {
	entry, err := a.mineEntry(ctx, env, args)
	if err != nil {
		return false, err
	}
	return a.changeMine(ctx, wire.MineChange{Set: []wire.MineEntry{entry}})
}

func (args mineSendArgs) function() string {
	if name := args.Kwargs.Text("mine_function"); name != "" {
		return name
	}
	return args.Name
}

func (a *agent) mineEntry(ctx context.Context, env *function.Env, args mineSendArgs) (wire.MineEntry, error) {
	entry, kwargs := wire.MineEntry{Name: args.Name}, args.Kwargs.Copy()
	if allowed := kwargs.Get("allow_tgt"); allowed != nil {
		target, err := invoke.NewTarget(kwargs.Text("allow_tgt_type"), allowed)
		if entry.Allow = &target; err != nil {
			return entry, err
		}
	}
	for _, ours := range []string{"mine_function", "allow_tgt", "allow_tgt_type"} {
		kwargs.Delete(ours)
	}
	result, err := env.Call(ctx, args.function(), args.Args, kwargs)
	if err == nil {
		entry.Value, err = wire.Pack(result.Value)
		entry.Secrets = a.secrets.In(result.Value)
	}
	return entry, err
}

// mineDefinition reads one of mine_functions: a dict of keywords, or a list of arguments and one-key dicts.
func mineDefinition(name, definition value.Value) mineSendArgs {
	args := mineSendArgs{Name: value.Str(name), Kwargs: value.NewDict()}
	for _, item := range value.Listify(definition) {
		if keywords, ok := item.(*value.Dict); ok {
			args.Kwargs.Update(keywords)
		} else {
			args.Args = append(args.Args, item)
		}
	}
	return args
}

func mineFunctions(ctx context.Context, env *function.Env) (*value.Dict, error) {
	pillar, err := env.PillarSource.Current(ctx)
	all := pillar.Dict("mine_functions").Copy()
	all.Update(env.Opts.Dict("mine_functions"))
	return all.Clone(), err
}

func mineValid(ctx context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	all, err := mineFunctions(ctx, env)
	valid := value.NewDict()
	for name, definition := range all.All() {
		if env.Registry.HasFunction(mineDefinition(name, definition).function()) {
			valid.Set(name, definition)
		}
	}
	return valid, err
}

type mineUpdateArgs struct {
	Clear     bool        `arg:"clear" doc:"Also remove the entries that are not being updated."`
	Functions *value.Dict `arg:"mine_functions" doc:"Run these instead of the configured ones."`
}

// mineUpdate stores the entries that worked even when others did not.
func (a *agent) mineUpdate(ctx context.Context, env *function.Env, args mineUpdateArgs) (result value.Value, err error) {
	if args.Functions == nil {
		if args.Functions, err = mineFunctions(ctx, env); err != nil {
			return nil, err
		}
	}
	if args.Functions.Len() == 0 && !args.Clear {
		return nil, nil
	}
	change := wire.MineChange{Clear: args.Clear}
	var failures []error
	for name, definition := range args.Functions.All() {
		if entry, err := a.mineEntry(ctx, env, mineDefinition(name, definition)); err != nil {
			failures = append(failures, fmt.Errorf("the mine function %s: %w", name, err))
		} else {
			change.Set = append(change.Set, entry)
		}
	}
	result, err = a.changeMine(ctx, change)
	return result, errors.Join(append(failures, err)...)
}

// keepMine updates the mine now and at each mine_interval.
func (d *Daemon) keepMine(ctx context.Context) {
	for tick := time.Tick(time.Duration(d.config.MineMinutes * float64(time.Minute))); d.config.MineEnabled; {
		env := d.host.NewEnv(function.Job{JID: string(d.jids.Next()), Function: "mine.update"})
		if outcome := invoke.Run(ctx, env, env.Registry, wire.Call{Function: "mine.update"}); outcome.Err != nil && ctx.Err() == nil {
			d.host.Log.Error("cannot update the mine", "error", outcome.Err)
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

func (a *agent) changeMine(ctx context.Context, change wire.MineChange) (_ bool, err error) {
	if a.uplink == nil {
		err = localMine{a.config.CacheDir, a.host.Log}.change(change)
	} else {
		_, err = ask(ctx, a.uplink, wire.ChangeMine, change)
	}
	return err == nil, err
}

func (a *agent) readMine(ctx context.Context, query wire.MineQuery) (results []wire.MineResult, err error) {
	if a.uplink == nil {
		results, err = a.readLocalMine(query)
	} else {
		results, err = ask(ctx, a.uplink, wire.ReadMine, query)
	}
	for _, result := range results {
		a.secrets.Add(result.Secrets...)
	}
	return results, err
}

func (a *agent) readLocalMine(query wire.MineQuery) (results []wire.MineResult, err error) {
	target, err := match.Compile(query.Target.Kind, query.Target.Expression.Value(), match.Options{})
	if err != nil {
		return nil, err
	}
	matched, err := target.Test(match.Minion{ID: a.host.ID, Grains: a.grains.All, Pillar: a.pillar.held.Load})
	if !matched {
		return nil, err
	}
	for _, entry := range (localMine{a.config.CacheDir, a.host.Log}).read(query.Names) {
		results = append(results, wire.MineResult{
			Minion: a.config.ID, Name: entry.Name, Value: entry.Value, Secrets: entry.Secrets,
		})
	}
	return results, nil
}
