package daemon

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/eventlog"
	"golang.org/x/sys/windows/svc/mgr"

	"salt/state/account"
	"salt/state/store"
)

// ServiceName is the minion's name with the service manager.
const ServiceName = "salt-minion"

// stage tells a process that Reexec started it, to start the service once that has stopped.
const stage = "SALT_DAEMON_STAGE"

var isService atomic.Bool

func switchUser(account.User) error {
	return errors.New("set the user on the service, not in the config")
}

func giveLog(string, account.User) {}

// Detach fails.
func Detach() (parent bool, started func(error), err error) {
	return true, nil, errors.New("on Windows the minion runs in the background as a service; see: salt install minion")
}

// OnRestartSignal does nothing, as Windows has no such signal.
func OnRestartSignal(func()) {}

// Reexec has program take over from this process, which must then end.
func Reexec(program string, _ bool) error {
	attributes := &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}}
	if isService.Load() {
		null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		defer null.Close()
		attributes = &os.ProcAttr{
			Env: append(os.Environ(), stage+"=reviving"), Files: []*os.File{null, null, null},
			Sys: &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS},
		}
	}
	_, err := os.StartProcess(program, os.Args, attributes)
	return err
}

// OpenFileLimit is as good as none.
func OpenFileLimit() int { return math.MaxInt32 }

// Serve runs a daemon for the service manager, whose stop or shutdown ends its context.
// A service has no console, so a failure goes to the event log.
func Serve(ctx context.Context, run func(context.Context) error) (err error) {
	defer func() {
		if log, failure := eventlog.Open(ServiceName); failure == nil {
			if err != nil {
				_ = log.Error(1, err.Error())
			}
			_ = log.Close()
		}
	}()
	if os.Getenv(stage) == "reviving" {
		return revive()
	}
	isService.Store(true)
	if program, err := os.Executable(); err == nil {
		store.RemoveReplaced(program)
	}
	s := &service{ctx: ctx, run: run}
	if err := svc.Run(ServiceName, s); err != nil {
		return fmt.Errorf("only the service manager can start a service: %w", err)
	}
	return s.failure
}

type service struct {
	ctx     context.Context
	run     func(context.Context) error
	failure error
}

func (s *service) Execute(_ []string, requests <-chan svc.ChangeRequest, status chan<- svc.Status) (bool, uint32) {
	ctx, cancel := context.WithCancelCause(s.ctx)
	defer cancel(nil)
	ended := make(chan error, 1)
	go func() { ended <- s.run(ctx) }()
	status <- svc.Status{State: svc.Running, Accepts: svc.AcceptStop | svc.AcceptShutdown}
	// A job that is stuck in a system call must not hold the service up; its mark reports it at the next start.
	const stopLimit = 9 * time.Second
	var overdue <-chan time.Time
	for {
		select {
		case s.failure = <-ended:
			if s.failure != nil {
				return true, 1
			}
			return false, 0
		case <-overdue:
			return false, 0
		case request := <-requests:
			if request.Cmd == svc.Stop || request.Cmd == svc.Shutdown {
				status <- svc.Status{State: svc.StopPending, WaitHint: uint32(stopLimit.Milliseconds())}
				overdue = time.After(stopLimit)
				cancel(errStopped)
			} else {
				status <- request.CurrentStatus
			}
		}
	}
}

func revive() error {
	manager, err := mgr.Connect()
	if err != nil {
		return err
	}
	defer manager.Disconnect() //nolint:errcheck // the process ends here
	s, err := manager.OpenService(ServiceName)
	if err != nil {
		return err
	}
	defer s.Close()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		status, err := s.Query()
		if err == nil && status.State != svc.Stopped {
			err = errors.New("the old one has not stopped")
		} else if err == nil {
			err = s.Start()
		}
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("cannot start the minion again: %w", err)
		}
	}
}
