package packages

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/proc"
	"salt/state/value"
)

// dnf drives dnf, or yum where that is all there is. Both wait for locks by themselves.
type dnf struct{ env *function.Env }

func (dnf) watched() (database, repositories []string) {
	for _, dir := range []string{"/var/lib/rpm/", "/usr/lib/sysimage/rpm/"} {
		database = append(database, dir+"rpmdb.sqlite", dir+"rpmdb.sqlite-wal", dir+"Packages*")
	}
	return database, []string{"/etc/yum.repos.d/*.repo"}
}

func (dnf) busy() bool { return false }

func (dnf) compare(a, b string) int { return compareRPM(a, b) }

func (m dnf) normalize(name string) string {
	return strings.TrimSuffix(strings.TrimSuffix(name, ".noarch"), "."+m.env.GrainText("cpuarch"))
}

func (m dnf) program() string {
	if m.env.Proc.Which("dnf") == "" && m.env.Proc.Which("yum") != "" {
		return "yum"
	}
	return "dnf"
}

const rpmVersion = "%|EPOCH?{%{EPOCH}:}:{}|%{VERSION}-%{RELEASE}"

func (m dnf) read(ctx context.Context) (*inventory, error) {
	out, err := m.env.Proc.Output(ctx, "rpm", "-qa", "--nodigest", "--nosignature", "--queryformat", "%{NAME}.%{ARCH} "+rpmVersion+`\n`)
	have := &inventory{installed: versions{}}
	for line := range strings.Lines(out) {
		if f := strings.Fields(line); len(f) == 2 && !strings.HasPrefix(line, "gpg-pubkey.") {
			name := m.normalize(f[0])
			have.installed[name] = append(have.installed[name], strings.TrimPrefix(f[1], "0:"))
			slices.SortFunc(have.installed[name], compareRPM)
		}
	}
	return have, err
}

func (m dnf) argv(o repoOptions, arguments ...[]string) []string {
	argv := []string{m.program(), "-y"}
	if o.FromRepo != "" {
		o.DisableRepo, o.EnableRepo = []string{"*"}, []string{o.FromRepo}
	}
	add := func(option string, values ...string) {
		for _, v := range values {
			argv = append(argv, option+v)
		}
	}
	add("--disablerepo=", o.DisableRepo...)
	add("--enablerepo=", o.EnableRepo...)
	add("--setopt=", o.SetOpt...)
	add("--setopt=disable_excludes=", strings.Fields(o.DisableExcludes)...)
	return append(argv, slices.Concat(arguments...)...)
}

func (m dnf) refresh(ctx context.Context, o repoOptions) (*value.Dict, error) {
	_, err := m.env.Proc.Output(ctx, m.argv(o, []string{"-q", "clean", "expire-cache"})...)
	if err == nil {
		_, err = m.env.Proc.Output(ctx, m.argv(o, []string{"-q", "makecache"})...)
	}
	return value.NewDict(), err
}

// list reads dnf's table of name.arch, version and repository, whose rows wrap if a name is long.
func (m dnf) list(ctx context.Context, o repoOptions, arguments ...[]string) (map[string][]string, error) {
	out, err := m.env.Proc.Output(ctx, m.argv(o, append([][]string{{"-q"}}, arguments...)...)...)
	const updatesFound = 100
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && (exit.Exit == updatesFound || strings.Contains(strings.ToLower(exit.Stderr), "no matching packages")) {
		err = nil
	}
	found := map[string][]string{}
	var row []string
	for line := range strings.Lines(out) {
		if strings.HasPrefix(line, "Obsoleting") {
			break
		}
		if line[0] != ' ' {
			row = nil
		}
		if row = append(row, strings.Fields(line)...); len(row) == 3 && strings.Contains(row[0], ".") && strings.Contains(row[1], "-") {
			name := m.normalize(row[0])
			found[name] = append(found[name], strings.TrimPrefix(row[1], "0:"))
		}
	}
	return found, err
}

func newest(all map[string][]string, err error) (map[string]string, error) {
	found := map[string]string{}
	for name, offered := range all {
		found[name] = slices.MaxFunc(offered, compareRPM)
	}
	return found, err
}

func (m dnf) available(ctx context.Context, names []string, o repoOptions) (map[string][]string, error) {
	return m.list(ctx, o, []string{"list", "--showduplicates"}, names)
}

func (m dnf) candidates(ctx context.Context, names []string, o repoOptions) (map[string]string, error) {
	return newest(m.list(ctx, o, []string{"list"}, names))
}

func (m dnf) upgrades(ctx context.Context, o upgradeOptions) (map[string]string, error) {
	return newest(m.list(ctx, o.repoOptions, []string{"check-update"}))
}

func (m dnf) versionOfFile(ctx context.Context, path string) (string, error) {
	out, err := m.env.Proc.Output(ctx, "rpm", "-qp", "--nosignature", "--nomanifest", "--queryformat", rpmVersion, "--", path)
	return strings.TrimPrefix(out, "0:"), err
}

func (m dnf) owner(ctx context.Context, path string) (string, error) {
	result, err := m.env.Proc.Run(ctx, proc.Command{Argv: []string{"rpm", "-qf", "--queryformat", `%{NAME}\n`, "--", path}})
	if result.Exit != 0 {
		return "", err
	}
	name, _, _ := strings.Cut(result.Stdout, "\n")
	return name, err
}

func (m dnf) change(ctx context.Context, o changeOptions, arguments ...[]string) error {
	options := slices.Concat(flags(o.SkipVerify, "--nogpgcheck"), flags(o.DownloadOnly, "--downloadonly"))
	command := transaction(m.env, m.argv(o.repoOptions, slices.Concat(arguments...), options))
	command.Env = []string{"LC_ALL=C"}
	_, err := m.env.Proc.Check(ctx, command)
	return err
}

func rpmSpec(t target) string {
	switch {
	case t.path != "":
		return t.path
	case t.version == "":
		return t.name
	}
	for _, arch := range []string{".i386", ".i686", ".noarch", ".x86_64", ".aarch64", ".ppc64le", ".s390x"} {
		if name, ok := strings.CutSuffix(t.name, arch); ok {
			return name + "-" + t.version + arch
		}
	}
	return t.name + "-" + t.version
}

func (m dnf) install(ctx context.Context, targets []target, have *inventory, o installOptions) error {
	holds, _ := m.holds(ctx, have) // without the plugin, nothing is held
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
		if specs[verb] = append(specs[verb], rpmSpec(t)); len(old) > 0 && slices.Contains(holds, t.name) {
			held = append(held, t.name)
		}
	}
	if len(held) > 0 && !o.UpdateHolds {
		return fmt.Errorf("%s is held; set update_holds to True to change it", strings.Join(held, ", "))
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

func (m dnf) remove(ctx context.Context, targets []target, _ bool) error {
	var specs []string
	for _, t := range targets {
		specs = append(specs, rpmSpec(t))
	}
	return m.change(ctx, changeOptions{}, []string{"remove"}, specs)
}

func (m dnf) upgrade(ctx context.Context, names []string, o upgradeOptions) error {
	return m.change(ctx, o.changeOptions, []string{"upgrade"}, names)
}

func (m dnf) autoremove(ctx context.Context, _ bool) error {
	return m.change(ctx, changeOptions{}, []string{"autoremove"})
}

func (m dnf) versionLock(ctx context.Context, arguments ...string) (string, error) {
	out, err := m.env.Proc.Output(ctx, append([]string{m.program(), "-q", "versionlock"}, arguments...)...)
	if err != nil && strings.Contains(err.Error(), "No such command") {
		err = errors.New("holding packages needs the versionlock plugin; install python3-dnf-plugin-versionlock or yum-plugin-versionlock")
	}
	return out, err
}

// holds reads lines such as "name-0:1.2-3.*" (dnf), "0:name-1.2-3.*" (yum) and "Package name: name" (dnf5).
func (m dnf) holds(ctx context.Context, _ *inventory) ([]string, error) {
	out, err := m.versionLock(ctx, "list")
	var names []string
	for line := range strings.Lines(out) {
		_, entry := cutEpoch(strings.TrimSpace(line))
		if name, ok := strings.CutPrefix(entry, "Package name: "); ok {
			names = append(names, name)
		} else if parts := strings.Split(entry, "-"); len(parts) > 2 && !strings.ContainsAny(entry, " !") {
			names = append(names, strings.Join(parts[:len(parts)-2], "-"))
		}
	}
	return names, err
}

func (m dnf) setHold(ctx context.Context, names []string, hold bool) (string, error) {
	_, err := m.versionLock(ctx, slices.Concat(flags(hold, "add"), flags(!hold, "delete"), names)...)
	return "", err
}
