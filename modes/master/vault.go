package master

import (
	"context"
	"errors"

	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/vault"
	"salt/transport/wire"
)

func (p pillars) vaultRunners() function.Module {
	return function.Module{Name: "vault", Functions: []function.Function{
		function.Define("generate_token", "Issue a wrapped token to the minion that asks.", p.issueVaultToken),
		function.Query("show_policies", "List the Vault policies that a minion gets.", p.showVaultPolicies),
	}}
}

func (p pillars) vaultMinion(ctx context.Context, id wire.MinionID) (vault.Minion, error) {
	grains, err := p.Roster.Data(ctx, storage.Grains, id)
	grains = grains.Copy()
	grains.Set("id", string(id))
	return p.compiler.VaultMinion(string(id), grains), err
}

func (p pillars) issueVaultToken(ctx context.Context, env *function.Env, _ function.NoArgs) (vault.Parcel, error) {
	if env.Job.Peer == "" {
		return vault.Parcel{}, errors.New("only a minion can ask for a token, and only for itself")
	}
	minion, err := p.vaultMinion(ctx, wire.MinionID(env.Job.Peer))
	if err != nil {
		return vault.Parcel{}, err
	}
	return vault.Issue(ctx, p.Host, minion)
}

func (p pillars) showVaultPolicies(ctx context.Context, _ *function.Env, args struct {
	Minion wire.MinionID `arg:"minion_id,required" doc:"The minion."`
}) ([]string, error) {
	minion, err := p.vaultMinion(ctx, args.Minion)
	if err != nil {
		return nil, err
	}
	return vault.Policies(ctx, p.Host.Opts, minion)
}
