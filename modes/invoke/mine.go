package invoke

import (
	"strings"

	"salt/state/value"
	"salt/transport/wire"
)

// MineArgs are the arguments of mine.get, on a minion and on the master.
type MineArgs struct {
	Target  value.Value `arg:"tgt,required" doc:"The minions whose entries to return."`
	Names   value.Value `arg:"fun,required" doc:"The entry's name. With a list, or commas, the result is keyed by name first."`
	Kind    string      `arg:"tgt_type,alias=expr_form" default:"glob" doc:"How to read tgt."`
	Exclude bool        `arg:"exclude_minion" doc:"Leave out the minion that asks."`
}

// Get shapes what read finds as Salt does.
func (args MineArgs) Get(asker wire.MinionID, read func(wire.MineQuery) ([]wire.MineResult, error)) (*value.Dict, error) {
	target, err := NewTarget(args.Kind, args.Target)
	if err != nil {
		return nil, err
	}
	names, several := value.Items(args.Names)
	query := wire.MineQuery{Target: target, Names: value.Texts(names)}
	if !several {
		query.Names = strings.Split(value.Str(args.Names), ",")
		several = len(query.Names) > 1
	}
	results, err := read(query)
	found := value.NewDict()
	for _, result := range results {
		if args.Exclude && result.Minion == asker {
			continue
		}
		into := found
		if several {
			if !found.Has(result.Name) {
				found.Set(result.Name, value.NewDict())
			}
			into = found.Dict(result.Name)
		}
		into.Set(string(result.Minion), result.Value.Value())
	}
	return found, err
}
