package packages

import (
	"context"
	"slices"
	"strings"
	"sync"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/value"
)

// With state_aggregate, a pkg.installed that has work to do also installs the packages of later ones
// that are like it. Each of those still reports its own changes when its turn comes, so that
// whatever watches it reacts.

// advances holds the changes that were made for states that are yet to run, by package.
type advances struct {
	mu      sync.Mutex
	changes value.Dict
}

// claim takes the changes that were made ahead for these packages.
func (a *advances) claim(targets []target) (claimed []target, changes *value.Dict) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, t := range targets {
		if made, found := a.changes.Delete(t.name); found {
			if changes == nil {
				changes = value.NewDict()
			}
			claimed = append(claimed, t)
			changes.Set(t.name, made)
		}
	}
	return claimed, changes
}

// keep moves the changes of these packages out of a state's own.
func (a *advances) keep(targets []target, changes *value.Dict) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, t := range targets {
		if made, found := changes.Delete(t.name); found {
			a.changes.Set(t.name, made)
		}
	}
}

// aggregates reports whether a state takes part: by its own "aggregate", or else by the config.
func aggregates(env *function.Env, low *value.Dict) bool {
	setting, own := low.Lookup("aggregate")
	if !own {
		setting = env.Opts.Get("state_aggregate")
	}
	return setting == true || value.Contains(value.Listify(setting), "pkg")
}

// terms is a low chunk without what names the state and its packages. Two states
// with the same terms have the same options, conditions and requisites.
func terms(low *value.Dict) *value.Dict {
	rest := value.NewDict()
	for key, v := range low.All() {
		name := value.Str(key)
		own := slices.Contains([]string{"name", "pkgs", "version", "order", "aggregate"}, name)
		if !own && !strings.HasPrefix(name, "__") && (!strings.HasSuffix(name, "_in") || name == "prereq_in") {
			rest.Set(key, v)
		}
	}
	return rest
}

// bars reports a state that may change what a later installation does.
func bars(low *value.Dict) bool {
	module := low.Text("state")
	return module == "pkgrepo" || module == "debconf" || low.Has("prereq") ||
		module == "pkg" && low.Text("fun") != "installed"
}

// companions returns the missing packages of the later states that may join this one's transaction.
func (in *installation) companions(ctx context.Context) (joined []target) {
	step := in.env.Step
	if step == nil || in.Reinstall || in.DownloadOnly || value.Truthy(in.Sources) || !aggregates(in.env, step.Low()) {
		return nil
	}
	own, run := step.Low(), step.Run()
	at := slices.IndexFunc(run, func(low *value.Dict) bool {
		return low.Text("__id__") == step.ID && low.Text("state") == "pkg" && low.Get("name") == own.Get("name")
	})
	if at < 0 || slices.ContainsFunc([]value.Value{"onlyif", "unless", "creates", "prereq"}, own.Has) {
		return nil
	}
	taken := namesOf(in.wanted)
	for _, low := range run[at+1:] {
		if bars(low) {
			break
		}
		declines := low.Has("aggregate") && !aggregates(in.env, low)
		later := installation{session: in.session}
		if declines || !value.Equal(terms(low), terms(own)) || bind.Settings(&later.installedArgs, low) != nil {
			continue
		}
		later.Refresh = new(false)
		if later.sort(ctx) != nil {
			continue // it will say why when its turn comes
		}
		for _, t := range later.missing {
			if !slices.Contains(taken, t.name) {
				taken, joined = append(taken, t.name), append(joined, t)
			}
		}
	}
	return joined
}

// performWithCompanions is perform, which if the joint transaction fails tries the state's own packages alone.
func (in *installation) performWithCompanions(ctx context.Context) (*value.Dict, *inventory, error) {
	own := slices.Concat(in.missing, in.again)
	if len(own) == 0 {
		have, err := in.inventory(ctx)
		return value.NewDict(), have, err
	}
	companions := in.companions(ctx)
	changes, after, err := in.perform(ctx, in.session, slices.Concat(own, companions))
	if err != nil && len(companions) > 0 && ctx.Err() == nil {
		in.env.Log.Info("the aggregated packages could not be installed together", "error", err)
		var more *value.Dict
		more, after, err = in.perform(ctx, in.session, own)
		changes.Update(more)
	}
	function.Instance[advances](in.env.Memo).keep(companions, changes)
	return changes, after, err
}
