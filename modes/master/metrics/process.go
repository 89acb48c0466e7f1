package metrics

import (
	"runtime"
	"time"

	"salt/modes/daemon"
	"salt/state/machine"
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
	if open := machine.Self.Descriptors(); open != nil {
		p.Gauge("process_open_fds", float64(len(open)))
	}
	if stat, known := machine.Self.Stat(); known {
		p.Counter("process_cpu_seconds_total", stat.User+stat.System)
		p.Gauge("process_resident_memory_bytes", float64(stat.Resident))
	}
}
