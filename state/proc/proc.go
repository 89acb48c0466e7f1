// Package proc is the only place that starts child processes.
//
// Each child leads its own process group and is always waited for. On a timeout
// or cancellation the whole group is ended, by TERM and then KILL. What a
// finished command left running on purpose survives, and nothing that it printed
// is lost. Umask, user, folder and environment are given to the child alone, and
// never set on this process. On Windows a group is a job object, and ends at once.
package proc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"strings"
	"time"
)

// Context is the part of a job's environment that its children inherit. The zero value is this process's own.
type Context struct {
	Umask   *fs.FileMode
	User    string
	Dir     string
	Environ *Environ
	// Tracker, if not nil, learns of each process group, so that a job's processes can be found after a crash.
	Tracker Tracker
	// Via, if not nil, rewrites each command into one that runs it on another machine.
	Via func(Command) Command
	// Log, if not nil, is told of each program, its user, exit status and time, but never of its arguments.
	Log *slog.Logger
}

// Tracker is told, from any goroutine, as process groups come and go.
type Tracker interface {
	Started(group int)
	Ended(group int)
}

// Command is one program to run. Its Dir, User and Umask override the Context's.
type Command struct {
	Argv     []string // Argv[0] is looked up in the child's PATH
	Dir      string
	User     string // a name or a number; the child also gets that user's groups, HOME, USER, LOGNAME and SHELL
	Group    string
	Umask    *fs.FileMode
	Env      []string // NAME=value, laid over the Context's environment
	CleanEnv bool     // start from an empty environment
	Stdin    io.Reader
	// Stdout and Stderr, if set, receive the output in place of Result.
	Stdout, Stderr io.Writer
	MergeStderr    bool // send standard error wherever standard output goes
	Timeout        time.Duration
	// Background returns once the child has started. It gets no input or output, and outlives the job.
	Background bool
	// Durable is for work that does harm if cut short. It outlives a crash, and a cancellation by ErrShutdown,
	// and its output is delivered only once it has exited.
	Durable bool
	// Line and Password are for Windows: the whole command line, where Argv cannot say it, and the password of User.
	Line, Password string
}

// Result is how a command ended. Exit is minus the signal's number if one killed it.
type Result struct {
	PID            int
	Exit           int
	Stdout, Stderr string
	TimedOut       bool
}

// ErrNotFound reports a program that is not installed.
var ErrNotFound = errors.New("command not found")

// ErrShutdown is the cause with which a daemon that is stopping cancels its jobs.
var ErrShutdown = errors.New("the minion was stopped")

// maxOutput is the most that Result keeps of each stream; a command that prints more is ended.
const maxOutput = 256 << 20

// Run runs a command to its end. A non-zero exit or a timeout is no error; a
// failure to start is, and so is cancellation, which returns the context's cause.
func (c Context) Run(ctx context.Context, command Command) (Result, error) {
	if err := context.Cause(ctx); err != nil {
		return Result{}, err
	}
	logEnd := c.logStart(ctx, command)
	result, err := c.run(ctx, command)
	logEnd(result, err)
	return result, err
}

func (c Context) run(ctx context.Context, command Command) (Result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stdout, stderr := &capture{overflow: cancel}, &capture{overflow: cancel}
	if command.Stdout == nil {
		command.Stdout = stdout
	}
	if command.Stderr == nil {
		command.Stderr = stderr
	}
	if c.Via != nil {
		command.Dir, command.User, command.Umask = cmp.Or(command.Dir, c.Dir), cmp.Or(command.User, c.User), cmp.Or(command.Umask, c.Umask)
		command, c.Dir, c.User, c.Umask = c.Via(command), "", "", nil
	}
	child, err := c.start(command)
	if err != nil {
		return Result{}, err
	}
	defer disband(child.pid)
	result := Result{PID: child.pid}
	if command.Background {
		return result, nil
	}
	if c.Tracker != nil && !command.Durable {
		c.Tracker.Started(child.pid)
		defer c.Tracker.Ended(child.pid)
	}
	result.TimedOut, err = child.wait(ctx, command)
	if command.Durable && errors.Is(err, ErrShutdown) {
		return result, err
	}
	child.release()
	result.Exit, result.Stdout, result.Stderr = child.exit, stdout.text.String(), stderr.text.String()
	return result, err
}

// ExitError reports a tool that ran and failed.
type ExitError struct {
	Argv []string
	Result
}

func (e *ExitError) Error() string {
	if e.TimedOut {
		return e.Argv[0] + " timed out"
	}
	detail := cmp.Or(strings.TrimSpace(e.Stderr), strings.TrimSpace(e.Stdout), "no output")
	return fmt.Sprintf("%s exited with status %d: %s", e.Argv[0], e.Exit, detail)
}

// Check is Run for a tool that must succeed: any other end is an *ExitError.
func (c Context) Check(ctx context.Context, command Command) (Result, error) {
	result, err := c.Run(ctx, command)
	if err == nil && (result.Exit != 0 || result.TimedOut) {
		err = &ExitError{Argv: command.Argv, Result: result}
	}
	return result, err
}

// Output runs a tool that must succeed, in the C locale so that its output can be parsed, and returns that.
func (c Context) Output(ctx context.Context, argv ...string) (string, error) {
	result, err := c.Check(ctx, Command{Argv: argv, Env: []string{"LC_ALL=C"}})
	return result.Stdout, err
}

type capture struct {
	text     bytes.Buffer
	overflow context.CancelCauseFunc
}

func (c *capture) Write(p []byte) (int, error) {
	if c.text.Len()+len(p) > maxOutput {
		c.overflow(fmt.Errorf("the command printed more than %d MiB; send its output to a file", maxOutput>>20))
		return len(p), nil
	}
	return c.text.Write(p)
}
