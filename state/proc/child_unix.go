//go:build unix

package proc

import (
	"os"
	"strconv"
	"syscall"
	"time"

	"salt/state/account"
	"salt/state/need"
)

// identity returns how to start a child as user and group, and adds that user's variables to environ.
func identity(user, group string, environ map[string]string) (*syscall.SysProcAttr, error) {
	// A session of its own also keeps the child from stopping on a terminal that it may not read.
	system := &syscall.SysProcAttr{Setsid: true}
	if user == "" && group == "" {
		return system, nil
	}
	if user == "" {
		user = strconv.Itoa(os.Geteuid())
	}
	who, err := account.LookupUser(user)
	if err != nil {
		return nil, &need.Error{Kind: need.User, Name: user, Err: err}
	}
	if group != "" {
		primary, err := account.LookupGroup(group)
		if err != nil {
			return nil, &need.Error{Kind: need.Group, Name: group, Err: err}
		}
		who.GID = primary.GID
	}
	environ["HOME"], environ["USER"], environ["LOGNAME"], environ["SHELL"] = who.Home, who.Name, who.Name, who.Shell
	if who.UID == os.Geteuid() && who.GID == os.Getegid() {
		return system, nil
	}
	system.Credential = &syscall.Credential{Uid: uint32(who.UID), Gid: uint32(who.GID)}
	for _, gid := range account.GroupIDs(who) {
		system.Credential.Groups = append(system.Credential.Groups, uint32(gid))
	}
	return system, nil
}

func exitStatus(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return -int(status.Signal())
	}
	return state.ExitCode()
}

// SignalGroup sends a signal to a process group, which may already be gone.
func SignalGroup(group int, signal syscall.Signal) {
	if group > 1 {
		_ = syscall.Kill(-group, signal)
	}
}

func groupAlive(group int) bool { return group > 1 && syscall.Kill(-group, 0) == nil }

// interruptRead ends a wait on a pipe. A plain file, which refuses, makes nobody wait.
func interruptRead(f *os.File) { _ = f.SetReadDeadline(time.Now()) }

// unread returns what a pipe holds now, without waiting for more.
func unread(pipe *os.File) []byte {
	const largestPipe = 1 << 20
	data, n := make([]byte, largestPipe), 0
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), data) })
	}
	return data[:max(n, 0)]
}
