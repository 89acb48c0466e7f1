package master

import (
	"context"

	"salt/modes/master/roster"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

type noPillar struct{}

func (noPillar) Current(context.Context) (*value.Dict, error) { return value.NewDict(), nil }
func (noPillar) Compile(_ context.Context, r function.PillarRequest) (*value.Dict, error) {
	return r.Override.Clone(), nil
}
func (noPillar) Refresh(context.Context) error { return nil }

func (s *Server) buildPillar() error { s.Host.PillarSource = noPillar{}; return nil }

func (s *Server) pillarRunners() function.Module { return function.Module{Name: "pillar"} }

// pillarFor is only the override until state/pillar's compiler is wired in here.
func (s *Server) pillarFor(ctx context.Context, p *peer, q wire.PillarQuery) (wire.Pillar, error) {
	_ = roster.OwnGrains(p.id, q.Grains)
	return wire.Pillar{Data: q.Override}, nil
}
