package machine

import (
	"strings"
)

// Figure is one line of a table of the kernel's.
type Figure struct {
	Name  string
	Value int
	Unit  string // "kB" or ""
}

// Figures is such a table, in the kernel's order.
type Figures []Figure

// Get returns the named figure in the kernel's unit, or 0.
func (figures Figures) Get(name string) int {
	for _, figure := range figures {
		if figure.Name == name {
			return figure.Value
		}
	}
	return 0
}

func figuresOf(name string) (Figures, error) {
	all, err := rows(name, 2)
	figures := make(Figures, len(all))
	for i, row := range all {
		figures[i] = Figure{Name: strings.TrimSuffix(row[0], ":"), Value: number(row[1])}
		if len(row) > 2 {
			figures[i].Unit = row[2]
		}
	}
	return figures, err
}

// VirtualMemory returns the counters of vmstat.
func VirtualMemory() (Figures, error) { return figuresOf("vmstat") }

// Processors describes the machine's processors, which it takes to be alike.
type Processors struct {
	Count int
	Model string
	Flags []string
}

// ReadProcessors leaves out what this architecture's cpuinfo does not say.
func ReadProcessors() Processors {
	text, _ := read("cpuinfo")
	var found Processors
	var flags string
	for line := range strings.Lines(text) {
		key, rest, _ := strings.Cut(line, ":")
		switch strings.TrimSpace(key) {
		case "processor":
			found.Count++
		case "model name", "Processor", "cpu":
			found.Model = strings.TrimSpace(rest)
		case "flags", "Features", "features":
			flags = rest
		}
	}
	found.Flags = strings.Fields(flags)
	return found
}

// CPUTimes is the seconds that a processor has spent in each way since boot.
type CPUTimes struct {
	User, Nice, System, Idle, IOWait, IRQ, SoftIRQ, Steal, Guest, GuestNice float64
}

// Busy is the time spent working. That of guests is part of User and Nice.
func (t CPUTimes) Busy() float64 { return t.User + t.Nice + t.System + t.IRQ + t.SoftIRQ + t.Steal }

// Total is the time that has passed.
func (t CPUTimes) Total() float64 { return t.Busy() + t.Idle + t.IOWait }

// ReadCPUTimes returns the times of all processors together, and of each.
func ReadCPUTimes() (together CPUTimes, each []CPUTimes, err error) {
	all, err := rows("stat", 11)
	for _, row := range all {
		if !strings.HasPrefix(row[0], "cpu") {
			continue
		}
		times := CPUTimes{
			User: seconds(row[1]), Nice: seconds(row[2]), System: seconds(row[3]), Idle: seconds(row[4]),
			IOWait: seconds(row[5]), IRQ: seconds(row[6]), SoftIRQ: seconds(row[7]), Steal: seconds(row[8]),
			Guest: seconds(row[9]), GuestNice: seconds(row[10]),
		}
		if row[0] == "cpu" {
			together = times
		} else {
			each = append(each, times)
		}
	}
	return together, each, err
}

// Traffic is what has passed through a network interface in one direction.
type Traffic struct{ Bytes, Packets, Errors, Dropped int }

// InterfaceTraffic is an interface's counters.
type InterfaceTraffic struct {
	Name           string
	Received, Sent Traffic
}

// ReadTraffic returns the counters of each network interface.
func ReadTraffic() ([]InterfaceTraffic, error) {
	text, err := read("net/dev")
	var all []InterfaceTraffic
	for line := range strings.Lines(text) {
		name, rest, _ := strings.Cut(line, ":")
		fields := strings.Fields(rest)
		if len(fields) < 16 {
			continue
		}
		from := func(i int) Traffic {
			return Traffic{number(fields[i]), number(fields[i+1]), number(fields[i+2]), number(fields[i+3])}
		}
		all = append(all, InterfaceTraffic{Name: strings.TrimSpace(name), Received: from(0), Sent: from(8)})
	}
	return all, err
}
