// Package function says what an execution function and a state are, and holds
// the registry that finds them by name.
//
// A function gets its job's context and Env and typed arguments, and returns its
// value and retcode; it shares nothing with another job. A state only plans:
// the engine decides whether the plan is applied. A Registry never changes.
package function

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"salt/state/bind"
	"salt/state/value"
)

// NoArgs declares a function that takes no arguments.
type NoArgs struct{}

// Result is what a function returns when it sets a retcode. Any other return
// type means retcode 0. Value goes through value.From, as every return does.
type Result struct {
	Value     value.Value
	Retcode   int
	Outputter string // how the CLI shows Value by default, such as "highstate"
}

// Declaration is what the manual, the checker and completions know of a function or a state.
type Declaration struct {
	Name string // "module.function" once in a Registry
	Doc  string

	arguments reflect.Type
	signature *bind.Signature // in place of arguments, for what is not written in Go
}

// Declare describes a function or a state that is not written in Go.
func Declare(name, doc string, signature *bind.Signature) Declaration {
	return Declaration{Name: name, Doc: doc, signature: signature}
}

// Signature describes the arguments.
func (d *Declaration) Signature() *bind.Signature {
	if d.signature != nil {
		return d.signature
	}
	return bind.Of(d.arguments)
}

// Accepts returns the fault, if any, in a state's arguments, without calling it.
func (d *Declaration) Accepts(arguments *value.Dict) error {
	return bind.Settings(reflect.New(d.arguments).Interface(), arguments)
}

// Function is an execution function, a runner or a wheel function.
type Function struct {
	Declaration
	// ReadOnly promises that the function changes nothing on the machine and runs
	// no command of the caller's. Only such functions run under "salt check".
	ReadOnly bool

	run    func(context.Context, *Env, []value.Value, *value.Dict) (any, error)
	custom bool // it is not the built-in function of its name
}

// Define declares a function whose arguments are the struct A; package bind gives the tags.
func Define[A, R any](name, doc string, run func(context.Context, *Env, A) (R, error)) Function {
	return Function{
		Declaration: Declaration{Name: name, Doc: doc, arguments: reflect.TypeFor[A]()},
		run: func(ctx context.Context, env *Env, args []value.Value, kwargs *value.Dict) (any, error) {
			var bound A
			if err := bind.Arguments(&bound, args, kwargs); err != nil {
				return nil, unbound{err}
			}
			return run(ctx, env, bound)
		},
	}
}

// Foreign makes a function that binds its own arguments.
func Foreign(d Declaration, run func(context.Context, *Env, []value.Value, *value.Dict) (Result, error)) Function {
	untyped := func(ctx context.Context, env *Env, args []value.Value, kwargs *value.Dict) (any, error) {
		return run(ctx, env, args, kwargs)
	}
	return Function{Declaration: d, run: untyped, custom: true}
}

// Query is Define for a ReadOnly function.
func Query[A, R any](name, doc string, run func(context.Context, *Env, A) (R, error)) Function {
	f := Define(name, doc, run)
	f.ReadOnly = true
	return f
}

// unbound tells this call's binding fault from that of a call made inside it.
type unbound struct{ error }

// ArgumentError reports a call whose arguments do not fit the function.
type ArgumentError struct {
	Function string
	Err      error
}

func (e *ArgumentError) Error() string {
	return fmt.Sprintf("Passed invalid arguments to %s: %v", e.Function, e.Err)
}
func (e *ArgumentError) Unwrap() error { return e.Err }

// Call runs the function. kwargs may be nil.
func (f *Function) Call(ctx context.Context, env *Env, args []value.Value, kwargs *value.Dict) (Result, error) {
	returned, err := f.run(ctx, env, args, kwargs)
	if fault, ok := errors.AsType[unbound](err); ok {
		err = &ArgumentError{Function: f.Name, Err: fault.error}
	}
	if err != nil {
		return Result{}, err
	}
	result, ok := returned.(Result)
	if !ok {
		result.Value = returned
	}
	result.Value = value.From(result.Value)
	return result, nil
}

// Elsewhere runs a call in another process. If it reports false, the call is run here after all.
type Elsewhere func(ctx context.Context, name string, args []value.Value, kwargs *value.Dict) (Result, bool, error)

// Via returns the module with each of its functions first offered to elsewhere.
func (m Module) Via(elsewhere Elsewhere) Module {
	m.Functions = slices.Clone(m.Functions)
	for i, f := range m.Functions {
		m.Functions[i].run = func(ctx context.Context, env *Env, args []value.Value, kwargs *value.Dict) (any, error) {
			if result, ran, err := elsewhere(ctx, m.Name+"."+f.Name, args, kwargs); ran || err != nil {
				return result, err
			}
			return f.run(ctx, env, args, kwargs)
		}
	}
	return m
}
