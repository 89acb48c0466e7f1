// Package status reports how a Linux machine is doing, from /proc. It changes nothing.
package status

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/linefile"
	"salt/state/machine"
	"salt/state/modules/ps"
	"salt/state/modules/timezone"
	"salt/state/platform"
	"salt/state/regex"
	"salt/state/render/filters"
	"salt/state/value"
)

// Module returns the status functions.
func Module() function.Module {
	return function.Module{Name: "status", Functions: []function.Function{
		function.Query("uptime", "Say for how long the machine has been up.", uptime),
		function.Query("loadavg", "Return the load averages.", loadAverages),
		function.Query("meminfo", "Return the kernel's figures for memory.", memory),
		function.Query("vmstats", "Return the kernel's counters for virtual memory.", counters),
		function.Query("version", "Return the kernel's version line.", kernelVersion),
		function.Query("diskusage", "Return the size and free space of file systems, in bytes.", diskUsage),
		function.Query("nproc", "Return the number of processors.", func(context.Context, *function.Env, function.NoArgs) (int, error) {
			return runtime.NumCPU(), nil
		}),
		function.Query("pid", "Return the pids, one a line, whose command line matches.", func(_ context.Context, _ *function.Env, a struct {
			Pattern string `arg:"sig,required" doc:"A regular expression."`
		}) (string, error) {
			pids, err := ps.Search(a.Pattern)
			return strings.Join(value.Texts(value.Listify(value.From(pids))), "\n"), err
		}),
		function.Query("time", "Return the local time.", func(_ context.Context, _ *function.Env, a struct {
			Format string `arg:"format" default:"%A, %d. %B %Y %I:%M%p" doc:"A strftime format."`
		}) (string, error) {
			return filters.Strftime(timezone.Now(), a.Format), nil
		}),
	}}
}

func kernelVersion(context.Context, *function.Env, function.NoArgs) (string, error) {
	return machine.KernelVersion()
}

func loadAverages(context.Context, *function.Env, function.NoArgs) (*value.Dict, error) {
	load, err := machine.Load()
	return value.NewDict("1-min", load[0], "5-min", load[1], "15-min", load[2]), err
}

func memory(context.Context, *function.Env, function.NoArgs) (*value.Dict, error) {
	figures, err := machine.Memory()
	described := value.NewDict()
	for _, figure := range figures {
		one := value.NewDict("value", strconv.Itoa(figure.Value))
		if figure.Unit != "" {
			one.Set("unit", figure.Unit)
		}
		described.Set(figure.Name, one)
	}
	return described, err
}

func counters(context.Context, *function.Env, function.NoArgs) (*value.Dict, error) {
	figures, err := machine.VirtualMemory()
	described := value.NewDict()
	for _, figure := range figures {
		described.Set(figure.Name, figure.Value)
	}
	return described, err
}

func uptime(ctx context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	up, err := machine.Uptime()
	seconds := int(up.Seconds())
	booted := time.Now().UTC().Add(-up)
	report := value.NewDict(
		"seconds", seconds, "since_iso", booted.Format("2006-01-02T15:04:05.000000"), "since_t", int(booted.Unix()),
		"days", seconds/86400, "time", fmt.Sprintf("%d:%d", seconds%86400/3600, seconds%3600/60),
	)
	if sessions, unknown := env.Proc.Output(ctx, "who"); unknown == nil {
		report.Set("users", len(linefile.Split(sessions)))
	}
	return report, err
}

func diskUsage(_ context.Context, _ *function.Env, a struct {
	Choices []string `arg:"*" doc:"Paths, or globs for types of file system; all by default."`
}) (*value.Dict, error) {
	paths := slices.DeleteFunc(slices.Clone(a.Choices), func(choice string) bool { return !strings.HasPrefix(choice, "/") })
	mounts, err := machine.Mounts()
	for _, mount := range mounts {
		ofType := func(kind string) bool { return regex.Glob(kind, mount.Type) }
		if len(a.Choices) == 0 || slices.ContainsFunc(a.Choices, ofType) {
			paths = append(paths, mount.Point)
		}
	}
	usage := value.NewDict()
	for _, path := range paths {
		if space, err := platform.SpaceOf(path); err == nil {
			usage.Set(path, value.NewDict("available", int(space.Available), "total", int(space.Total)))
		} else if !os.IsNotExist(err) {
			usage.Set(path, value.NewDict("available", nil, "total", nil))
		}
	}
	return usage, err
}
