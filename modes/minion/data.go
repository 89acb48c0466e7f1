package minion

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"salt/state/function"
	"salt/state/pillar"
	"salt/state/value"
	"salt/transport/wire"
)

// grainSource keeps the master's copy of the grains in step with ours.
type grainSource struct {
	function.GrainSource
	agent *agent
	// refreshed, if set, is called after each refresh.
	refreshed func(context.Context)
	last      atomic.Pointer[packedGrains]
}

type packedGrains struct {
	grains *value.Dict
	packed wire.Packed
}

// packed returns all the grains, which each state run sends, and packs them only after a refresh.
func (g *grainSource) packed() (wire.Packed, error) {
	all := g.All()
	if last := g.last.Load(); last != nil && last.grains == all {
		return last.packed, nil
	}
	packed, err := wire.Pack(all)
	if err == nil {
		g.last.Store(&packedGrains{all, packed})
	}
	return packed, err
}

func (g *grainSource) Refresh(ctx context.Context) error {
	if err := g.GrainSource.Refresh(ctx); err != nil {
		return err
	}
	if g.agent.gatherCustomGrains(ctx); g.refreshed != nil {
		g.refreshed(ctx)
	}
	if g.agent.uplink == nil {
		return nil
	}
	packed, err := g.packed()
	// A master that is away gets the grains when we next report to it.
	live, _ := g.agent.uplink.current()
	for _, s := range live {
		if err == nil {
			_, err = wire.PutGrains.Call(ctx, s, packed)
		}
	}
	return err
}

// pillarSource holds the minion's pillar, and teaches the masker each one that it compiles.
type pillarSource struct {
	agent *agent
	held  atomic.Pointer[value.Dict]
	// refreshing orders refreshes, so that the master and the minion keep the same one.
	refreshing sync.Mutex
	// refreshed, if set, is called after each refresh.
	refreshed func(context.Context)
	// replaced, if set, is shown each pillar that the minion comes to hold.
	replaced func(*value.Dict)
}

func (p *pillarSource) Current(ctx context.Context) (*value.Dict, error) {
	if held := p.held.Load(); held != nil {
		return held, nil
	}
	p.refreshing.Lock()
	defer p.refreshing.Unlock()
	if p.held.Load() == nil {
		if err := p.replaceLocked(ctx); err != nil {
			return nil, err
		}
	}
	return p.held.Load(), nil
}

func (p *pillarSource) Refresh(ctx context.Context) error {
	p.refreshing.Lock()
	err := p.replaceLocked(ctx)
	p.refreshing.Unlock()
	if err == nil && p.refreshed != nil {
		p.refreshed(ctx)
	}
	return err
}

func (p *pillarSource) replaceLocked(ctx context.Context) error {
	data, err := p.compile(ctx, function.PillarRequest{}, true)
	if err == nil {
		p.held.Store(data)
		if p.replaced != nil {
			p.replaced(data)
		}
	}
	return err
}

func (p *pillarSource) Compile(ctx context.Context, request function.PillarRequest) (*value.Dict, error) {
	return p.compile(ctx, request, false)
}

func (p *pillarSource) compile(ctx context.Context, request function.PillarRequest, keep bool) (data *value.Dict, err error) {
	a := p.agent
	if a.config.LocalFiles() {
		data, err = p.compileHere(ctx, request)
	} else {
		data, err = p.compileOnMaster(ctx, request, keep)
	}
	a.secrets.Learn(data)
	return data, err
}

type compilerKey struct{}

func (p *pillarSource) compileHere(ctx context.Context, request function.PillarRequest) (*value.Dict, error) {
	a := p.agent
	compiler, err := function.Remember(&a.host.Shared, compilerKey{}, func() (*pillar.Compiler, error) { return a.files.NewCompiler() })
	if err != nil {
		return nil, err
	}
	result := compiler.Compile(ctx, a.host.ID, a.grains.All(), request)
	if a.config.MaskDecrypted {
		a.secrets.Add(result.Decrypted...)
	}
	for _, fault := range result.Faults {
		a.host.Log.Error(fault.Error())
	}
	return result.Data, nil
}

func (p *pillarSource) compileOnMaster(ctx context.Context, request function.PillarRequest, keep bool) (*value.Dict, error) {
	a := p.agent
	query := wire.PillarQuery{
		Saltenv: cmp.Or(request.Saltenv, a.config.Saltenv), Pillarenv: cmp.Or(request.Pillarenv, a.config.Pillarenv), Keep: keep,
	}
	if request.Pillarenv == "" && value.Truthy(a.config.Opts.Get("pillarenv_from_saltenv")) {
		query.Pillarenv = cmp.Or(query.Saltenv, query.Pillarenv)
	}
	var err error
	if query.Grains, err = a.grains.packed(); err != nil {
		return nil, err
	}
	if query.Override, err = wire.Pack(request.Override); err != nil {
		return nil, err
	}
	answer, err := ask(ctx, a.uplink, wire.GetPillar, query)
	if err != nil {
		return nil, err
	}
	a.secrets.Add(answer.Secrets...)
	return answer.Data.Dict(), nil
}

type eventSink struct{ agent *agent }

// Fire is not repeated after a lost link, since a reaction might then run twice.
func (s eventSink) Fire(ctx context.Context, tag string, data *value.Dict) error {
	a := s.agent
	if a.uplink == nil {
		return nil
	}
	packed, err := wire.Pack(a.secrets.Value(data))
	if err != nil {
		return err
	}
	_, err = wire.FireEvent.Call(ctx, a.uplink, wire.Event{Tag: a.secrets.Text(tag), Data: packed})
	return err
}
