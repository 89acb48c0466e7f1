package packages

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/value"
)

type apt struct{ env *function.Env }

func (m apt) abilities() abilities {
	return abilities{
		name:     "apt",
		database: []string{dpkgStatus, dpkgJournal},
		repositories: prefixed("/etc/apt/",
			"sources.list", "sources.list.d/*", "trusted.gpg*", "trusted.gpg.d/*", "keyrings/*"),
		locks:      []string{"/var/lib/dpkg/lock-frontend"},
		fileSuffix: ".deb", reportsLists: true, keepsConfig: true, upgradeHoldsBack: true,
		holds: m, preferred: m.preferred, autoremove: m.autoremove,
	}
}

func (apt) compare(a, b string) int { return compareDebian(a, b) }

func (m apt) normalize(name string) string {
	if bare, arch, ok := strings.Cut(name, ":"); ok && (arch == "all" || arch == "any" || arch == m.env.GrainText("osarch")) {
		return bare
	}
	return name
}

func (m apt) run(ctx context.Context, argv ...string) (string, error) {
	return m.tool().ask(ctx, argv...)
}

// tool readies apt for one command.
func (m apt) tool(variables ...string) tool {
	dropMisleadingCache()
	quiet := []string{"DEBIAN_FRONTEND=noninteractive", "APT_LISTBUGS_FRONTEND=none", "APT_LISTCHANGES_FRONTEND=none"}
	return tool{m.env, append(quiet, variables...), saying("Could not get lock", "locked by another process")}
}

// dropMisleadingCache has apt rebuild its cache if dpkg wrote later in the same second.
// apt compares only sizes and whole seconds, so it would miss a change that keeps the size, as many upgrades do.
func dropMisleadingCache() {
	const path = "/var/cache/apt/pkgcache.bin"
	cache, err := os.Stat(path)
	if err != nil {
		return
	}
	status, err := os.Stat(dpkgStatus)
	if err == nil && status.ModTime().Unix() == cache.ModTime().Unix() && status.ModTime().After(cache.ModTime()) {
		_ = os.Remove(path) // only root may, and only root changes packages
	}
}

// namesOnly keeps apt from reading an unknown name with a dot or a plus as a regular expression.
const namesOnly = "-oAPT::Cmd::Pattern-Only=true"

func defaultRelease(o repoOptions) []string {
	return flags(o.FromRepo != "", "-oAPT::Default-Release="+o.FromRepo)
}

func (m apt) refresh(ctx context.Context, o repoOptions) (*value.Dict, error) {
	if info, err := os.Stat("/var/lib/apt/lists"); err == nil && o.CacheValid > 0 && time.Since(info.ModTime()) < o.CacheValid {
		return value.NewDict(), nil
	}
	out, err := m.run(ctx, "apt-get", "-q", "update")
	return parseAptUpdate(out), err
}

// parseAptUpdate gives each list True if it was fetched, None if it was current, and else False.
func parseAptUpdate(out string) *value.Dict {
	report := value.NewDict()
	for line := range strings.Lines(out) {
		event, list, _ := strings.Cut(strings.Join(strings.Fields(line), " "), " ")
		switch kind, _, _ := strings.Cut(event, ":"); kind {
		case "Get":
			if at := strings.LastIndex(list, " ["); at >= 0 && strings.HasSuffix(list, "B]") {
				list = list[:at]
			}
			report.Set(list, true)
		case "Hit":
			report.Set(list, nil)
		case "Ign", "Err":
			report.Set(list, false)
		}
	}
	return report
}

func (m apt) policy(ctx context.Context, names []string, o repoOptions) (string, error) {
	argv := append([]string{"apt-cache", "-q", namesOnly}, defaultRelease(o)...)
	return m.run(ctx, slices.Concat(argv, []string{"policy", "--"}, names)...)
}

// preferred orders the versions by their pins, which fromrepo raises, and leaves out those that a pin forbids.
func (m apt) preferred(ctx context.Context, name string, o repoOptions) ([]string, error) {
	out, err := m.policy(ctx, []string{name}, o)
	return versionsByPin(out), err
}

func versionsByPin(policy string) []string {
	_, table, _ := strings.Cut(policy, "Version table:")
	pins := map[string]int{}
	for line := range strings.Lines(table) {
		row := strings.Fields(strings.TrimPrefix(line, " ***"))
		if len(row) != 2 {
			continue
		}
		if pin, notNumber := strconv.Atoi(row[1]); notNumber == nil && pin > 0 {
			pins[row[0]] = pin
		}
	}
	return slices.SortedFunc(maps.Keys(pins), func(a, b string) int {
		return cmp.Or(cmp.Compare(pins[b], pins[a]), compareDebian(b, a))
	})
}

func (m apt) candidates(ctx context.Context, names []string, o repoOptions) (map[string]string, error) {
	out, err := m.policy(ctx, names, o)
	return parseAptCandidates(out), err
}

func parseAptCandidates(policy string) map[string]string {
	found, name := map[string]string{}, ""
	for line := range strings.Lines(policy) {
		if heading, ok := strings.CutSuffix(line, ":\n"); ok && line[0] != ' ' {
			name = heading
		} else if version, ok := strings.CutPrefix(strings.TrimSpace(line), "Candidate: "); ok && version != "(none)" {
			found[name] = version
		}
	}
	return found
}

func (m apt) available(ctx context.Context, names []string, _ repoOptions) (map[string][]string, error) {
	out, err := m.run(ctx, append([]string{"apt-cache", "-q", namesOnly, "madison", "--"}, names...)...)
	found := map[string][]string{}
	for line := range strings.Lines(out) {
		if f := strings.Fields(line); len(f) > 3 && f[len(f)-1] != "Sources" {
			found[f[0]] = append(found[f[0]], f[2])
		}
	}
	return found, err
}

func upgradeVerb(o upgradeOptions) string {
	if o.Full {
		return "dist-upgrade"
	}
	return "upgrade"
}

func (m apt) upgrades(ctx context.Context, o upgradeOptions) (map[string]string, error) {
	argv := append([]string{"apt-get", "--just-print", upgradeVerb(o)}, defaultRelease(o.repoOptions)...)
	out, err := m.run(ctx, argv...)
	found := map[string]string{}
	for line := range strings.Lines(out) {
		if f := strings.Fields(line); len(f) > 2 && f[0] == "Conf" {
			found[f[1]] = strings.TrimPrefix(f[2], "(")
		}
	}
	return found, err
}

func (m apt) get(ctx context.Context, o changeOptions, arguments ...[]string) error {
	argv := slices.Concat(
		[]string{"apt-get", "-q", "-y", namesOnly}, defaultRelease(o.repoOptions),
		flags(o.ForceConfNew, "-oDPkg::Options::=--force-confnew"),
		flags(!o.ForceConfNew, "-oDPkg::Options::=--force-confold", "-oDPkg::Options::=--force-confdef"),
		flags(o.ForceYes, "--allow-downgrades", "--allow-change-held-packages", "--allow-remove-essential"),
		flags(o.SkipVerify, "--allow-unauthenticated"), flags(o.DownloadOnly, "--download-only"), slices.Concat(arguments...),
	)
	// Config files that ucf manages do not follow dpkg's options.
	variables := []string{"UCF_FORCE_CONFFOLD=1"}
	if o.ForceConfNew {
		variables = []string{"UCF_FORCE_CONFFNEW=1"}
	}
	for _, given := range o.Variables {
		for name, v := range given.All() {
			variables = append(variables, value.Str(name)+"="+value.Str(v))
		}
	}
	return m.tool(variables...).change(ctx, argv...)
}

func (m apt) install(ctx context.Context, targets []target, have *inventory, o installOptions) error {
	var specs, held []string
	pinned := false
	for _, t := range targets {
		specs, pinned = append(specs, cmp.Or(t.path, t.String())), pinned || t.version != ""
		if slices.Contains(have.held, t.name) {
			held = append(held, t.name)
		}
	}
	return whileReleased(ctx, m, held, func() error {
		return m.get(ctx, o.changeOptions,
			flags(o.Recommends != nil && *o.Recommends, "--install-recommends"),
			flags(o.Recommends != nil && !*o.Recommends, "--no-install-recommends"),
			flags(o.OnlyUpgrade, "--only-upgrade"), flags(o.Reinstall, "--reinstall"), flags(pinned, "--allow-downgrades"),
			[]string{"install", "--"}, specs)
	})
}

func (m apt) remove(ctx context.Context, targets []target, _ *inventory, purge bool) error {
	return m.get(ctx, changeOptions{}, flags(purge, "--purge"), []string{"remove", "--"}, namesOf(targets))
}

func (m apt) upgrade(ctx context.Context, names []string, o upgradeOptions) error {
	order := []string{upgradeVerb(o)}
	if len(names) > 0 {
		order = append([]string{"--only-upgrade", "install", "--"}, names...)
	}
	return m.get(ctx, o.changeOptions, flags(o.AllowDowngrades, "--allow-downgrades"), order)
}

func (m apt) autoremove(ctx context.Context, purge bool) error {
	return m.get(ctx, changeOptions{}, flags(purge, "--purge"), []string{"autoremove"})
}

func (apt) listHolds(_ context.Context, have *inventory) ([]string, error) { return have.held, nil }

func (apt) holdName(name string) string { return name }

func (m apt) setHold(ctx context.Context, names []string, hold bool) (string, error) {
	_, err := m.run(ctx, slices.Concat([]string{"apt-mark", namesOnly}, flags(hold, "hold"), flags(!hold, "unhold"), []string{"--"}, names)...)
	return "install", err
}
