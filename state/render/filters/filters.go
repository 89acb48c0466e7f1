// Package filters is what Salt adds to Jinja's library: its filters, tests and global functions.
// Those that need a job find it in the render's context.
package filters

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"salt/state/function"
	"salt/state/jinja"
	"salt/state/value"
)

type table = map[string]jinja.Func

// Library returns Jinja's library with Salt's additions. It must not be changed.
func Library() *jinja.Library { return library() }

var library = sync.OnceValue(func() *jinja.Library {
	l := jinja.NewLibrary()
	for _, filters := range []table{
		serialFilters(), textFilters(), regexFilters(), hashFilters(), setFilters(),
		combinatoricFilters(), dataFilters(), networkFilters(), systemFilters(),
	} {
		maps.Copy(l.Filters, filters)
	}
	l.Tests["match"], l.Tests["list"] = matchTest, isList
	for name, f := range (table{
		"raise":             func(c *jinja.Call) value.Value { c.Fail(errors.New(c.Str("msg"))); return nil },
		"odict":             func(c *jinja.Call) value.Value { return jinja.NewDict(c).KeepOrder() },
		"ifelse":            SaltFunction("match.ifelse"),
		"show_full_context": fullContext,
	}) {
		l.Globals[name] = jinja.NewFunction(name, f)
	}
	return l
})

type envKey struct{}

// WithEnv returns the context in which to render for a job.
func WithEnv(ctx context.Context, env *function.Env) context.Context {
	return context.WithValue(ctx, envKey{}, env)
}

func envOf(c *jinja.Call) *function.Env { return c.Context().Value(envKey{}).(*function.Env) }

// SaltFunction calls an execution function. One that "salt check" will not run gives a placeholder.
func SaltFunction(name string) jinja.Func {
	return func(c *jinja.Call) value.Value {
		args, keywords := c.Rest(), c.Keywords()
		unknown := slices.ContainsFunc(args, jinja.IsPlaceholder)
		for i, arg := range args {
			args[i] = jinja.Plain(arg)
		}
		for key, v := range keywords.All() {
			keywords.Set(key, jinja.Plain(v))
			unknown = unknown || jinja.IsPlaceholder(v)
		}
		if unknown {
			return jinja.Placeholder()
		}
		result, err := envOf(c).Call(c.Context(), name, args, keywords)
		if errors.Is(err, function.ErrInert) {
			return jinja.Placeholder()
		}
		c.Check(err)
		return result.Value
	}
}

func fullContext(c *jinja.Call) value.Value {
	all := value.NewDict()
	for _, name := range c.VariableNames() {
		switch v := jinja.Plain(c.Variable(name)).(type) {
		case value.Reprer, value.Wrapper:
			all.Set(name, value.Repr(v))
		default:
			all.Set(name, v)
		}
	}
	return all
}

// checked returns a helper that passes a result on, or ends the render with its error.
func checked[T any](c *jinja.Call) func(T, error) T {
	return func(result T, err error) T {
		c.Check(err)
		return result
	}
}
