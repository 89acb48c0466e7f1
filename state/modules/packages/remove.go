package packages

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

type removal struct{ purge bool }

// find returns what is installed of the wanted packages, sorted, and the names of those that are not.
func (r removal) find(s session, have *inventory, a selection, wanted []target) (found []target, absent []string) {
	j := judge{compare: s.compare, ignoreEpoch: a.IgnoreEpoch}
	onDisk := have.onDisk()
	for _, t := range wanted {
		before := len(found)
		for _, name := range onDisk.matching(t.name) {
			for _, version := range onDisk[name] {
				if j.meets(version, t.version) {
					found = append(found, target{name: name, version: version})
				}
			}
		}
		for _, name := range have.leftover.matching(t.name) {
			if r.purge && have.leftover[name] != nil {
				found = append(found, target{name: name})
			}
		}
		if len(found) == before {
			absent = append(absent, t.name)
		}
	}
	slices.SortFunc(found, func(a, b target) int { return strings.Compare(a.name, b.name) })
	slices.Sort(absent)
	return found, absent
}

func (r removal) perform(ctx context.Context, s session, a selection, wanted []target) (*value.Dict, *inventory, error) {
	worked := false
	before, after, err := s.transact(ctx, func(have *inventory) error {
		found, _ := r.find(s, have, a, wanted)
		if worked = len(found) > 0; !worked {
			return nil
		}
		return s.remove(ctx, found, have, r.purge)
	})
	changes := before.onDisk().changesTo(after.onDisk())
	if s.can.keepsConfig && r.purge && worked {
		if configs := before.leftover.changesTo(after.leftover); configs.Len()+changes.Len() > 0 {
			changes = value.NewDict("removed", configs, "installed", changes)
		}
	}
	return changes, after, problem("removing package(s)", err)
}

func (r removal) call(ctx context.Context, s session, a selection) (*value.Dict, error) {
	wanted, err := a.targets(s, nil)
	if err != nil {
		return nil, err
	}
	changes, _, err := r.perform(ctx, s, a, wanted)
	return changes, err
}

func (r removal) plan(ctx context.Context, s session, a selection) (function.Plan, error) {
	wanted, err := a.targets(s, nil)
	if err != nil {
		return function.Plan{}, err
	}
	have, err := s.inventory(ctx)
	if err != nil {
		return function.Plan{}, err
	}
	found, absent := r.find(s, have, a, wanted)
	switch {
	case len(found) > 0:
	case r.purge:
		return function.Unchanged("None of the targeted packages are installed or partially installed"), nil
	case slices.ContainsFunc(wanted, func(t target) bool { return t.version != "" && have.installed[t.name] != nil }):
		return function.Unchanged("All specified packages (matching specified versions) are already absent"), nil
	default:
		return function.Unchanged("All specified packages are already absent"), nil
	}
	verb, names, expected := "remove", strings.Join(slices.Compact(namesOf(found)), ", "), value.NewDict()
	if r.purge {
		verb = "purge"
	}
	for _, t := range found {
		expected.Set(t.name, change("", verb+"d"))
	}
	comment := "All targeted packages were " + verb + "d."
	if len(absent) > 0 {
		comment = fmt.Sprintf("The following packages were not installed: %s The following packages were %sd: %s.", strings.Join(absent, ", "), verb, names)
	}
	return function.Pending(fmt.Sprintf("The following packages will be %sd: %s.", verb, names), expected, func(ctx context.Context) (function.Outcome, error) {
		changes, after, err := r.perform(ctx, s, a, wanted)
		if left, _ := r.find(s, after, a, wanted); err == nil && len(left) > 0 {
			err = fmt.Errorf("The following packages failed to %s: %s.", verb, strings.Join(namesOf(left), ", "))
		}
		return function.Done(comment, changes), err
	}), nil
}

func autoremove(ctx context.Context, s session, a struct {
	ListOnly bool `arg:"list_only,unsupported"`
	Purge    bool `arg:"purge" doc:"Remove their config files too."`
}) (*value.Dict, error) {
	if s.can.autoremove == nil {
		return nil, s.can.lack("pkg.autoremove")
	}
	before, after, err := s.transact(ctx, func(*inventory) error { return s.can.autoremove(ctx, a.Purge) })
	return before.installed.changesTo(after.installed), problem("removing package(s)", err)
}
