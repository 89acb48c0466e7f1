package proc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A group is a job object here. The system ends it when the last handle closes, so a crash leaves nothing behind.
type jobObject struct {
	job    windows.Handle
	leader windows.Handle // held so that the group's number is given to no other process
}

var (
	groupsMu sync.Mutex
	groups   = map[int]jobObject{}

	resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")
)

// identity returns how to start a child as user, and adds that user's variables to environ.
func identity(user string, command Command, environ map[string]string) (*syscall.SysProcAttr, error) {
	// Suspended, it can start nothing before it is in its job.
	system := &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NO_WINDOW, CmdLine: command.Line}
	if command.Group != "" {
		return nil, errors.New("a command cannot be given a group on Windows")
	}
	if _, set := environ["SYSTEMROOT"]; !set {
		environ["SYSTEMROOT"] = os.Getenv("SYSTEMROOT") // few programs start without it
	}
	if user == "" {
		return system, nil
	}
	token, err := logOn(user, command.Password)
	if err != nil || token == 0 {
		return system, err
	}
	pairs, err := token.Environ(false)
	if err != nil {
		return nil, errors.Join(err, token.Close())
	}
	overlay(environ, pairs)
	system.Token = syscall.Token(token)
	return system, nil
}

func dropIdentity(system *syscall.SysProcAttr) {
	if system.Token != 0 {
		_ = system.Token.Close()
	}
}

// launcher hands a batch file to cmd.exe ourselves: left to do that, Windows would let it read the arguments as commands.
func launcher(program string, argv []string, attributes *os.ProcAttr, _ *os.FileMode) (string, []string, error) {
	if kind := strings.ToLower(filepath.Ext(program)); kind != ".bat" && kind != ".cmd" {
		return program, argv, nil
	}
	line, variables, err := BatchLine(append([]string{filepath.Clean(program)}, argv[1:]...))
	attributes.Env, attributes.Sys.CmdLine = append(attributes.Env, variables...), ShellLine(Shell(), line)
	return Shell(), argv, err
}

// Shell returns the path of cmd.exe.
func Shell() string { return filepath.Join(systemFolder(), "cmd.exe") }

func systemFolder() string {
	folder, _ := windows.GetSystemDirectory() // it fails only for want of memory
	return folder
}

// enclose puts a suspended child in a job of its own, and lets it run.
func enclose(process *os.Process, command Command) (err error) {
	var group jobObject
	defer func() {
		if err != nil {
			_ = process.Kill()
			_, _ = process.Wait()
			group.close()
			err = fmt.Errorf("cannot put the command in a job object: %w", err)
		}
	}()
	const rights = windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE | windows.PROCESS_SUSPEND_RESUME
	if group.leader, err = windows.OpenProcess(rights, false, uint32(process.Pid)); err != nil {
		return err
	}
	if group.job, err = windows.CreateJobObject(nil, nil); err != nil {
		return err
	}
	if err = group.endWithUs(!command.Background && !command.Durable); err != nil {
		return err
	}
	if err = windows.AssignProcessToJobObject(group.job, group.leader); err != nil {
		return err
	}
	if status, _, _ := resumeProcess.Call(uintptr(group.leader)); status != 0 {
		return windows.NTStatus(status)
	}
	groupsMu.Lock()
	defer groupsMu.Unlock()
	groups[process.Pid] = group
	return nil
}

func (g jobObject) endWithUs(wanted bool) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	if limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK; wanted {
		limits.BasicLimitInformation.LimitFlags |= windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	}
	_, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	return err
}

func (g jobObject) close() {
	_ = windows.CloseHandle(g.job)
	_ = windows.CloseHandle(g.leader)
}

// disband lets what a finished command left running live on.
func disband(group int) {
	withGroup(group, func(g jobObject) {
		_ = g.endWithUs(false)
		g.close()
		delete(groups, group)
	})
}

func withGroup(group int, use func(jobObject)) {
	groupsMu.Lock()
	defer groupsMu.Unlock()
	if g, found := groups[group]; found {
		use(g)
	}
}

// exitStatus is signed, as cmd.exe's ERRORLEVEL is.
func exitStatus(state *os.ProcessState) int { return int(int32(state.ExitCode())) }

// SignalGroup ends every process of the group, as Windows has no signals.
func SignalGroup(group int, _ syscall.Signal) {
	withGroup(group, func(g jobObject) { _ = windows.TerminateJobObject(g.job, 1) })
}

func groupAlive(group int) (alive bool) {
	var accounting struct {
		_                     [4]int64
		_, _, Active, Stopped uint32
	}
	withGroup(group, func(g jobObject) {
		err := windows.QueryInformationJobObject(g.job, windows.JobObjectBasicAccountingInformation,
			uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil)
		alive = err == nil && accounting.Active > 0
	})
	return alive
}

// interruptRead closes the pipe, since Windows gives pipes no deadlines.
func interruptRead(f *os.File) { f.Close() }

func unread(*os.File) []byte { return nil }

// variableName is upper case, since Windows tells names apart in no other way.
func variableName(name string) string { return strings.ToUpper(name) }

// which never looks in the current folder, where another user may have put a program.
func which(name, path string) string {
	folders := append(filepath.SplitList(path), systemFolder(), filepath.Join(systemFolder(), `WindowsPowerShell\v1.0`))
	if strings.ContainsAny(name, `/\:`) {
		folders = []string{""}
	}
	for _, folder := range folders {
		for _, ending := range []string{"", ".com", ".exe", ".bat", ".cmd"} {
			candidate := filepath.Join(folder, name+ending)
			if !filepath.IsAbs(folder) && !strings.ContainsAny(name, `/\:`) || !runnable(candidate) {
				continue
			}
			if info, err := os.Stat(candidate); err == nil && !info.IsDir() {
				return candidate
			}
		}
	}
	return ""
}

func runnable(path string) bool {
	kind := strings.ToLower(filepath.Ext(path))
	return kind == ".com" || kind == ".exe" || kind == ".bat" || kind == ".cmd"
}
