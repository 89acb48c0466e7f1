// Package nginx asks and signals the nginx server. It has no states.
package nginx

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/modules/cmd"
	"salt/state/value"
)

// Module returns the nginx functions.
func Module() function.Module {
	return function.Module{Name: "nginx", Functions: []function.Function{
		function.Query("version", "Return the server's version.", version),
		function.Query("build_info", "Return how the server was built.", buildInfo),
		function.Define("configtest", "Test the config.", configTest),
		function.Define("signal", "Start the server, or signal it.", signal),
		function.Define("status", "Return the figures of a stub_status page.", status),
	}}
}

func run(ctx context.Context, env *function.Env, arguments ...string) (cmd.Report, error) {
	return cmd.Program{Argv: append([]string{"nginx"}, arguments...)}.Run(ctx, env)
}

func version(ctx context.Context, env *function.Env, _ function.NoArgs) (string, error) {
	report, err := run(ctx, env, "-v")
	first, _, _ := strings.Cut(report.Said(), "\n")
	return first[strings.LastIndexByte(first, '/')+1:], err
}

type build struct {
	Info      []string `salt:"info"`
	Arguments []string `salt:"build arguments"`
}

func buildInfo(ctx context.Context, env *function.Env, _ function.NoArgs) (build, error) {
	report, err := run(ctx, env, "-V")
	var b build
	for line := range value.Lines(report.Said(), false) {
		arguments, isArguments := strings.CutPrefix(line, "configure arguments:")
		if !isArguments {
			b.Info = append(b.Info, line)
			continue
		}
		quoted := false
		b.Arguments = strings.FieldsFunc(arguments, func(r rune) bool {
			quoted = quoted != (r == '\'')
			return r == ' ' && !quoted
		})
	}
	return b, err
}

func configTest(ctx context.Context, env *function.Env, _ function.NoArgs) (function.Result, error) {
	report, err := run(ctx, env, "-t")
	if report.Retcode != 0 {
		failed := value.NewDict("comment", "Syntax Error", "stderr", report.Stderr, "result", false)
		return function.Result{Value: failed, Retcode: report.Retcode}, err
	}
	return function.Result{Value: value.NewDict("comment", "Syntax OK", "stdout", report.Stderr, "result", true)}, err
}

func signal(ctx context.Context, env *function.Env, a struct {
	Signal string `arg:"signal,required" doc:"start, reopen, stop, quit or reload."`
}) (function.Result, error) {
	var arguments []string
	switch a.Signal {
	case "start":
	case "reopen", "stop", "quit", "reload":
		arguments = []string{"-s", a.Signal}
	default:
		return function.Result{}, fmt.Errorf("'%s' is not a signal of nginx's", a.Signal)
	}
	report, err := run(ctx, env, arguments...)
	line := strings.Join(append([]string{env.Proc.Which("nginx")}, arguments...), " ")
	said := cmp.Or(report.Said(), `Command: "`+line+`" completed successfully!`)
	return function.Result{Value: said, Retcode: report.Retcode}, err
}

type figures struct {
	Active   int `salt:"active connections"`
	Accepted int `salt:"accepted"`
	Handled  int `salt:"handled"`
	Requests int `salt:"requests"`
	Reading  int `salt:"reading"`
	Writing  int `salt:"writing"`
	Waiting  int `salt:"waiting"`
}

func status(ctx context.Context, env *function.Env, a struct {
	URL string `arg:"url" default:"http://127.0.0.1/status" doc:"The page."`
}) (f figures, err error) {
	answer, err := env.Call(ctx, "http.query", []value.Value{a.URL}, nil)
	page, _ := answer.Value.(*value.Dict)
	if err != nil || page.Has("error") {
		return f, cmp.Or(err, fmt.Errorf("the status page could not be read: %s", page.Text("error")))
	}
	const form = "Active connections: %d server accepts handled requests %d %d %d Reading: %d Writing: %d Waiting: %d"
	text := strings.Join(strings.Fields(page.Text("body")), " ")
	if _, err := fmt.Sscanf(text, form, &f.Active, &f.Accepted, &f.Handled, &f.Requests, &f.Reading, &f.Writing,
		&f.Waiting); err != nil {
		return f, fmt.Errorf("the page is not that of stub_status: %w", err)
	}
	return f, nil
}
