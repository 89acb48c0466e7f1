package proc

import (
	"errors"
	"os"
	"syscall"
)

func identity(user, group string, _ map[string]string) (*syscall.SysProcAttr, error) {
	if user != "" || group != "" {
		return nil, errors.New("running a command as another user is not supported on Windows")
	}
	return &syscall.SysProcAttr{}, nil
}

func exitStatus(state *os.ProcessState) int { return state.ExitCode() }

// SignalGroup ends the group's leader, as Windows has no signals.
func SignalGroup(group int, _ syscall.Signal) {
	if process, err := os.FindProcess(group); err == nil {
		_ = process.Kill()
	}
}

func groupAlive(int) bool { return false }

// interruptRead closes the pipe, since Windows gives pipes no deadlines.
func interruptRead(f *os.File) { f.Close() }

func unread(*os.File) []byte { return nil }
