package ensure

import (
	"context"

	"salt/state/function"
	"salt/state/need"
)

// OrEmpty makes a function answer with nothing, and the retcode 1, while its server cannot be reached. A template
// that asks about a server is rendered before the states that install it have run.
func OrEmpty[A, R any](
	ask func(context.Context, *function.Env, A) (R, error),
) func(context.Context, *function.Env, A) (function.Result, error) {
	return func(ctx context.Context, env *function.Env, a A) (function.Result, error) {
		answer, err := ask(ctx, env, a)
		if missing := need.Of(err); missing != nil && missing.Kind != need.Path {
			env.Log.Error(err.Error())
			return function.Result{Value: answer, Retcode: 1}, nil
		}
		return function.Result{Value: answer}, err
	}
}

// Query declares a function that only reads, and answers as OrEmpty does.
func Query[A, R any](name, doc string, ask func(context.Context, *function.Env, A) (R, error)) function.Function {
	return function.Query(name, doc, OrEmpty(ask))
}

// NotYet forgives a dry run a server or a database that it cannot reach, since an earlier state may set it up.
func NotYet(env *function.Env, err error) error {
	if env.Test && need.Of(err) != nil {
		return nil //nolint:nilerr // it is forgiven
	}
	return err
}
