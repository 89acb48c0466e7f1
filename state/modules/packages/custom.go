package packages

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

// custom lays a tree's own pkg functions over the machine's manager, which does what they leave out.
type custom struct {
	manager
	provider function.Provider
	// compareWith is the tree's version_cmp, bound to the job, or nil.
	compareWith func(a, b string) (value.Value, error)
}

// customFunctions are those that the states would call.
func customFunctions() []string {
	return []string{
		"list_pkgs", "version_cmp", "refresh_db", "latest_version", "list_upgrades",
		"install", "remove", "purge", "upgrade", "list_holds", "hold", "unhold",
	}
}

func newCustom(ctx context.Context, under manager, provider function.Provider) custom {
	c := custom{manager: under, provider: provider}
	if provider.Has("version_cmp") {
		c.compareWith = func(a, b string) (value.Value, error) {
			result, err := provider.Call(ctx, "version_cmp", nil, a, b)
			return result.Value, err
		}
	}
	return c
}

// foreign reports whether the packages are not those of the machine's manager at all.
func (c custom) foreign() bool { return c.provider.Has("list_pkgs") }

func (c custom) abilities() abilities {
	can := c.manager.abilities()
	if c.foreign() {
		can = abilities{name: "this tree's own pkg module"}
	}
	can.takesConditions = c.provider.Has("install")
	if c.provider.Has("hold", "unhold", "list_holds") {
		can.holds = c
	}
	return can
}

func (c custom) dict(ctx context.Context, name string, options *value.Dict, args ...value.Value) (*value.Dict, error) {
	result, err := c.provider.Call(ctx, name, options, args...)
	answer, isDict := result.Value.(*value.Dict)
	if err == nil && !isDict {
		err = fmt.Errorf("pkg.%s must return a dict, not %.200s", name, value.Repr(result.Value))
	}
	return answer, err
}

func (c custom) read(ctx context.Context) (*inventory, error) {
	if !c.foreign() {
		return c.manager.read(ctx)
	}
	listed, err := c.dict(ctx, "list_pkgs", value.NewDict("versions_as_list", true))
	have := &inventory{installed: versions{}}
	for name, v := range listed.All() {
		have.installed[value.Str(name)] = strings.Split(strings.Join(value.Texts(value.Listify(v)), ","), ",")
	}
	return have, err
}

func (c custom) compare(a, b string) int {
	if c.compareWith != nil {
		// As in Salt, a function that fails or returns None leaves the matter to us.
		if answer, err := c.compareWith(a, b); err == nil {
			if order, isNumber := answer.(int); isNumber {
				return cmp.Compare(order, 0)
			}
		}
	}
	return c.manager.compare(a, b)
}

func (o repoOptions) forCustom(pairs ...value.Value) *value.Dict {
	options := value.NewDict(append(pairs, "refresh", false)...)
	if o.FromRepo != "" {
		options.Set("fromrepo", o.FromRepo)
	}
	return options
}

func (c custom) refresh(ctx context.Context, o repoOptions) (*value.Dict, error) {
	switch {
	case c.provider.Has("refresh_db"):
		_, err := c.provider.Call(ctx, "refresh_db", nil)
		return value.NewDict(), err
	case c.foreign():
		return value.NewDict(), nil
	}
	return c.manager.refresh(ctx, o)
}

func (c custom) candidates(ctx context.Context, names []string, o repoOptions) (map[string]string, error) {
	if !c.provider.Has("latest_version") {
		return c.manager.candidates(ctx, names, o)
	}
	found := map[string]string{}
	for _, name := range names {
		result, err := c.provider.Call(ctx, "latest_version", o.forCustom(), name)
		if err != nil {
			return nil, err
		}
		if value.Truthy(result.Value) {
			found[name] = value.Str(result.Value)
		}
	}
	return found, nil
}

func (c custom) upgrades(ctx context.Context, o upgradeOptions) (map[string]string, error) {
	if !c.provider.Has("list_upgrades") {
		return c.manager.upgrades(ctx, o)
	}
	listed, err := c.dict(ctx, "list_upgrades", o.forCustom())
	found := map[string]string{}
	for name, version := range listed.All() {
		found[value.Str(name)] = value.Str(version)
	}
	return found, err
}

// change gives a function its packages as "pkgs" or "sources", or one at a time if it takes only a name.
func (c custom) change(ctx context.Context, name string, targets []target, options *value.Dict) error {
	if !c.provider.Takes(name, "pkgs") {
		for _, t := range targets {
			options.Set("version", textOrNone(t.version))
			if err := c.provider.Do(ctx, name, options, t.name); err != nil {
				return err
			}
		}
		return nil
	}
	key, items := "pkgs", value.NewList()
	for _, t := range targets {
		switch {
		case t.source != "":
			key = "sources"
			items.Append(value.NewDict(t.name, t.source))
		case t.version != "":
			items.Append(value.NewDict(t.name, t.version))
		default:
			items.Append(t.name)
		}
	}
	options.Set("name", nil)
	options.Set(key, items)
	return c.provider.Do(ctx, name, options)
}

func textOrNone(text string) value.Value {
	if text == "" {
		return nil
	}
	return text
}

func named(names []string) []target {
	return each(names, func(name string) target { return target{name: name} })
}

func (c custom) install(ctx context.Context, targets []target, have *inventory, o installOptions) error {
	if !c.provider.Has("install") {
		return c.manager.install(ctx, targets, have, o)
	}
	return c.change(ctx, "install", targets, o.forCustom("skip_verify", o.SkipVerify, "reinstall", o.Reinstall))
}

func (c custom) remove(ctx context.Context, targets []target, have *inventory, purge bool) error {
	switch {
	case purge && c.provider.Has("purge"):
		return c.change(ctx, "purge", named(namesOf(targets)), value.NewDict())
	case c.provider.Has("remove") && (!purge || c.foreign()):
		return c.change(ctx, "remove", named(namesOf(targets)), value.NewDict())
	}
	return c.manager.remove(ctx, targets, have, purge)
}

func (c custom) upgrade(ctx context.Context, names []string, o upgradeOptions) error {
	if !c.provider.Has("upgrade") {
		return c.manager.upgrade(ctx, names, o)
	}
	options := o.forCustom()
	if len(names) > 0 {
		options.Set("pkgs", value.Strings(names))
	}
	return c.provider.Do(ctx, "upgrade", options)
}

func (c custom) listHolds(ctx context.Context, _ *inventory) ([]string, error) {
	result, err := c.provider.Call(ctx, "list_holds", value.NewDict("full", false))
	return value.Texts(value.Listify(result.Value)), err
}

func (custom) holdName(name string) string { return name }

func (c custom) setHold(ctx context.Context, names []string, hold bool) (string, error) {
	name := "unhold"
	if hold {
		name = "hold"
	}
	return "", c.change(ctx, name, named(names), value.NewDict())
}

// unmanaged stands under a tree's own functions where our manager has nothing to do with their packages.
type unmanaged struct{ reason error }

func (unmanaged) abilities() abilities         { return abilities{name: "this tree's own pkg module"} }
func (unmanaged) compare(a, b string) int      { return compareDebian(a, b) }
func (unmanaged) normalize(name string) string { return name }

func (u unmanaged) read(context.Context) (*inventory, error)                  { return nil, u.reason }
func (u unmanaged) refresh(context.Context, repoOptions) (*value.Dict, error) { return nil, u.reason }
func (u unmanaged) versionOfFile(context.Context, string) (string, error)     { return "", nil }
func (u unmanaged) owner(context.Context, string) (string, error)             { return "", u.reason }
func (u unmanaged) files(context.Context, string) ([]string, error)           { return nil, u.reason }
func (u unmanaged) details(context.Context, string) (*value.Dict, error)      { return nil, u.reason }
func (u unmanaged) remove(context.Context, []target, *inventory, bool) error  { return u.reason }
func (u unmanaged) upgrade(context.Context, []string, upgradeOptions) error   { return u.reason }

func (u unmanaged) install(context.Context, []target, *inventory, installOptions) error {
	return u.reason
}

func (u unmanaged) candidates(context.Context, []string, repoOptions) (map[string]string, error) {
	return nil, u.reason
}

func (u unmanaged) available(context.Context, []string, repoOptions) (map[string][]string, error) {
	return nil, u.reason
}

func (u unmanaged) upgrades(context.Context, upgradeOptions) (map[string]string, error) {
	return nil, u.reason
}
