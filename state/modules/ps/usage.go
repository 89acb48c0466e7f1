package ps

import (
	"cmp"
	"context"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"salt/state/account"
	"salt/state/function"
	"salt/state/machine"
	"salt/state/platform"
	"salt/state/render/filters"
	"salt/state/value"
)

type topArgs struct {
	Count    int           `arg:"num_processes" default:"5" doc:"How many to list."`
	Interval time.Duration `arg:"interval" default:"3" doc:"For how many seconds to measure."`
}

func top(ctx context.Context, _ *function.Env, a topArgs) (*value.List, error) {
	all, err := machine.Processes()
	if err != nil {
		return nil, err
	}
	before := map[machine.Process]machine.Stat{}
	for _, p := range all {
		before[p], _ = p.Stat()
	}
	if err := function.Sleep(ctx, a.Interval); err != nil {
		return nil, err
	}
	type sample struct {
		machine.Process
		stat machine.Stat
		used float64
	}
	var samples []sample
	for _, p := range all {
		now, exists := p.Stat()
		if old := before[p]; exists && now.StartTicks == old.StartTicks {
			samples = append(samples, sample{p, now, now.User + now.System - old.User - old.System})
		}
	}
	slices.SortStableFunc(samples, func(a, b sample) int { return cmp.Compare(b.used, a.used) })
	busiest := value.NewList()
	for _, s := range samples[:min(max(a.Count, 1), len(samples))] {
		busiest.Append(summarize(s.Process, s.stat))
	}
	return busiest, nil
}

func summarize(p machine.Process, stat machine.Stat) *value.Dict {
	var command value.Value = p.Name()
	if arguments := p.Arguments(); len(arguments) > 0 {
		command = value.Strings(arguments)
	}
	return value.NewDict(
		"cmd", command, "user", account.UserName(p.UIDs()[0]), "status", statusOf(stat), "pid", int(p),
		"create_time", createTime(stat),
		"cpu", value.NewDict(
			"user", stat.User, "system", stat.System,
			"children_user", stat.ChildrenUser, "children_system", stat.ChildrenSystem, "iowait", stat.IOWait,
		),
		"mem", value.NewDict("rss", stat.Resident, "vms", stat.Virtual),
	)
}

func percent[N int | int64 | float64](part, whole N) float64 {
	if whole <= 0 {
		return 0
	}
	return math.Round(1000*float64(part)/float64(whole)) / 10
}

type perProcessor struct {
	Each bool `arg:"per_cpu" doc:"Return a list, with an item for each processor."`
}

func (p perProcessor) read() ([]machine.CPUTimes, error) {
	together, each, err := machine.ReadCPUTimes()
	if p.Each {
		return each, err
	}
	return []machine.CPUTimes{together}, err
}

func (p perProcessor) answer(items *value.List) value.Value {
	if p.Each {
		return items
	}
	return items.Items[0]
}

func cpuPercent(ctx context.Context, _ *function.Env, a struct {
	Interval time.Duration `arg:"interval" default:"0.1" doc:"For how many seconds to measure."`
	perProcessor
}) (value.Value, error) {
	before, err := a.read()
	if err != nil {
		return nil, err
	}
	if err := function.Sleep(ctx, a.Interval); err != nil {
		return nil, err
	}
	after, err := a.read()
	shares := value.NewList()
	for i := range min(len(before), len(after)) {
		shares.Append(percent(after[i].Busy()-before[i].Busy(), after[i].Total()-before[i].Total()))
	}
	return a.answer(shares), err
}

func cpuTimes(_ context.Context, _ *function.Env, a perProcessor) (value.Value, error) {
	all, err := a.read()
	described := value.NewList()
	for _, t := range all {
		described.Append(value.NewDict(
			"user", t.User, "nice", t.Nice, "system", t.System, "idle", t.Idle, "iowait", t.IOWait,
			"irq", t.IRQ, "softirq", t.SoftIRQ, "steal", t.Steal, "guest", t.Guest, "guest_nice", t.GuestNice,
		))
	}
	return a.answer(described), err
}

func processorCount(context.Context, *function.Env, function.NoArgs) (int, error) {
	_, each, err := machine.ReadCPUTimes()
	return len(each), err
}

func totalMemory(context.Context, *function.Env, function.NoArgs) (int, error) {
	figures, err := machine.Memory()
	return figures.Get("MemTotal") << 10, err
}

func virtualMemory(context.Context, *function.Env, function.NoArgs) (*value.Dict, error) {
	figures, err := machine.Memory()
	size := func(name string) int { return figures.Get(name) << 10 }
	total, available := size("MemTotal"), size("MemAvailable")
	return value.NewDict(
		"total", total, "available", available, "percent", percent(total-available, total),
		"used", total-available, "free", size("MemFree"), "active", size("Active"), "inactive", size("Inactive"),
		"buffers", size("Buffers"), "cached", size("Cached")+size("SReclaimable"),
		"shared", size("Shmem"), "slab", size("Slab"),
	), err
}

func swapMemory(context.Context, *function.Env, function.NoArgs) (*value.Dict, error) {
	figures, memoryErr := machine.Memory()
	counters, countersErr := machine.VirtualMemory()
	total, free := figures.Get("SwapTotal")<<10, figures.Get("SwapFree")<<10
	return value.NewDict(
		"total", total, "used", total-free, "free", free, "percent", percent(total-free, total),
		"sin", counters.Get("pswpin")*os.Getpagesize(), "sout", counters.Get("pswpout")*os.Getpagesize(),
	), cmp.Or(memoryErr, countersErr)
}

type located struct {
	Path string `arg:"path,required" doc:"Any path in the file system."`
}

func diskUsage(_ context.Context, _ *function.Env, a located) (*value.Dict, error) {
	space, err := platform.SpaceOf(a.Path)
	return value.NewDict(
		"total", int(space.Total), "used", int(space.Used()), "free", int(space.Available),
		"percent", percent(space.Used(), space.Used()+space.Available),
	), err
}

type partitionArgs struct {
	All bool `arg:"all" doc:"Also list those that have no device, such as /proc."`
}

func partitions(_ context.Context, _ *function.Env, a partitionArgs) (listed []*value.Dict, _ error) {
	mounts, err := machine.Mounts()
	onDevices := append(machine.DeviceFileSystems(), "zfs")
	for _, m := range mounts {
		if a.All || slices.Contains(onDevices, m.Type) {
			options := strings.Join(slices.Concat(m.Options, m.SuperOptions[1:]), ",")
			listed = append(listed, value.NewDict(
				"device", m.Device, "mountpoint", m.Point, "fstype", m.Type, "opts", options,
			))
		}
	}
	return listed, err
}

func partitionUsage(ctx context.Context, env *function.Env, a partitionArgs) ([]*value.Dict, error) {
	listed, err := partitions(ctx, env, a)
	for _, partition := range listed {
		// One that is out of reach is listed without figures.
		if usage, unreachable := diskUsage(ctx, env, located{partition.Text("mountpoint")}); unreachable == nil {
			partition.Update(usage)
		}
	}
	return listed, err
}

func traffic(_ context.Context, _ *function.Env, a struct {
	Interface string `arg:"interface" doc:"Only this interface."`
}) (value.Value, error) {
	all, err := machine.ReadTraffic()
	all = slices.DeleteFunc(all, func(t machine.InterfaceTraffic) bool {
		return a.Interface != "" && t.Name != a.Interface
	})
	if len(all) == 0 {
		return false, err
	}
	sums := map[string]int{}
	for _, t := range all {
		sums["bytes_sent"] += t.Sent.Bytes
		sums["bytes_recv"] += t.Received.Bytes
		sums["packets_sent"] += t.Sent.Packets
		sums["packets_recv"] += t.Received.Packets
		sums["errin"] += t.Received.Errors
		sums["errout"] += t.Sent.Errors
		sums["dropin"] += t.Received.Dropped
		sums["dropout"] += t.Sent.Dropped
	}
	return sums, nil
}

func bootTime(_ context.Context, _ *function.Env, a struct {
	Format string `arg:"time_format" doc:"A strftime format; seconds since 1970 by default."`
}) (value.Value, error) {
	booted, err := machine.BootTime()
	if a.Format == "" {
		return int(booted.Unix()), err
	}
	return filters.Strftime(booted, a.Format), err
}
