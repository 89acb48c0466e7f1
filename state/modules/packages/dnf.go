package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/value"
)

// dnf drives dnf, or yum where that is all there is.
type dnf struct{ rpm }

func (m dnf) abilities() abilities {
	can := m.rpm.abilities()
	can.name = "dnf"
	can.repositories = []string{"/etc/yum.repos.d/*.repo", "/etc/dnf/repos.override.d/*.repo"}
	can.holds, can.groups, can.autoremove = m, m, m.autoremove
	return can
}

// tool tries again for dnf 5 before 5.4, which alone does not wait for its lock.
func (m dnf) tool() tool {
	return tool{env: m.env, lockedOut: saying(
		"Failed to obtain rpm transaction lock", "Another transaction is in progress", "Failed to obtain lock",
	)}
}

func (m dnf) program() string {
	if m.env.Proc.Which("dnf") == "" && m.env.Proc.Which("yum") != "" {
		return "yum"
	}
	return "dnf"
}

func (m dnf) argv(o repoOptions, arguments ...[]string) []string {
	if o.FromRepo != "" {
		o.DisableRepo, o.EnableRepo = []string{"*"}, []string{o.FromRepo}
	}
	return slices.Concat(
		[]string{m.program(), "-y"},
		prefixed("--disablerepo=", o.DisableRepo...),
		prefixed("--enablerepo=", o.EnableRepo...),
		prefixed("--setopt=", o.SetOpt...),
		prefixed("--setopt=disable_excludes=", strings.Fields(o.DisableExcludes)...),
		slices.Concat(arguments...),
	)
}

func (m dnf) ask(ctx context.Context, o repoOptions, arguments ...string) (string, error) {
	return m.tool().ask(ctx, m.argv(o, []string{"-q"}, arguments)...)
}

func (m dnf) refresh(ctx context.Context, o repoOptions) (*value.Dict, error) {
	_, err := m.ask(ctx, o, "clean", "expire-cache")
	if err == nil {
		_, err = m.ask(ctx, o, "makecache")
	}
	return value.NewDict(), err
}

func (m dnf) list(ctx context.Context, o repoOptions, arguments ...string) (map[string][]string, error) {
	const updatesFound = 100
	out, err := m.ask(ctx, o, arguments...)
	if err != nil && strings.Contains(strings.ToLower(err.Error()), "no matching packages") {
		err = nil
	}
	return parseDnfList(out, m.normalize), unless(err, updatesFound)
}

// parseDnfList reads dnf's table of name.arch, version and repository, whose rows wrap if a name is long.
// A row that begins with a blank is a package that the row above makes obsolete.
func parseDnfList(out string, normalize func(string) string) map[string][]string {
	found := map[string][]string{}
	var row []string
	for line := range strings.Lines(out) {
		if line[0] != ' ' {
			row = nil
		}
		row = append(row, strings.Fields(line)...)
		if len(row) == 3 && strings.Contains(row[0], ".") && strings.Contains(row[1], "-") {
			name := normalize(row[0])
			found[name] = append(found[name], strings.TrimPrefix(row[1], "0:"))
		}
	}
	return found
}

func newest(all map[string][]string, compare func(a, b string) int) map[string]string {
	found := map[string]string{}
	for name, offered := range all {
		found[name] = slices.MaxFunc(offered, compare)
	}
	return found
}

func (m dnf) available(ctx context.Context, names []string, o repoOptions) (map[string][]string, error) {
	return m.list(ctx, o, append([]string{"list", "--showduplicates"}, names...)...)
}

func (m dnf) candidates(ctx context.Context, names []string, o repoOptions) (map[string]string, error) {
	found, err := m.list(ctx, o, append([]string{"list"}, names...)...)
	return newest(found, compareRPM), err
}

func (o upgradeOptions) dnfScope() []string {
	return flags(o.Obsoletes != nil && !*o.Obsoletes, "--setopt=obsoletes=0")
}

func (m dnf) upgrades(ctx context.Context, o upgradeOptions) (map[string]string, error) {
	found, err := m.list(ctx, o.repoOptions, append(o.dnfScope(), "check-update")...)
	return newest(found, compareRPM), err
}

func (m dnf) change(ctx context.Context, o changeOptions, arguments ...[]string) error {
	options := slices.Concat(flags(o.SkipVerify, "--nogpgcheck"), flags(o.DownloadOnly, "--downloadonly"))
	return m.tool().change(ctx, m.argv(o.repoOptions, slices.Concat(arguments...), options)...)
}

func dnfSpec(t target) string {
	switch bare, architecture := cutArchitecture(t.name); {
	case t.path != "":
		return t.path
	case t.version != "":
		return bare + "-" + t.version + architecture
	}
	return t.name
}

func (m dnf) install(ctx context.Context, targets []target, have *inventory, o installOptions) error {
	holds, _ := m.listHolds(ctx, have) // without the plugin, nothing is held
	specs := map[string][]string{}
	var held []string
	for _, t := range targets {
		verb, old := "install", have.installed[t.name]
		switch {
		case len(old) > 0 && o.Reinstall && (judge{compare: compareRPM}).anyMeets(old, t.version):
			verb = "reinstall"
		case len(old) == 1 && m.program() == "yum" && t.version != "" && compareRPM(t.version, old[0]) < 0:
			verb = "downgrade"
		}
		specs[verb] = append(specs[verb], dnfSpec(t))
		if len(old) > 0 && slices.Contains(holds, m.holdName(t.name)) {
			held = append(held, t.name)
		}
	}
	if err := o.permit(held); err != nil {
		return err
	}
	options := flags(m.program() == "dnf", "--best", "--allowerasing")
	if o.Recommends != nil {
		options = append(options, "--setopt=install_weak_deps="+value.Str(*o.Recommends))
	}
	return whileReleased(ctx, m, held, func() (err error) {
		for _, verb := range []string{"install", "downgrade", "reinstall"} {
			if len(specs[verb]) > 0 && err == nil {
				err = m.change(ctx, o.changeOptions, []string{verb}, options, specs[verb])
			}
		}
		return err
	})
}

func (m dnf) remove(ctx context.Context, targets []target, have *inventory, _ bool) error {
	return m.change(ctx, changeOptions{}, []string{"remove"}, each(have.exactly(targets), dnfSpec))
}

func (m dnf) upgrade(ctx context.Context, names []string, o upgradeOptions) error {
	verb := "upgrade"
	if o.Minimal {
		verb = "upgrade-minimal"
	}
	return m.change(ctx, o.changeOptions, o.dnfScope(), []string{verb}, names)
}

func (m dnf) autoremove(ctx context.Context, _ bool) error {
	return m.change(ctx, changeOptions{}, []string{"autoremove"})
}

func (m dnf) versionLock(ctx context.Context, arguments ...string) (string, error) {
	out, err := m.tool().ask(ctx, append([]string{m.program(), "-q", "versionlock"}, arguments...)...)
	if err != nil && strings.Contains(err.Error(), "No such command") {
		err = errors.New("holding packages needs the versionlock plugin; " +
			"install python3-dnf-plugin-versionlock or yum-plugin-versionlock")
	}
	return out, err
}

func (m dnf) listHolds(ctx context.Context, _ *inventory) ([]string, error) {
	out, err := m.versionLock(ctx, "list")
	return parseLocks(out), err
}

// parseLocks reads lines such as "name-0:1.2-3.*" (dnf), "0:name-1.2-3.*" (yum) and "Package name: name" (dnf5).
func parseLocks(out string) (names []string) {
	for line := range strings.Lines(out) {
		_, entry := cutEpoch(strings.TrimSpace(line))
		if name, ok := strings.CutPrefix(entry, "Package name: "); ok {
			names = append(names, name)
		} else if parts := strings.Split(entry, "-"); len(parts) > 2 && !strings.ContainsAny(entry, " !") {
			names = append(names, strings.Join(parts[:len(parts)-2], "-"))
		}
	}
	return names
}

// holdName drops the architecture, since a lock holds every one.
func (rpm) holdName(name string) string {
	bare, _ := cutArchitecture(name)
	return bare
}

func (m dnf) setHold(ctx context.Context, names []string, hold bool) (string, error) {
	arguments := append([]string{"add"}, names...)
	if !hold {
		arguments = append([]string{"delete"}, each(names, m.holdName)...)
	}
	_, err := m.versionLock(ctx, arguments...)
	return "", err
}

func (m dnf) group(ctx context.Context, name string, o repoOptions) (group, error) {
	verb := []string{"group", "info", name}
	if m.program() == "yum" {
		verb = []string{"groupinfo", name}
	}
	out, err := m.ask(ctx, o, verb...)
	found := parseGroup(out)
	if err == nil && found.name == "" {
		err = fmt.Errorf("Group '%s' not found", name)
	}
	return found, err
}

// parseGroup reads headings such as " Default Packages:" with a member on each further line (dnf 4),
// or "Default packages : a" with each further one after a colon (dnf 5).
func parseGroup(out string) group {
	g := group{members: map[string][]string{}}
	kind := ""
	for line := range strings.Lines(out) {
		heading, text, headed := strings.Cut(line, ":")
		if !headed {
			heading, text = "", line
		}
		text = strings.TrimLeft(strings.TrimSpace(text), "=+-") // yum marks what is installed
		switch heading = strings.ToLower(strings.TrimSpace(heading)); heading {
		case "":
		case "group", "environment group", "name":
			g.name, kind = cmp.Or(g.name, text), ""
		case "id", "group-id", "environment-id":
			g.id, kind = cmp.Or(g.id, text), ""
		case "description":
			g.description, kind = cmp.Or(g.description, text), ""
		default:
			first, second, _ := strings.Cut(strings.Replace(heading, "required", "mandatory", 1), " ")
			g.nested = g.nested || second == "groups"
			kind = strings.Join(flags(second == "groups" || second == "packages", first), "")
		}
		if kind != "" && text != "" {
			g.members[kind] = append(g.members[kind], text)
		}
	}
	return g
}
