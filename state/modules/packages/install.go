package packages

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/modules/debconf"
	"salt/state/value"
)

type installArgs struct {
	selection
	refreshing
	sourcing
	installOptions
	Debconf string `arg:"debconf,keyword" doc:"The URL of a file of debconf answers to set first."`
}

// resolve turns conditions into versions that the tools understand.
func (a installArgs) resolve(ctx context.Context, s session, targets []target) error {
	for i := range targets {
		t := &targets[i]
		if err := a.fetch(ctx, s, t); err != nil {
			return err
		}
		if t.version == "latest" {
			t.version = ""
		}
		if s.can.takesConditions {
			continue
		}
		// A glob for the versions of a glob of names is left to the tool.
		if isExact(t.version) && (!strings.Contains(t.version, "*") || strings.Contains(t.name, "*")) {
			t.version = strings.TrimLeft(t.version, "= ")
			continue
		}
		offered, err := s.choices(ctx, t.name, a.repoOptions)
		if err != nil {
			return err
		}
		j := judge{compare: s.compare, ignoreEpoch: a.IgnoreEpoch}
		at := slices.IndexFunc(offered, func(v string) bool { return j.meets(v, t.version) })
		if at < 0 {
			available := cmp.Or(strings.Join(offered, ", "), "None")
			return fmt.Errorf("No version matching '%s' could be found (available: %s)", t, available)
		}
		t.version = offered[at]
	}
	return nil
}

// choices returns a package's versions, the best first.
func (s session) choices(ctx context.Context, name string, o repoOptions) ([]string, error) {
	if s.can.preferred != nil {
		return s.can.preferred(ctx, name, o)
	}
	offered, err := s.offered(ctx, []string{name}, o)
	return offered[name], err
}

// provided replaces each name that is a capability by that of the package which provides it.
func (a installArgs) provided(ctx context.Context, s session, targets []target) error {
	if s.can.provider == nil {
		return nil
	}
	have, err := s.inventory(ctx)
	if err != nil {
		return err
	}
	for i, t := range targets {
		isCapability := a.Capabilities || strings.HasPrefix(t.name, "pattern:")
		if !isCapability || t.source != "" || have.installed[t.name] != nil {
			continue
		}
		name, err := s.can.provider(ctx, t.name, a.repoOptions)
		if err != nil {
			return err
		}
		targets[i].name = cmp.Or(name, t.name)
	}
	return nil
}

// perform installs the targets, and returns the changes even if it fails.
func (a installArgs) perform(ctx context.Context, s session, targets []target) (*value.Dict, *inventory, error) {
	targets = slices.Clone(targets)
	before, after, err := s.transact(ctx, func(have *inventory) error {
		report, err := s.freshen(ctx, a.Refresh, a.repoOptions)
		if err != nil && !a.IgnoreRepoFailure {
			return err
		}
		a.refreshed = report != nil
		if err := a.resolve(ctx, s, targets); err != nil {
			return err
		}
		if a.Debconf != "" {
			if err := debconf.SetFile(ctx, s.env, a.Debconf, a.Saltenv); err != nil {
				return err
			}
		}
		return s.install(ctx, targets, have, a.installOptions)
	})
	changes := before.installed.changesTo(after.installed)
	for _, t := range targets {
		if version := after.installed.text(t.name); a.Reinstall && err == nil && version != "" && !changes.Has(t.name) {
			changes.Set(t.name, change(version, version))
		}
	}
	return changes, after, problem("installing package(s)", err)
}

func install(ctx context.Context, s session, a installArgs) (*value.Dict, error) {
	targets, err := a.targets(s, a.Sources)
	if err != nil || len(targets) == 0 {
		return value.NewDict(), err
	}
	if a.Refresh == nil {
		a.Refresh = new(false)
	}
	changes, _, err := a.perform(ctx, s, targets)
	return changes, err
}

type installedArgs struct {
	installArgs
	Hold            *bool       `arg:"hold" doc:"Hold the packages, or release them."`
	AllowUpdates    bool        `arg:"allow_updates" doc:"Be content with a newer version than the one given."`
	SkipSuggestions bool        `arg:"skip_suggestions" doc:"Accepted; no names are suggested."`
	Verify          value.Value `arg:"pkg_verify,unsupported"`
}

// installation sorts the wanted packages by what they need.
type installation struct {
	installedArgs
	session
	wanted                  []target
	missing, again, present []target
	// advanced were installed for this state by an earlier one, with these changes.
	advanced []target
	advances *value.Dict
}

func installed(ctx context.Context, s session, a installedArgs) (function.Plan, error) {
	if a.empty() && !value.Truthy(a.Sources) {
		return function.Unchanged("No packages to install provided"), nil
	}
	in := installation{installedArgs: a, session: s}
	if err := in.sort(ctx); err != nil {
		return function.Plan{}, err
	}
	in.advanced, in.advances = function.Instance[advances](s.env.Memo).claim(in.present)
	in.present = slices.DeleteFunc(in.present, func(t target) bool { return slices.Contains(in.advanced, t) })
	if len(in.missing)+len(in.again)+len(in.advanced) == 0 {
		return in.planHoldsAlone(ctx)
	}
	var lines []string
	if len(in.missing) > 0 {
		lines = append(lines, "The following packages would be installed/updated: "+strings.Join(namesOf(in.missing), ", "))
	}
	if len(in.again) > 0 {
		lines = append(lines, "The following packages would be reinstalled: "+listed(in.again))
	}
	return function.Pending(strings.Join(lines, "\n"), in.expected(ctx), in.apply), nil
}

func (in *installation) judge() judge {
	return judge{in.compare, in.IgnoreEpoch, in.AllowUpdates && !value.Truthy(in.Sources)}
}

func (in *installation) sort(ctx context.Context) (err error) {
	if in.wanted, err = in.targets(in.session, in.Sources); err != nil {
		return err
	}
	if err := in.provided(ctx, in.session, in.wanted); err != nil {
		return err
	}
	have, err := in.inventory(ctx)
	if err != nil {
		return err
	}
	if err := in.pinLatest(ctx); err != nil {
		return err
	}
	for _, t := range in.wanted {
		old := have.installed[t.name]
		if len(old) > 0 {
			if err := in.fetch(ctx, in.session, &t); err != nil {
				return err
			}
		}
		switch {
		case len(old) > 0 && in.Reinstall:
			in.again = append(in.again, t)
		case in.judge().anyMeets(old, t.version):
			in.present = append(in.present, t)
		default:
			in.missing = append(in.missing, t)
		}
	}
	return nil
}

// pinLatest replaces the version "latest" by the newest there is.
func (in *installation) pinLatest(ctx context.Context) error {
	names := namesOf(slices.DeleteFunc(slices.Clone(in.wanted), func(t target) bool { return t.version != "latest" }))
	if len(names) == 0 {
		return nil
	}
	if _, err := in.freshen(ctx, in.Refresh, in.repoOptions); err != nil {
		return err
	}
	in.Refresh = new(false)
	found, have, err := in.newer(ctx, names, in.repoOptions)
	for i, t := range in.wanted {
		if t.version == "latest" && err == nil {
			in.wanted[i].version = found[t.name]
			if old := have.installed[t.name]; found[t.name] == "" && len(old) > 0 {
				in.wanted[i].version = old[len(old)-1]
			}
		}
	}
	return err
}

// expected is a dry run's changes. It is worked out only for one, since asking the tools is slow.
func (in *installation) expected(ctx context.Context) *value.Dict {
	var found map[string]string
	if in.env.Test && len(in.missing) > 0 && !value.Truthy(in.Sources) {
		// Its repository may be one that an earlier state has yet to add.
		found, _ = in.candidates(ctx, namesOf(in.missing), in.repoOptions)
	}
	changes := value.NewDict()
	for _, t := range slices.Concat(in.missing, in.again) {
		if t.version != "" {
			delete(found, t.name)
		}
		changes.Set(t.name, change("", cmp.Or(found[t.name], "installed")))
	}
	return changes
}

func (in *installation) planHoldsAlone(ctx context.Context) (function.Plan, error) {
	comment := "All specified packages are already installed"
	if slices.ContainsFunc(in.wanted, func(t target) bool { return t.version != "" }) {
		comment += " and are at the desired version"
	}
	if in.Hold == nil {
		return function.Unchanged("%s", comment), nil
	}
	h := holding(*in.Hold)
	amiss, right, err := h.sort(ctx, in.session, namesOf(in.wanted))
	if err != nil {
		return function.Plan{}, err
	}
	report := func(wording func(string) string) string {
		return strings.Join(slices.Concat([]string{comment}, each(amiss, wording), each(right, h.already)), ".\n")
	}
	if len(amiss) == 0 {
		return function.Unchanged("%s", report(h.did)), nil
	}
	return function.Pending(report(h.would), nil, func(ctx context.Context) (function.Outcome, error) {
		changes, err := h.set(ctx, in.session, amiss)
		return function.Done(report(h.did), changes), err
	}), nil
}

func (in *installation) apply(ctx context.Context) (function.Outcome, error) {
	changes, after, err := in.performWithCompanions(ctx)
	changes.Update(in.advances)
	outcome := function.Done("", changes)
	if err != nil {
		return outcome, err
	}
	var done, failed []target
	for _, t := range slices.Concat(in.missing, in.advanced) {
		if in.judge().anyMeets(after.installed[t.name], t.version) {
			done = append(done, t)
		} else {
			failed = append(failed, t)
		}
	}
	var lines []string
	if len(failed) > 0 {
		outcome.Verdict = function.Failure
		lines = append(lines, "The following packages failed to install/update: "+listed(failed))
	}
	if summary := listed(done); len(summary) >= 20 {
		lines = append(lines, counted(len(done))+" installed/updated.")
	} else if len(done) > 0 {
		lines = append(lines, "The following packages were installed/updated: "+summary)
	}
	var holdsKept []string
	if in.Hold != nil && len(failed) == 0 {
		h := holding(*in.Hold)
		amiss, right, err := h.sort(ctx, in.session, namesOf(in.wanted))
		if err == nil {
			err = h.setAndNote(ctx, in.session, amiss, changes)
		}
		if err != nil {
			return outcome, err
		}
		lines, holdsKept = append(lines, each(amiss, h.did)...), each(right, h.already)
	}
	if len(in.present) > 20 {
		lines = append(lines, counted(len(in.present))+" already installed")
	} else if len(in.present) > 0 {
		lines = append(lines, "The following packages were already installed: "+listed(in.present))
	}
	lines = append(lines, holdsKept...)
	for _, t := range in.again {
		lines = append(lines, "Package "+t.String()+" was reinstalled.")
	}
	outcome.Comment = strings.Join(lines, "\n")
	return outcome, nil
}

func counted(n int) string {
	if n == 1 {
		return "1 targeted package was"
	}
	return fmt.Sprintf("%d targeted packages were", n)
}
