package master

import (
	"context"
	"slices"

	"salt/modes/master/roster"
	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/pillar"
	"salt/state/secret"
	"salt/state/value"
	"salt/transport/wire"
)

// pillars compiles the minions' pillars, and as a function.PillarSource the master's own.
type pillars struct {
	*Server
	compiler *pillar.Compiler
}

func (s *Server) buildPillar() error {
	compiler, err := s.files.NewCompiler()
	s.pillars = pillars{s, compiler}
	s.Host.PillarSource = s.pillars
	return err
}

// compile keeps the details of a failure in the log, and returns the further texts that must be masked.
func (p pillars) compile(ctx context.Context, id string, grains *value.Dict, request function.PillarRequest) (*value.Dict, []string) {
	result := p.compiler.Compile(ctx, id, grains, request)
	if !p.Config.MaskDecrypted {
		result.Decrypted = nil
	}
	// What a minion sends is masked here alone, or it could have any word masked in the whole fleet's returns.
	sent, overridden := &secret.Masker{}, map[string]bool{}
	for _, text := range p.Secrets.Under(request.Override) {
		sent.Add(text)
		overridden[text] = id != p.Host.ID
	}
	p.Secrets.Add(slices.DeleteFunc(p.Secrets.Under(result.Data), func(text string) bool { return overridden[text] })...)
	p.Secrets.Add(result.Decrypted...)
	for _, fault := range result.Faults {
		p.log.Error("a pillar failed to render: "+sent.Text(fault.Error()), "id", id)
	}
	return result.Data, slices.Concat(result.Decrypted, result.Concealed)
}

// forMinion compiles for the identity of the connection, whatever the grains say.
func (p pillars) forMinion(ctx context.Context, from *peer, q wire.PillarQuery) (answer wire.Pillar, err error) {
	request := function.PillarRequest{Saltenv: q.Saltenv, Pillarenv: q.Pillarenv}
	if override := q.Override.Dict(); override.Len() > 0 {
		request.Override = override
	}
	data, secrets := p.compile(ctx, string(from.id), roster.OwnGrains(from.id, q.Grains), request)
	if q.Keep && request.Override == nil && ctx.Err() == nil {
		held := slices.Concat(p.Secrets.Under(data), secrets)
		p.Secrets.Hold(string(from.id), held...)
		own := &secret.Masker{}
		own.Add(held...)
		p.complain("cannot store the pillar of "+string(from.id)+" yet", p.Roster.PutPillar(ctx, from.id, data, own))
	}
	answer.Secrets = secrets
	answer.Data, err = wire.Pack(data)
	return answer, err
}

func (p pillars) Current(ctx context.Context) (*value.Dict, error) {
	return p.Compile(ctx, function.PillarRequest{})
}

func (p pillars) Compile(ctx context.Context, request function.PillarRequest) (*value.Dict, error) {
	data, _ := p.compile(ctx, p.Host.ID, p.Host.GrainSource.All(), request)
	return data, nil
}

// Refresh has nothing to do: the master keeps no copy of its own pillar.
func (p pillars) Refresh(context.Context) error { return nil }

type showArgs struct {
	Minion    wire.MinionID `arg:"minion" default:"*" doc:"The minion's id."`
	Saltenv   string        `arg:"saltenv" doc:"The saltenv."`
	Pillarenv string        `arg:"pillarenv,keyword" doc:"The pillar environment."`
	Grains    *value.Dict   `arg:"**" doc:"Grains to lay over those that the minion last reported."`
}

func (p pillars) runners() function.Module {
	type shower func(context.Context, string, *value.Dict, function.PillarRequest) (*value.Dict, error)
	define := func(name, doc string, show shower) function.Function {
		return function.Query(name, doc, func(ctx context.Context, _ *function.Env, args showArgs) (*value.Dict, error) {
			grains, err := p.Roster.Data(ctx, storage.Grains, args.Minion)
			if err != nil {
				return nil, err
			}
			grains.Update(args.Grains)
			grains.Set("id", string(args.Minion))
			return show(ctx, string(args.Minion), grains, function.PillarRequest{Saltenv: args.Saltenv, Pillarenv: args.Pillarenv})
		})
	}
	const uncachedDoc = "Return False, as Salt does without pillar_cache: every pillar is compiled afresh."
	uncached := func(context.Context, *function.Env, showArgs) (bool, error) { return false, nil }
	return function.Module{Name: "pillar", Functions: []function.Function{
		function.Query("clear_pillar_cache", uncachedDoc, uncached),
		function.Query("show_pillar_cache", uncachedDoc, uncached),
		define("show_top", "Return the pillar files that the top file gives a minion.", p.compiler.Top),
		define("show_pillar", "Compile a minion's pillar.", func(ctx context.Context, id string, grains *value.Dict, request function.PillarRequest) (*value.Dict, error) {
			data, _ := p.compile(ctx, id, grains, request)
			return data, nil
		}),
	}}
}
