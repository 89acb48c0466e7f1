package function

import (
	"errors"

	"salt/state/proc"
)

// Succeeded is the return of a function that, as in Salt, answers True or False
// for a tool that it ran. If the tool failed, its reason is logged and its status is the retcode.
func (e *Env) Succeeded(err error) (Result, error) {
	if exit, ok := errors.AsType[*proc.ExitError](err); ok {
		e.Log.Error(err.Error())
		return Result{Value: false, Retcode: max(exit.Exit, 1)}, nil
	}
	return Result{Value: true}, err
}
