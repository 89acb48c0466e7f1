package ps

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"salt/state/account"
	"salt/state/regex"
	"salt/state/value"
)

// process is a pid. Each of its methods reads /proc, and gives a zero value once the process has gone.
type process int

func processes() ([]process, error) {
	if _, err := os.Stat("/proc/self/stat"); err != nil {
		return nil, errors.New("listing processes needs Linux's /proc")
	}
	entries, err := os.ReadDir("/proc")
	var all []process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			all = append(all, process(pid))
		}
	}
	slices.Sort(all)
	return all, err
}

func (p process) path(name string) string { return fmt.Sprintf("/proc/%d/%s", p, name) }

func (p process) read(name string) string {
	data, _ := os.ReadFile(p.path(name))
	return string(data)
}

func (p process) link(name string) string {
	target, _ := os.Readlink(p.path(name))
	return target
}

func (p process) arguments() []string {
	if text := strings.TrimSuffix(p.read("cmdline"), "\x00"); text != "" {
		return strings.Split(text, "\x00")
	}
	return nil
}

// name completes from the command line a name that the kernel cut short.
func (p process) name() string {
	const kept = 15
	name := strings.TrimSuffix(p.read("comm"), "\n")
	if len(name) == kept {
		if arguments := p.arguments(); len(arguments) > 0 && strings.HasPrefix(path.Base(arguments[0]), name) {
			return path.Base(arguments[0])
		}
	}
	return name
}

// ids returns the real, effective and saved ids of the kind "Uid" or "Gid".
func (p process) ids(kind string) (ids [3]int) {
	_, rest, _ := strings.Cut(p.read("status"), "\n"+kind+":")
	if _, err := fmt.Sscan(rest, &ids[0], &ids[1], &ids[2]); err != nil {
		return [3]int{-1, -1, -1}
	}
	return ids
}

// stat returns the fields of the stat file by their numbers in proc(5), from the third on.
func (p process) stat() []string {
	text := p.read("stat")
	fields := append(make([]string, 3), strings.Fields(text[strings.LastIndexByte(text, ')')+1:])...)
	return append(fields, make([]string, 52)...)
}

func (p process) describe() *value.Dict {
	const ticksPerSecond = 100 // fixed in Linux's interface
	stat := p.stat()
	number := func(field int) int {
		n, _ := strconv.Atoi(stat[field])
		return n
	}
	seconds := func(field int) float64 { return float64(number(field)) / ticksPerSecond }
	system, _ := os.ReadFile("/proc/stat")
	_, rest, _ := strings.Cut(string(system), "\nbtime ")
	booted, _, _ := strings.Cut(rest, "\n")
	bootTime, _ := strconv.ParseFloat(booted, 64)
	status := map[string]string{"R": "running", "S": "sleeping", "D": "disk-sleep", "T": "stopped", "t": "tracing-stop", "Z": "zombie", "X": "dead", "I": "idle"}
	descriptors, _ := os.ReadDir(p.path("fd"))
	return value.NewDict(
		"pid", int(p), "ppid", number(4), "name", p.name(), "cmdline", value.Strings(p.arguments()), "exe", p.link("exe"), "cwd", p.link("cwd"),
		"status", status[stat[3]], "username", account.UserName(p.ids("Uid")[0]), "uids", triple(p.ids("Uid")), "gids", triple(p.ids("Gid")),
		"nice", number(19), "num_threads", number(20), "num_fds", len(descriptors), "create_time", bootTime+seconds(22),
		"cpu_times", value.NewList(seconds(14), seconds(15), seconds(16), seconds(17), seconds(42)),
		"memory_info", value.NewList(number(24)*os.Getpagesize(), number(23)),
	)
}

func triple(ids [3]int) *value.List { return value.NewList(ids[0], ids[1], ids[2]) }

// Search returns the pids of the processes, other than this one, whose command line the expression is found in.
func Search(expression string) ([]int, error) {
	return filter{Pattern: expression, Full: true, IsRegex: true}.find()
}

type filter struct {
	Pattern string `arg:"pattern,required" doc:"Text to find in the name of a process."`
	User    string `arg:"user" doc:"Only this user's processes."`
	Full    bool   `arg:"full,keyword" doc:"Look in the whole command line."`
	IsRegex bool   `arg:"pattern_is_regex,keyword" doc:"Read the pattern as a regular expression."`
}

func (f filter) find() (pids []int, _ error) {
	if !f.IsRegex {
		f.Pattern = regex.Escape(f.Pattern)
	}
	pattern, err := regex.Compile(f.Pattern, 0)
	if err != nil {
		return nil, err
	}
	user, known := account.UserNamed(f.User)
	all, err := processes()
	for _, p := range all {
		text := p.name()
		if f.Full {
			text = strings.Join(p.arguments(), " ")
		}
		// This process's own command line may hold the pattern, merely as an argument.
		if m, _ := pattern.Search(text); m != nil && (!f.Full || int(p) != os.Getpid()) && (f.User == "" || known && p.ids("Uid")[0] == user.UID) {
			pids = append(pids, int(p))
		}
	}
	return pids, err
}
