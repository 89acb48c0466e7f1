package master

import (
	"runtime"
	"sync"
	"time"
)

const (
	// courierLoad is how many links start to write at each of the courier's turns in the scheduler's queue.
	courierLoad = 8
	// What is lazy goes once no more of it has come for lull, or after longestLaze.
	lull, longestLaze = 50 * time.Millisecond, time.Second
)

// pusher is an outbox with something queued.
type pusher interface{ Push() }

// courier sets off the messages of a job with many targets a few at a time. All at once, they would
// fill the scheduler's queue, and every other request would wait behind the whole fleet.
type courier struct {
	mu        sync.Mutex
	due, idle []pusher
	running   bool
	idleSince time.Time
	timer     *time.Timer
}

func (c *courier) soon(outboxes ...pusher) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.due = append(c.due, outboxes...)
	if !c.running {
		c.running = true
		go c.run()
	}
}

func (c *courier) later(outbox pusher) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle = append(c.idle, outbox); len(c.idle) == 1 {
		c.idleSince = time.Now()
	}
	if c.timer == nil {
		c.timer = time.AfterFunc(lull, func() { c.soon(c.takeIdle()...) })
	}
	c.timer.Reset(min(lull, longestLaze-time.Since(c.idleSince)))
}

func (c *courier) takeIdle() (idle []pusher) {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle, c.idle = c.idle, nil
	return idle
}

func (c *courier) run() {
	for load := c.nextLoad(); len(load) > 0; load = c.nextLoad() {
		for _, outbox := range load {
			outbox.Push()
		}
		runtime.Gosched()
	}
}

func (c *courier) nextLoad() []pusher {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := min(len(c.due), courierLoad)
	load := c.due[:n]
	if c.due, c.running = c.due[n:], n > 0; n == 0 {
		c.due = nil
	}
	return load
}
