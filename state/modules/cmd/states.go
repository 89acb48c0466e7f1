package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"salt/state/fetch"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/value"
)

func states() []function.State {
	return []function.State{
		function.DefineWatcher("run", "Run a command through a shell, every time.", planRun, planRun),
		function.DefineWatcher("wait", "Run a command when a watched state changes.", idle[runState], planRun),
		function.DefineWatcher("watch", "Another name for cmd.wait.", idle[runState], planRun),
		function.DefineWatcher("script", "Fetch a script and run it, every time.", planScript, planScript),
		function.DefineWatcher("wait_script", "Fetch a script and run it when a watched state changes.", idle[scriptState], planScript),
	}
}

func idle[A any](context.Context, *function.Env, A) (function.Plan, error) {
	return function.Plan{}, nil
}

// stateful is true, or a list that also names the command for a dry run.
type stateful struct {
	set      bool
	testName string
}

func (s *stateful) Bind(v value.Value) error {
	s.set = value.Truthy(v) && !strings.EqualFold(value.Str(v), "false")
	for _, item := range value.Listify(v) {
		if d, ok := item.(*value.Dict); ok {
			s.testName = cmp.Or(s.testName, d.Text("test_name"))
		}
	}
	return nil
}

type runState struct {
	Name string `arg:"name,required" doc:"The command line."`
	options
	Stateful      stateful `arg:"stateful" doc:"The command reports its changes, as JSON or a last line of key=value. As a list, test_name is what a dry run runs."`
	IgnoreTimeout bool     `arg:"ignore_timeout" doc:"Count a timeout as success."`
}

type scriptState struct {
	runState
	Source string     `arg:"source" doc:"The script's URL or path; by default the name."`
	Args   scriptArgs `arg:"args" doc:"Its arguments; by default what follows the first word of the name."`
	fetch.Variables
	Extra *value.Dict `arg:"**" doc:"More variables for the template."`
}

func planRun(ctx context.Context, env *function.Env, a runState) (function.Plan, error) {
	preview := function.Outcome{Comment: `Command "` + a.Name + `" would have been executed`, Changes: value.NewDict("cmd", a.Name)}
	return a.plan(ctx, env, preview, func(ctx context.Context, name string) (report Report, comment string, err error) {
		l := line{text: name}
		if a.Template != "" {
			l, err = a.render(ctx, env, l)
		}
		if err == nil {
			report, err = a.run(ctx, env, l, a.usesShell())
		}
		return report, `Command "` + name + `" run`, err
	})
}

func planScript(ctx context.Context, env *function.Env, a scriptState) (function.Plan, error) {
	preview := function.Outcome{Comment: "Command '" + a.Name + "' would have been executed"}
	return a.plan(ctx, env, preview, func(ctx context.Context, name string) (Report, string, error) {
		first, rest, _ := strings.Cut(name, " ")
		source := cmp.Or(a.Source, first)
		report, err := a.runScript(ctx, env, source, cmp.Or(a.Args, scriptArgs(rest)), a.Over(a.Extra), a.usesShell())
		if report.uncached {
			return report, fmt.Sprintf("Unable to cache script %s from saltenv '%s'", source, env.SaltenvOr(a.Saltenv)), err
		}
		return report, "Command '" + name + "' run", err
	})
}

func (a *runState) usesShell() bool { return a.PythonShell == nil || *a.PythonShell }

type execution func(ctx context.Context, name string) (report Report, comment string, err error)

func (a *runState) plan(ctx context.Context, env *function.Env, preview function.Outcome, execute execution) (function.Plan, error) {
	if _, err := variables(a.Env); err != nil {
		return function.Plan{}, err
	}
	if env.Test && a.Stateful.testName != "" {
		outcome, err := a.outcome(ctx, a.Stateful.testName, execute)
		if outcome.Verdict == function.Success && outcome.Changes.Len() > 0 {
			outcome.Verdict = function.WouldChange
		}
		return function.Plan{Outcome: outcome}, err
	}
	if a.Stateful.set {
		preview = function.Outcome{} // only the command knows
	}
	return function.Pending(preview.Comment, preview.Changes, func(ctx context.Context) (function.Outcome, error) {
		return a.outcome(ctx, a.Name, execute)
	}), nil
}

func (a *runState) outcome(ctx context.Context, name string, execute execution) (function.Outcome, error) {
	if a.Cwd != "" && a.Template == "" && !localfs.IsDir(a.Cwd) {
		return function.Outcome{}, need.Missing(need.Path, a.Cwd, `Desired working directory "%s" is not available`, a.Cwd)
	}
	report, comment, err := execute(ctx, name)
	if err != nil {
		return function.Outcome{}, err
	}
	if report.timedOut && a.IgnoreTimeout {
		report.Retcode = 0
	}
	outcome := function.Done(comment, report.Dict())
	if a.Stateful.set && !report.uncached && !report.timedOut {
		outcome = interpret(report)
	}
	if report.Retcode != 0 {
		outcome.Verdict = function.Failure
	}
	return outcome, nil
}

// interpret reads what a stateful command said of itself.
func interpret(report Report) function.Outcome {
	if report.Stdout == "" {
		return function.Done(report.Stderr, nil)
	}
	said, rest, err := parseStateful(report.Stdout)
	if err != nil {
		return function.Outcome{Verdict: function.Failure, Comment: err.Error(), Changes: report.Dict()}
	}
	outcome := function.Done(said.Text("comment"), nil)
	said.Delete("comment")
	switch changed := strings.ToLower(said.Text("changed")); changed {
	case "true", "yes", "1":
		for key, v := range report.Dict().All() {
			if !said.Has(key) {
				said.Set(key, v)
			}
		}
		said.Set("stdout", rest)
		outcome.Changes = said
	case "", "false", "no", "0":
	default:
		return function.Failed("Failed parsing boolean value: %s", changed)
	}
	return outcome
}

// parseStateful returns what a command said, and the rest of its output.
func parseStateful(stdout string) (*value.Dict, string, error) {
	if parsed, err := value.ParseJSON([]byte(stdout)); err == nil {
		if said, ok := parsed.(*value.Dict); ok {
			return said, "", nil
		}
		return nil, "", errors.New("script JSON output must be a JSON object (e.g., {})!")
	}
	stdout = strings.TrimRight(stdout, " \r\n")
	last := strings.LastIndexByte(stdout, '\n')
	pairs, err := proc.Split(stdout[last+1:])
	said, valid := value.NewDict(), err == nil
	for _, pair := range pairs {
		key, text, ok := strings.Cut(pair, "=")
		said.Set(key, text)
		valid = valid && ok
	}
	if !valid {
		return nil, "", errors.New("Failed parsing script output! Stdout must be JSON or a line of name=value pairs.")
	}
	return said, stdout[:max(last, 0)], nil
}
