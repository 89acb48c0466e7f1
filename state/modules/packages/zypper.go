package packages

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"salt/state/linefile"
	"salt/state/proc"
	"salt/state/value"
)

// zypper drives the tool of SUSE and openSUSE.
type zypper struct{ rpm }

// The exit statuses of zypper that are not plain failures.
const (
	zypperLocked       = 7
	zypperNeedsReboot  = 102
	zypperNeedsRestart = 103
	zypperNotFound     = 104
	zypperSkippedRepos = 106
)

func (m zypper) abilities() abilities {
	can := m.rpm.abilities()
	can.name = "zypper"
	can.repositories = []string{"/etc/zypp/repos.d/*.repo"}
	can.reportsLists = true
	can.holds, can.provider = m, m.provider
	return can
}

func (m zypper) tool() tool {
	return tool{env: m.env, lockedOut: func(result proc.Result) bool { return result.Exit == zypperLocked }}
}

// ask leaves the lists as they are: a job decides for itself when to refresh them.
func (m zypper) ask(ctx context.Context, arguments ...[]string) (string, error) {
	argv := append([]string{"zypper", "--non-interactive", "--no-refresh"}, slices.Concat(arguments...)...)
	out, err := m.tool().ask(ctx, argv...)
	return out, unless(err, zypperNotFound, zypperSkippedRepos)
}

func repositoriesOf(option string, o repoOptions) []string {
	return prefixed(option+"=", strings.Split(o.FromRepo, ",")...)
}

func (m zypper) refresh(ctx context.Context, o repoOptions) (*value.Dict, error) {
	argv := slices.Concat(
		[]string{"zypper", "--non-interactive"}, flags(o.ImportKeys, "--gpg-auto-import-keys"),
		[]string{"refresh"}, repositoriesOf("--repo", o),
	)
	out, err := m.tool().ask(ctx, argv...)
	report := value.NewDict()
	for _, line := range linefile.Split(out) {
		_, rest, _ := strings.Cut(line, "epository '")
		if name, found := strings.CutSuffix(rest, "' is up to date."); found {
			report.Set(name, false)
		} else if name, _, found := strings.Cut(rest, "' cache"); found {
			report.Set(name, true)
		}
	}
	const noRepositories = 6
	return report, unless(err, noRepositories)
}

// solvable is a package in zypper's XML.
type solvable struct {
	Name    string `xml:"name,attr"`
	Edition string `xml:"edition,attr"`
	Arch    string `xml:"arch,attr"`
	Kind    string `xml:"type,attr"`
}

func (m zypper) solvables(ctx context.Context, arguments ...[]string) ([]solvable, error) {
	out, err := m.ask(ctx, []string{"--xmlout"}, slices.Concat(arguments...))
	if err != nil {
		return nil, err
	}
	var stream struct {
		Found      []solvable `xml:"search-result>solvable-list>solvable"`
		Upgraded   []solvable `xml:"install-summary>to-upgrade>solvable"`
		Downgraded []solvable `xml:"install-summary>to-downgrade>solvable"`
		Added      []solvable `xml:"install-summary>to-install>solvable"`
	}
	if err := xml.Unmarshal([]byte(out), &stream); err != nil {
		return nil, fmt.Errorf("reading zypper's answer: %w", err)
	}
	return slices.Concat(stream.Found, stream.Upgraded, stream.Downgraded, stream.Added), nil
}

func (m zypper) byName(all []solvable) map[string][]string {
	found := map[string][]string{}
	for _, s := range all {
		name := m.normalize(s.Name + "." + s.Arch)
		found[name] = append(found[name], strings.TrimPrefix(s.Edition, "0:"))
	}
	return found
}

func (m zypper) search(ctx context.Context, o repoOptions, arguments ...string) ([]solvable, error) {
	verb := []string{"search", "--details", "--match-exact", "--case-sensitive", "--type=package"}
	return m.solvables(ctx, verb, repositoriesOf("--repo", o), arguments)
}

func (m zypper) available(ctx context.Context, names []string, o repoOptions) (map[string][]string, error) {
	found, err := m.search(ctx, o, append([]string{"--"}, each(names, m.holdName)...)...)
	return m.byName(found), err
}

// candidates asks "zypper info", which minds the repositories' priorities and a package's vendor.
func (m zypper) candidates(ctx context.Context, names []string, o repoOptions) (map[string]string, error) {
	out, err := m.ask(ctx, []string{"info", "--type=package"}, repositoriesOf("--repo", o), []string{"--"}, names)
	found, name := map[string]string{}, ""
	for _, line := range linefile.Split(out) {
		label, text, _ := strings.Cut(line, ": ")
		switch strings.TrimRight(label, " ") {
		case "Name":
			name = text
		case "Version":
			found[name] = text
		}
	}
	return found, err
}

func (m zypper) provider(ctx context.Context, capability string, o repoOptions) (string, error) {
	if pattern, isPattern := strings.CutPrefix(capability, "pattern:"); isPattern {
		capability = "pattern() = " + pattern // which its package provides
	}
	installed, err := m.search(ctx, repoOptions{}, "--installed-only", "--provides", "--", capability)
	if len(installed) > 0 || err != nil {
		return append(slices.Sorted(maps.Keys(m.byName(installed))), "")[0], err
	}
	found, err := m.search(ctx, o, "--provides", "--", capability)
	names := slices.Sorted(maps.Keys(m.byName(found)))
	switch {
	case err != nil || len(names) == 0 || slices.Contains(names, capability):
		return "", err
	case len(names) > 1:
		return "", fmt.Errorf("%s is provided by %s; name one of them", capability, strings.Join(names, ", "))
	}
	return names[0], nil
}

func (o changeOptions) zypperSolving() []string {
	anyVendor := o.VendorChange || !o.SameVendor
	return slices.Concat(
		[]string{"--auto-agree-with-licenses"}, flags(o.NoRecommends, "--no-recommends"),
		flags(anyVendor, "--allow-vendor-change"), flags(!anyVendor, "--no-allow-vendor-change"),
	)
}

func (o upgradeOptions) zypperVerb() []string {
	if o.Full {
		return slices.Concat([]string{"dist-upgrade"}, o.zypperSolving(), repositoriesOf("--from", o.repoOptions))
	}
	return slices.Concat([]string{"update"}, o.zypperSolving(), repositoriesOf("--repo", o.repoOptions))
}

// upgrades asks for a dry run, which unlike list-updates leaves out what is held.
func (m zypper) upgrades(ctx context.Context, o upgradeOptions) (map[string]string, error) {
	found, err := m.solvables(ctx, o.zypperVerb(), []string{"--dry-run"})
	found = slices.DeleteFunc(found, func(s solvable) bool { return s.Kind != "package" })
	return newest(m.byName(found), compareRPM), err
}

func (m zypper) change(ctx context.Context, o changeOptions, verb, operands []string) error {
	err := m.tool().change(ctx, slices.Concat(
		[]string{"zypper", "--non-interactive", "--no-refresh"}, flags(o.SkipVerify, "--no-gpg-checks"),
		verb, flags(o.DownloadOnly, "--download-only"), flags(len(operands) > 0, "--"), operands,
	)...)
	if o.IgnoreRepoFailure {
		err = unless(err, zypperSkippedRepos)
	}
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && strings.Contains(exit.Stdout, "Problem:") {
		_, conflict, _ := strings.Cut(exit.Stdout, "Problem:")
		conflict, _, _ = strings.Cut(conflict, "Choose from")
		return errors.New(strings.TrimSpace(conflict))
	}
	return unless(err, zypperNeedsReboot, zypperNeedsRestart)
}

func zypperSpec(t target) string {
	if t.path == "" && t.version != "" {
		return t.name + "=" + t.version
	}
	return cmp.Or(t.path, t.name)
}

func (m zypper) install(ctx context.Context, targets []target, have *inventory, o installOptions) error {
	holds, err := m.listHolds(ctx, have)
	held := slices.DeleteFunc(namesOf(targets), func(name string) bool {
		return have.installed[name] == nil || !slices.Contains(holds, m.holdName(name))
	})
	if err := cmp.Or(err, o.permit(held)); err != nil {
		return err
	}
	pinned := slices.ContainsFunc(targets, func(t target) bool { return t.version != "" })
	o.NoRecommends = o.NoRecommends || o.Recommends != nil && !*o.Recommends
	verb := slices.Concat(
		[]string{"install"}, o.zypperSolving(), repositoriesOf("--from", o.repoOptions),
		flags(!o.Capabilities, "--name"), flags(pinned, "--oldpackage"), flags(o.Reinstall, "--force"),
		flags(o.Recommends != nil && *o.Recommends, "--recommends"),
	)
	return whileReleased(ctx, m, held, func() error {
		return m.change(ctx, o.changeOptions, verb, each(targets, zypperSpec))
	})
}

func (m zypper) remove(ctx context.Context, targets []target, have *inventory, _ bool) error {
	return m.change(ctx, changeOptions{}, []string{"remove", "--name"}, each(have.exactly(targets), zypperSpec))
}

func (m zypper) upgrade(ctx context.Context, names []string, o upgradeOptions) error {
	o.Full = o.Full && len(names) == 0
	return m.change(ctx, o.changeOptions, o.zypperVerb(), names)
}

func (zypper) listHolds(context.Context, *inventory) (names []string, _ error) {
	lines, err := linefile.Read("/etc/zypp/locks")
	for _, line := range lines {
		if name, found := strings.CutPrefix(line, "solvable_name:"); found {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names, err
}

func (m zypper) setHold(ctx context.Context, names []string, hold bool) (string, error) {
	_, err := m.ask(ctx, flags(hold, "addlock"), flags(!hold, "removelock"), each(names, m.holdName))
	return "", err
}
