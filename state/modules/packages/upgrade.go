package packages

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

func latest(ctx context.Context, s session, a struct {
	installArgs
	SkipSuggestions bool `arg:"skip_suggestions" doc:"Accepted; no names are suggested."`
	WatchFlags      bool `arg:"watch_flags" doc:"Accepted; it concerns Gentoo alone."`
}) (function.Plan, error) {
	if value.Truthy(a.Sources) {
		return function.Refused(`The "sources" parameter is not supported.`), nil
	}
	if a.empty() {
		return function.Unchanged("No packages to install provided"), nil
	}
	wanted, err := a.targets(s, nil)
	if err == nil {
		err = a.provided(ctx, s, wanted)
	}
	if err != nil {
		return function.Plan{}, err
	}
	names := slices.Sorted(slices.Values(namesOf(wanted)))
	var found map[string]string
	var have *inventory
	if _, err = s.freshen(ctx, a.Refresh, a.repoOptions); err == nil {
		found, have, err = s.newer(ctx, names, a.repoOptions)
	}
	if err != nil {
		return function.Refused("An error was encountered while checking the newest available version of package(s): %v", err), nil
	}
	var stale []target
	var current, unknown []string
	expected := value.NewDict()
	for _, name := range names {
		switch old := have.installed.text(name); {
		case found[name] != "" && (old != "" || !a.OnlyUpgrade):
			stale = append(stale, target{name: name})
			expected.Set(name, change(old, found[name]))
		case old != "" || found[name] != "":
			current = append(current, name)
		default:
			unknown = append(unknown, "No information found for '"+name+"'.")
		}
	}
	switch {
	case len(unknown) > 0:
		return function.Refused("%s", strings.Join(unknown, " ")), nil
	case len(stale) == 0 && len(names) > 10:
		return function.Unchanged("All %d packages are up-to-date.", len(names)), nil
	case len(stale) == 0 && len(names) > 1:
		return function.Unchanged("All packages are up-to-date (%s).", strings.Join(names, ", ")), nil
	case len(stale) == 0:
		return function.Unchanged("Package %s is already up-to-date", names[0]), nil
	}
	comment := "The following packages would be installed/upgraded: " + listed(stale) +
		upToDateNote("\n", "are", each(current, func(name string) string { return name + " (" + have.installed.text(name) + ")" }))
	a.Refresh = new(false)
	return function.Pending(comment, expected, func(ctx context.Context) (function.Outcome, error) {
		changes, after, err := a.perform(ctx, s, stale)
		outcome := latestOutcome(stale, func(name string) bool { return slices.Contains(after.installed[name], found[name]) })
		outcome.Comment, outcome.Changes = outcome.Comment+upToDateNote(" ", "were", current), changes
		return outcome, err
	}), nil
}

func upToDateNote(separator, verb string, packages []string) string {
	switch {
	case len(packages) > 10:
		return fmt.Sprintf("%s%d packages %s already up-to-date", separator, len(packages), verb)
	case len(packages) > 0:
		return separator + "The following packages " + verb + " already up-to-date: " + strings.Join(packages, ", ")
	}
	return ""
}

func latestOutcome(stale []target, arrived func(name string) bool) (outcome function.Outcome) {
	var parts []string
	if failed := slices.DeleteFunc(namesOf(stale), arrived); len(failed) > 0 {
		outcome.Verdict = function.Failure
		parts = append(parts, "The following packages failed to update: "+strings.Join(failed, ", "))
	}
	if done := slices.DeleteFunc(namesOf(stale), func(name string) bool { return !arrived(name) }); len(done) > 0 {
		parts = append(parts, "The following packages were successfully installed/upgraded: "+strings.Join(done, ", "))
	}
	outcome.Comment = strings.Join(parts, " ")
	return outcome
}

type upgradeArgs struct {
	Distribution bool     `arg:"dist_upgrade" doc:"Also make upgrades that add or remove other packages (apt, zypper)."`
	Pkgs         []string `arg:"pkgs,keyword" doc:"Only these packages."`
	upgradeOptions
}

func (a upgradeArgs) perform(ctx context.Context, s session, names []string) (*value.Dict, *inventory, error) {
	if err := (several{names}).check(); err != nil {
		return nil, nil, err
	}
	a.Full = a.Distribution
	before, after, err := s.transact(ctx, func(*inventory) error { return s.upgrade(ctx, names, a.upgradeOptions) })
	return before.installed.changesTo(after.installed), after, problem("upgrading packages", err)
}

func upgrade(ctx context.Context, s session, a struct {
	refreshing
	upgradeArgs
	Name string `arg:"name,keyword" doc:"Only this package."`
}) (*value.Dict, error) {
	if _, err := s.freshen(ctx, a.Refresh, a.repoOptions); err != nil {
		return nil, err
	}
	changes, _, err := a.perform(ctx, s, append(a.Pkgs, strings.Fields(a.Name)...))
	return changes, err
}

func upToDate(ctx context.Context, s session, a struct {
	Name    string `arg:"name" doc:"Any name for the state."`
	Refresh bool   `arg:"refresh" doc:"Update the lists of available packages first."`
	upgradeArgs
}) (function.Plan, error) {
	if _, err := s.freshen(ctx, &a.Refresh, a.repoOptions); err != nil {
		return function.Plan{}, err
	}
	have, err := s.inventory(ctx)
	if err != nil {
		return function.Plan{}, err
	}
	a.Full = a.Distribution || a.Pkgs != nil && s.can.upgradeHoldsBack
	found, err := s.upgrades(ctx, a.upgradeOptions)
	if err != nil {
		return function.Plan{}, err
	}
	maps.DeleteFunc(found, func(name, _ string) bool { return a.Pkgs != nil && !slices.Contains(a.Pkgs, name) })
	if len(found) == 0 {
		return function.Unchanged("System is already up-to-date"), nil
	}
	names, expected := slices.Sorted(maps.Keys(found)), value.NewDict()
	for _, name := range names {
		expected.Set(name, change(have.installed.text(name), found[name]))
	}
	if a.Pkgs == nil {
		names = nil
	}
	return function.Pending("System update will be performed", expected, func(ctx context.Context) (function.Outcome, error) {
		changes, after, err := a.perform(ctx, s, names)
		if err != nil || a.DownloadOnly {
			return function.Done("Upgrade ran successfully", changes), err
		}
		// dnf passes over an update whose dependencies are broken, and succeeds.
		missed := slices.DeleteFunc(value.Texts(expected.Keys()), func(name string) bool {
			return changes.Has(name) || slices.Contains(after.installed[name], found[name]) || a.Minimal
		})
		if len(missed) > 0 {
			err = fmt.Errorf("The following package(s) failed to update: %s", strings.Join(missed, ", "))
		}
		return function.Done("Upgrade ran successfully", changes), err
	}), nil
}
