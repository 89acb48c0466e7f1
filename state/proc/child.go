package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// termGrace is how long a group has between TERM and KILL.
	termGrace = 3 * time.Second
	groupPoll = 20 * time.Millisecond
	// drainGrace is how long output is still read once only a detached daemon can be holding the pipes.
	drainGrace = 200 * time.Millisecond
)

// SignalCause is a cause of cancellation that chooses the first signal that its children get.
type SignalCause interface {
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
	system, err := identity(cmp.Or(command.User, c.User), command.Group, environ)
	if err != nil {
		return nil, err
	}
	overlay(environ, command.Env)
	argv, program := command.Argv, command.Argv[0]
	if !strings.ContainsRune(program, '/') {
		if program = which(program, environ["PATH"]); program == "" {
			return nil, fmt.Errorf("%s: %w", argv[0], ErrNotFound)
		}
	}
	if umask := cmp.Or(command.Umask, c.Umask); umask != nil {
		// A umask belongs to the whole process, so only the child itself can set its own.
		argv = append([]string{"sh", "-c", fmt.Sprintf(`umask %04o; exec "$@"`, *umask), "sh", program}, argv[1:]...)
		program = "/bin/sh"
	}

	ch := &child{exited: make(chan struct{}), drained: make(chan struct{})}
	theirs, copiers, err := ch.connect(command)
	defer closeAll(theirs)
	var process *os.Process
	if err == nil {
		attributes := &os.ProcAttr{Dir: cmp.Or(command.Dir, c.Dir), Env: flatten(environ), Files: theirs, Sys: system}
		process, err = spawn(program, argv, attributes)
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
			return nil, fmt.Errorf("cannot run in %s: %w", attributes.Dir, errors.Unwrap(err))
		}
	}
	for pause := time.Millisecond; ; pause *= 2 {
		process, err := os.StartProcess(program, argv, attributes)
		if errors.Is(err, os.ErrNotExist) {
			return nil, fmt.Errorf("%s: %w", program, ErrNotFound)
		}
		// Another goroutine's fork briefly holds the descriptor that a new script was written through.
		if !errors.Is(err, syscall.ETXTBSY) || pause > time.Second {
			return process, err
		}
		time.Sleep(pause)
	}
}

// connect returns the child's three standard files, and the work of feeding and reading them.
func (ch *child) connect(command Command) (theirs []*os.File, copiers []func(), err error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil || command.Background {
		return []*os.File{null, null, null}, nil, err
	}
	theirs = []*os.File{null}
	if command.Stdin != nil {
		r, w, err := os.Pipe()
		if err != nil {
			return theirs, nil, err
		}
		null.Close()
		theirs[0], ch.ours = r, append(ch.ours, w)
		go func() {
			_, _ = io.Copy(w, command.Stdin) // a child need not read its input
			w.Close()
		}()
	}
	for _, sink := range []io.Writer{command.Stdout, command.Stderr} {
		if command.MergeStderr && len(theirs) == 2 {
			return append(theirs, theirs[1]), copiers, nil
		}
		r, w, err := os.Pipe()
		if err != nil {
			return theirs, nil, err
		}
		theirs, ch.ours = append(theirs, w), append(ch.ours, r)
		copiers = append(copiers, func() {
			_, _ = io.Copy(sink, r) // a sink that fails closes the pipe, as in a shell
			r.Close()
		})
	}
	return theirs, copiers, nil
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
func (ch *child) wait(ctx context.Context, timeout time.Duration) (timedOut bool, err error) {
	defer ch.release()
	var deadline, poll <-chan time.Time
	if timeout > 0 {
		deadline = time.After(timeout)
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
			EndGroup(ch.pid, syscall.SIGTERM)
			return true, nil
		case <-ctx.Done():
			first := syscall.SIGTERM
			if cause, ok := errors.AsType[SignalCause](context.Cause(ctx)); ok {
				first = cause.Signal()
			}
			EndGroup(ch.pid, first)
			return false, context.Cause(ctx)
		}
	}
}

func (ch *child) release() {
	<-ch.exited
	select {
	case <-ch.drained:
	case <-time.After(drainGrace):
	}
	closeAll(ch.ours)
	<-ch.drained
}

// EndGroup sends a process group the signal first, and KILL if it outlasts the grace period.
func EndGroup(group int, first syscall.Signal) {
	SignalGroup(group, first)
	for deadline := time.Now().Add(termGrace); groupAlive(group); time.Sleep(groupPoll) {
		if time.Now().After(deadline) {
			SignalGroup(group, syscall.SIGKILL)
			return
		}
	}
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}
