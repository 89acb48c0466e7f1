package docker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/value"
)

// output is what a container printed.
type output struct{ stdout, stderr, both bytes.Buffer }

// read takes a stream in which each piece has a header that says whose it is, unless it is a terminal's.
func (o *output) read(stream io.ReadCloser, terminal bool) error {
	defer stream.Close()
	limited := http.MaxBytesReader(nil, stream, maxAnswer)
	if terminal {
		_, err := io.Copy(io.MultiWriter(&o.stdout, &o.both), limited)
		return err
	}
	for {
		var header [8]byte
		if _, err := io.ReadFull(limited, header[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		own := &o.stdout
		if header[0] != 1 {
			own = &o.stderr
		}
		length := int64(binary.BigEndian.Uint32(header[4:]))
		if _, err := io.CopyN(io.MultiWriter(own, &o.both), limited, length); err != nil {
			return err
		}
	}
}

type logsArgs struct {
	named
	Stdout     bool   `arg:"stdout" default:"true" doc:"Include standard output."`
	Stderr     bool   `arg:"stderr" default:"true" doc:"Include standard error."`
	Timestamps bool   `arg:"timestamps" doc:"Start each line with its time."`
	Tail       string `arg:"tail" doc:"Only so many of the last lines."`
	Since      string `arg:"since" doc:"Only since this Unix time."`
}

func logs(ctx context.Context, env *function.Env, a logsArgs) (string, error) {
	container, err := engineOf(env).container(ctx, a.Name)
	if err != nil {
		return "", err
	}
	stream, err := engineOf(env).open(ctx, get(at(container, "logs"),
		"stdout", a.Stdout, "stderr", a.Stderr, "timestamps", a.Timestamps, "tail", a.Tail, "since", a.Since))
	if err != nil {
		return "", err
	}
	var printed output
	err = printed.read(stream, container.Dict(ownSection).Get("Tty") == true)
	return printed.both.String(), err
}

type newContainer struct {
	Image string `arg:"image,required" doc:"Its image, which is pulled if it is missing."`
	Name  string `arg:"name" doc:"Its name."`
	patience
	spec
}

func (a newContainer) prepare(ctx context.Context, env *function.Env) (blueprint, error) {
	b, err := a.blueprint(a.engine(env), a.Name, a.Image)
	if err != nil {
		return b, err
	}
	image, err := b.find(ctx, images, a.Image)
	if image == nil && err == nil {
		_, err = b.pull(ctx, a.Image)
	}
	return b, err
}

func created(container *value.Dict, since time.Time) *value.Dict {
	return value.NewDict("Id", container.Get("Id"), "Name", nameOf(container),
		"Time_Elapsed", time.Since(since).Seconds(), "Warnings", value.Strings(warningsOf(container)))
}

func create(ctx context.Context, env *function.Env, a struct {
	newContainer
	Start bool `arg:"start" doc:"Start it too."`
}) (*value.Dict, error) {
	b, err := a.prepare(ctx, env)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	container, err := b.create(ctx)
	report := created(container, began)
	if err == nil && a.Start {
		report.Set("Started", true)
		err = b.do(ctx, post(at(container, "start")))
	}
	return report, err
}

type runArgs struct {
	newContainer
	Background bool `arg:"bg,keyword" doc:"Return once it has started."`
	Replace    bool `arg:"replace,keyword" doc:"Remove a stopped container of the same name first."`
	Force      bool `arg:"force,keyword" doc:"With replace, a running one too."`
}

// makeRoom returns the ids of what it removed, or nil.
func (a runArgs) makeRoom(ctx context.Context, e engine) (*value.List, error) {
	if a.Name == "" {
		return nil, nil
	}
	old, err := e.find(ctx, containers, a.Name)
	switch {
	case old == nil:
		return nil, err
	case stateOf(old) != stopped && (!a.Replace || !a.Force):
		return nil, fmt.Errorf("Container '%s' exists and is running. "+
			"Run with replace=True and force=True to force removal of the existing container.", a.Name)
	case !a.Replace:
		return nil, fmt.Errorf("Container '%s' exists. Run with replace=True to remove the existing container", a.Name)
	}
	return removal{Force: a.Force}.of(ctx, e, old)
}

func runContainer(ctx context.Context, env *function.Env, a runArgs) (report *value.Dict, err error) {
	// The engine would remove it before its output and its status were read.
	discard := a.AutoRemove && !a.Background
	a.AutoRemove = a.AutoRemove && a.Background
	b, err := a.prepare(ctx, env)
	if err != nil {
		return nil, err
	}
	replaced, err := a.makeRoom(ctx, b.engine)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	container, err := b.create(ctx)
	if err != nil {
		return nil, err
	}
	if discard {
		defer func() {
			_, failure := removal{Force: true, Volumes: true}.of(context.WithoutCancel(ctx), b.engine, container)
			err = cmp.Or(err, failure)
		}()
	}
	if report = created(container, began); replaced != nil {
		report.Set("Replaces", replaced)
	}
	if err := b.do(ctx, post(at(container, "start"))); err != nil || a.Background {
		return report, err
	}
	ended, err := b.unhurried().dict(ctx, post(at(container, "wait")))
	if err != nil {
		return report, err
	}
	printed, unreadable := logs(ctx, env, logsArgs{named: named{container.Text("Id")}, Stdout: true, Stderr: true})
	if unreadable != nil {
		note(report, "Warnings", "Failed to get logs from container: "+unreadable.Error())
	}
	report.Update(value.NewDict(
		"Time_Elapsed", time.Since(began).Seconds(), "Logs", printed, "ExitCode", ended.Get("StatusCode")))
	return report, nil
}

func planRun(_ context.Context, env *function.Env, a struct {
	runArgs
	Failhard bool `arg:"failhard" default:"true" doc:"Fail unless its exit status is 0."`
}) (function.Plan, error) {
	would := "Container would be run"
	if a.Background {
		would += " in the background"
	}
	_, err := a.blueprint(a.engine(env), a.Name, a.Image)
	return function.Pending(would, nil, func(ctx context.Context) (function.Outcome, error) {
		report, err := runContainer(ctx, env, a.runArgs)
		outcome := function.Done("Container was run in the background", report)
		if err != nil {
			return outcome, fmt.Errorf("Encountered error running container: %w", err)
		}
		if !a.Background {
			outcome.Comment = "Container ran and exited with a return code of " + report.Text("ExitCode")
		}
		if !a.Background && a.Failhard && report.Get("ExitCode") != 0 {
			outcome.Verdict = function.Failure
		}
		return outcome, nil
	}), err
}

type execArgs struct {
	named
	Command       value.Value `arg:"cmd,required" doc:"The command, as text or as a list."`
	Driver        string      `arg:"exec_driver" doc:"Has no effect: the engine runs it."`
	Stdin         *string     `arg:"stdin" doc:"Its input."`
	Shell         bool        `arg:"python_shell" default:"true" doc:"Let the container's sh read pipes and the like."`
	LogLevel      string      `arg:"output_loglevel" doc:"Has no effect: its output is never logged."`
	IgnoreRetcode bool        `arg:"ignore_retcode" doc:"Succeed whatever its exit status."`
	KeepEnv       value.Value `arg:"keep_env" doc:"Has no effect: it has the container's environment."`
}

func (a execArgs) execute(ctx context.Context, e engine) (*value.Dict, error) {
	argv, err := toWords(a.Command)
	if line, ok := a.Command.(string); ok && a.Shell && strings.ContainsAny(line, "|&;<>()$`*?[~=\n") {
		argv, err = value.NewList("/bin/sh", "-c", line), nil
	}
	if err != nil {
		return nil, err
	}
	body := value.NewDict("Cmd", argv, "AttachStdout", true, "AttachStderr", true, "AttachStdin", a.Stdin != nil)
	session, err := e.dict(ctx, post(containers+"/"+a.Name+"/exec").with(body))
	if err != nil {
		return nil, err
	}
	start := post("exec/" + session.Text("Id") + "/start").with(value.NewDict("Detach", false, "Tty", false))
	start.header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"tcp"}}
	stream, err := e.open(ctx, start)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { stream.Close() })()
	if input, ok := stream.(halfCloser); ok && a.Stdin != nil {
		go func() { // it ends when the stream is closed
			_, _ = io.WriteString(input, *a.Stdin) // a command need not read its input
			_ = input.CloseWrite()
		}()
	}
	var printed output
	if err := printed.read(stream, false); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	ended, err := e.exitOf(ctx, session)
	trimmed := func(text bytes.Buffer) string { return strings.TrimRight(text.String(), " \t\r\n") }
	return value.NewDict("pid", ended.Get("Pid"), "retcode", ended.Get("ExitCode"), "stdout", trimmed(printed.stdout),
		"stderr", trimmed(printed.stderr), "output", trimmed(printed.both)), err
}

type halfCloser interface {
	io.Writer
	CloseWrite() error
}

// exitOf waits, since a command's output may end before it does.
func (e engine) exitOf(ctx context.Context, session *value.Dict) (*value.Dict, error) {
	for {
		described, err := e.dict(ctx, get("exec/"+session.Text("Id")+"/json"))
		if described.Get("Running") != true {
			return described, err
		}
		if err := function.Sleep(ctx, 50*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// executing returns one key of a command's result, or all that cmd.run_all has.
func executing(key string) func(context.Context, *function.Env, execArgs) (function.Result, error) {
	return func(ctx context.Context, env *function.Env, a execArgs) (result function.Result, err error) {
		report, err := a.execute(ctx, engineOf(env))
		if err != nil {
			return result, err
		}
		if result.Value = report.Get(key); key == "" {
			report.Delete("output")
			result.Value = report
		}
		if !a.IgnoreRetcode {
			result.Retcode, _ = report.Get("retcode").(int)
		}
		return result, nil
	}
}
