package runners

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"salt/modes/master/dispatch"
	"salt/state/function"
	"salt/state/value"
)

func (m master) testModule() function.Module {
	echo := func(_ context.Context, _ *function.Env, args anyArgs) (*value.Dict, error) {
		return value.NewDict("args", value.NewList(args.Args...), "kwargs", args.Kwargs), nil
	}
	return function.Module{Name: "test", Functions: []function.Function{
		function.Define("arg", "Return the arguments.", echo),
		function.Define("raw_arg", "The same as test.arg.", echo),
		function.Define("sleep", "Wait, and return True.", sleep),
		function.Query("get_opts", "Return the master's config, with passwords masked.",
			func(context.Context, *function.Env, function.NoArgs) (*value.Dict, error) {
				return m.config.Shown(), nil
			}),
		function.Query("metasyntactic", "List the placeholder words of a country.", metasyntactic),
		function.Query("stdout_print", "Print foo, and return bar.",
			func(ctx context.Context, _ *function.Env, _ function.NoArgs) (string, error) {
				return "bar", dispatch.Print(ctx, "foo\n")
			}),
	}}
}

type sleepArgs struct {
	Time time.Duration `arg:"s_time" default:"10" doc:"Seconds."`
}

func sleep(ctx context.Context, _ *function.Env, args sleepArgs) (bool, error) {
	if err := function.Sleep(ctx, args.Time); err != nil {
		return false, fmt.Errorf("woken: %w", err)
	}
	return true, nil
}

type localityArgs struct {
	Locality string `arg:"locality" default:"us" doc:"us or uk."`
}

func metasyntactic(_ context.Context, _ *function.Env, args localityArgs) (value.Value, error) {
	words, known := map[string]string{
		"us": "foo bar baz qux quux quuz corge grault garply waldo fred plugh xyzzy thud",
		"uk": "wibble wobble wubble flob",
	}[args.Locality]
	if !known {
		return nil, nil
	}
	return value.Strings(strings.Fields(words)), nil
}

type errorArgs struct {
	Name    string `arg:"name" doc:"The kind of error. Without one, nothing fails."`
	Message string `arg:"message" doc:"Its text."`
}

func errorModule() function.Module {
	return function.Module{Name: "error", Functions: []function.Function{
		function.Define("error", "Fail with a message.",
			func(_ context.Context, _ *function.Env, args errorArgs) (*value.Dict, error) {
				if args.Name == "" {
					return nil, nil
				}
				return nil, errors.New(args.Name + ": " + args.Message)
			}),
	}}
}
