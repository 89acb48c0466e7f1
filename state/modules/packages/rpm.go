package packages

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/store"
	"salt/state/value"
)

// rpm is what dnf and zypper share: the database of what is installed.
type rpm struct{ env *function.Env }

func rpmFiles(names ...string) (paths []string) {
	return append(prefixed("/var/lib/rpm/", names...), prefixed("/usr/lib/sysimage/rpm/", names...)...)
}

func (m rpm) abilities() abilities {
	return abilities{
		database:   rpmFiles("rpmdb.sqlite", "rpmdb.sqlite-wal", "Packages*"),
		locks:      rpmFiles(".rpm.lock"),
		fileSuffix: ".rpm",
	}
}

func (rpm) compare(a, b string) int { return compareRPM(a, b) }

func (m rpm) normalize(name string) string {
	return strings.TrimSuffix(strings.TrimSuffix(name, ".noarch"), "."+m.env.GrainText("cpuarch"))
}

// cutArchitecture parts a name such as "glibc.i686".
func cutArchitecture(name string) (bare, suffix string) {
	switch suffix = path.Ext(name); suffix {
	case ".noarch", ".i386", ".i486", ".i586", ".i686", ".x86_64", ".x86_64_v2", ".aarch64", ".armv7hl",
		".ppc", ".ppc64", ".ppc64le", ".s390", ".s390x", ".riscv64":
		return strings.TrimSuffix(name, suffix), suffix
	}
	return name, ""
}

const rpmVersion = "%|EPOCH?{%{EPOCH}:}:{}|%{VERSION}-%{RELEASE}"

func (m rpm) query(ctx context.Context, format string, arguments ...string) (string, error) {
	argv := []string{"rpm", "--query", "--nodigest", "--nosignature", "--queryformat", format}
	return m.env.Proc.Output(ctx, append(argv, arguments...)...)
}

// listing returns a line for each package.
// Since rpm is slow, it is kept on disk for as long as the database stays the same.
func (m rpm) listing(ctx context.Context) (string, error) {
	database := m.abilities().database
	path, heading := filepath.Join(m.env.CacheDir, "packages", "rpm.list"), stamp(database)+"\n"
	kept, _ := os.ReadFile(path)
	if listing, current := strings.CutPrefix(string(kept), heading); current {
		return listing, nil
	}
	atRest := isAtRest(database)
	listing, err := m.query(ctx, "%{NAME}.%{ARCH} "+rpmVersion+`\n`, "--all")
	if err == nil && atRest && heading == stamp(database)+"\n" && os.MkdirAll(filepath.Dir(path), 0o755) == nil {
		_ = store.WriteFile(path, []byte(heading+listing), 0o600) // without it, the next run asks rpm again
	}
	return listing, err
}

// isAtRest reports files that exist, and whose next change is sure to give them another time.
func isAtRest(globs []string) (found bool) {
	const coarsestClock = 2 * time.Second
	for _, glob := range globs {
		paths, _ := filepath.Glob(glob)
		for _, path := range paths {
			info, err := os.Stat(path)
			if err != nil || info.Size() > 0 && time.Since(info.ModTime()) < coarsestClock {
				return false
			}
			found = found || info.Size() > 0
		}
	}
	return found
}

func (m rpm) read(ctx context.Context) (*inventory, error) {
	out, err := m.listing(ctx)
	have := &inventory{installed: versions{}, fullNames: map[release]string{}}
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		if len(fields) != 2 || strings.HasPrefix(line, "gpg-pubkey.") {
			continue
		}
		name, version := m.normalize(fields[0]), strings.TrimPrefix(fields[1], "0:")
		have.fullNames[release{name, version}] = fields[0]
		have.installed[name] = append(have.installed[name], version)
		slices.SortFunc(have.installed[name], compareRPM)
	}
	return have, err
}

// exactly gives packages that are installed their architectures, lest "foo" take foo.i686 with it.
func (have *inventory) exactly(targets []target) []target {
	targets = slices.Clone(targets)
	for i, t := range targets {
		targets[i].name = cmp.Or(have.fullNames[release{t.name, t.version}], t.name)
	}
	return targets
}

func (m rpm) versionOfFile(ctx context.Context, path string) (string, error) {
	out, err := m.query(ctx, rpmVersion, "--package", "--nomanifest", "--", path)
	return strings.TrimPrefix(out, "0:"), err
}

func (m rpm) owner(ctx context.Context, path string) (string, error) {
	out, err := m.query(ctx, `%{NAME}\n`, "--file", "--", path)
	if err != nil {
		return "", unless(err, 1)
	}
	name, _, _ := strings.Cut(out, "\n")
	return name, nil
}

func (m rpm) files(ctx context.Context, name string) ([]string, error) {
	out, err := m.query(ctx, `[%{FILENAMES}\n]`, "--", name)
	return linefile.Split(out), err
}

func (m rpm) details(ctx context.Context, name string) (*value.Dict, error) {
	const betweenFields, betweenPackages = "\x1f", "\x1e"
	fields := [][2]string{
		{"version", "VERSION"}, {"release", "RELEASE"}, {"epoch", "EPOCH"}, {"arch", "ARCH"}, {"vendor", "VENDOR"},
		{"build_date", "BUILDTIME"}, {"install_date", "INSTALLTIME"}, {"build_host", "BUILDHOST"}, {"group", "GROUP"},
		{"source", "SOURCERPM"}, {"size", "LONGSIZE"}, {"license", "LICENSE"}, {"packager", "PACKAGER"},
		{"url", "URL"}, {"summary", "SUMMARY"}, {"description", "DESCRIPTION"},
	}
	format := ""
	for _, field := range fields {
		format += "%{" + field[1] + "}" + betweenFields
	}
	out, err := m.query(ctx, betweenPackages+format, "--", name)
	texts := strings.Split(out[strings.LastIndex(out, betweenPackages)+1:], betweenFields) // the last one installed
	details := value.NewDict()
	for i, field := range fields[:min(len(fields), len(texts))] {
		switch {
		case texts[i] == "(none)":
		case strings.HasSuffix(field[0], "_date"):
			setDate(details, field[0], texts[i])
		default:
			details.Set(field[0], texts[i])
		}
	}
	return details, err
}
