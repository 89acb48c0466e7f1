//go:build unix

package machine

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
)

func read(name string) (string, error) {
	data, err := os.ReadFile("/proc/" + name)
	if err != nil {
		return "", fmt.Errorf("this needs Linux's /proc: %w", err)
	}
	return string(data), nil
}

// BootID returns a word that differs after every boot.
func BootID() string { return readLine("sys/kernel/random/boot_id") }

// Memory returns the figures of meminfo, such as MemTotal and MemAvailable.
func Memory() (Figures, error) { return figuresOf("meminfo") }

// Mounts lists what is mounted. Of two at one point, the later is on top.
func Mounts() ([]Mount, error) {
	text, err := read("self/mountinfo")
	return parseMounts(text), err
}

// Processes lists every process, in order.
func Processes() ([]Process, error) {
	if _, err := read("self/stat"); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir("/proc")
	var all []Process
	for _, entry := range entries {
		if pid := number(entry.Name()); pid > 0 {
			all = append(all, Process(pid))
		}
	}
	slices.Sort(all)
	return all, err
}

// Name completes from the command line a name that the kernel cut short.
func (p Process) Name() string {
	const kept = 15
	name := strings.TrimSuffix(p.read("comm"), "\n")
	if len(name) < kept {
		return name
	}
	if arguments := p.Arguments(); len(arguments) > 0 && strings.HasPrefix(path.Base(arguments[0]), name) {
		return path.Base(arguments[0])
	}
	return name
}
