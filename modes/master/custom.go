package master

import (
	"context"

	"salt/modes/master/orchestrate"
	"salt/state/extension"
	"salt/state/function"
	"salt/state/modules"
)

func newSyncer() *extension.Syncer {
	return &extension.Syncer{Kinds: []extension.Kind{extension.Modules, extension.States, extension.Runners, extension.Pillars, extension.Utils}}
}

// loadModules makes the registries: the built-in functions, and over them what an earlier sync left.
func (s *Server) loadModules(ctx context.Context) {
	syncer := newSyncer()
	functions := function.NewRegistry(append(modules.All(), orchestrate.Modules(s.Dispatcher)...)...)
	ownRunners := function.NewRegistry(append(s.runnerModules(), syncer.Module())...)
	s.functions.Store(functions)
	s.runners.Store(ownRunners)
	// Whatever is running keeps the registries that it began with.
	syncer.Reload = func(ctx context.Context, _ *function.Env, _ bool) error {
		env := s.Host.NewEnv(function.Job{Function: "saltutil.sync_all"})
		env.Registry = functions
		custom, customRunners := extension.Load(ctx, env), extension.LoadRunners(ctx, env, s.runners.Load)
		if ctx.Err() == nil {
			s.functions.Store(functions.With(custom...))
			s.runners.Store(ownRunners.With(customRunners...))
		}
		return context.Cause(ctx)
	}
	_ = syncer.Reload(ctx, nil, true) // it fails only if ctx has ended
}
