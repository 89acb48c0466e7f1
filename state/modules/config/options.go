package config

import (
	"context"
	"fmt"
	"reflect"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/value"
)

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
