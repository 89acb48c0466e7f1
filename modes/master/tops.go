package master

import (
	"context"
	"errors"

	"salt/modes/master/roster"
	"salt/state/function"
	"salt/state/tree"
	"salt/transport/wire"
)

// topsFor runs master_tops for the identity of the connection. The details of a failure stay in the log.
func (s *Server) topsFor(ctx context.Context, from *peer, grains wire.Packed) (wire.Packed, error) {
	env := s.Host.NewEnv(function.Job{Function: "master_tops"})
	env.Begin(ctx)
	defer env.Memo.Release()
	tops, err := tree.Tops(ctx, env, string(from.id), roster.OwnGrains(from.id, grains))
	if err != nil {
		s.log.Error(err.Error(), "id", from.id)
		return nil, errors.New("the master's master_tops failed; see its log")
	}
	return wire.Pack(tops)
}
