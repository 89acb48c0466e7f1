package minion

import (
	"context"
	"errors"
	"slices"
	"strings"

	"salt/modes/invoke"
	"salt/state/extension"
	"salt/state/function"
	"salt/state/grains"
	"salt/state/value"
	"salt/transport/wire"
)

// customCode is the agent's part in loading the tree's own modules and grains.
type customCode struct {
	syncer extension.Syncer
	// loading orders loads, so that the newest stays. It is no mutex, since a module being loaded may ask for another load.
	loading chan struct{}
	// synced, if set, is called after a sync that changed something.
	synced func(context.Context)
}

func (a *agent) prepareCustomCode() {
	a.custom.loading = make(chan struct{}, 1)
	a.custom.syncer.Kinds = append(extension.PluginKinds(), extension.Modules, extension.States, extension.Grains, extension.Utils)
	if a.config.LocalFiles() {
		a.custom.syncer.Kinds = append(a.custom.syncer.Kinds, extension.Pillars)
	}
	a.custom.syncer.Reload = a.afterSync
}

// loadingEnv is what custom code sees while it loads. Unless it may wait for the master, it gets only the pillar already held.
func (a *agent) loadingEnv(mayWait bool) *function.Env {
	env := a.host.NewEnv(function.Job{Function: "sys.reload_modules"})
	if !mayWait {
		env.SetPillar(a.pillar.held.Load().Clone())
	}
	return env
}

func (a *agent) gatherCustomGrains(ctx context.Context) {
	if set, ok := a.grains.GrainSource.(*grains.Set); ok {
		gathered := extension.GatherGrains(ctx, a.loadingEnv(false))
		if lent := set.Lacking(extension.LentGrains(a.host)); lent.Len() > 0 {
			lent.Update(gathered)
			gathered = lent
		}
		if ctx.Err() == nil {
			set.SetCustom(gathered)
		}
	}
}

// refreshLentGrains asks Python Salt for its grains, which the next gatherCustomGrains then takes up.
func (a *agent) refreshLentGrains(ctx context.Context) {
	if a.device == nil {
		env := a.loadingEnv(false)
		defer env.Memo.Release()
		extension.GatherLentGrains(ctx, env)
	}
}

// lacksLentGrains reports a call that asks for grains which only Python Salt might have, before that was ever asked.
func (a *agent) lacksLentGrains(call wire.Call) bool {
	module, name, _ := strings.Cut(call.Function, ".")
	if module != "grains" || a.config.Opts.Text("python_salt") == "" || extension.LentGrains(a.host) != nil {
		return false
	}
	args, _ := invoke.Arguments(call, func(string) bool { return true })
	missing := func(key value.Value) bool {
		top, _, _ := strings.Cut(value.Str(key), ":")
		_, found := a.grains.Grain(top)
		return !found
	}
	return name == "items" || name == "ls" || slices.Contains([]string{"get", "item", "has_value"}, name) && slices.ContainsFunc(args, missing)
}

// startCustomCode loads what an earlier sync left on this machine.
func (a *agent) startCustomCode(ctx context.Context, mayWait bool) {
	a.gatherCustomGrains(ctx)
	if custom := extension.Load(ctx, a.loadingEnv(mayWait)); len(custom) > 0 {
		a.registry.Store(a.registryWith(custom))
	}
}

// reload swaps in a new registry; running jobs keep the one that they began with.
func (a *agent) reload(ctx context.Context) error {
	select {
	case a.custom.loading <- struct{}{}:
		defer func() { <-a.custom.loading }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	env := a.loadingEnv(true)
	env.Registry = a.registryWith(nil)
	custom := extension.Load(ctx, env)
	if ctx.Err() == nil {
		a.registry.Store(a.registryWith(custom))
	}
	return context.Cause(ctx)
}

// afterSync refreshes everything if anything changed, or if the sync was the job itself rather than a highstate's first step.
func (a *agent) afterSync(ctx context.Context, env *function.Env, changed bool) error {
	if !changed && !strings.HasPrefix(env.Job.Function, "saltutil.") {
		return nil
	}
	if env.Job.Function == "saltutil.sync_all" || env.Job.Function == "saltutil.sync_grains" {
		a.refreshLentGrains(ctx)
	}
	err := errors.Join(env.RefreshGrains(ctx), a.reload(ctx))
	if changed && a.custom.synced != nil {
		a.custom.synced(ctx)
	}
	if err == nil {
		_, err = refreshPillar(ctx, env, refreshPillarArgs{})
	}
	return err
}
