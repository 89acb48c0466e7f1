package pillar

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/merge"
	"salt/state/value"
	"salt/state/vault"
)

// VaultMinion describes a minion for the choice of its Vault policies.
func (c *Compiler) VaultMinion(id string, grains *value.Dict) vault.Minion {
	return vault.Minion{ID: id, Grains: grains, Pillar: func(ctx context.Context) *value.Dict {
		return c.Compile(ctx, id, grains, function.PillarRequest{}).Data
	}}
}

// fromVault passes over a secret that does not exist, or that the minion's policies keep from it.
func fromVault(ctx context.Context, k *Compilation, config value.Value, sofar *value.Dict) (*value.Dict, error) {
	var a struct {
		Path     string `arg:"path,required,alias=conf"`
		Under    string `arg:"nesting_key"`
		Strategy string `arg:"merge_strategy"`
		Lists    bool   `arg:"merge_lists"`
	}
	args, keywords := splitConfig(config)
	if err := bind.Arguments(&a, args, keywords); err != nil {
		return nil, errors.New("give a path, as in 'vault: path=secret/minions/{minion}': " + err.Error())
	}
	strategy, err := merge.Named(cmp.Or(a.Strategy, k.Strategy), k.Renderer)
	if err != nil || vault.ChoosingPolicies(ctx) {
		return nil, err
	}
	minion := k.VaultMinion(k.Env.ID, k.Env.GrainSource.All())
	minion.Pillar = func(context.Context) *value.Dict { return sofar }
	paths, err := minion.Expand(ctx, strings.TrimPrefix(strings.TrimSpace(a.Path), "path="))
	if err != nil {
		return nil, err
	}
	data := value.NewDict()
	merger := merge.Merger{Strategy: strategy, Lists: a.Lists || k.MergeLists, Aggregates: merge.Aggregates{}}
	for _, path := range paths {
		secret, err := vault.Read(ctx, k.Env, path)
		if vault.Withheld(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		data = merger.Merge(data, secret.Data)
	}
	if a.Under != "" {
		data = value.NewDict(a.Under, data)
	}
	return data, nil
}
