//go:build unix

package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"salt/state/account"
	"salt/state/need"
)

// identity returns how to start a child as user and group, and adds that user's variables to environ.
func identity(user string, command Command, environ map[string]string) (*syscall.SysProcAttr, error) {
	group := command.Group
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

// launcher wraps a program that needs a umask. That belongs to the whole process, so only the child can set its own.
func launcher(program string, argv []string, _ *os.ProcAttr, umask *os.FileMode) (string, []string, error) {
	if umask == nil {
		return program, argv, nil
	}
	return "/bin/sh", append([]string{"sh", "-c", fmt.Sprintf(`umask %04o; exec "$@"`, *umask), "sh", program}, argv[1:]...), nil
}

// Starting a session has made the group, and neither it nor the identity holds anything.
func enclose(*os.Process, Command) error { return nil }
func disband(int)                        {}
func dropIdentity(*syscall.SysProcAttr)  {}

func variableName(name string) string { return name }

// systemPath is searched after PATH, which under cron or su often lacks the administrator's tools.
const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

func which(name, path string) string {
	if strings.ContainsRune(name, '/') {
		if isProgram(name) {
			return name
		}
		return ""
	}
	for _, dir := range append(filepath.SplitList(path), strings.Split(systemPath, ":")...) {
		if candidate := filepath.Join(dir, name); filepath.IsAbs(dir) && isProgram(candidate) {
			return candidate
		}
	}
	return ""
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
