package runners

import (
	"context"
	"slices"

	"salt/modes/master/dispatch"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

func (m master) matchModule() function.Module {
	return function.Module{Name: "match", Functions: []function.Function{
		function.Query("compound_matches", "Return a minion's id if a target matches it.", m.compoundMatches),
	}}
}

func (m master) compoundMatches(ctx context.Context, _ *function.Env, args struct {
	Expression string        `arg:"expr,required" doc:"A compound target."`
	Minion     wire.MinionID `arg:"minion_id,required" doc:"The minion."`
}) (*value.Dict, error) {
	target, err := dispatch.AsCaller(ctx, wire.Target{Kind: "compound", Expression: wire.PackText(args.Expression)})
	if err != nil {
		return nil, err
	}
	matched, _, err := m.roster.Resolve(ctx, target)
	if !slices.Contains(matched, args.Minion) {
		return value.NewDict("res", false), err
	}
	return value.NewDict("res", string(args.Minion)), err
}
