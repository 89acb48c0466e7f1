package daemon

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	idleAfter = 1500 * time.Millisecond
	// slackSize spares an ordinary job any garbage collection; Go would collect at every 4 MiB of a small heap.
	slackSize   = 16 << 20
	lazyPercent = 400
)

// CollectLazily trades memory for time, in a process that ends with its one job.
func CollectLazily() {
	if !collectionIsConfigured() {
		debug.SetGCPercent(lazyPercent)
		debug.SetMemoryLimit(512 << 20)
	}
}

// CollectClosely trades time for memory, in a process whose heap is mostly its connections.
// Garbage may match what is in use up to headroom, and beyond that reach a third of it.
func CollectClosely() {
	if collectionIsConfigured() {
		return
	}
	const headroom = 160 << 20
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	var adjust func(struct{})
	adjust = func(struct{}) {
		metrics.Read(inUse)
		debug.SetGCPercent(int(min(max(100*headroom/(1+inUse[0].Value.Uint64()+inUse[1].Value.Uint64()), 33), 100)))
		runtime.AddCleanup(new([64]byte), adjust, struct{}{}) // after the next collection
	}
	runtime.AddCleanup(new([64]byte), adjust, struct{}{})
}

// PrepareLargeHeap follows CollectLazily before a state run. Most of what that makes stays in
// use to its end, so nothing is collected until the heap first reaches about 96 MiB.
func PrepareLargeHeap() {
	if collectionIsConfigured() {
		return
	}
	debug.SetGCPercent(-1)
	go func() {
		useHugePages()
		debug.SetGCPercent(100 * 96 / 4) // Go's least goal is this share of 4 MiB
		runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, lazyPercent)
	}()
}

func collectionIsConfigured() bool { return os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" }

// Idler hands memory back to the system once a daemon has been quiet for a moment. A nil Idler does nothing.
type Idler struct {
	timer *time.Timer
	slack []byte // counts as live heap, but is never written and so takes no memory
}

// NewIdler returns an Idler that is already counting.
func NewIdler() *Idler {
	return &Idler{slack: make([]byte, slackSize), timer: time.AfterFunc(idleAfter, debug.FreeOSMemory)}
}

// Worked starts the count again.
func (i *Idler) Worked() {
	if i != nil {
		i.timer.Reset(idleAfter)
	}
}
