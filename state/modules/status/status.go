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
	"salt/state/modules/ps"
	"salt/state/modules/timezone"
	"salt/state/regex"
	"salt/state/render/filters"
	"salt/state/value"
)

// Module returns the status functions.
func Module() function.Module {
	return function.Module{Name: "status", Functions: []function.Function{
		function.Query("uptime", "Say for how long the machine has been up.", uptime),
		function.Query("loadavg", "Return the load averages.", fromProc("loadavg", loadAverages)),
		function.Query("meminfo", "Return the kernel's figures for memory.", fromProc("meminfo", memory)),
		function.Query("vmstats", "Return the kernel's counters for virtual memory.", fromProc("vmstat", counters)),
		function.Query("version", "Return the kernel's version line.", fromProc("version", func(text string) value.Value { return strings.TrimSpace(text) })),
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

func readProc(name string) (string, error) {
	data, err := os.ReadFile("/proc/" + name)
	if err != nil {
		return "", fmt.Errorf("this function needs Linux's /proc: %w", err)
	}
	return string(data), nil
}

func fromProc(name string, parse func(string) value.Value) func(context.Context, *function.Env, function.NoArgs) (value.Value, error) {
	return func(context.Context, *function.Env, function.NoArgs) (value.Value, error) {
		text, err := readProc(name)
		return parse(text), err
	}
}

func loadAverages(text string) value.Value {
	var one, five, fifteen float64
	_, _ = fmt.Sscan(text, &one, &five, &fifteen) // the kernel's format is fixed
	return value.NewDict("1-min", one, "5-min", five, "15-min", fifteen)
}

func memory(text string) value.Value {
	figures := value.NewDict()
	for line := range strings.Lines(text) {
		if f := strings.Fields(line); len(f) == 2 {
			figures.Set(strings.TrimSuffix(f[0], ":"), value.NewDict("value", f[1]))
		} else if len(f) == 3 {
			figures.Set(strings.TrimSuffix(f[0], ":"), value.NewDict("value", f[1], "unit", f[2]))
		}
	}
	return figures
}

func counters(text string) value.Value {
	figures := value.NewDict()
	for line := range strings.Lines(text) {
		name, digits, _ := strings.Cut(strings.TrimSpace(line), " ")
		n, _ := strconv.Atoi(digits)
		figures.Set(name, n)
	}
	return figures
}

func uptime(ctx context.Context, env *function.Env, _ function.NoArgs) (*value.Dict, error) {
	text, err := readProc("uptime")
	whole, _, _ := strings.Cut(text, ".")
	seconds, _ := strconv.Atoi(whole)
	booted := time.Now().UTC().Add(-time.Duration(seconds) * time.Second)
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
	mounts, err := readProc("mounts")
	for line := range strings.Lines(mounts) {
		f := strings.Fields(line)
		if len(f) > 2 && (len(a.Choices) == 0 || slices.ContainsFunc(a.Choices, func(kind string) bool { return regex.Glob(kind, f[2]) })) {
			paths = append(paths, strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(f[1]))
		}
	}
	usage := value.NewDict()
	for _, path := range paths {
		if available, total, err := space(path); err == nil {
			usage.Set(path, value.NewDict("available", available, "total", total))
		} else if !os.IsNotExist(err) {
			usage.Set(path, value.NewDict("available", nil, "total", nil))
		}
	}
	return usage, err
}
