package runners

import (
	"context"

	"salt/modes/master/dispatch"
	"salt/state/function"
	"salt/state/value"
)

// Wheel returns the wheel functions other than those for keys.
func Wheel(d *dispatch.Dispatcher) []function.Module {
	return []function.Module{
		{Name: "config", Functions: []function.Function{
			function.Query("values", "Return the master's config, with passwords masked.",
				func(context.Context, *function.Env, function.NoArgs) (*value.Dict, error) {
					return d.Config.Shown(), nil
				}),
		}},
		errorModule(),
		{Name: "minions", Functions: []function.Function{
			function.Query("connected", "List the minions that are connected.", masterOf(d).connected),
		}},
	}
}
