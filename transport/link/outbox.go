package link

import (
	"io"
	"sync"

	"salt/transport/wire"
)

// maxQueued is how many frames may wait for a peer that is not reading.
const maxQueued = 10_000

// Outbox sends frames on a stream, in order, without ever making the sender wait.
// It costs no goroutine while idle. A failed write or an overflow closes the link.
type Outbox struct {
	link   *Link
	stream io.Writer

	mu      sync.Mutex
	queue   []wire.Frame
	writing bool
}

// Outbox returns an outbox for one of the link's streams.
func (l *Link) Outbox(stream io.Writer) *Outbox { return &Outbox{link: l, stream: stream} }

// Post queues a frame.
func (o *Outbox) Post(frame wire.Frame) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queue) >= maxQueued {
		o.queue = nil
		go o.link.Close()
		return
	}
	o.queue = append(o.queue, frame)
	if !o.writing {
		o.writing = true
		go o.drain()
	}
}

// Backlog is how many frames have not begun to be sent.
func (o *Outbox) Backlog() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.queue)
}

// Idle reports whether everything posted has been written.
func (o *Outbox) Idle() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.writing
}

func (o *Outbox) drain() {
	for frame := o.next(); frame != nil; frame = o.next() {
		if frame.Send(o.stream) != nil {
			o.link.Close()
		}
	}
}

// next joins small frames, such as an acknowledgement and the job after it, into one write.
func (o *Outbox) next() wire.Frame {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queue) == 0 {
		o.queue, o.writing = nil, false
		return nil
	}
	frame := o.queue[0]
	frame = frame[:len(frame):len(frame)] // it may be shared, so appending must copy
	for o.queue = o.queue[1:]; len(o.queue) > 0 && len(frame)+len(o.queue[0]) <= 8<<10; o.queue = o.queue[1:] {
		frame = append(frame, o.queue[0]...)
	}
	return frame
}
