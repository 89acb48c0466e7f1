package dispatch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"salt/modes/master/jobs"
	"salt/state/value"
	"salt/transport/wire"
)

// domains groups minions by their value of a grain: numbers in their order, then texts, then those without it.
func (d *Dispatcher) domains(ctx context.Context, grain string, minions []wire.MinionID) ([]jobs.Domain, error) {
	values, err := d.Roster.Grain(ctx, grain, minions)
	if err != nil {
		return nil, err
	}
	byName, numbers := map[string][]wire.MinionID{}, map[string]float64{}
	var without []wire.MinionID
	for i, minion := range minions {
		if values[i] == nil {
			without = append(without, minion)
			continue
		}
		name := value.Str(values[i])
		byName[name] = append(byName[name], minion)
		if n, isNumber := value.Float(values[i]); isNumber {
			numbers[name] = n
		}
	}
	inOrder := func(a, b string) int {
		x, aIsNumber := numbers[a]
		y, bIsNumber := numbers[b]
		switch {
		case aIsNumber && !bIsNumber:
			return -1
		case bIsNumber && !aIsNumber:
			return 1
		}
		return cmp.Or(cmp.Compare(x, y), strings.Compare(a, b))
	}
	var domains []jobs.Domain
	for _, name := range slices.SortedFunc(maps.Keys(byName), inOrder) {
		const longest = 200 // a minion chooses its grains, and the names are stored with the job
		shown := d.Secrets.Text(name)
		domains = append(domains, jobs.Domain{Name: shown[:min(len(shown), longest)], Minions: byName[name]})
	}
	if len(without) > 0 {
		domains = append(domains, jobs.Domain{Minions: without})
	}
	return domains, nil
}
