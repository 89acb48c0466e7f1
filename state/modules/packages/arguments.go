package packages

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"salt/state/files"
	"salt/state/value"
)

// target is one package that the caller named.
type target struct {
	name    string
	version string // conditions, such as "1.2-*" or ">=1, <2"; "" for any
	source  string // the URL of its file, if it comes from no repository
	path    string // that file, once fetched
}

func (t target) String() string {
	if t.version == "" || t.source != "" {
		return t.name
	}
	if strings.ContainsAny(t.version[:1], "<>=!") {
		return t.name + t.version
	}
	return t.name + "=" + t.version
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func namesOf(targets []target) []string {
	return each(targets, func(t target) string { return t.name })
}

func listed(targets []target) string { return strings.Join(each(targets, target.String), ", ") }

type repoOptions struct {
	FromRepo        string        `arg:"fromrepo,keyword,alias=repo" doc:"The release (apt) or the repository to take packages from."`
	EnableRepo      []string      `arg:"enablerepo,keyword" doc:"More repositories to use (dnf)."`
	DisableRepo     []string      `arg:"disablerepo,keyword" doc:"Repositories not to use (dnf)."`
	DisableExcludes string        `arg:"disableexcludes,keyword" doc:"Whose excludes to pass over: all, main or a repository (dnf)."`
	SetOpt          []string      `arg:"setopt,keyword" doc:"Settings as name=value (dnf)."`
	CacheValid      time.Duration `arg:"cache_valid_time,keyword" doc:"Do not refresh lists that are younger than so many seconds (apt)."`
	ImportKeys      bool          `arg:"gpgautoimport,keyword" doc:"Trust the keys that repositories offer (zypper)."`
}

type changeOptions struct {
	repoOptions
	SkipVerify   bool          `arg:"skip_verify,keyword" doc:"Do not check signatures."`
	ForceYes     bool          `arg:"force_yes,keyword" doc:"Allow downgrades, changes to held packages and the removal of essential ones (apt)."`
	ForceConfNew bool          `arg:"force_conf_new,keyword" doc:"Replace config files that were edited (apt)."`
	DownloadOnly bool          `arg:"downloadonly,keyword,alias=download_only" doc:"Fetch the packages without installing them."`
	Variables    []*value.Dict `arg:"env,keyword" doc:"Variables to set for the packages' scripts, such as ACCEPT_EULA (apt)."`

	NoRecommends      bool   `arg:"no_recommends,keyword" doc:"Install no recommended packages (zypper)."`
	VendorChange      bool   `arg:"allowvendorchange,keyword" doc:"Let a package come from another vendor (zypper)."`
	SameVendor        bool   `arg:"novendorchange,keyword" default:"true" doc:"The opposite of allowvendorchange."`
	IgnoreRepoFailure bool   `arg:"ignore_repo_failure,keyword" doc:"Succeed though a repository is out of reach (zypper)."`
	Root              string `arg:"root,keyword,unsupported"`
}

type installOptions struct {
	changeOptions
	Recommends    *bool `arg:"install_recommends,keyword" doc:"Whether to install recommended packages too."`
	OnlyUpgrade   bool  `arg:"only_upgrade,keyword" doc:"Install no package that is missing (apt)."`
	Reinstall     bool  `arg:"reinstall,keyword" doc:"Install packages again even if they are there."`
	UpdateHolds   bool  `arg:"update_holds,keyword" doc:"Let a held package change, and hold it again (dnf, zypper; apt always does)."`
	Capabilities  bool  `arg:"resolve_capabilities,keyword" doc:"Take a name for the package that provides it (zypper)."`
	SystemUpgrade *bool `arg:"sysupgrade,keyword" doc:"Upgrade every other package too; by default, after a refresh (pacman)."`
	refreshed     bool
}

type upgradeOptions struct {
	changeOptions
	AllowDowngrades bool  `arg:"allow_downgrades,keyword" doc:"Allow downgrades (apt)."`
	Minimal         bool  `arg:"minimal,keyword" doc:"Go only to the nearest version that mends a fault (dnf)."`
	Obsoletes       *bool `arg:"obsoletes,keyword" doc:"Whether to replace packages that others make obsolete (dnf)."`
	// Full is the argument dist_upgrade, whose default differs between functions.
	Full bool
}

// selection is the ways to name packages.
type selection struct {
	Name        string      `arg:"name" doc:"A package, unless pkgs is given."`
	Version     value.Value `arg:"version,keyword" doc:"Its version: exact, a glob, or conditions such as '>=1.2, <2'. Holds and pkg.latest pass over it."`
	Pkgs        value.Value `arg:"pkgs,keyword" doc:"A list of packages, each a name or 'name: version'."`
	Normalize   bool        `arg:"normalize,keyword" default:"true" doc:"Drop the machine's own architecture from names."`
	IgnoreEpoch *bool       `arg:"ignore_epoch,keyword" doc:"Compare versions without their epochs; by default, if an exact version has none."`
}

type sourcing struct {
	Sources   value.Value `arg:"sources,keyword" doc:"A list of 'name: URL' of package files."`
	Saltenv   string      `arg:"saltenv,keyword" doc:"The saltenv of those URLs."`
	VerifySSL bool        `arg:"verify_ssl,keyword" default:"true" doc:"Check the certificates of those URLs."`
}

// empty reports a list of packages that was given, and has nothing in it.
func (a selection) empty() bool {
	items, isList := value.Items(a.Pkgs)
	return isList && len(items) == 0
}

func (a selection) targets(s session, sources value.Value) ([]target, error) {
	given, argument := a.Pkgs, "pkgs"
	switch {
	case value.Truthy(a.Pkgs) && value.Truthy(sources):
		return nil, errors.New(`Only one of "pkgs" and "sources" is permitted.`)
	case value.Truthy(sources):
		given, argument = sources, "sources"
	case a.empty():
		return nil, nil
	case !value.Truthy(a.Pkgs):
		names := value.NewDict()
		for name := range strings.SplitSeq(a.Name, ",") {
			names.Set(strings.TrimSpace(name), a.Version)
		}
		given, argument = names, "name"
	}
	pairs := value.NewDict()
	for _, item := range value.Listify(given) {
		if d, ok := item.(*value.Dict); ok {
			pairs.Update(d)
		} else {
			pairs.Set(value.Str(item), nil)
		}
	}
	var targets []target
	for key, v := range pairs.All() {
		t := target{name: value.Str(key)}
		if value.Truthy(v) {
			t.version = strings.TrimSpace(value.Str(v))
		}
		if argument == "sources" {
			t.source, t.version = t.version, ""
		} else if name, version, pinned := strings.Cut(t.name, "="); pinned && t.version == "" {
			t.name, t.version = name, version
		}
		if err := checkName(t.name); err != nil {
			return nil, fmt.Errorf("Invalidly formatted '%s' parameter: %w", argument, err)
		}
		// apt reads a final dash, as when a template's release number is missing, as an order to remove.
		if strings.HasSuffix(t.version, "-") || value.Hashable(v) != nil || argument == "sources" && t.source == "" {
			return nil, fmt.Errorf("Invalidly formatted '%s' parameter: %s cannot be given %s", argument, t.name, value.Repr(cmp.Or[value.Value](v, t.version)))
		}
		if a.Normalize {
			t.name = s.normalize(t.name)
		}
		targets = append(targets, t)
	}
	return targets, nil
}

// checkName refuses what a tool would read as an option, a search, or (apt, with a final dash) an order to remove.
func checkName(name string) error {
	if runtime.GOOS == "windows" && name != "" { // where no tool is given the name
		return nil
	}
	if name == "" || strings.ContainsAny(name[:1], "-~?^") || strings.HasSuffix(name, "-") || strings.ContainsAny(name, " \t\r\n'") {
		return fmt.Errorf("%q is not the name of a package", name)
	}
	return nil
}

func (a sourcing) fetch(ctx context.Context, s session, t *target) error {
	if t.source == "" || t.path != "" {
		return nil
	}
	location, err := files.Locate(t.source, s.env.SaltenvOr(a.Saltenv))
	if err == nil {
		t.path, err = s.env.Files.FetchPath(ctx, location, files.Download{Opts: s.env.Opts, UseETag: true, Insecure: !a.VerifySSL})
	}
	if err == nil {
		t.path, err = s.withSuffix(t.path)
	}
	if err == nil {
		t.version, err = s.versionOfFile(ctx, t.path)
	}
	if err != nil {
		return fmt.Errorf("Unable to cache %s: %w", location, err)
	}
	return nil
}

// withSuffix returns a name for a package file that the tool will not mistake for the name of a package.
func (s session) withSuffix(path string) (string, error) {
	if strings.HasSuffix(path, s.can.fileSuffix) {
		return path, nil
	}
	name := fmt.Sprintf("%x%s", sha256.Sum256([]byte(path)), s.can.fileSuffix)
	link := filepath.Join(s.env.CacheDir, "packages", name)
	if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
		return "", err
	}
	if err := os.Symlink(path, link); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return link, nil
}
