package daemon

import (
	"runtime/debug"
	"time"
)

const idleAfter = 1500 * time.Millisecond

// Idler hands memory back to the system once a daemon has been quiet for a moment. A nil Idler does nothing.
type Idler struct{ timer *time.Timer }

// NewIdler returns an Idler that is already counting.
func NewIdler() *Idler {
	return &Idler{time.AfterFunc(idleAfter, debug.FreeOSMemory)}
}

// Worked starts the count again.
func (i *Idler) Worked() {
	if i != nil {
		i.timer.Reset(idleAfter)
	}
}
