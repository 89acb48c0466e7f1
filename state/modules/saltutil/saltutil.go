// Package saltutil holds the states that sync a tree's own modules in the middle of a run,
// so that later states can use them. A dry run syncs nothing.
package saltutil

import (
	"context"
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

const kinds = "all beacons clouds engines executors grains log_handlers matchers modules output outputters pillar " +
	"proxymodules renderers returners sdb serializers states thorium tops utils wrapper"

// Module returns the saltutil states.
func Module() function.Module {
	module := function.Module{Name: "saltutil"}
	for kind := range strings.FieldsSeq(kinds) {
		doc := "Sync custom modules from the file server, as the function of this name does."
		module.States = append(module.States, function.DefineState("sync_"+kind, doc, syncer(kind).plan))
	}
	return module
}

// syncer is a kind of module, or "all".
type syncer string

type args struct {
	Name     string      `arg:"name" doc:"Any name."`
	Saltenv  value.Value `arg:"saltenv" doc:"The environments to sync from; by default those of the top file, or base."`
	Keywords *value.Dict `arg:"**" doc:"The function's other arguments, such as refresh."`
}

func (kind syncer) plan(_ context.Context, env *function.Env, a args) (function.Plan, error) {
	name := "saltutil.sync_" + string(kind)
	if !env.Registry.HasFunction(name) {
		return function.Refused("%s is not supported: this kind of custom module is never loaded here", name), nil
	}
	if a.Saltenv != nil {
		a.Keywords.Set("saltenv", a.Saltenv)
	}
	return function.Pending(name+" would have been run", nil, func(ctx context.Context) (function.Outcome, error) {
		returned, err := env.Call(ctx, name, nil, a.Keywords)
		if err != nil {
			return function.Outcome{}, fmt.Errorf("Failed to run sync_%s: %w", kind, err)
		}
		synced, all := returned.Value.(*value.Dict)
		comment := "Sync performed"
		if !all {
			synced, comment = value.NewDict(string(kind), returned.Value), "Updated "+string(kind)+"."
		}
		changes := value.NewDict()
		for kind, names := range synced.All() {
			if value.Truthy(names) {
				changes.Set(kind, names)
			}
		}
		if changes.Len() == 0 {
			comment = "No updates to sync"
		}
		return function.Done(comment, changes), nil
	}), nil
}
