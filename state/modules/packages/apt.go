package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/platform"
	"salt/state/proc"
	"salt/state/value"
)

const (
	dpkgStatus  = "/var/lib/dpkg/status"
	dpkgJournal = "/var/lib/dpkg/updates/[0-9]*"
)

type apt struct{ env *function.Env }

func (apt) watched() (database, repositories []string) {
	return []string{dpkgStatus, dpkgJournal},
		[]string{"/etc/apt/sources.list", "/etc/apt/sources.list.d/*", "/etc/apt/trusted.gpg*", "/etc/apt/trusted.gpg.d/*", "/etc/apt/keyrings/*"}
}

func (apt) compare(a, b string) int { return compareDebian(a, b) }

func (m apt) normalize(name string) string {
	if bare, arch, ok := strings.Cut(name, ":"); ok && (arch == "all" || arch == "any" || arch == m.env.GrainText("osarch")) {
		return bare
	}
	return name
}

// read parses dpkg's own files, which is much faster than asking dpkg-query.
func (m apt) read(context.Context) (*inventory, error) {
	have := &inventory{installed: make(versions, 1024), leftover: versions{}, broken: versions{}}
	native := m.env.GrainText("osarch")
	journal, _ := filepath.Glob(dpkgJournal)
	for _, path := range append([]string{dpkgStatus}, journal...) {
		data, err := os.ReadFile(path)
		if err != nil && path == dpkgStatus {
			return nil, fmt.Errorf("reading the package database: %w", err)
		}
		for stanza := range strings.SplitSeq(string(data), "\n\n") {
			have.addStanza(stanza, native)
		}
	}
	return have, nil
}

func (have *inventory) addStanza(stanza, native string) {
	field := func(name string) string {
		rest, first := strings.CutPrefix(stanza, name[1:])
		if !first {
			_, rest, _ = strings.Cut(stanza, name)
		}
		text, _, _ := strings.Cut(rest, "\n")
		return strings.Clone(strings.TrimSpace(text))
	}
	name, status := field("\nPackage:"), strings.Fields(field("\nStatus:"))
	if name == "" || len(status) != 3 {
		return
	}
	if arch := field("\nArchitecture:"); arch != "" && arch != "all" && arch != native {
		name += ":" + arch
	}
	delete(have.installed, name)
	delete(have.leftover, name)
	delete(have.broken, name)
	if have.held = slices.DeleteFunc(have.held, func(held string) bool { return held == name }); status[0] == "hold" {
		have.held = append(have.held, name)
	}
	switch status[2] {
	case "installed", "triggers-pending", "triggers-awaited":
		have.installed[name] = []string{field("\nVersion:")}
	case "not-installed":
	case "config-files":
		have.leftover[name] = []string{field("\nVersion:")}
	default:
		have.broken[name] = []string{field("\nVersion:")}
	}
}

func (m apt) run(ctx context.Context, argv ...string) (string, error) {
	return m.runCommand(ctx, proc.Command{Argv: argv})
}

func (m apt) runCommand(ctx context.Context, command proc.Command) (string, error) {
	command.Env = append(command.Env, "LC_ALL=C", "DEBIAN_FRONTEND=noninteractive", "APT_LISTBUGS_FRONTEND=none", "APT_LISTCHANGES_FRONTEND=none")
	var result proc.Result
	var failure error
	err := patiently(ctx, m.env, func() bool {
		result, failure = m.env.Proc.Check(ctx, command)
		return failure != nil && (strings.Contains(result.Stderr, "Could not get lock") || strings.Contains(result.Stderr, "locked by another process"))
	})
	return result.Stdout, cmp.Or(err, failure)
}

func (apt) busy() bool { return platform.RecordLocked("/var/lib/dpkg/lock-frontend") }

// namesOnly keeps apt from reading an unknown name with a dot or a plus as a regular expression.
const namesOnly = "-oAPT::Cmd::Pattern-Only=true"

func release(o repoOptions) []string {
	return flags(o.FromRepo != "", "-oAPT::Default-Release="+o.FromRepo)
}

func (m apt) refresh(ctx context.Context, o repoOptions) (*value.Dict, error) {
	report := value.NewDict()
	if info, err := os.Stat("/var/lib/apt/lists"); err == nil && o.CacheValid > 0 && time.Since(info.ModTime()) < o.CacheValid {
		return report, nil
	}
	out, err := m.run(ctx, "apt-get", "-q", "update")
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
	return report, err
}

func (m apt) candidates(ctx context.Context, names []string, o repoOptions) (map[string]string, error) {
	out, err := m.run(ctx, slices.Concat([]string{"apt-cache", "-q", namesOnly}, release(o), []string{"policy", "--"}, names)...)
	found, name := map[string]string{}, ""
	for line := range strings.Lines(out) {
		if heading, ok := strings.CutSuffix(line, ":\n"); ok && line[0] != ' ' {
			name = heading
		} else if version, ok := strings.CutPrefix(strings.TrimSpace(line), "Candidate: "); ok && version != "(none)" {
			found[name] = version
		}
	}
	return found, err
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
	if o.full {
		return "dist-upgrade"
	}
	return "upgrade"
}

func (m apt) upgrades(ctx context.Context, o upgradeOptions) (map[string]string, error) {
	out, err := m.run(ctx, append([]string{"apt-get", "--just-print", upgradeVerb(o)}, release(o.repoOptions)...)...)
	found := map[string]string{}
	for line := range strings.Lines(out) {
		if f := strings.Fields(line); len(f) > 2 && f[0] == "Conf" {
			found[f[1]] = strings.TrimPrefix(f[2], "(")
		}
	}
	return found, err
}

func (m apt) versionOfFile(ctx context.Context, path string) (string, error) {
	out, err := m.run(ctx, "dpkg-deb", "--field", "--", path, "Version")
	return strings.TrimSpace(out), err
}

func (m apt) owner(ctx context.Context, path string) (string, error) {
	result, err := m.env.Proc.Run(ctx, proc.Command{Argv: []string{"dpkg-query", "--search", "--", path}, Env: []string{"LC_ALL=C"}})
	for line := range strings.Lines(result.Stdout) {
		if !strings.Contains(line, "diversion ") {
			name, _, _ := strings.Cut(line, ":")
			return name, err
		}
	}
	return "", err
}

func (m apt) get(ctx context.Context, o changeOptions, arguments ...[]string) error {
	argv := slices.Concat(
		[]string{"apt-get", "-q", "-y", namesOnly}, release(o.repoOptions),
		flags(o.ForceConfNew, "-oDPkg::Options::=--force-confnew"),
		flags(!o.ForceConfNew, "-oDPkg::Options::=--force-confold", "-oDPkg::Options::=--force-confdef"),
		flags(o.ForceYes, "--allow-downgrades", "--allow-change-held-packages", "--allow-remove-essential"),
		flags(o.SkipVerify, "--allow-unauthenticated"), flags(o.DownloadOnly, "--download-only"), slices.Concat(arguments...),
	)
	// Config files that ucf manages do not follow dpkg's options.
	command := transaction(m.env, argv)
	command.Env = slices.Concat(flags(o.ForceConfNew, "UCF_FORCE_CONFFNEW=1"), flags(!o.ForceConfNew, "UCF_FORCE_CONFFOLD=1"))
	_, err := m.runCommand(ctx, command)
	return err
}

func (m apt) install(ctx context.Context, targets []target, have *inventory, o installOptions) error {
	var specs, held []string
	pinned := false
	for _, t := range targets {
		if t.path != "" && !strings.HasSuffix(t.path, ".deb") {
			// apt knows a package file by its name alone.
			dir, err := os.MkdirTemp("", "salt-deb-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			link := filepath.Join(dir, "package.deb")
			if err := os.Symlink(t.path, link); err != nil {
				return err
			}
			t.path = link
		}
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

// whileReleased lifts the holds for as long as work takes, and puts them back whatever happens.
func whileReleased(ctx context.Context, m manager, held []string, work func() error) error {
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

func (m apt) remove(ctx context.Context, targets []target, purge bool) error {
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

func (apt) holds(_ context.Context, have *inventory) ([]string, error) { return have.held, nil }

func (m apt) setHold(ctx context.Context, names []string, hold bool) (string, error) {
	_, err := m.run(ctx, slices.Concat([]string{"apt-mark", namesOnly}, flags(hold, "hold"), flags(!hold, "unhold"), []string{"--"}, names)...)
	return "install", err
}
