package machine

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Process is a pid. Its methods give zero values once the process has gone.
type Process int

// Self is this process, whichever PID namespace /proc belongs to.
const Self Process = -1

func (p Process) file(name string) string {
	if p == Self {
		return "self/" + name
	}
	return strconv.Itoa(int(p)) + "/" + name
}

func (p Process) read(name string) string {
	text, _ := read(p.file(name))
	return text
}

func (p Process) link(name string) string {
	target, _ := os.Readlink("/proc/" + p.file(name))
	return target
}

// Program returns the path that the process was started from.
func (p Process) Program() string { return p.link("exe") }

// Image returns the bytes of the process's program, even if that has been replaced since.
func (p Process) Image() []byte {
	image, _ := os.ReadFile("/proc/" + p.file("exe"))
	return image
}

// Folder returns the working folder.
func (p Process) Folder() string { return p.link("cwd") }

// Arguments returns the command line, which a kernel thread and a zombie lack.
func (p Process) Arguments() []string {
	text := strings.TrimSuffix(p.read("cmdline"), "\x00")
	if text == "" {
		return nil
	}
	return strings.Split(text, "\x00")
}

func (p Process) statusLine(name string) string {
	_, rest, _ := strings.Cut(p.read("status"), "\n"+name+":")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(line)
}

// UIDs returns the real, effective and saved user ids, each -1 if the process has gone.
func (p Process) UIDs() [3]int { return p.ids("Uid") }

// GIDs is UIDs for the group.
func (p Process) GIDs() [3]int { return p.ids("Gid") }

func (p Process) ids(kind string) (ids [3]int) {
	if _, err := fmt.Sscan(p.statusLine(kind), &ids[0], &ids[1], &ids[2]); err != nil {
		return [3]int{-1, -1, -1}
	}
	return ids
}

// Umask reads the umask without setting it, which other goroutines would feel.
func (p Process) Umask() (mask fs.FileMode, known bool) {
	bits, err := strconv.ParseUint(p.statusLine("Umask"), 8, 9)
	return fs.FileMode(bits), err == nil
}

// Descriptors lists the numbers of the open files, or is nil if they cannot be seen.
func (p Process) Descriptors() (numbers []int) {
	entries, _ := os.ReadDir("/proc/" + p.file("fd"))
	for _, entry := range entries {
		numbers = append(numbers, number(entry.Name()))
	}
	return numbers
}

// OpenFile returns what a descriptor stands for: a path, or a text such as "socket:[12]".
func (p Process) OpenFile(descriptor int) string { return p.link("fd/" + strconv.Itoa(descriptor)) }

// DeletedCode lists the programs and libraries that the process runs and that have since been replaced or removed.
func (p Process) DeletedCode() (paths []string) {
	for line := range strings.Lines(p.read("maps")) {
		line, deleted := strings.CutSuffix(line, " (deleted)\n")
		fields := strings.Fields(line)
		start := strings.IndexByte(line, '/')
		if deleted && start >= 0 && strings.Contains(fields[1], "x") && !slices.Contains(paths, line[start:]) {
			paths = append(paths, line[start:])
		}
	}
	return paths
}

// ControlGroup returns the path of the control group in which systemd keeps the process.
func (p Process) ControlGroup() string {
	for line := range strings.Lines(p.read("cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) == 3 && (fields[1] == "" || fields[1] == "name=systemd") && fields[2] != "/" {
			return fields[2]
		}
	}
	return ""
}

// Stat is a process's accounts. Times are in seconds, and sizes in bytes.
type Stat struct {
	State                        byte // as ps shows it, such as 'R' or 'Z'
	Parent                       Process
	Nice, Threads                int
	User, System                 float64
	ChildrenUser, ChildrenSystem float64
	IOWait                       float64
	// StartTicks is when it started, in hundredths of a second after boot.
	StartTicks        int
	Virtual, Resident int
}

// Stat reports false if the process has gone.
func (p Process) Stat() (Stat, bool) { return parseStat(p.read("stat")) }

func parseStat(text string) (Stat, bool) {
	// proc(5) numbers the fields from 1. The second is the name, which may hold anything.
	afterName := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	field := func(n int) string {
		if n-3 >= len(afterName) {
			return ""
		}
		return afterName[n-3]
	}
	if field(24) == "" {
		return Stat{}, false
	}
	return Stat{
		State: field(3)[0], Parent: Process(number(field(4))), Nice: number(field(19)), Threads: number(field(20)),
		User: seconds(field(14)), System: seconds(field(15)),
		ChildrenUser: seconds(field(16)), ChildrenSystem: seconds(field(17)), IOWait: seconds(field(42)),
		StartTicks: number(field(22)), Virtual: number(field(23)), Resident: number(field(24)) * os.Getpagesize(),
	}, true
}

// Started returns the seconds between boot and the start of the process.
func (s Stat) Started() float64 { return float64(s.StartTicks) / ticksPerSecond }
