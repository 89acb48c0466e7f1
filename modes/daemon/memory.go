package daemon

import (
	"os"
	"runtime/debug"
	"time"
)

const (
	idleAfter = 1500 * time.Millisecond
	// slackSize spares an ordinary job any garbage collection; Go would collect at every 4 MiB of a small heap.
	slackSize = 16 << 20
)

// CollectLazily trades memory for time, in a process that ends with its one job.
func CollectLazily() {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(400)
		debug.SetMemoryLimit(512 << 20)
	}
}

// CollectClosely trades time for memory, in a process whose heap is mostly its connections.
func CollectClosely() {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(33)
	}
}

// Idler hands memory back to the system once a daemon has been quiet for a moment. A nil Idler does nothing.
type Idler struct {
	timer *time.Timer
	slack []byte // counts as live heap, but is never written and so takes no memory
}

// NewIdler returns an Idler that is already counting.
func NewIdler() *Idler {
	return &Idler{slack: make([]byte, slackSize), timer: time.AfterFunc(idleAfter, func() {
		debug.FreeOSMemory()
		releaseProgram()
	})}
}

// Worked starts the count again.
func (i *Idler) Worked() {
	if i != nil {
		i.timer.Reset(idleAfter)
	}
}
