package runners

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/value"
	"salt/state/version"
	"salt/transport/wire"
)

// compareVersions compares texts such as 3006.10 and 3006.9 by their numbers.
func compareVersions(a, b string) int {
	numbers := func(text string) (parts []int) {
		for _, digits := range strings.FieldsFunc(text, func(r rune) bool { return r < '0' || r > '9' }) {
			n, _ := strconv.Atoi(digits) // at worst it is too long, and counts as the largest
			parts = append(parts, n)
		}
		return parts
	}
	return slices.Compare(numbers(a), numbers(b))
}

// versions shows the version of Salt that each minion follows, as Salt does, and beside that our own releases.
func (m master) versions(ctx context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	tally, err := m.poll(ctx, env, "test.version", pingArgs{Target: "*"})
	if err != nil {
		return nil, err
	}
	groups, releases := map[string]map[wire.MinionID]value.Value{}, map[wire.MinionID]value.Value{}
	var python []wire.MinionID
	for _, result := range tally.Results {
		grains, err := m.roster.Data(ctx, storage.Grains, result.Minion)
		if err != nil {
			return nil, err
		}
		releases[result.Minion] = grains.Get("saltrelease")

		label, theirs := "Minion offline", value.Value(false)
		if result.Exit() == 0 {
			theirs = result.Shown()
			order := cmp.Or(
				compareVersions(value.Str(theirs), version.Salt),
				compareVersions(grains.Text("saltrelease"), version.Own),
			)
			label = [...]string{"Minion requires update", "Up to date", "Minion newer than master"}[1+order]
		}
		if groups[label] == nil {
			groups[label] = map[wire.MinionID]value.Value{}
		}
		groups[label][result.Minion] = theirs
		if grains.Len() > 0 && !grains.Has("saltrelease") {
			python = append(python, result.Minion)
		}
	}
	d := value.DictFrom(groups)
	d.Set("Master", version.Salt)
	d.Set("Releases", value.NewDict("Master", version.Own, "Minions", value.From(releases)))
	if len(python) > 0 {
		slices.Sort(python)
		d.Set("Python minions", value.Strings(python))
	}
	return d, nil
}
