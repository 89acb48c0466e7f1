// Package cmd runs commands and scripts, as functions and as states.
//
// A command line goes through a shell when a state or the command line of a job
// gives it, or python_shell asks; from a template it is only split into words.
// A command that times out is ended with all that it started.
package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"salt/state/charset"
	"salt/state/function"
	"salt/state/localfs"
	"salt/state/need"
	"salt/state/proc"
	"salt/state/value"
)

// launch says where and as whom a command runs. Its order is that of Salt's positional arguments.
type launch struct {
	Cwd         string      `arg:"cwd" doc:"The folder to run in; by default the user's home."`
	Stdin       *string     `arg:"stdin" doc:"Text for its standard input; a literal \\n is a line break."`
	Runas       string      `arg:"runas" doc:"The user to run as, with that user's login environment."`
	Group       string      `arg:"group" doc:"The group to run as."`
	Shell       string      `arg:"shell" doc:"The shell to use; by default the shell grain."`
	PythonShell *bool       `arg:"python_shell" doc:"Whether a shell reads the command line. From a template none does by default."`
	Env         value.Value `arg:"env" doc:"Variables to set, as a dict or a list of dicts."`
	CleanEnv    bool        `arg:"clean_env" doc:"Start from an empty environment."`
	Template    string      `arg:"template" doc:"The engine to render the command, or the script, with."`
	Rstrip      bool        `arg:"rstrip" default:"true" doc:"Drop white space from the end of the output."`
	Umask       *string     `arg:"umask" doc:"Its umask, in octal."`
}

// options are the arguments that every command takes.
type options struct {
	launch
	Encoding        string        `arg:"output_encoding,keyword" doc:"The encoding of its output, if not UTF-8."`
	LogLevel        string        `arg:"output_loglevel,keyword" default:"debug" doc:"The level to log its output at, or quiet."`
	HideOutput      bool          `arg:"hide_output,keyword" doc:"Leave its output out of the result and the log."`
	Timeout         time.Duration `arg:"timeout,keyword" doc:"Seconds after which it is ended."`
	ResetLocale     bool          `arg:"reset_system_locale,keyword" default:"true" doc:"Run it in the C locale."`
	IgnoreRetcode   bool          `arg:"ignore_retcode,keyword" doc:"Do not fail the job, or log an error, for its exit status."`
	Saltenv         string        `arg:"saltenv,keyword" doc:"The saltenv of a script, and of what a template imports."`
	UseVT           bool          `arg:"use_vt,keyword" doc:"Not supported: the command runs without a terminal, and a warning says so."`
	RedirectStderr  *bool         `arg:"redirect_stderr,keyword" doc:"Merge standard error into standard output."`
	Background      bool          `arg:"bg,keyword" doc:"Start it and return at once; stdin and timeout then have no effect."`
	Password        string        `arg:"password,keyword" doc:"For runas on Windows; root needs none."`
	PrependPath     string        `arg:"prepend_path,keyword" doc:"Folders to put at the front of PATH."`
	RawNewlines     bool          `arg:"stdin_raw_newlines,keyword" doc:"Leave a literal \\n in stdin as it is."`
	SuccessRetcodes commaList     `arg:"success_retcodes,keyword" doc:"Exit statuses that count as 0."`
	SuccessStdout   commaList     `arg:"success_stdout,keyword" doc:"Texts that, in standard output, mean success."`
	SuccessStderr   commaList     `arg:"success_stderr,keyword" doc:"Texts that, in standard error, mean success."`
	Root            string        `arg:"root,keyword,unsupported"`
	LogCallback     value.Value   `arg:"log_callback,keyword,unsupported"`
	Encoded         bool          `arg:"encoded_cmd,keyword,unsupported"`

	unlogged bool // its output is another module's to report
}

// commaList is a list, or one text of items parted by commas.
type commaList []string

func (l *commaList) Bind(v value.Value) error {
	if *l = value.Texts(value.Listify(v)); value.TypeName(v) == "str" {
		*l = strings.Split((*l)[0], ",")
		for i, item := range *l {
			(*l)[i] = strings.TrimSpace(item)
		}
	}
	*l = slices.DeleteFunc(*l, func(item string) bool { return item == "" }) // it would be found in any output
	return nil
}

func (l commaList) foundIn(output string) bool {
	return slices.ContainsFunc(l, func(text string) bool { return strings.Contains(output, text) })
}

// Report is how a command ended, in the shape of cmd.run_all.
type Report struct {
	PID            int
	Retcode        int
	Stdout, Stderr string

	running, timedOut, uncached bool
}

// Dict returns the report as cmd.run_all does.
func (r Report) Dict() *value.Dict {
	d := value.NewDict("pid", r.PID, "retcode", r.Retcode, "stdout", r.Stdout, "stderr", r.Stderr)
	if r.running {
		d.Set("retcode", nil)
	}
	if r.uncached {
		d.Set("cache_error", true)
	}
	return d
}

// Tool runs a program for another module, as cmd.run_all runs a list of words, and logs no failure.
func Tool(ctx context.Context, env *function.Env, argv ...string) (Report, error) {
	o := options{launch: launch{Rstrip: true}, ResetLocale: true, IgnoreRetcode: true}
	return o.run(ctx, env, line{words: argv}, false)
}

// line is a command: a text, or words that need no splitting.
type line struct {
	text  string
	words []string
}

func (l *line) Bind(v value.Value) error {
	if items, ok := value.Items(v); ok {
		l.words = value.Texts(items)
	} else if v != nil {
		l.text = value.Str(v)
	}
	return nil
}

func (l line) String() string { return cmp.Or(l.text, strings.Join(l.words, " ")) }

// program is all of a command that is logged, since its arguments may be secrets.
func (l line) program() string {
	if len(l.words) > 0 {
		return l.words[0]
	}
	return proc.Program(l.text)
}

func (o *options) run(ctx context.Context, env *function.Env, l line, useShell bool) (Report, error) {
	command, err := o.command(ctx, env, l, useShell)
	if err != nil {
		return Report{}, err
	}
	if o.UseVT {
		env.Log.Warn("use_vt is not supported; '" + l.program() + "' runs without a terminal")
	}
	children := env.Proc
	children.Environ = children.Environ.Child()
	children.Environ.Unset("NOTIFY_SOCKET") // the daemon's line to systemd is not the command's
	if strings.EqualFold(o.LogLevel, "quiet") {
		children.Log = nil
	}
	result, err := children.Run(ctx, command)
	if err != nil && ctx.Err() == nil {
		return Report{}, fmt.Errorf("Unable to run command '%s': %w", l.program(), err)
	} else if err != nil {
		return Report{}, err
	}
	report, err := o.report(l, result)
	o.log(ctx, env, l, report)
	if o.HideOutput {
		report.Stdout, report.Stderr = "", ""
	}
	return report, err
}

func (o *options) command(ctx context.Context, env *function.Env, l line, useShell bool) (command proc.Command, err error) {
	command = proc.Command{
		Argv: l.words, User: cmp.Or(o.Runas, env.Proc.User), Group: o.Group, CleanEnv: o.CleanEnv,
		Password: o.Password,
		Timeout:  o.Timeout, Background: o.Background, MergeStderr: o.RedirectStderr != nil && *o.RedirectStderr,
	}
	if _, err := charset.Decode("", o.Encoding); err != nil {
		return command, err
	}
	for _, code := range o.SuccessRetcodes {
		if _, err := strconv.Atoi(code); err != nil {
			return command, errors.New("success_retcodes must be a list of integers")
		}
	}
	if command.Dir, err = o.folder(env, command.User); err != nil {
		return command, err
	}
	if o.Umask != nil {
		umask, err := strconv.ParseUint(strings.TrimPrefix(*o.Umask, "0o"), 8, 9)
		if err != nil {
			return command, fmt.Errorf("Invalid umask: '%s'", *o.Umask)
		}
		command.Umask = new(fs.FileMode(umask))
	}
	if o.Stdin != nil && o.RawNewlines {
		command.Stdin = strings.NewReader(*o.Stdin)
	} else if o.Stdin != nil {
		command.Stdin = strings.NewReader(strings.ReplaceAll(*o.Stdin, `\n`, "\n"))
	}
	if l.words == nil {
		if err := o.setLine(&command, env, l.text, useShell); err != nil {
			return command, err
		}
	}
	command.Env, err = o.environment(ctx, env, command.User)
	return command, err
}

func (o *options) shell(env *function.Env) (string, error) {
	shell := o.Shell
	if shell == "" {
		shell = cmp.Or(env.GrainText("shell"), "/bin/sh")
	}
	if found := env.Proc.Which(shell); found != "" {
		return found, nil
	}
	return "", need.Missing(need.Program, shell, "The shell %s is not available", shell)
}

func (o *options) folder(env *function.Env, user string) (string, error) {
	home, err := homeOf(env, user, o.Group)
	switch {
	case err != nil:
		return "", err
	case o.Cwd == "" && env.Proc.Dir != "":
		return env.Proc.Dir, nil
	case o.Cwd == "" && localfs.IsDir(home):
		return home, nil
	case o.Cwd == "":
		return "/", nil
	case !filepath.IsAbs(o.Cwd) || !localfs.IsDir(o.Cwd):
		return "", need.Missing(need.Path, o.Cwd, "Specified cwd '%s' either not absolute or does not exist", o.Cwd)
	}
	return o.Cwd, nil
}

func (o *options) report(l line, result proc.Result) (Report, error) {
	report := Report{PID: result.PID, Retcode: result.Exit, running: o.Background, timedOut: result.TimedOut}
	if result.TimedOut {
		seconds := strconv.FormatFloat(o.Timeout.Seconds(), 'f', -1, 64)
		report.Retcode, report.Stdout = 1, fmt.Sprintf("%s : Timed out after %s seconds", l, seconds)
		return report, nil
	}
	stdout, outErr := decode(result.Stdout, o.Encoding)
	stderr, errErr := decode(result.Stderr, o.Encoding)
	if o.Rstrip {
		stdout, stderr = strings.TrimRightFunc(stdout, unicode.IsSpace), strings.TrimRightFunc(stderr, unicode.IsSpace)
	}
	report.Stdout, report.Stderr = stdout, stderr
	if slices.Contains(o.SuccessRetcodes, strconv.Itoa(result.Exit)) || o.SuccessStdout.foundIn(stdout) || o.SuccessStderr.foundIn(stderr) {
		report.Retcode = 0
	}
	return report, cmp.Or(outErr, errErr)
}

func (o *options) log(ctx context.Context, env *function.Env, l line, report Report) {
	level := slog.LevelDebug
	switch strings.ToLower(o.LogLevel) {
	case "quiet":
		return
	case "info":
		level = slog.LevelInfo
	case "warning", "warn":
		level = slog.LevelWarn
	case "error", "critical":
		level = slog.LevelError
	}
	if report.Retcode != 0 && !o.IgnoreRetcode {
		env.Log.Error(fmt.Sprintf("Command '%s' failed with return code: %d", l.program(), report.Retcode))
	}
	if o.HideOutput || o.unlogged || report.timedOut || !env.Log.Enabled(ctx, level) {
		return
	}
	if report.Stdout != "" {
		env.Log.Log(ctx, level, "stdout: "+report.Stdout)
	}
	if report.Stderr != "" {
		env.Log.Log(ctx, level, "stderr: "+report.Stderr)
	}
}
