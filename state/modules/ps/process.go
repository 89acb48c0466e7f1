package ps

import (
	"os"
	"strings"

	"salt/state/account"
	"salt/state/machine"
	"salt/state/regex"
	"salt/state/value"
)

func statusOf(stat machine.Stat) string {
	return map[byte]string{
		'R': "running", 'S': "sleeping", 'D': "disk-sleep", 'T': "stopped",
		't': "tracing-stop", 'Z': "zombie", 'X': "dead", 'I': "idle",
	}[stat.State]
}

func createTime(stat machine.Stat) float64 {
	booted, _ := machine.BootTime() // whoever has a Stat has /proc
	return float64(booted.Unix()) + stat.Started()
}

func describe(p machine.Process, stat machine.Stat) *value.Dict {
	return value.NewDict(
		"pid", int(p), "ppid", int(stat.Parent), "name", p.Name(), "cmdline", value.Strings(p.Arguments()),
		"exe", p.Program(), "cwd", p.Folder(), "status", statusOf(stat),
		"username", account.UserName(p.UIDs()[0]), "uids", triple(p.UIDs()), "gids", triple(p.GIDs()),
		"nice", stat.Nice, "num_threads", stat.Threads, "num_fds", len(p.Descriptors()),
		"create_time", createTime(stat),
		"cpu_times", value.NewList(stat.User, stat.System, stat.ChildrenUser, stat.ChildrenSystem, stat.IOWait),
		"memory_info", value.NewList(stat.Resident, stat.Virtual),
	)
}

func triple(ids [3]int) *value.List { return value.NewList(ids[0], ids[1], ids[2]) }

// Search returns the pids of the processes, other than this one, whose command line the expression is found in.
func Search(expression string) ([]int, error) {
	return filter{sought{Pattern: expression}, searching{Full: true, IsRegex: true}}.find()
}

type filter struct {
	sought
	searching
}

type sought struct {
	Pattern string `arg:"pattern,required" doc:"Text to find in the name of a process."`
	User    string `arg:"user" doc:"Only this user's processes."`
}

type searching struct {
	Full    bool `arg:"full" doc:"Look in the whole command line."`
	IsRegex bool `arg:"pattern_is_regex" doc:"Read the pattern as a regular expression."`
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
	all, err := machine.Processes()
	for _, p := range all {
		text := p.Name()
		if f.Full {
			text = strings.Join(p.Arguments(), " ")
		}
		if f.Full && int(p) == os.Getpid() {
			continue // its command line may hold the pattern, merely as an argument
		}
		found, _ := pattern.Search(text)
		if found != nil && (f.User == "" || known && p.UIDs()[0] == user.UID) {
			pids = append(pids, int(p))
		}
	}
	return pids, err
}
