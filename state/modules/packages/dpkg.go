package packages

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"salt/state/linefile"
	"salt/state/value"
)

const (
	dpkgStatus  = "/var/lib/dpkg/status"
	dpkgJournal = "/var/lib/dpkg/updates/[0-9]*"
)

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

func (m apt) versionOfFile(ctx context.Context, path string) (string, error) {
	out, err := m.run(ctx, "dpkg-deb", "--field", "--", path, "Version")
	return strings.TrimSpace(out), err
}

func (m apt) owner(ctx context.Context, path string) (string, error) {
	out, err := m.run(ctx, "dpkg-query", "--search", "--", path)
	err = unless(err, 1)
	for line := range strings.Lines(out) {
		if !strings.Contains(line, "diversion ") {
			name, _, _ := strings.Cut(line, ":")
			return name, err
		}
	}
	return "", err
}

func (m apt) files(ctx context.Context, name string) ([]string, error) {
	out, err := m.run(ctx, "dpkg-query", "--listfiles", "--", name)
	return slices.DeleteFunc(linefile.Split(out), func(line string) bool { return !strings.HasPrefix(line, "/") }), err
}

func (m apt) details(ctx context.Context, name string) (*value.Dict, error) {
	const pairs = "name=Package version=Version architecture=Architecture packager=Maintainer vendor=Origin " +
		"group=Section url=Homepage source=source:Package size=Installed-Size description=Description"
	var fields []string
	for pair := range strings.FieldsSeq(pairs + " =db-fsys:Last-Modified") {
		fields = append(fields, pair[strings.IndexByte(pair, '=')+1:])
	}
	format := "${" + strings.Join(fields, "}\x1f${") + "}\x1f"
	out, err := m.run(ctx, "dpkg-query", "--show", "--showformat", format, "--", name)
	texts := strings.Split(out, "\x1f")
	if err != nil || len(texts) < len(fields) {
		return nil, err
	}
	details := describe(func(field string) string { return texts[slices.Index(fields, field)] }, pairs)
	setDate(details, "install_date", texts[len(fields)-1])
	return details, nil
}
