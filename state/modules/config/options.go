package config

import (
	"context"
	"fmt"
	"reflect"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/sdb"
	"salt/state/value"
)

// lookUp returns what a setting stands for if it is an sdb:// URI, or holds some that reading the config had to
// leave. The master's config has none left, and what else it finds a minion may have made up.
func lookUp(ctx context.Context, env *function.Env, top string, setting value.Value) (value.Value, error) {
	if sdb.TrustsPillar(env) && sdb.IsURI(setting) {
		return sdb.Get(ctx, env, value.Str(setting))
	}
	if sdb.TrustsPillar(env) && top != "grains" && env.Opts.Has(top) {
		return sdb.Expand(ctx, env, value.Clone(setting))
	}
	return setting, nil
}

// Options fills the struct T, whose tags name top-level settings such as "mysql.host", as Option finds them.
func Options[T any](ctx context.Context, env *function.Env) (options T, err error) {
	found := value.NewDict()
	for _, key := range bind.Of(reflect.TypeFor[T]()).Names() {
		setting, err := Option(ctx, env, key)
		if err != nil {
			return options, err
		}
		if setting != nil && setting != "" {
			found.Set(key, setting)
		}
	}
	if err := bind.Settings(&options, found); err != nil {
		return options, fmt.Errorf("in the config or the pillar: %w", err)
	}
	return options, nil
}
