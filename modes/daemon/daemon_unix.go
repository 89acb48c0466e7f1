//go:build unix

package daemon

import (
	"errors"
	"io"
	"math"
	"os"
	"os/signal"
	"syscall"

	"salt/state/account"
)

func switchUser(user account.User) error {
	if err := syscall.Setgroups(account.GroupIDs(user)); err != nil {
		return err
	}
	if err := syscall.Setgid(user.GID); err != nil {
		return err
	}
	return errors.Join(syscall.Setuid(user.UID), os.Setenv("HOME", user.Home), os.Setenv("USER", user.Name), os.Setenv("LOGNAME", user.Name))
}

// giveLog changes the owner through a descriptor, and only of a plain file with one name.
func giveLog(path string, user account.User) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o640)
	if err != nil {
		return
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Sys().(*syscall.Stat_t).Nlink == 1 {
		_ = file.Chown(user.UID, user.GID)
	}
}

// stage tells a process that Detach or Reexec started it.
const stage = "SALT_DAEMON_STAGE"

// Detach starts this command again in the background. The first process gets
// parent true, once the second has called started, with any error passed to that.
func Detach() (parent bool, started func(error), err error) {
	previous := os.Getenv(stage)
	_ = os.Unsetenv(stage)
	if previous == "restarted" {
		return false, func(error) {}, nil
	}
	if previous == "detached" {
		syscall.CloseOnExec(3)
		report := os.NewFile(3, "report")
		return false, func(err error) {
			if err == nil {
				err = errStarted
			}
			_, _ = report.WriteString(err.Error())
			report.Close()
		}, nil
	}
	return true, nil, startDetached()
}

var errStarted = errors.New("started")

func startDetached() error {
	program, err := Program()
	if err != nil {
		return err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	_, err = os.StartProcess(program, os.Args, &os.ProcAttr{
		Env: append(os.Environ(), stage+"=detached"), Files: []*os.File{null, null, null, w}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	w.Close()
	if err != nil {
		return err
	}
	switch report, _ := io.ReadAll(r); string(report) {
	case errStarted.Error():
		return nil
	case "":
		return errors.New("the daemon ended as it started; run it without -d to see why")
	default:
		return errors.New(string(report))
	}
}

// OnRestartSignal calls restart at each SIGHUP or SIGUSR2.
func OnRestartSignal(restart func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGUSR2)
	go func() {
		for range signals {
			restart()
		}
	}()
}

// Reexec replaces this process with program, keeping its id and arguments.
func Reexec(program string, detached bool) error {
	environ := os.Environ()
	if detached {
		environ = append(environ, stage+"=restarted")
	}
	// An ignored signal stays so across exec, so a second request cannot kill the new process as it starts.
	signal.Ignore(syscall.SIGHUP, syscall.SIGUSR2)
	return syscall.Exec(program, os.Args, environ)
}

// OpenFileLimit is how many descriptors this process may have.
func OpenFileLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
