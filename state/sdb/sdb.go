// Package sdb looks up values that are written as sdb://PROFILE/KEY, where the profile names a driver and holds its
// settings. Whatever it finds is masked from then on.
//
// A profile comes from the config, or on a minion from its pillar. It never comes from grains, nor from a pillar
// that the master is compiling, since a minion has a say in those.
package sdb

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

const scheme = "sdb://"

// entry is one key of one profile.
type entry struct {
	Profile *value.Dict
	Key     string
}

// driver is one kind of store. get returns None for a key that it lacks; the others may be nil.
type driver struct {
	get    func(context.Context, *function.Env, entry) (value.Value, error)
	set    func(context.Context, *function.Env, entry, value.Value) (value.Value, error)
	remove func(context.Context, *function.Env, entry) (value.Value, error)
}

var (
	// ErrNoProfile reports a URI whose profile is not defined.
	ErrNoProfile = errors.New("wasnt found in the minion configuration") //nolint:misspell // Salt's words
	// ErrNoDriver reports a profile whose driver is unknown.
	ErrNoDriver = errors.New("is none of env, yaml, rest and vault")
)

// IsURI reports whether v names a profile and a key.
func IsURI(v value.Value) bool {
	text, _ := v.(string)
	rest, found := strings.CutPrefix(text, scheme)
	_, key, _ := strings.Cut(rest, "/")
	return found && key != ""
}

// TrustsPillar reports whether env's pillar may say what to look up, and where.
func TrustsPillar(env *function.Env) bool { return env.Opts.Text("__role") != "master" }

func split(uri string) (profile, key string) {
	profile, key, _ = strings.Cut(strings.TrimPrefix(uri, scheme), "/")
	return profile, key
}

func open(ctx context.Context, env *function.Env, uri string) (driver, entry, error) {
	if !IsURI(uri) {
		return driver{}, entry{}, fmt.Errorf("'%s' is not of the form sdb://PROFILE/KEY", uri)
	}
	name, key := split(uri)
	profile := env.Opts.Dict(name)
	if profile == nil && TrustsPillar(env) {
		pillar, err := env.Pillar(ctx)
		if err != nil {
			return driver{}, entry{}, err
		}
		profile = pillar.Dict(name)
	}
	if !profile.Has("driver") {
		return driver{}, entry{}, fmt.Errorf(`SDB profile "%s" %w`, name, ErrNoProfile)
	}
	d, err := driverNamed(env, profile.Text("driver"))
	return d, entry{profile.Clone(), key}, err
}

// Get returns what a URI stands for, or None.
func Get(ctx context.Context, env *function.Env, uri string) (value.Value, error) {
	d, e, err := open(ctx, env, uri)
	if err != nil {
		return nil, err
	}
	found, err := d.get(ctx, env, e)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", uri, err)
	}
	env.Conceal(found)
	return found, nil
}

// Set stores a value.
func Set(ctx context.Context, env *function.Env, uri string, v value.Value) (value.Value, error) {
	d, e, err := open(ctx, env, uri)
	if err != nil {
		return nil, err
	}
	if d.set == nil {
		return nil, fmt.Errorf("the sdb driver %s only reads", e.Profile.Text("driver"))
	}
	env.Conceal(v)
	return d.set(ctx, env, e, v)
}

// Delete removes a key.
func Delete(ctx context.Context, env *function.Env, uri string) (value.Value, error) {
	d, e, err := open(ctx, env, uri)
	if err != nil {
		return nil, err
	}
	if d.remove == nil {
		return nil, fmt.Errorf("the sdb driver %s cannot delete", e.Profile.Text("driver"))
	}
	return d.remove(ctx, env, e)
}

// Expand returns v with what each URI in it stands for. It changes v's lists and dicts in place.
func Expand(ctx context.Context, env *function.Env, v value.Value) (value.Value, error) {
	return replace(v, 0, func(uri string) (value.Value, error) { return Get(ctx, env, uri) })
}

// replace leaves a URI that get fails on as it is.
func replace(v value.Value, depth int, get func(uri string) (value.Value, error)) (value.Value, error) {
	if depth > value.MaxDepth {
		return v, nil
	}
	var faults []error
	switch v := v.(type) {
	case string:
		if IsURI(v) {
			found, err := get(v)
			if err != nil {
				return v, err
			}
			return found, nil
		}
	case *value.List:
		for i, item := range v.Items {
			found, err := replace(item, depth+1, get)
			v.Items[i], faults = found, append(faults, err)
		}
	case *value.Dict:
		for key, item := range v.All() {
			found, err := replace(item, depth+1, get)
			if faults = append(faults, err); IsURI(item) {
				v.Set(key, found)
			}
		}
	}
	return v, errors.Join(faults...)
}
