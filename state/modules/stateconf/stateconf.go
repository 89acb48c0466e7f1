// Package stateconf holds the states with which the stateconf renderer carries settings and marks
// the start and the goal of an SLS. They do nothing.
package stateconf

import (
	"context"

	"salt/state/function"
	"salt/state/value"
)

// Module returns the stateconf states.
func Module() function.Module {
	return function.Module{Name: "stateconf", States: []function.State{
		function.DefineState("set", "Do nothing; the stateconf renderer makes variables of its arguments.", nothing),
		function.DefineState("context", "Another name for stateconf.set.", nothing),
	}}
}

type args struct {
	Name     string      `arg:"name" doc:"Any name."`
	Settings *value.Dict `arg:"**" doc:"Any settings."`
}

func nothing(context.Context, *function.Env, args) (function.Plan, error) {
	return function.Plan{}, nil
}
