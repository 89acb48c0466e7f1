package beacons

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"salt/state/regex"
	"salt/state/value"
)

// percentage is written as 80 or "80%".
type percentage float64

func (p *percentage) Bind(v value.Value) error {
	n, err := strconv.ParseFloat(strings.TrimSuffix(value.Str(v), "%"), 64)
	if *p = percentage(n); err != nil {
		return fmt.Errorf("must be a percentage such as 80%%, not %s", value.Repr(v))
	}
	return nil
}

func share(part, whole float64) float64 { return math.Round(1000*part/whole) / 10 }

type mountLimit struct {
	mount *regex.Pattern
	limit percentage
}

type diskUsage []mountLimit

func newDiskUsage(settings *value.Dict) (sensor, error) {
	var d diskUsage
	for mount, written := range settings.All() {
		var m mountLimit
		err := m.limit.Bind(written)
		if err == nil {
			m.mount, err = regex.Compile(value.Str(mount), 0)
		}
		if d = append(d, m); err != nil {
			return nil, fmt.Errorf("'%s' %w", value.Str(mount), err)
		}
	}
	return d, nil
}

func (d diskUsage) sense(context.Context, *beacon) (events []*value.Dict, err error) {
	table, err := os.ReadFile("/proc/self/mounts")
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	seen := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) < 2 || seen[fields[1]] {
			continue
		}
		seen[fields[1]] = true
		mount := unescape.Replace(fields[1])
		for _, m := range d {
			if matched, _ := m.mount.FullMatch(mount); matched == nil {
				continue
			}
			if used, free, ok := diskSpace(mount); ok && share(used, used+free) >= float64(m.limit) {
				events = append(events, value.NewDict("diskusage", share(used, used+free), "mount", mount))
			}
		}
	}
	return events, err
}

type memoryUsage struct {
	Limit percentage `arg:"percent,required"`
}

func (m *memoryUsage) sense(context.Context, *beacon) ([]*value.Dict, error) {
	report, err := os.ReadFile("/proc/meminfo")
	sizes := map[string]float64{}
	for line := range strings.Lines(string(report)) {
		if fields := strings.Fields(line); len(fields) > 1 {
			sizes[fields[0]], _ = strconv.ParseFloat(fields[1], 64)
		}
	}
	if used := share(sizes["MemTotal:"]-sizes["MemAvailable:"], sizes["MemTotal:"]); used >= float64(m.Limit) {
		return []*value.Dict{value.NewDict("memusage", used)}, nil
	}
	return nil, err
}

// bounds is the lowest and the highest load that are normal.
type bounds []float64

func (b *bounds) Bind(v value.Value) error {
	for _, item := range value.Listify(v) {
		if n, ok := value.Float(item); ok {
			*b = append(*b, n)
		}
	}
	if len(*b) != 2 || len(value.Listify(v)) != 2 {
		return errors.New("must be a list of two numbers, the lowest and the highest normal load")
	}
	return nil
}

// side is -1 below the bounds, 1 above them, and else 0.
func (b bounds) side(n float64) int {
	switch {
	case len(b) == 2 && n < b[0]:
		return -1
	case len(b) == 2 && n > b[1]:
		return 1
	}
	return 0
}

type load struct {
	Averages struct {
		One     bounds `arg:"1m"`
		Five    bounds `arg:"5m"`
		Fifteen bounds `arg:"15m"`
	} `arg:"averages,required"`
	OnChange bool `arg:"onchangeonly"`
	AtStart  bool `arg:"emitatstartup" default:"true"`

	sides *[3]int
}

func (l *load) sense(context.Context, *beacon) ([]*value.Dict, error) {
	report, err := os.ReadFile("/proc/loadavg")
	var loads [3]float64
	if err == nil {
		_, err = fmt.Sscan(string(report), &loads[0], &loads[1], &loads[2])
	}
	if err != nil || !l.notable(loads) {
		return nil, err
	}
	return []*value.Dict{value.NewDict("1m", loads[0], "5m", loads[1], "15m", loads[2])}, nil
}

func (l *load) notable(loads [3]float64) (notable bool) {
	var sides [3]int
	for i, b := range []bounds{l.Averages.One, l.Averages.Five, l.Averages.Fifteen} {
		sides[i] = b.side(loads[i])
		news := l.sides == nil && l.AtStart || l.sides != nil && l.sides[i] != sides[i]
		notable = notable || sides[i] != 0 && (news || !l.OnChange)
	}
	l.sides = &sides
	return notable
}

type processes struct {
	Wanted *value.Dict `arg:"processes,required"`
}

func (p *processes) sense(context.Context, *beacon) (events []*value.Dict, err error) {
	names, err := processNames()
	if err != nil {
		return nil, err
	}
	for key, when := range p.Wanted.All() {
		switch name, running := value.Str(key), slices.Contains(names, value.Str(key)); {
		case when == "running" && running:
			events = append(events, value.NewDict(name, "Running"))
		case when == "stopped" && !running:
			events = append(events, value.NewDict(name, "Stopped"))
		case when != "running" && !running:
			events = append(events, value.NewDict(name, false))
		}
	}
	return events, nil
}

// kernelNameLength is where the kernel cuts a process's name short.
const kernelNameLength = 15

func processNames() (names []string, err error) {
	paths, _ := filepath.Glob("/proc/[0-9]*/comm")
	if len(paths) == 0 {
		return nil, errors.New("there is no /proc to list processes from")
	}
	for _, path := range paths {
		// A process may end at any point here, and then it is rightly left out.
		comm, _ := os.ReadFile(path)
		name := strings.TrimSuffix(string(comm), "\n")
		if len(name) == kernelNameLength {
			line, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "cmdline"))
			if program, _, _ := strings.Cut(string(line), "\x00"); strings.HasPrefix(filepath.Base(program), name) {
				name = filepath.Base(program)
			}
		}
		names = append(names, name)
	}
	return names, nil
}
