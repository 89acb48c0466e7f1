package packages

import (
	"context"
	"fmt"

	"salt/state/function"
	"salt/state/value"
)

// manager is a system's package tools.
type manager interface {
	abilities() abilities
	read(ctx context.Context) (*inventory, error)
	compare(a, b string) int
	// normalize drops an architecture that goes without saying.
	normalize(name string) string

	refresh(ctx context.Context, o repoOptions) (*value.Dict, error)
	// candidates returns the version that installing each name would choose.
	candidates(ctx context.Context, names []string, o repoOptions) (map[string]string, error)
	available(ctx context.Context, names []string, o repoOptions) (map[string][]string, error)
	upgrades(ctx context.Context, o upgradeOptions) (map[string]string, error)

	versionOfFile(ctx context.Context, path string) (string, error)
	owner(ctx context.Context, path string) (string, error)
	// files lists the paths of a package that is installed.
	files(ctx context.Context, name string) ([]string, error)
	// details describes a package that is installed, in the keys of pkg.info_installed.
	details(ctx context.Context, name string) (*value.Dict, error)

	install(ctx context.Context, targets []target, have *inventory, o installOptions) error
	remove(ctx context.Context, targets []target, have *inventory, purge bool) error
	upgrade(ctx context.Context, names []string, o upgradeOptions) error
}

// abilities is what sets one manager apart from another. A part that it lacks is nil.
type abilities struct {
	name string
	// database and repositories are globs of the files that change with each.
	// Without the first, the database is read afresh whenever it is needed.
	database, repositories []string
	// locks are the files on which another program holds a record lock while it changes the database.
	locks []string
	// fileSuffix is the end of a name by which the tool knows a package file.
	fileSuffix string
	// reportsLists is set if a refresh says what became of each list.
	reportsLists bool
	// keepsConfig is set if a package that is removed leaves its config files until it is purged.
	keepsConfig bool
	// upgradeHoldsBack is set if only a dist_upgrade makes the upgrades that need other packages added or removed.
	upgradeHoldsBack bool
	// takesConditions is set if it is given a condition such as ">=1.2" as it is, and not a version that meets it.
	takesConditions bool

	holds  holder
	groups grouper
	// preferred returns a package's versions in the order of the tool's choice, if that is not newest first.
	preferred func(ctx context.Context, name string, o repoOptions) ([]string, error)
	// provider returns the package that provides a capability, or "".
	provider   func(ctx context.Context, capability string, o repoOptions) (string, error)
	autoremove func(ctx context.Context, purge bool) error
}

// holder keeps packages at their versions.
type holder interface {
	listHolds(ctx context.Context, have *inventory) ([]string, error)
	// holdName is the name under which a package's hold is listed.
	holdName(name string) string
	// setHold returns the word by which Salt reports a package that is not held.
	setHold(ctx context.Context, names []string, hold bool) (free string, err error)
}

// grouper knows named sets of packages.
type grouper interface {
	group(ctx context.Context, name string, o repoOptions) (group, error)
}

func (a abilities) lack(what string) error {
	return fmt.Errorf("%s is not supported with %s", what, a.name)
}

// System names the tools that manage the machine's packages.
type System int

// The systems.
const (
	Apt System = iota
	Dnf
	Zypper
	Apk
	Pacman
)

// SystemOf chooses by the config's providers, or else by the os_family grain.
func SystemOf(env *function.Env) (System, error) {
	provider := env.Provider("pkg")
	choice := provider.BuiltIn()
	if choice == "" {
		choice = env.GrainText("os_family")
	}
	switch choice {
	case "Debian", "aptpkg":
		return Apt, nil
	case "RedHat", "yumpkg":
		return Dnf, nil
	case "Suse", "zypperpkg", "zypper":
		return Zypper, nil
	case "Alpine", "apkpkg", "apk":
		return Apk, nil
	case "Arch", "pacmanpkg", "pacman":
		return Pacman, nil
	case provider.BuiltIn():
		return 0, provider.Unknown("aptpkg, yumpkg, zypperpkg, apkpkg and pacmanpkg")
	}
	return 0, fmt.Errorf("packages are managed with apt, dnf, yum, zypper, apk and pacman alone, so not on %s", choice)
}

func (s System) manager(env *function.Env) manager {
	switch s {
	case Dnf:
		return dnf{rpm{env}}
	case Zypper:
		return zypper{rpm{env}}
	case Apk:
		return apk{env}
	case Pacman:
		return pacman{env}
	}
	return apt{env}
}
