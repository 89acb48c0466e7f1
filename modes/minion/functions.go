package minion

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"salt/modes/master"
	"salt/state/function"
	"salt/state/modules"
	"salt/state/modules/sys"
	"salt/state/value"
)

// modules returns the functions that need a minion's wiring, but no daemon.
func (a *agent) modules() []function.Module {
	return []function.Module{
		{Name: "saltutil", Functions: []function.Function{
			function.Define("refresh_grains", "Read the grains again, and tell the master.", a.refreshGrains),
			function.Define("refresh_pillar", "Compile the pillar again. When this returns, targeting and every function see the new one.", refreshPillar),
			function.Define("pillar_refresh", "The same as saltutil.refresh_pillar.", refreshPillar),
			function.Define("runner", "Run a runner of the master on this machine.", a.onLocalMaster(false)),
			function.Define("wheel", "Run a wheel function of the master on this machine.", a.onLocalMaster(true)),
			function.Define("regen_keys", "Make a new key for the next connection, and forget the master's.", a.regenKeys),
			function.Define("refresh_modules", "Load the modules again. Running jobs keep those that they began with.", a.refreshModules),
		}},
		{Name: "sys", Functions: []function.Function{
			aboutRunners("runner_doc", "Document the runners that a master of this release has.", sys.Catalog.Docs),
			aboutRunners("list_runners", "List their modules.", sys.Catalog.Modules),
			aboutRunners("list_runner_functions", "List them.", sys.Catalog.List),
			function.Define("reload_modules", "Load the modules again. Running jobs keep those that they began with.",
				func(ctx context.Context, env *function.Env, _ function.NoArgs) (value.Value, error) {
					_, err := a.refreshModules(ctx, env, refreshModulesArgs{})
					return nil, err
				}),
		}},
		{Name: "key", Functions: []function.Function{
			function.Query("finger", "Return the fingerprint of this minion's key.", a.finger),
			function.Query("finger_master", "Return the fingerprint of the master's key that this minion has pinned.", a.fingerMaster),
		}},
		a.custom.syncer.Module(),
		a.mineModule(),
		a.publishModule(),
	}
}

func aboutRunners(name, doc string, describe func(sys.Catalog, []string) value.Value) function.Function {
	return function.Query(name, doc, func(_ context.Context, _ *function.Env, args sys.Selection) (value.Value, error) {
		return describe(sys.Functions(function.NewRegistry(master.Declarations().Runners...)), args.Patterns), nil
	})
}

type refreshGrainsArgs struct {
	Pillar bool `arg:"refresh_pillar,keyword" default:"true" doc:"Refresh the pillar too, which may depend on the grains."`
	Clean  bool `arg:"clean_pillar_cache,keyword" doc:"Always so: no pillar is cached."`
}

func (a *agent) refreshGrains(ctx context.Context, env *function.Env, args refreshGrainsArgs) (bool, error) {
	if env.Job.Function == "saltutil.refresh_grains" {
		a.refreshLentGrains(ctx)
	}
	if err := env.RefreshGrains(ctx); err != nil || !args.Pillar {
		return err == nil, err
	}
	return refreshPillar(ctx, env, refreshPillarArgs{})
}

type refreshPillarArgs struct {
	Wait    bool    `arg:"wait" doc:"Always so: the function returns when the refresh is done."`
	Timeout float64 `arg:"timeout" doc:"Not needed: the function returns when the refresh is done."`
	Clean   bool    `arg:"clean_cache" doc:"Always so: no pillar is cached."`
}

func refreshPillar(ctx context.Context, env *function.Env, _ refreshPillarArgs) (bool, error) {
	err := env.PillarSource.Refresh(ctx)
	if err == nil && env.Step == nil {
		env.SetPillar(nil)
	}
	return err == nil, err
}

type refreshModulesArgs struct {
	Async bool `arg:"async,keyword" doc:"Not needed: the function returns when the modules are loaded."`
}

func (a *agent) refreshModules(ctx context.Context, _ *function.Env, _ refreshModulesArgs) (bool, error) {
	err := a.reload(ctx)
	return err == nil, err
}

type fingerArgs struct {
	HashType string `arg:"hash_type,unsupported" default:"sha256"`
}

func (a *agent) finger(context.Context, *function.Env, fingerArgs) (string, error) {
	identity, err := a.identity()
	if err != nil {
		return "", err
	}
	return identity.Public().Fingerprint(), nil
}

func (a *agent) fingerMaster(context.Context, *function.Env, fingerArgs) (string, error) {
	key, err := a.pinnedKey()
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return key.Fingerprint(), err
}

// Declarations returns every module of a minion, for their names and documentation alone.
func Declarations() []function.Module {
	c := &Caller{agent: &agent{host: &function.Host{}}}
	return slices.Concat(modules.All(), c.modules(), daemonModules(nil), c.automationModules())
}
