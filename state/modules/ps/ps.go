// Package ps finds, describes and signals Linux processes, and measures what they use.
// It signals only single processes, never a group.
package ps

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"syscall"

	"salt/state/function"
	"salt/state/machine"
	"salt/state/value"
)

// Module returns the ps functions.
func Module() function.Module {
	return function.Module{Name: "ps", Functions: []function.Function{
		function.Query("get_pid_list", "List every pid.", func(context.Context, *function.Env, function.NoArgs) ([]int, error) {
			return filter{}.find()
		}),
		function.Query("pgrep", "List the pids whose name holds a text, or return None.", func(_ context.Context, _ *function.Env, a filter) (any, error) {
			pids, err := a.find()
			if len(pids) == 0 {
				return nil, err
			}
			return pids, err
		}),
		function.Query("proc_info", "Describe a process.", info),
		function.Define("kill_pid", "Send a process a signal, and say whether it exists.", func(_ context.Context, _ *function.Env, a struct {
			identified
			signalling
		}) (bool, error) {
			return a.send(a.PID)
		}),
		function.Define("pkill", "Send a signal to the processes whose name holds a text.", killMatching),
		function.Query("top", "List the processes that use the processors most.", top),
		function.Query("cpu_percent", "Measure how busy the processors are.", cpuPercent),
		function.Query("cpu_times", "Return the seconds that the processors have spent in each way.", cpuTimes),
		function.Query("num_cpus", "Return the number of processors.", processorCount),
		function.Query("virtual_memory", "Return the use of memory, in bytes.", virtualMemory),
		function.Query("swap_memory", "Return the use of swap space, in bytes.", swapMemory),
		function.Query("total_physical_memory", "Return the size of the memory, in bytes.", totalMemory),
		function.Query("disk_usage", "Return the use of the file system that holds a path.", diskUsage),
		function.Query("disk_partitions", "List the mounted file systems.", partitions),
		function.Query("disk_partition_usage", "List them with their use.", partitionUsage),
		function.Query("network_io_counters", "Return what the network has carried since boot.", traffic),
		function.Query("boot_time", "Return when the machine booted.", bootTime),
	}}
}

type identified struct {
	PID int `arg:"pid,required" doc:"The process's id."`
}

type signalling struct {
	Signal int `arg:"signal" default:"15" doc:"The signal's number."`
}

func (s signalling) send(pid int) (bool, error) {
	if pid <= 0 || pid > math.MaxInt32 {
		return false, fmt.Errorf("pid must be that of one process, not %d", pid)
	}
	p, err := os.FindProcess(pid)
	if err != nil {
		return false, err
	}
	defer func() { _ = p.Release() }()
	if err = p.Signal(syscall.Signal(s.Signal)); errors.Is(err, os.ErrProcessDone) {
		return false, nil
	}
	return true, err
}

func killMatching(_ context.Context, _ *function.Env, a struct {
	sought
	signalling
	searching
}) (any, error) {
	if a.Pattern == "" && a.User == "" {
		return nil, errors.New("an empty pattern would match every process")
	}
	pids, failures := filter{a.sought, a.searching}.find()
	killed := value.NewList()
	for _, pid := range pids {
		sent, err := a.send(pid)
		if failures = errors.Join(failures, err); sent && err == nil {
			killed.Append(pid)
		}
	}
	if len(killed.Items) == 0 {
		return nil, failures
	}
	return value.NewDict("killed", killed), failures
}

func info(_ context.Context, _ *function.Env, a struct {
	identified
	Attributes []string `arg:"attrs" doc:"Only these attributes."`
}) (*value.Dict, error) {
	p := machine.Process(a.PID)
	stat, exists := p.Stat()
	if !exists || a.PID <= 0 {
		return nil, fmt.Errorf("process PID not found (pid=%d)", a.PID)
	}
	all := describe(p, stat)
	if len(a.Attributes) == 0 {
		return all, nil
	}
	chosen := value.NewDict()
	for _, name := range a.Attributes {
		if chosen.Set(name, all.Get(name)); !all.Has(name) {
			return nil, fmt.Errorf("invalid attr name '%s'; there are %s", name, strings.Join(value.Texts(all.Keys()), ", "))
		}
	}
	return chosen, nil
}
