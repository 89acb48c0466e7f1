package proc

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"salt/state/need"
)

const (
	// termGrace is how long a group has between TERM and KILL.
	termGrace = 3 * time.Second
	groupPoll = 20 * time.Millisecond
)

// signalCause is a cause of cancellation that chooses the first signal that its children get.
type signalCause interface {
	error
	Signal() syscall.Signal
}

type child struct {
	pid     int
	exit    int // valid once exited is closed
	exited  chan struct{}
	drained chan struct{}
	ours    []*os.File // our ends of its pipes
}

func (c Context) start(command Command) (*child, error) {
	if len(command.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	environ := map[string]string{}
	if !command.CleanEnv {
		environ = c.Environ.All()
	}
	system, err := identity(cmp.Or(command.User, c.User), command, environ)
	if err != nil {
		return nil, err
	}
	defer dropIdentity(system)
	overlay(environ, command.Env)
	argv, program := command.Argv, command.Argv[0]
	if runtime.GOOS == "windows" && strings.ContainsAny(program, `/\`) && !filepath.IsAbs(program) {
		program = filepath.Join(cmp.Or(command.Dir, c.Dir, "."), program)
		program, _ = filepath.Abs(program)
	}
	if runtime.GOOS == "windows" || !strings.ContainsRune(program, '/') {
		if program = which(program, environ["PATH"]); program == "" {
			return nil, need.Missing(need.Program, argv[0], "%s: %w", argv[0], ErrNotFound)
		}
	}
	attributes := &os.ProcAttr{Dir: cmp.Or(command.Dir, c.Dir), Env: flatten(environ), Sys: system}
	if program, argv, err = launcher(program, argv, attributes, cmp.Or(command.Umask, c.Umask)); err != nil {
		return nil, err
	}

	ch := &child{exited: make(chan struct{}), drained: make(chan struct{})}
	theirs, copiers, err := ch.connect(command)
	defer closeAll(theirs)
	var process *os.Process
	if err == nil {
		attributes.Files = theirs
		process, err = spawn(program, argv, attributes)
	}
	if err == nil {
		err = enclose(process, command)
	}
	if err != nil {
		closeAll(ch.ours)
		return nil, err
	}
	ch.pid = process.Pid
	go ch.supervise(process, copiers)
	return ch, nil
}

func spawn(program string, argv []string, attributes *os.ProcAttr) (*os.Process, error) {
	if attributes.Dir != "" {
		if _, err := os.Stat(attributes.Dir); err != nil {
			return nil, need.Missing(need.Path, attributes.Dir, "cannot run in %s: %w", attributes.Dir, errors.Unwrap(err))
		}
	}
	for pause := time.Millisecond; ; pause *= 2 {
		process, err := os.StartProcess(program, argv, attributes)
		if errors.Is(err, os.ErrPermission) && attributes.Dir != "" {
			process, err = startInside(program, argv, *attributes)
		}
		if errors.Is(err, os.ErrNotExist) {
			return nil, need.Missing(need.Path, program, "%s: %w", program, ErrNotFound)
		}
		// Another goroutine's fork briefly holds the descriptor that a new script was written through.
		if !errors.Is(err, syscall.ETXTBSY) || pause > time.Second {
			return process, err
		}
		time.Sleep(pause)
	}
}

func (ch *child) supervise(process *os.Process, copiers []func()) {
	var copying sync.WaitGroup
	for _, copier := range copiers {
		copying.Go(copier)
	}
	ch.exit = -1
	if state, err := process.Wait(); err == nil {
		ch.exit = exitStatus(state)
	}
	close(ch.exited)
	copying.Wait()
	close(ch.drained)
}

// wait returns once the child has exited and its group has no more to say.
func (ch *child) wait(ctx context.Context, command Command) (timedOut bool, err error) {
	var deadline, poll <-chan time.Time
	if command.Timeout > 0 {
		deadline = time.After(command.Timeout)
	}
	for exited := ch.exited; ; {
		select {
		case <-ch.drained:
			return false, nil
		case <-exited:
			exited, poll = nil, time.Tick(groupPoll)
		case <-poll:
			if !groupAlive(ch.pid) {
				return false, nil
			}
		case <-deadline:
			endGroup(ch.pid, syscall.SIGTERM)
			return true, nil
		case <-ctx.Done():
			if cause := context.Cause(ctx); command.Durable && errors.Is(cause, ErrShutdown) {
				return false, cause
			}
			first := syscall.SIGTERM
			if cause, ok := errors.AsType[signalCause](context.Cause(ctx)); ok {
				first = cause.Signal()
			}
			endGroup(ch.pid, first)
			return false, context.Cause(ctx)
		}
	}
}

// endGroup sends a process group the signal first, and KILL if it outlasts the grace period.
func endGroup(group int, first syscall.Signal) {
	SignalGroup(group, first)
	for deadline := time.Now().Add(termGrace); groupAlive(group); time.Sleep(groupPoll) {
		if time.Now().After(deadline) {
			SignalGroup(group, syscall.SIGKILL)
			return
		}
	}
}
