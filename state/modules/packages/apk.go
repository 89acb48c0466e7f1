package packages

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/value"
)

const apkDatabase = "/lib/apk/db/installed"

// apk drives the tool of Alpine Linux.
type apk struct{ env *function.Env }

func (apk) abilities() abilities {
	return abilities{
		name:         "apk",
		database:     []string{apkDatabase},
		repositories: []string{"/etc/apk/repositories", "/etc/apk/repositories.d/*", "/etc/apk/keys/*"},
		fileSuffix:   ".apk",
	}
}

func (m apk) tool() tool {
	return tool{env: m.env, lockedOut: saying("Unable to lock database: temporary error", "temporarily unavailable")}
}

func (apk) compare(a, b string) int { return compareApk(a, b) }

func (apk) normalize(name string) string { return name }

// apkRecord is a package's lines in the database, each a letter, a colon and a text.
type apkRecord string

func (r apkRecord) field(letter string) string {
	_, rest, _ := strings.Cut("\n"+string(r), "\n"+letter+":")
	text, _, _ := strings.Cut(rest, "\n")
	return text
}

func (r apkRecord) files() (paths []string) {
	folder := ""
	for _, line := range linefile.Split(string(r)) {
		if name, found := strings.CutPrefix(line, "F:"); found {
			folder = name
		} else if name, found := strings.CutPrefix(line, "R:"); found {
			paths = append(paths, path.Join("/", folder, name))
		}
	}
	return paths
}

func apkRecords() (map[string]apkRecord, error) {
	text, err := os.ReadFile(apkDatabase)
	if err != nil {
		return nil, fmt.Errorf("reading the package database: %w", err)
	}
	records := map[string]apkRecord{}
	for stanza := range strings.SplitSeq(string(text), "\n\n") {
		if name := apkRecord(stanza).field("P"); name != "" {
			records[name] = apkRecord(stanza)
		}
	}
	return records, nil
}

func (apk) read(context.Context) (*inventory, error) {
	records, err := apkRecords()
	have := &inventory{installed: versions{}, broken: versions{}}
	for name, record := range records {
		list := have.installed
		if strings.ContainsAny(record.field("f"), "fs") { // its files or its script failed
			list = have.broken
		}
		list[name] = []string{record.field("V")}
	}
	return have, err
}

func (apk) files(_ context.Context, name string) ([]string, error) {
	records, err := apkRecords()
	return records[name].files(), err
}

func (apk) details(_ context.Context, name string) (*value.Dict, error) {
	records, err := apkRecords()
	details := describe(records[name].field,
		"version=V arch=A description=T url=U license=L packager=m source=o size=I")
	setDate(details, "build_date", records[name].field("t"))
	return details, err
}

func (apk) owner(_ context.Context, path string) (string, error) {
	records, err := apkRecords()
	for name, record := range records {
		if slices.Contains(record.files(), path) {
			return name, nil
		}
	}
	return "", err
}

func (apk) argv(o repoOptions, arguments ...[]string) []string {
	global := append([]string{"apk", "--no-progress"}, prefixed("--repository=", o.FromRepo)...)
	return append(global, slices.Concat(arguments...)...)
}

func (m apk) refresh(ctx context.Context, o repoOptions) (*value.Dict, error) {
	_, err := m.tool().ask(ctx, m.argv(o, []string{"update"})...)
	return value.NewDict(), err
}

func (m apk) available(ctx context.Context, names []string, o repoOptions) (map[string][]string, error) {
	out, err := m.tool().ask(ctx, m.argv(o, []string{"policy", "--"}, names)...)
	return parseApkPolicy(out), err
}

// parseApkPolicy leaves out a version that only a tagged repository has, as apk itself would.
func parseApkPolicy(out string) map[string][]string {
	found := map[string][]string{}
	var name, version string
	for _, line := range linefile.Split(out) {
		text := strings.TrimSpace(line)
		switch indent := len(line) - len(text); {
		case indent == 0:
			name = strings.TrimSuffix(text, " policy:")
		case indent == 2:
			version = strings.TrimSuffix(text, ":")
		case !strings.HasPrefix(text, "@") && !slices.Contains(found[name], version):
			found[name] = append(found[name], version)
		}
	}
	return found
}

func (m apk) candidates(ctx context.Context, names []string, o repoOptions) (map[string]string, error) {
	found, err := m.available(ctx, names, o)
	return newest(found, compareApk), err
}

// upgrades reads lines such as "(1/2) Upgrading curl (8.1-r0 -> 8.2-r0)".
func (m apk) upgrades(ctx context.Context, o upgradeOptions) (map[string]string, error) {
	out, err := m.tool().ask(ctx, m.argv(o.repoOptions, []string{"upgrade", "--simulate", "--no-self-upgrade"})...)
	found := map[string]string{}
	for line := range strings.Lines(out) {
		_, action, _ := strings.Cut(line, ") ")
		if words := strings.Fields(action); len(words) > 2 && (words[0] == "Upgrading" || words[0] == "Installing") {
			name, _, _ := strings.Cut(words[1], "@")
			found[name] = strings.Trim(words[len(words)-1], "()")
		}
	}
	return found, err
}

// versionOfFile reads .PKGINFO. A package is several gzip streams that together make one tar archive.
func (apk) versionOfFile(_ context.Context, path string) (string, error) {
	const longestInfo = 1 << 20
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return "", fmt.Errorf("it is no package in apk's version 2 format: %w", err)
	}
	archive := tar.NewReader(unpacked)
	for {
		header, err := archive.Next()
		if err != nil {
			return "", fmt.Errorf("it holds no .PKGINFO: %w", err)
		}
		if header.Name == ".PKGINFO" {
			info, err := io.ReadAll(io.LimitReader(archive, longestInfo))
			_, rest, _ := strings.Cut("\n"+string(info), "\npkgver = ")
			version, _, _ := strings.Cut(rest, "\n")
			return version, err
		}
	}
}

func (m apk) change(ctx context.Context, o changeOptions, verb, operands []string) error {
	if o.DownloadOnly {
		return m.abilities().lack("downloadonly")
	}
	argv := m.argv(o.repoOptions, verb, flags(o.SkipVerify, "--allow-untrusted"), []string{"--"}, operands)
	return m.tool().change(ctx, argv...)
}

func (m apk) install(ctx context.Context, targets []target, have *inventory, o installOptions) error {
	var specs, again []string
	upgrading := false
	for _, t := range targets {
		specs = append(specs, cmp.Or(t.path, t.String()))
		upgrading = upgrading || have.installed[t.name] != nil && t.version == "" && !o.Reinstall
		if have.broken[t.name] != nil || o.Reinstall && have.installed[t.name] != nil {
			again = append(again, t.name)
		}
	}
	if len(again) > 0 {
		if err := m.change(ctx, o.changeOptions, []string{"fix", "--reinstall"}, again); err != nil {
			return err
		}
	}
	return m.change(ctx, o.changeOptions, append([]string{"add"}, flags(upgrading, "--upgrade")...), specs)
}

func (m apk) remove(ctx context.Context, targets []target, _ *inventory, purge bool) error {
	return m.change(ctx, changeOptions{}, append([]string{"del"}, flags(purge, "--purge")...), namesOf(targets))
}

func (m apk) upgrade(ctx context.Context, names []string, o upgradeOptions) error {
	return m.change(ctx, o.changeOptions, []string{"upgrade"}, names)
}
