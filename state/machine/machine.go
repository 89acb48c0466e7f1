// Package machine reads what the kernel says of the running machine: its memory, load,
// processors, mounts, processes and sockets. It is the one parser of Linux's /proc.
//
// Every call reads afresh, starts no process and changes nothing. Where there is no
// /proc, a function that returns an error says so, and any other returns a zero value;
// but Windows answers for its boot, memory, drives and the names of its processes.
package machine

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ticksPerSecond is the unit of the times in /proc. It is fixed in Linux's interface.
const ticksPerSecond = 100

// readLine returns a one-line file's text, or "".
func readLine(name string) string {
	text, _ := read(name)
	return strings.Trim(text, " \t\r\n\x00")
}

// rows returns the words of each line that has at least width of them.
func rows(name string, width int) ([][]string, error) {
	text, err := read(name)
	var all [][]string
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) >= width {
			all = append(all, fields)
		}
	}
	return all, err
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // the kernel's format is fixed
	return n
}

func seconds(ticks string) float64 { return float64(number(ticks)) / ticksPerSecond }

// KernelCommandLine returns the parameters that the kernel was started with.
func KernelCommandLine() string { return readLine("cmdline") }

// KernelVersion returns the kernel's own line about its release and build.
func KernelVersion() (string, error) {
	text, err := read("version")
	return strings.TrimSpace(text), err
}

// Board returns the model and serial number of a machine that has a device tree.
func Board() (model, serial string) {
	return readLine("device-tree/model"), readLine("device-tree/serial-number")
}

// Uptime returns the time since the machine booted.
func Uptime() (time.Duration, error) {
	text, err := read("uptime")
	whole, _, _ := strings.Cut(text, ".")
	return time.Duration(number(whole)) * time.Second, err
}

// BootTime returns when the machine booted.
func BootTime() (time.Time, error) {
	all, err := rows("stat", 2)
	for _, row := range all {
		if row[0] == "btime" {
			return time.Unix(int64(number(row[1])), 0), nil
		}
	}
	return time.Time{}, err
}

// Load returns the load averages over 1, 5 and 15 minutes.
func Load() (averages [3]float64, err error) {
	text, err := read("loadavg")
	if err == nil {
		_, err = fmt.Sscan(text, &averages[0], &averages[1], &averages[2])
	}
	return averages, err
}

// KernelModule is a module that is loaded.
type KernelModule struct {
	Name       string
	Size, Uses int
	UsedBy     []string
}

// KernelModules lists the loaded modules. A kernel that cannot load any has none.
func KernelModules() []KernelModule {
	all, _ := rows("modules", 4)
	modules := make([]KernelModule, len(all))
	for i, row := range all {
		users := strings.FieldsFunc(row[3], func(c rune) bool { return c == ',' || c == '-' })
		modules[i] = KernelModule{Name: row[0], Size: number(row[1]), Uses: number(row[2]), UsedBy: users}
	}
	return modules
}
