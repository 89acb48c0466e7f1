package beacons

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"salt/state/machine"
	"salt/state/platform"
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
			m.mount, err = regex.Compile(mountPattern(value.Str(mount)), 0)
		}
		if d = append(d, m); err != nil {
			return nil, fmt.Errorf("'%s' %w", value.Str(mount), err)
		}
	}
	return d, nil
}

// mountPattern lets a drive be written as c:\, which is no regex.
func mountPattern(written string) string {
	if drive, isRoot := strings.CutSuffix(strings.TrimRight(written, `\$`), ":"); isRoot && runtime.GOOS == "windows" {
		return "(?i)" + drive + `:\\`
	}
	return written
}

func (d diskUsage) sense(context.Context, *beacon) (events []*value.Dict, err error) {
	mounts, err := machine.Mounts()
	seen := map[string]bool{}
	for _, mount := range mounts {
		if seen[mount.Point] {
			continue
		}
		seen[mount.Point] = true
		for _, m := range d {
			if matched, _ := m.mount.FullMatch(mount.Point); matched == nil {
				continue
			}
			if used, known := usedShare(mount.Point); known && used >= float64(m.limit) {
				events = append(events, value.NewDict("diskusage", used, "mount", mount.Point))
			}
		}
	}
	return events, err
}

// usedShare counts as df does: blocks that are reserved for root are neither used nor free.
func usedShare(mount string) (percent float64, known bool) {
	space, err := platform.SpaceOf(mount)
	if err != nil || space.Total == 0 {
		return 0, false
	}
	return share(float64(space.Used()), float64(space.Used()+space.Available)), true
}

type memoryUsage struct {
	Limit percentage `arg:"percent,required"`
}

func (m *memoryUsage) sense(context.Context, *beacon) ([]*value.Dict, error) {
	figures, err := machine.Memory()
	total, available := float64(figures.Get("MemTotal")), float64(figures.Get("MemAvailable"))
	if used := share(total-available, total); used >= float64(m.Limit) {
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
	loads, err := machine.Load()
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

func processNames() (names []string, _ error) {
	all, err := machine.Processes()
	for _, p := range all {
		names = append(names, p.Name())
	}
	return names, err
}
