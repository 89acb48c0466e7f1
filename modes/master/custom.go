package master

import (
	"context"
	"slices"
	"strings"

	"salt/modes/master/events"
	"salt/modes/master/orchestrate"
	"salt/state/extension"
	"salt/state/function"
	"salt/state/modules"
	"salt/state/value"
	"salt/transport/wire"
)

func newSyncer() *extension.Syncer {
	kinds := []extension.Kind{extension.Modules, extension.States, extension.Runners, extension.Pillars, extension.Utils}
	return &extension.Syncer{Kinds: append(kinds, extension.PluginKinds()...)}
}

// syncArgs are those of a minion's functions, in the order that Salt's runners have them.
type syncArgs struct {
	Saltenvs value.Value `arg:"saltenv" doc:"The environments to sync from; by default those of the top file, or base."`
	Allowed  value.Value `arg:"extmod_whitelist" doc:"Sync only these modules: a list, or a dict of lists by kind."`
	Denied   value.Value `arg:"extmod_blacklist" doc:"Do not sync these."`
	Refresh  bool        `arg:"refresh,keyword" default:"true" doc:"Load what was synced."`
	Clean    bool        `arg:"clean_pillar_cache,keyword" doc:"Always so: no pillar is cached."`
}

// unloadedKinds are the kinds of custom module that Salt's master syncs, and ours has no use for.
const unloadedKinds = "cache clouds eauth_tokens executors fileserver grains proxymodules queues " +
	"roster serializers thorium wheel wrapper"

func syncRunners(syncer *extension.Syncer) function.Module {
	module := syncer.Module()
	for i, f := range module.Functions {
		module.Functions[i] = function.Define(f.Name, f.Doc,
			func(ctx context.Context, env *function.Env, a syncArgs) (function.Result, error) {
				return f.Call(ctx, env, []value.Value{a.Saltenvs, a.Refresh, a.Allowed, a.Denied}, nil)
			})
	}
	for kind := range strings.FieldsSeq(unloadedKinds) {
		name := "sync_" + kind
		if slices.ContainsFunc(module.Functions, func(f function.Function) bool { return f.Name == name }) {
			continue
		}
		module.Functions = append(module.Functions, function.Define(name,
			"Return an empty list: the master loads no modules of this kind.",
			func(context.Context, *function.Env, syncArgs) (*value.List, error) { return value.NewList(), nil }))
	}
	return module
}

// loadModules makes the registries: the built-in functions, and over them what an earlier sync left.
func (s *Server) loadModules(ctx context.Context) {
	syncer := newSyncer()
	functions := function.NewRegistry(append(modules.All(), orchestrate.Modules(s.Dispatcher)...)...)
	ownRunners := function.NewRegistry(append(s.runnerModules(), syncRunners(syncer))...)
	functions = functions.WithLender(extension.Lender{Host: s.Host})
	ownRunners = ownRunners.WithLender(extension.Lender{Host: s.Host, Runners: s.runners.Load})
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

// runEngines runs the config's engines until ctx ends.
func (s *Server) runEngines(ctx context.Context) {
	listen := func(ctx context.Context, take func(tag string, data value.Value)) {
		s.Bus.Listen(events.Local, "*").Serve(ctx, "an engine", func(event wire.Event) { take(event.Tag, event.Data.Value()) })
	}
	extension.RunEngines(ctx, s.Host, extension.EngineHome{Runners: s.runners.Load, Listen: listen})
}
