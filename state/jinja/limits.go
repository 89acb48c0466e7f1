package jinja

import (
	"runtime"
	"runtime/metrics"

	"salt/state/value"
)

// The limits of one render. syntax.MaxDepth and value.MaxDepth apply too.
const (
	maxCallDepth   = 250        // macros, includes, imports, blocks and recursive loops inside each other
	maxSteps       = 20_000_000 // loop iterations and such calls, in all
	maxText        = 128 << 20  // bytes of output, or of any one string
	maxItems       = 5_000_000  // of any one list
	maxIntegerBits = 1 << 16
	maxMemory      = 512 << 20 // bytes kept alive
)

const (
	bytesPerItem   = 24
	bytesPerStep   = 128
	memoryInterval = 32 << 20
)

// budget is what a render has used.
type budget struct {
	steps     int
	allocated int // an estimate, garbage included
	checked   int // allocated, when memory was last looked at
	baseline  int
}

// poll ends a render whose job was stopped. It follows each thing that may have taken long.
func (r *render) poll() { check(r.ctx.Err()) }

func (r *render) step() {
	r.poll()
	if r.steps++; r.steps%1024 != 0 {
		return
	}
	if r.steps > maxSteps {
		fail("the template took more than the limit of %d loop steps and calls", maxSteps)
	}
	r.charge(1024 * bytesPerStep)
}

// charge notes an allocation. Building a string piece by piece makes much garbage and is
// harmless, so a render is stopped only if the heap has really grown by what it allocated.
func (r *render) charge(bytes int) {
	if r.allocated += bytes; r.allocated-r.checked < memoryInterval {
		return
	}
	r.poll()
	if r.checked == 0 {
		r.baseline = liveHeap()
	}
	if r.checked = r.allocated; r.allocated > maxMemory && liveHeap()-r.baseline > maxMemory {
		if runtime.GC(); liveHeap()-r.baseline > maxMemory {
			fail("the template holds more than the limit of %d MiB of data", maxMemory>>20)
		}
	}
}

func liveHeap() int {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

// made charges for a value that an operator or a function has just produced.
func (r *render) made(v Value) Value {
	switch v := v.(type) {
	case string:
		checkText(len(v), 1)
		r.charge(len(v))
	case value.Bytes:
		r.charge(len(v))
	case *value.Dict:
		r.charge(2 * bytesPerItem * v.Len())
	default:
		items, _ := heldItems(v)
		r.charge(bytesPerItem * len(items))
	}
	return v
}

// checkText refuses a string of count times size bytes, before it is made, if that is too long.
func checkText(size, count int) {
	if count > 0 && size > maxText/count {
		fail("text would be longer than the limit of %d MiB", maxText>>20)
	}
}

// checkItems is checkText for a list.
func checkItems(size, count int) {
	if count > 0 && size > maxItems/count {
		fail("a list would have more than the limit of %d items", maxItems)
	}
}
