// Package test holds the functions and states that exercise Salt itself. None of them changes the machine.
package test

import (
	"cmp"
	"context"
	"errors"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"salt/state/files"
	"salt/state/function"
	"salt/state/value"
	"salt/state/version"
)

// Module returns the test module.
func Module() function.Module {
	return function.Module{Name: "test", States: states(), Functions: []function.Function{
		constant("ping", "Return True, to show that the minion answers.", func() value.Value { return true }),
		constant("true", "Return True.", func() value.Value { return true }),
		constant("false", "Return False.", func() value.Value { return false }),
		constant("version", "Return the Salt version that this minion follows.", func() value.Value { return version.Salt }),
		constant("versions_report", "Return the versions of this program and its parts, as text.", func() value.Value { return version.Report() }),
		constant("versions", "Another name for test.versions_report.", func() value.Value { return version.Report() }),
		constant("versions_information", "Return the versions of this program and its parts.", func() value.Value { return version.Information() }),
		function.Query("echo", "Return the argument.", echo),
		function.Query("outputter", "Return the argument, to try an outputter on it.", outputter),
		function.Query("arg", "Return the arguments as they arrived.", arg),
		function.Query("arg_clean", "Return the arguments, without the keywords that Salt adds.", argClean),
		function.Query("arg_repr", "Return the arguments as Python would print them.", argRepr),
		function.Query("arg_type", "Return the type of each argument.", argType),
		function.Query("kwarg", "Return the keyword arguments.", kwarg),
		function.Query("retcode", "Return True with the given return code.", retcode),
		function.Query("exception", "Fail with the given message.", exception),
		function.Query("fib", "Return a Fibonacci number and the seconds that it took.", fib),
		function.Query("get_opts", "Return the minion's config.", getOpts),
		function.Query("providers", "Map each provider to the module that it serves. Here a provider has its module's name: pkg, not aptpkg.", providers),
		function.Query("random_hash", "Return the hash of a random number.", randomHash),
		function.Query("rand_str", "Another name for test.random_hash.", randomHash),
		function.Define("cross_test", "Call another function.", crossTest),
		function.Define("sleep", "Wait, then return True.", sleep),
		function.Define("rand_sleep", "Wait for a random number of seconds, then return True.", randSleep),
	}}
}

func constant(name, doc string, result func() value.Value) function.Function {
	return function.Query(name, doc, func(context.Context, *function.Env, function.NoArgs) (value.Value, error) {
		return result(), nil
	})
}

func echo(_ context.Context, _ *function.Env, a struct {
	Text value.Value `arg:"text,required" doc:"What to return."`
}) (value.Value, error) {
	return a.Text, nil
}

func outputter(_ context.Context, _ *function.Env, a struct {
	Data value.Value `arg:"data,required" doc:"What to return."`
}) (value.Value, error) {
	return a.Data, nil
}

func providers(_ context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	modules := value.NewDict()
	for _, name := range env.Registry.FunctionNames() {
		module, _, _ := strings.Cut(name, ".")
		modules.Set(module, module)
	}
	return modules, nil
}

type keywords struct {
	Keywords *value.Dict `arg:"**" doc:"Any keyword arguments."`
}

type anyArguments struct {
	Positional []value.Value `arg:"*" doc:"Any positional arguments."`
	keywords
}

func arg(_ context.Context, _ *function.Env, a anyArguments) (*value.Dict, error) {
	return value.NewDict("args", value.NewList(a.Positional...), "kwargs", a.Keywords), nil
}

func argClean(ctx context.Context, env *function.Env, a anyArguments) (*value.Dict, error) {
	for _, key := range a.Keywords.Keys() {
		if name := value.Str(key); len(name) >= 2 && name[:2] == "__" {
			a.Keywords.Delete(key)
		}
	}
	return arg(ctx, env, a)
}

func argRepr(_ context.Context, _ *function.Env, a anyArguments) (*value.Dict, error) {
	return value.NewDict("args", value.Repr(value.Tuple(a.Positional)), "kwargs", value.Repr(a.Keywords)), nil
}

func argType(ctx context.Context, env *function.Env, a anyArguments) (*value.Dict, error) {
	class := func(v value.Value) string { return "<class '" + value.TypeName(v) + "'>" }
	for i, v := range a.Positional {
		a.Positional[i] = class(v)
	}
	for key, v := range a.Keywords.All() {
		a.Keywords.Set(key, class(v))
	}
	return arg(ctx, env, a)
}

func kwarg(_ context.Context, _ *function.Env, a keywords) (*value.Dict, error) {
	return a.Keywords, nil
}

func retcode(_ context.Context, _ *function.Env, a struct {
	Code int `arg:"code" default:"42" doc:"The return code."`
}) (function.Result, error) {
	return function.Result{Value: true, Retcode: a.Code}, nil
}

func exception(_ context.Context, _ *function.Env, a struct {
	Message string `arg:"message" default:"Test Exception" doc:"The error's text."`
}) (value.Value, error) {
	return nil, errors.New(a.Message)
}

func getOpts(_ context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	return env.Opts.Clone(), nil
}

func fib(ctx context.Context, _ *function.Env, a struct {
	Num int `arg:"num,required" doc:"Which number of the sequence."`
}) (*value.List, error) {
	if a.Num < 0 {
		return nil, errors.New("Negative number is not allowed!")
	}
	start := time.Now()
	current, next := big.NewInt(0), big.NewInt(1)
	for i := 0; i < a.Num && ctx.Err() == nil; i++ {
		current, next = next, current.Add(current, next)
	}
	return value.NewList(value.Integer(current), time.Since(start).Seconds()), ctx.Err()
}

func sleep(ctx context.Context, _ *function.Env, a struct {
	Length time.Duration `arg:"length,required" doc:"How many seconds."`
}) (bool, error) {
	return true, function.Sleep(ctx, a.Length)
}

func randSleep(ctx context.Context, _ *function.Env, a struct {
	Max time.Duration `arg:"max" default:"60" doc:"The most seconds to wait."`
}) (bool, error) {
	return true, function.Sleep(ctx, rand.N(max(a.Max, 1)))
}

func randomHash(_ context.Context, env *function.Env, a struct {
	Size int    `arg:"size" default:"9999999999" doc:"The largest number to draw."`
	Type string `arg:"hash_type" doc:"The hash; by default the config's hash_type."`
}) (string, error) {
	if a.Size < 0 {
		return "", errors.New("'size' must not be negative")
	}
	drawn := strconv.FormatUint(rand.Uint64N(uint64(a.Size)+1), 10)
	return files.Hash(strings.NewReader(drawn), cmp.Or(a.Type, env.Opts.Text("hash_type"), files.SHA256))
}

func crossTest(ctx context.Context, env *function.Env, a struct {
	Function string        `arg:"func,required" doc:"The function."`
	Args     []value.Value `arg:"args" doc:"Its positional arguments."`
}) (function.Result, error) {
	return env.Call(ctx, a.Function, a.Args, nil)
}
