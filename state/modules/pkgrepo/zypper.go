package pkgrepo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/modules/packages"
	"salt/state/value"
)

const zyppDir = "/etc/zypp/repos.d/"

// zypperRepo is a section like dnf's, with other defaults and some other names.
type zypperRepo struct {
	sectionRepo
	env        *function.Env
	importKeys bool
}

// zypperDefaults are the settings that a section need not spell out.
func zypperDefaults() *value.Dict {
	return value.NewDict("enabled", "1", "autorefresh", "0", "priority", "99", "keeppackages", "0", "gpgcheck", "1")
}

func listZypper() (*value.Dict, error) {
	all, err := readSections(zyppDir + "*.repo")
	for _, alias := range all.Keys() {
		all.Set(alias, describeZypper(value.Str(alias), all.Dict(alias)))
	}
	return all, err
}

// describeZypper types the settings as Salt does.
func describeZypper(alias string, settings *value.Dict) *value.Dict {
	if settings == nil {
		return nil
	}
	described := value.NewDict("alias", alias)
	for key, v := range value.Merge(zypperDefaults(), settings, false).All() {
		if text := plain(v); key != "priority" && key != "name" && (text == "0" || text == "1") {
			v = text == "1"
		}
		described.Set(key, v)
	}
	return described
}

func openZypper(env *function.Env, a args) (repository, error) {
	if a.Name == "" || a.Name[0] == '-' || strings.ContainsAny(a.Name, "/[],\t\r\n") {
		return nil, fmt.Errorf("%q is not the alias of a repository", a.Name)
	}
	all, err := readSections(zyppDir + "*.repo")
	wanted := a.Extra.Copy()
	importKeys, _ := wanted.Delete("gpgautoimport")
	for _, rename := range [][2]string{{"url", "baseurl"}, {"cache", "keeppackages"}} {
		if v, given := wanted.Delete(rename[0]); given {
			wanted.Set(rename[1], v)
		}
	}
	if a.HumanName != "" {
		wanted.Set("name", a.HumanName)
	}
	if a.Refresh != nil {
		wanted.Set("autorefresh", *a.Refresh)
	}
	wanted.Set("enabled", !a.disabled())
	section := sectionRepo{args: a, dir: zyppDir, have: all.Dict(a.Name), wanted: wanted, defaults: zypperDefaults()}
	return zypperRepo{section, env, value.Truthy(importKeys) && !a.disabled()}, err
}

func (r zypperRepo) current() *value.Dict { return describeZypper(r.Name, r.have) }

// configure takes back a new repository whose key could not be had, so that the next run tries again.
func (r zypperRepo) configure(ctx context.Context) error {
	before, err := linefile.Read(r.path())
	if err == nil {
		err = r.sectionRepo.configure(ctx)
	}
	if err != nil || !r.importKeys {
		return err
	}
	failure := packages.TrustRepository(ctx, r.env, r.Name)
	switch {
	case failure == nil:
		return nil
	case len(before) == 0:
		return errors.Join(failure, os.Remove(r.path()))
	}
	return errors.Join(failure, linefile.Edit(r.path(), 0o644, func([]string) ([]string, error) { return before, nil }))
}
