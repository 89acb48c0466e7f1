package link

import (
	"context"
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
	drained chan struct{} // nil unless a goroutine is writing
}

// Outbox returns an outbox for one of the link's streams.
func (l *Link) Outbox(stream io.Writer) *Outbox { return &Outbox{link: l, stream: stream} }

// Post queues a frame, and has it sent.
func (o *Outbox) Post(frame wire.Frame) {
	o.Queue(frame)
	o.Push()
}

// Queue adds a frame that may wait for the next Post or Push.
func (o *Outbox) Queue(frame wire.Frame) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queue) >= maxQueued {
		o.queue = nil
		go o.link.Close()
		return
	}
	o.queue = append(o.queue, frame)
}

// Push has all that is queued sent.
func (o *Outbox) Push() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.drained == nil && len(o.queue) > 0 {
		o.drained = make(chan struct{})
		go o.drain()
	}
}

// Backlog is how many frames have not begun to be sent.
func (o *Outbox) Backlog() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.queue)
}

// Flush waits until everything posted has been written, or the link or ctx has ended.
func (o *Outbox) Flush(ctx context.Context) {
	o.mu.Lock()
	drained := o.drained
	o.mu.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-ctx.Done():
		}
	}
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
		close(o.drained)
		o.queue, o.drained = nil, nil
		return nil
	}
	frame := o.queue[0]
	frame = frame[:len(frame):len(frame)] // it may be shared, so appending must copy
	for o.queue = o.queue[1:]; len(o.queue) > 0 && len(frame)+len(o.queue[0]) <= 4<<10; o.queue = o.queue[1:] {
		frame = append(frame, o.queue[0]...)
	}
	return frame
}
