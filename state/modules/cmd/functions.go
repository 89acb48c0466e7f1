package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"salt/state/fetch"
	"salt/state/function"
	"salt/state/proc"
	"salt/state/regex"
	"salt/state/value"
)

// Module returns the cmd functions and states.
func Module() function.Module {
	stdout := func(r Report) value.Value { return r.Stdout }
	stderr := func(r Report) value.Value { return r.Stderr }
	retcode := func(r Report) value.Value { return r.Dict().Get("retcode") }
	all := func(r Report) value.Value { return r.Dict() }
	return function.Module{
		Name: "cmd",
		Functions: []function.Function{
			function.Define("run", "Run a command and return its output, with standard error.", runner{merge: true, pick: stdout}.run),
			positioned("cmd cwd stdin runas group shell env clean_env template rstrip umask",
				function.Define("shell", "Run a command through a shell and return its output.", runner{merge: true, shell: true, pick: stdout}.run)),
			function.Define("run_stdout", "Run a command and return its standard output.", runner{pick: stdout}.run),
			function.Define("run_stderr", "Run a command and return its standard error.", runner{pick: stderr}.run),
			function.Define("run_all", "Run a command and return its pid, retcode, stdout and stderr.", runner{pick: all}.run),
			positioned("cmd cwd runas group shell python_shell env clean_env template umask", function.Define("run_bg", "Start a command and return its pid.",
				runner{background: true, pick: func(r Report) value.Value { return value.NewDict("pid", r.PID) }}.run)),
			function.Define("retcode", "Run a command and return its exit status.", runner{merge: true, pick: retcode}.run),
			function.Define("script", "Fetch a script, run it, and return as run_all does.", runner{pick: all}.script),
			function.Define("script_retcode", "Fetch a script, render it with Jinja, run it, and return its exit status.",
				runner{template: "jinja", pick: retcode}.script),
			function.Define("exec_code", "Run code with an interpreter and return its standard output.", runner{pick: stdout}.code),
			function.Define("exec_code_all", "Run code with an interpreter and return as run_all does.", runner{pick: all}.code),
			function.Query("which", "Return the path of a program, or None.", which),
			function.Query("which_bin", "Return the path of the first of these programs that exists, or None.", whichBin),
			function.Query("has_exec", "Report whether a program is installed.", hasExec),
		},
		States: states(),
	}
}

// positioned gives a function its own order of positional arguments, where Salt's differs from that of cmd.run.
func positioned(order string, f function.Function) function.Function {
	call := func(ctx context.Context, env *function.Env, args []value.Value, kwargs *value.Dict) (function.Result, error) {
		names, named := strings.Fields(order), kwargs.Copy()
		for i, argument := range args {
			if i >= len(names) || named.Has(names[i]) {
				return f.Call(ctx, env, args, kwargs) // which words the fault
			}
			named.Set(names[i], argument)
		}
		return f.Call(ctx, env, nil, named)
	}
	f.Name = "cmd." + f.Name
	reordered := function.Foreign(f.Declaration, call)
	reordered.Name = strings.TrimPrefix(f.Name, "cmd.")
	return reordered
}

// runner holds what tells the command functions apart.
type runner struct {
	merge, shell, background bool
	template                 string
	pick                     func(Report) value.Value
}

type runArgs struct {
	Cmd line `arg:"cmd,required" doc:"A command line, or a list of its words."`
	options
	RaiseErr bool        `arg:"raise_err,keyword" doc:"Make a failure an error, which stops a template."`
	Extra    *value.Dict `arg:"**" doc:"pillar and pillarenv choose the pillar of a template. Any other has no effect, and a warning says so."`
}

func (r runner) run(ctx context.Context, env *function.Env, a runArgs) (function.Result, error) {
	a.RedirectStderr, a.Background = cmp.Or(a.RedirectStderr, &r.merge), a.Background || r.background
	for _, name := range value.Texts(a.Extra.Keys()) {
		// Such as user for runas, which leaves the command with root's rights.
		if name != "pillar" && name != "pillarenv" && !strings.HasPrefix(name, "__") {
			env.Log.Warn("'" + name + "' is not an argument of a command, and has no effect")
		}
	}
	var err error
	if a.Template != "" {
		scope, err := withPillar(ctx, env, a.Extra)
		if err == nil {
			a.Cmd, err = a.render(ctx, scope, a.Cmd)
		}
		if err != nil {
			return function.Result{}, err
		}
	}
	if r.shell && a.Cmd.words != nil && r.usesShell(env, a.PythonShell) && runtime.GOOS != "windows" {
		a.Cmd = line{text: proc.Quote(a.Cmd.words...)}
	}
	if err = permitted(ctx, env, a.Cmd.String()); err != nil {
		return function.Result{}, err
	}
	report, err := a.run(ctx, env, a.Cmd, r.usesShell(env, a.PythonShell))
	if err == nil && a.RaiseErr && report.Retcode != 0 && !a.IgnoreRetcode {
		err = errors.New(cmp.Or(report.Stdout, fmt.Sprintf("Command '%s' failed with return code: %d", a.Cmd.program(), report.Retcode)))
	}
	return r.result(report, &a.options), err
}

func (r runner) result(report Report, o *options) function.Result {
	if o.IgnoreRetcode {
		return function.Result{Value: r.pick(report)}
	}
	return function.Result{Value: r.pick(report), Retcode: report.Retcode}
}

// direct reports whether the call is the job itself, and not made by a template or a state.
func direct(env *function.Env) bool {
	return env.Step == nil && strings.HasPrefix(env.Job.Function, "cmd.")
}

// nested derives the Env for a command's own template, whose calls are not direct.
func nested(env *function.Env) *function.Env {
	derived := env.Derive()
	derived.Job.Function = "slsutil.renderer"
	return derived
}

func (r runner) usesShell(env *function.Env, asked *bool) bool {
	if asked != nil {
		return *asked
	}
	return r.shell || direct(env) || env.Opts.Get("cmd_safe") == false
}

func withPillar(ctx context.Context, env *function.Env, extra *value.Dict) (*function.Env, error) {
	request := function.PillarRequest{Pillarenv: extra.Text("pillarenv"), Override: extra.Dict("pillar")}
	if request == (function.PillarRequest{}) {
		return env, nil
	}
	pillar, err := env.PillarSource.Compile(ctx, request)
	return env.WithPillar(pillar), err
}

// render renders a command line and the cwd.
func (o *options) render(ctx context.Context, env *function.Env, l line) (line, error) {
	l.words = slices.Clone(l.words)
	texts := []*string{&l.text, &o.Cwd}
	for i := range l.words {
		texts = append(texts, &l.words[i])
	}
	for _, text := range texts {
		rendered, err := fetch.RenderText(ctx, nested(env), *text, env.SaltenvOr(o.Saltenv), o.Template, nil)
		if *text = rendered; err != nil {
			return l, fmt.Errorf("Failed to execute cmd with error: %w", err)
		}
	}
	return l, nil
}

// permitted applies cmd_blacklist_glob and cmd_whitelist_glob, of the config or the pillar, to a job's own command.
func permitted(ctx context.Context, env *function.Env, command string) error {
	if !direct(env) {
		return nil
	}
	pillar, err := env.PillarSource.Current(ctx)
	if err != nil {
		return err
	}
	listed := func(key string) (set, matched bool) {
		globs := value.Listify(env.Opts.Get(key))
		if len(globs) == 0 {
			globs = value.Listify(pillar.Get(key))
		}
		return len(globs) > 0, slices.ContainsFunc(value.Texts(globs), func(glob string) bool { return regex.Glob(glob, command) })
	}
	_, denied := listed("cmd_blacklist_glob")
	if restricted, allowed := listed("cmd_whitelist_glob"); denied || restricted && !allowed {
		return fmt.Errorf(`The shell command "%s" is not permitted`, command)
	}
	return nil
}

func (r runner) script(ctx context.Context, env *function.Env, a struct {
	Source string     `arg:"source,required" doc:"The script's URL or path."`
	Args   scriptArgs `arg:"args" doc:"Its arguments, as one text or a list."`
	options
	Extra *value.Dict `arg:"**" doc:"Variables for the template; context is a dict of more."`
},
) (function.Result, error) {
	a.Template = cmp.Or(a.Template, r.template)
	scope, err := withPillar(ctx, env, a.Extra)
	if err = cmp.Or(err, permitted(ctx, env, strings.TrimSpace(a.Source+" "+string(a.Args)))); err != nil {
		return function.Result{}, err
	}
	a.Extra.Delete("pillar")
	a.Extra.Update(a.Extra.Dict("context"))
	report, err := a.runScript(ctx, scope, a.Source, a.Args, a.Extra, r.usesShell(env, a.PythonShell))
	return r.result(report, &a.options), err
}

type codeArgs struct {
	Lang string   `arg:"lang,required" doc:"The interpreter, such as python3."`
	Code string   `arg:"code,required" doc:"The program."`
	Args []string `arg:"args,keyword" doc:"Its arguments."`
	options
}

func (r runner) code(ctx context.Context, env *function.Env, a codeArgs) (function.Result, error) {
	if a.Background {
		return function.Result{}, errors.New("'bg' is not supported here; use cmd.script")
	}
	if err := permitted(ctx, env, a.Lang+" "+a.Code); err != nil {
		return function.Result{}, err
	}
	script, err := a.stage(env, strings.NewReader(a.Code), "")
	if err != nil {
		return function.Result{}, err
	}
	defer os.Remove(script)
	report, err := a.run(ctx, env, line{words: append([]string{a.Lang, script}, a.Args...)}, false)
	return r.result(report, &a.options), err
}

type programArgs struct {
	Cmd string `arg:"cmd,required" doc:"The program's name."`
}

func which(ctx context.Context, env *function.Env, a programArgs) (*string, error) {
	return whichBin(ctx, env, programsArgs{Cmds: []string{a.Cmd}})
}

type programsArgs struct {
	Cmds []string `arg:"cmds,required" doc:"The programs' names."`
}

func whichBin(_ context.Context, env *function.Env, a programsArgs) (*string, error) {
	for _, name := range a.Cmds {
		if path := env.Proc.Which(name); path != "" {
			return &path, nil
		}
	}
	return nil, nil
}

func hasExec(_ context.Context, env *function.Env, a programArgs) (bool, error) {
	return env.Proc.Which(a.Cmd) != "", nil
}
