package cmd

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"salt/state/function"
	"salt/state/value"
)

// Program is a tool that another module runs as cmd.run_all would: with its user's login environment.
type Program struct {
	Argv  []string
	User  string
	Dir   string      // by default the user's home
	Env   value.Value // as the env argument of a command
	Stdin string
}

// Run runs the program. Only a failure to start it is an error, and its output is not logged.
func (p Program) Run(ctx context.Context, env *function.Env) (Report, error) {
	o := options{
		launch:      launch{Cwd: p.Dir, Runas: p.User, Env: p.Env, Stdin: &p.Stdin, Rstrip: true},
		ResetLocale: true, IgnoreRetcode: true, RawNewlines: true, unlogged: true,
	}
	return o.run(ctx, env, line{words: p.Argv}, false)
}

// Output runs a program that must succeed, and returns its standard output.
func (p Program) Output(ctx context.Context, env *function.Env) (string, error) {
	report, err := p.Run(ctx, env)
	if err == nil && report.Retcode != 0 {
		err = fmt.Errorf("%s exited with status %d: %s", p.Argv[0], report.Retcode, cmp.Or(report.Said(), "no output"))
	}
	return report.Stdout, err
}

// Said is what a command printed: its errors, and then its output.
func (r Report) Said() string { return strings.TrimSpace(r.Stderr + "\n" + r.Stdout) }
