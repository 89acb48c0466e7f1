package metrics

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"salt/modes/daemon"
)

// Process writes the series of a process that began at started. Those that need /proc are left out without it.
func (p Page) Process(started time.Time) {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	p.Gauge("go_goroutines", float64(runtime.NumGoroutine()))
	p.Gauge("go_memstats_heap_alloc_bytes", float64(memory.HeapAlloc))
	p.Gauge("go_memstats_heap_inuse_bytes", float64(memory.HeapInuse))
	p.Gauge("go_memstats_stack_inuse_bytes", float64(memory.StackInuse))
	p.Counter("go_memstats_alloc_bytes_total", float64(memory.TotalAlloc))
	p.Gauge("process_start_time_seconds", float64(started.Unix()))
	p.Gauge("process_max_fds", float64(daemon.OpenFileLimit()))
	if open, err := os.ReadDir("/proc/self/fd"); err == nil {
		p.Gauge("process_open_fds", float64(len(open)))
	}
	// proc(5) numbers the fields from 1. The second is the name, which may hold anything.
	const userTicks, systemTicks, residentPages, ticksPerSecond = 14, 15, 24, 100
	stat, _ := os.ReadFile("/proc/self/stat")
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	field := func(n int) float64 {
		v, _ := strconv.ParseFloat(fields[n-3], 64)
		return v
	}
	if len(fields) > residentPages-3 {
		p.Counter("process_cpu_seconds_total", (field(userTicks)+field(systemTicks))/ticksPerSecond)
		p.Gauge("process_resident_memory_bytes", field(residentPages)*float64(os.Getpagesize()))
	}
}
