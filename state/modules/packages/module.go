package packages

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"salt/state/function"
	"salt/state/regex"
	"salt/state/value"
)

// Module returns the pkg functions and states.
func Module() function.Module {
	return function.Module{
		Name: "pkg",
		Functions: []function.Function{
			function.Query("version", "Return the installed version of a package, or a dict for several.", with(version)),
			function.Query("list_pkgs", "Return the installed packages and their versions.", with(listPackages)),
			function.Query("version_cmp", "Return -1, 0 or 1 as the first version is older than, equal to or newer than the second.", with(compareVersions)),
			function.Query("latest_version", "Return the version that an upgrade would bring, or a dict for several packages.", with(latestVersion)),
			function.Query("available_version", "The same as pkg.latest_version.", with(latestVersion)),
			function.Query("upgrade_available", "Say whether a package has a newer version.", with(upgradeAvailable)),
			function.Query("list_upgrades", "Return the packages that an upgrade would change, and their new versions.", with(listUpgrades)),
			function.Query("list_repo_pkgs", "Return the versions that the repositories offer of packages, newest first.", with(listAvailable)),
			function.Query("list_holds", "List the held packages.", with(listHolds)),
			function.Query("owner", "Return the package that a file belongs to, or a dict for several.", with(owner)),
			function.Query("info_installed", "Describe packages that are installed.", with(infoInstalled)),
			function.Query("file_list", "List the files of packages.", with(fileList)),
			function.Query("file_dict", "List the files of each package.", with(fileDict)),
			function.Query("group_info", "Describe a group of packages (dnf, pacman).", with(groupInfo)),
			function.Query("group_diff", "Say which of a group's packages are installed.", with(groupDiff)),
			function.Query("services_need_restart", "List the services that run replaced code.", servicesToRestart),
			function.Query("normalize_name", "Drop the machine's own architecture from a package's name.", with(normalizeName)),
			function.Define("refresh_db", "Update the lists of available packages.", with(refreshDB)),
			function.Define("install", "Install packages, and return the changes.", with(install)),
			function.Define("group_install", "Install a group's packages, and return the changes.", with(groupInstall)),
			function.Define("remove", "Remove packages, and return the changes.", with(removal{}.call)),
			function.Define("purge", "Remove packages and their config files, and return the changes.", with(removal{purge: true}.call)),
			function.Define("upgrade", "Upgrade every package, and return the changes.", with(upgrade)),
			function.Define("autoremove", "Remove the dependencies that nothing needs.", with(autoremove)),
			function.Define("hold", "Keep packages at their versions.", with(holding(true).call)),
			function.Define("unhold", "Let held packages change again.", with(holding(false).call)),
		},
		States: []function.State{
			function.DefineState("installed", "Install packages, at given versions if any.", planned(installed)),
			function.DefineState("latest", "Make packages be installed at their newest versions.", planned(latest)),
			function.DefineState("group_installed", "Install a group's packages.", planned(groupInstalled)),
			function.DefineState("uptodate", "Upgrade whatever has a newer version.", planned(upToDate)),
			function.DefineState("removed", "Remove packages.", planned(removal{}.plan)),
			function.DefineState("purged", "Remove packages with their config.", planned(removal{purge: true}.plan)),
			function.DefineState("held", "Keep packages at their versions.", planned(held)),
			function.DefineState("unheld", "Let held packages change again.", planned(unheld)),
		},
	}
}

type listing struct {
	AsList bool `arg:"versions_as_list" doc:"Give each package a list of versions."`
}

func (l listing) show(v versions, name string) value.Value {
	if l.AsList {
		return value.Strings(v[name])
	}
	return v.text(name)
}

// matching returns the names in v that a glob matches, or else the name itself.
func (v versions) matching(name string) []string {
	if !strings.Contains(name, "*") {
		return []string{name}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v)), func(have string) bool { return !regex.Glob(name, have) })
}

// answer is a dict by name, or the value alone if one name was asked about.
func answer(names []string, byName *value.Dict) value.Value {
	switch {
	case len(names) == 0:
		return ""
	case len(names) == 1 && byName.Has(names[0]):
		return byName.Get(names[0])
	}
	return byName
}

type several struct {
	Names []string `arg:"*" doc:"The packages."`
}

func (a several) check() error {
	for _, name := range a.Names {
		if err := checkName(name); err != nil {
			return err
		}
	}
	return nil
}

func version(ctx context.Context, s session, a struct {
	several
	listing
}) (value.Value, error) {
	have, err := s.inventory(ctx)
	if err != nil {
		return nil, err
	}
	found := value.NewDict()
	for _, pattern := range a.Names {
		for _, name := range have.installed.matching(pattern) {
			found.Set(name, a.show(have.installed, s.normalize(name)))
		}
	}
	return answer(a.Names, found), nil
}

func listPackages(ctx context.Context, s session, a struct {
	listing
	Removed    bool `arg:"removed" doc:"List instead the removed packages whose config files remain."`
	UseContext bool `arg:"use_context,keyword" doc:"Has no effect: the list is always current."`
}) (*value.Dict, error) {
	have, err := s.inventory(ctx)
	if err != nil {
		return nil, err
	}
	chosen, found := have.installed, value.NewDict()
	if a.Removed {
		chosen = have.leftover
	}
	for _, name := range chosen.matching("*") {
		found.Set(name, a.show(chosen, name))
	}
	return found, nil
}

func compareVersions(_ context.Context, s session, a struct {
	First       string `arg:"pkg1,required,alias=ver1" doc:"A version."`
	Second      string `arg:"pkg2,required,alias=ver2" doc:"Another."`
	IgnoreEpoch bool   `arg:"ignore_epoch" doc:"Leave their epochs out."`
}) (int, error) {
	if a.IgnoreEpoch {
		_, a.First = cutEpoch(a.First)
		_, a.Second = cutEpoch(a.Second)
	}
	return s.compare(a.First, a.Second), nil
}

type refreshing struct {
	Refresh *bool `arg:"refresh" doc:"Whether to update the lists of available packages first; by default, once in a job."`
}

// newer returns the candidates that are missing, or newer than what is installed.
func (s session) newer(ctx context.Context, names []string, o repoOptions) (map[string]string, *inventory, error) {
	have, err := s.inventory(ctx)
	if err != nil {
		return nil, nil, err
	}
	found, err := s.candidates(ctx, names, o)
	maps.DeleteFunc(found, func(name, candidate string) bool {
		return slices.ContainsFunc(have.installed[name], func(v string) bool { return s.compare(v, candidate) >= 0 })
	})
	return found, have, err
}

type latestArgs struct {
	several
	refreshing
	ShowInstalled bool `arg:"show_installed" doc:"Give the version even if it is the installed one."`
	repoOptions
}

func latestVersion(ctx context.Context, s session, a latestArgs) (value.Value, error) {
	if err := a.check(); err != nil || len(a.Names) == 0 {
		return "", err
	}
	if _, err := s.freshen(ctx, a.Refresh, a.repoOptions); err != nil {
		return nil, err
	}
	found, have, err := s.newer(ctx, a.Names, a.repoOptions)
	if err != nil {
		return nil, err
	}
	byName := value.NewDict()
	for _, name := range a.Names {
		normal := s.normalize(name)
		if byName.Set(name, found[normal]); a.ShowInstalled && found[normal] == "" {
			byName.Set(name, have.installed.text(normal))
		}
	}
	return answer(a.Names, byName), nil
}

type oneName struct {
	Name string `arg:"name,required" doc:"The package."`
}

func upgradeAvailable(ctx context.Context, s session, a struct {
	oneName
	refreshing
	repoOptions
}) (bool, error) {
	found, err := latestVersion(ctx, s, latestArgs{several{[]string{a.Name}}, a.refreshing, false, a.repoOptions})
	return found != "", err
}

func normalizeName(_ context.Context, s session, a oneName) (string, error) {
	return s.normalize(a.Name), nil
}

func listUpgrades(ctx context.Context, s session, a struct {
	refreshing
	Full *bool `arg:"dist_upgrade" doc:"Count upgrades that add or remove other packages; by default, with apt."`
	repoOptions
}) (map[string]string, error) {
	if _, err := s.freshen(ctx, a.Refresh, a.repoOptions); err != nil {
		return nil, err
	}
	return s.upgrades(ctx, upgradeOptions{
		changeOptions: changeOptions{repoOptions: a.repoOptions, SameVendor: true},
		Full:          *cmp.Or(a.Full, &s.can.upgradeHoldsBack),
	})
}

// offered is available, with each package's versions once and newest first.
func (s session) offered(ctx context.Context, names []string, o repoOptions) (map[string][]string, error) {
	found, err := s.available(ctx, names, o)
	for name, all := range found {
		slices.SortFunc(all, func(a, b string) int { return s.compare(b, a) })
		found[name] = slices.Compact(all)
	}
	return found, err
}

func listAvailable(ctx context.Context, s session, a struct {
	several
	ByRepo bool `arg:"byrepo,unsupported"`
	repoOptions
}) (map[string][]string, error) {
	if len(a.Names) == 0 {
		a.Names = []string{"*"}
	}
	if err := a.check(); err != nil {
		return nil, err
	}
	return s.offered(ctx, a.Names, a.repoOptions)
}

func owner(ctx context.Context, s session, a struct {
	Paths []string `arg:"*" doc:"The files."`
}) (value.Value, error) {
	byPath := value.NewDict()
	for _, path := range a.Paths {
		name, err := s.owner(ctx, path)
		if err != nil {
			return nil, err
		}
		byPath.Set(path, name)
	}
	return answer(a.Paths, byPath), nil
}

func refreshDB(ctx context.Context, s session, a struct {
	repoOptions
	FailHard bool `arg:"failhard,keyword" doc:"Fail if a repository's release file could not be fetched (apt)."`
	Force    bool `arg:"force,keyword" doc:"Has no effect: a list that has changed is always fetched."`
}) (value.Value, error) {
	report, err := s.freshen(ctx, new(true), a.repoOptions)
	if !s.can.reportsLists || err != nil {
		return true, err
	}
	for _, list := range value.Texts(report.Keys()) {
		if repository, ok := strings.CutSuffix(list, "InRelease"); a.FailHard && ok && report.Get(list) == false {
			if fallback, tried := report.Lookup(repository + "Release"); !tried || fallback == false {
				return nil, fmt.Errorf("Error getting repos: %s", list)
			}
		}
	}
	return report, nil
}
