package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/localfs"
	"salt/state/regex"
	"salt/state/value"
)

const pacmanDatabase = "/var/lib/pacman/local"

// pacman drives the tool of Arch Linux.
type pacman struct{ env *function.Env }

func (m pacman) abilities() abilities {
	return abilities{
		name:         "pacman",
		database:     []string{pacmanDatabase},
		repositories: []string{"/etc/pacman.conf", "/etc/pacman.d/*list"},
		groups:       m,
	}
}

func (m pacman) tool() tool { return tool{env: m.env, lockedOut: saying("unable to lock database")} }

func (pacman) compare(a, b string) int { return comparePacman(a, b) }

func (pacman) normalize(name string) string { return name }

// read needs only the names of the database's folders, each NAME-VERSION-RELEASE.
func (pacman) read(context.Context) (*inventory, error) {
	entries, err := os.ReadDir(pacmanDatabase)
	have := &inventory{installed: versions{}}
	for _, entry := range entries {
		if parts := strings.Split(entry.Name(), "-"); entry.IsDir() && len(parts) > 2 {
			cut := len(parts) - 2
			have.installed[strings.Join(parts[:cut], "-")] = []string{strings.Join(parts[cut:], "-")}
		}
	}
	if errors.Is(err, fs.ErrNotExist) && localfs.Exists("/etc/pacman.conf") { // nothing has been installed yet
		err = nil
	}
	return have, err
}

// sections reads a file of the database, in which each %HEADING% is followed by its lines.
func (m pacman) sections(ctx context.Context, name, file string) (map[string][]string, error) {
	have, err := m.read(ctx)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(pacmanDatabase, name+"-"+have.installed.text(name), file))
	found := map[string][]string{}
	for section := range strings.SplitSeq(string(text), "\n\n") {
		if lines := linefile.Split(section); len(lines) > 0 {
			found[strings.Trim(lines[0], "%")] = lines[1:]
		}
	}
	return found, err
}

func (m pacman) files(ctx context.Context, name string) ([]string, error) {
	found, err := m.sections(ctx, name, "files")
	return prefixed("/", found["FILES"]...), err
}

func (m pacman) details(ctx context.Context, name string) (*value.Dict, error) {
	found, err := m.sections(ctx, name, "desc")
	details := describe(func(key string) string { return strings.Join(found[key], " ") },
		"version=VERSION arch=ARCH description=DESC url=URL license=LICENSE packager=PACKAGER group=GROUPS size=SIZE")
	setDate(details, "build_date", strings.Join(found["BUILDDATE"], ""))
	setDate(details, "install_date", strings.Join(found["INSTALLDATE"], ""))
	return details, err
}

func (m pacman) refresh(ctx context.Context, _ repoOptions) (*value.Dict, error) {
	_, err := m.tool().ask(ctx, "pacman", "--sync", "--refresh", "--noprogressbar")
	return value.NewDict(), err
}

// available lists each package's versions in the order of the repositories, of which the first wins.
func (m pacman) available(ctx context.Context, names []string, o repoOptions) (map[string][]string, error) {
	out, err := m.tool().ask(ctx, append([]string{"pacman", "--sync", "--list", "--"}, prefixed("", o.FromRepo)...)...)
	found := map[string][]string{}
	for line := range strings.Lines(out) {
		if row := strings.Fields(line); len(row) > 2 && matchesAny(names, row[1]) {
			found[row[1]] = append(found[row[1]], row[2])
		}
	}
	return found, err
}

func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return regex.Glob(glob, name) })
}

func (m pacman) candidates(ctx context.Context, names []string, o repoOptions) (map[string]string, error) {
	all, err := m.available(ctx, names, o)
	found := map[string]string{}
	for name, offered := range all {
		found[name] = offered[0]
	}
	return found, err
}

func (m pacman) upgrades(ctx context.Context, _ upgradeOptions) (map[string]string, error) {
	out, err := m.tool().ask(ctx, "pacman", "--sync", "--sysupgrade", "--print", "--print-format", "=%n %v")
	found := map[string]string{}
	for _, line := range linefile.Split(out) {
		if row, isPackage := strings.CutPrefix(line, "="); isPackage {
			name, version, _ := strings.Cut(row, " ")
			found[name] = version
		}
	}
	return found, err
}

func (m pacman) versionOfFile(ctx context.Context, path string) (string, error) {
	out, err := m.tool().ask(ctx, "pacman", "--query", "--file", "--", path)
	_, version, _ := strings.Cut(strings.TrimSpace(out), " ")
	return version, err
}

func (m pacman) owner(ctx context.Context, path string) (string, error) {
	out, err := m.tool().ask(ctx, "pacman", "--query", "--owns", "--quiet", "--", path)
	name, _, _ := strings.Cut(out, "\n")
	return name, unless(err, 1)
}

func (m pacman) change(ctx context.Context, options, operands []string) error {
	argv := []string{"pacman", "--noconfirm", "--noprogressbar"}
	return m.tool().change(ctx, slices.Concat(argv, options, []string{"--"}, operands)...)
}

func (m pacman) install(ctx context.Context, targets []target, _ *inventory, o installOptions) error {
	if o.SkipVerify {
		return errors.New("skip_verify is not supported with pacman; set the repository's SigLevel")
	}
	options := slices.Concat(flags(!o.Reinstall, "--needed"), flags(o.DownloadOnly, "--downloadonly"))
	if targets[0].path != "" {
		return m.change(ctx, append(options, "--upgrade"), each(targets, func(t target) string { return t.path }))
	}
	// Arch supports no mixture of new packages with old ones, so Salt upgrades the rest once it has refreshed.
	everything := *cmp.Or(o.SystemUpgrade, &o.refreshed)
	options = append(options, append([]string{"--sync"}, flags(everything, "--sysupgrade")...)...)
	specs := each(targets, target.String)
	if o.FromRepo != "" {
		specs = prefixed(o.FromRepo+"/", specs...)
	}
	return m.change(ctx, options, specs)
}

func (m pacman) remove(ctx context.Context, targets []target, _ *inventory, purge bool) error {
	return m.change(ctx, append([]string{"--remove"}, flags(purge, "--recursive", "--cascade")...), namesOf(targets))
}

func (m pacman) upgrade(ctx context.Context, names []string, o upgradeOptions) error {
	options := slices.Concat(flags(len(names) == 0, "--sysupgrade"), flags(o.DownloadOnly, "--downloadonly"))
	return m.change(ctx, append(options, "--sync", "--needed"), names)
}

func (m pacman) group(ctx context.Context, name string, _ repoOptions) (group, error) {
	out, err := m.tool().ask(ctx, "pacman", "--sync", "--groups", "--quiet", "--", name)
	if out == "" && unless(err, 1) == nil {
		err = fmt.Errorf("Group '%s' not found", name)
	}
	return group{name: name, id: name, members: map[string][]string{"default": strings.Fields(out)}}, err
}
