package packages

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/regex"
	"salt/state/value"
)

// holding is the wish that packages be held, or if false that they not be.
type holding bool

func (h holding) say(name, holding, releasing string) string {
	if h {
		return "Package " + name + " " + holding
	}
	return "Package " + name + " " + releasing
}

func (h holding) would(name string) string {
	return h.say(name, "is set to be held.", "is set not to be held.")
}

func (h holding) did(name string) string {
	return h.say(name, "is now being held.", "is no longer being held.")
}

func (h holding) already(name string) string {
	return h.say(name, "is already set to be held.", "is already set not to be held.")
}

func (s session) holds(ctx context.Context) ([]string, error) {
	if s.can.holds == nil {
		return nil, s.can.lack("Holding a package")
	}
	have, err := s.inventory(ctx)
	if err != nil {
		return nil, err
	}
	return s.can.holds.listHolds(ctx, have)
}

func listHolds(ctx context.Context, s session, a struct {
	Pattern string `arg:"pattern" doc:"A regex that their names must begin with."`
	Full    bool   `arg:"full,unsupported"`
}) ([]string, error) {
	pattern, err := regex.Compile(a.Pattern, 0)
	if err != nil {
		return nil, err
	}
	holds, err := s.holds(ctx)
	return slices.DeleteFunc(slices.Clone(holds), func(name string) bool {
		match, _ := pattern.Match(name) // a name is too short to time out
		return match == nil
	}), err
}

// permit refuses to change held packages unless it was told that it may.
func (o installOptions) permit(held []string) error {
	if len(held) > 0 && !o.UpdateHolds {
		return fmt.Errorf("%s is held; set update_holds to True to change it", strings.Join(held, ", "))
	}
	return nil
}

// whileReleased lifts the holds for as long as work takes, and puts them back whatever happens.
func whileReleased(ctx context.Context, m holder, held []string, work func() error) error {
	if len(held) == 0 {
		return work()
	}
	if _, err := m.setHold(ctx, held, false); err != nil {
		return err
	}
	failure := work()
	_, err := m.setHold(context.WithoutCancel(ctx), held, true)
	return errors.Join(failure, err)
}

func (h holding) sort(ctx context.Context, s session, names []string) (amiss, right []string, err error) {
	if s.can.holds == nil && !h {
		return nil, names, nil // formulas say "hold: False" on every system
	}
	holds, err := s.holds(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		if slices.Contains(holds, s.can.holds.holdName(name)) == bool(h) {
			right = append(right, name)
		} else {
			amiss = append(amiss, name)
		}
	}
	return amiss, right, err
}

// set returns each package's change.
func (h holding) set(ctx context.Context, s session, names []string) (*value.Dict, error) {
	changes := value.NewDict()
	if len(names) == 0 {
		return changes, nil
	}
	_, _, err := s.transact(ctx, func(*inventory) error {
		free, err := s.can.holds.setHold(ctx, names, bool(h))
		if err != nil {
			return err
		}
		for _, name := range names {
			if changes.Set(name, change("hold", free)); h {
				changes.Set(name, change(free, "hold"))
			}
		}
		return nil
	})
	return changes, problem("holding or releasing package(s)", err)
}

// setAndNote adds the holds to an installation's changes, each as a further line of the versions.
func (h holding) setAndNote(ctx context.Context, s session, names []string, changes *value.Dict) error {
	holds, err := h.set(ctx, s, names)
	for _, name := range holds.Keys() {
		hold, versions := holds.Dict(name), changes.Dict(name)
		if versions == nil {
			changes.Set(name, value.NewDict("new", hold.Get("new")))
			continue
		}
		for _, side := range []string{"old", "new"} {
			versions.Set(side, strings.Trim(versions.Text(side)+"\n"+hold.Text(side), "\n"))
		}
	}
	return err
}

// report is set, in the shape that pkg.hold returns.
func (h holding) report(ctx context.Context, s session, amiss, right []string) (*value.Dict, error) {
	changes, err := h.set(ctx, s, amiss)
	reports := value.NewDict()
	for name, made := range changes.All() {
		reports.Set(name, value.NewDict("name", name, "changes", made, "result", true, "comment", h.did(value.Str(name))))
	}
	for _, name := range right {
		reports.Set(name, value.NewDict("name", name, "changes", value.NewDict(), "result", true, "comment", h.already(name)))
	}
	return reports, err
}

func (h holding) call(ctx context.Context, s session, a struct {
	selection
	sourcing
}) (*value.Dict, error) {
	targets, err := a.targets(s, a.Sources)
	if err != nil {
		return nil, err
	}
	amiss, right, err := h.sort(ctx, s, namesOf(targets))
	if err != nil {
		return nil, err
	}
	return h.report(ctx, s, amiss, right)
}

func held(ctx context.Context, s session, a struct {
	selection
	Replace bool `arg:"replace" doc:"Release every other package."`
}) (function.Plan, error) {
	if a.empty() && !a.Replace {
		return function.Unchanged("No packages to be held provided"), nil
	}
	targets, err := a.targets(s, nil)
	if err != nil {
		return function.Plan{}, err
	}
	return planHolds(ctx, s, namesOf(targets), func(hold string) bool { return a.Replace && !s.covers(hold, targets) })
}

func unheld(ctx context.Context, s session, a struct {
	selection
	All bool `arg:"all" doc:"Release every package."`
}) (function.Plan, error) {
	if a.All {
		return planHolds(ctx, s, nil, func(string) bool { return true })
	}
	if a.empty() {
		return function.Unchanged("No packages to be unheld provided"), nil
	}
	targets, err := a.targets(s, nil)
	if err != nil {
		return function.Plan{}, err
	}
	return planHolds(ctx, s, nil, func(hold string) bool { return s.covers(hold, targets) })
}

func (s session) covers(hold string, targets []target) bool {
	return slices.Contains(each(namesOf(targets), s.can.holds.holdName), hold)
}

func planHolds(ctx context.Context, s session, wanted []string, unwanted func(name string) bool) (function.Plan, error) {
	holds, err := s.holds(ctx)
	if err != nil {
		return function.Plan{}, err
	}
	hold := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool {
		return slices.Contains(holds, s.can.holds.holdName(name))
	})
	release := slices.DeleteFunc(slices.Clone(holds), func(name string) bool { return !unwanted(name) })
	if len(hold)+len(release) == 0 {
		return function.Unchanged("No changes made"), nil
	}
	would := slices.Concat(
		each(hold, func(name string) string { return "The following package would be held: " + name }),
		each(release, func(name string) string { return "The following package would be unheld: " + name }))
	did := slices.Concat(each(hold, func(name string) string { return "Package " + name + " is now being held" }), each(release, holding(false).did))
	return function.Pending(strings.Join(would, "\n"), nil, func(ctx context.Context) (function.Outcome, error) {
		changes, err := holding(true).report(ctx, s, hold, nil)
		if err == nil {
			var released *value.Dict
			released, err = holding(false).report(ctx, s, release, nil)
			changes.Update(released)
		}
		return function.Done(strings.Join(did, "\n"), changes), err
	}), nil
}
