// Package events is the master's event bus. Every listener sees events in one
// order, with secrets masked and the time stamped by the master. Publishing never
// waits: a listener that falls too far behind is cut off, and told why.
// Nothing that controls jobs travels here.
package events

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"salt/state/regex"
	"salt/state/secret"
	"salt/state/value"
	"salt/transport/wire"
)

// maxBacklog is how many bytes of events may wait for one listener.
const maxBacklog = 32 << 20

// Trimmed stands in an event for a return that is larger than wire.MaxEvent, as in Salt.
const Trimmed = "VALUE_TRIMMED"

// errTooSlow ends a listener that did not keep up.
var errTooSlow = fmt.Errorf("cut off from the event bus: more than %d MiB of events were waiting to be read", maxBacklog>>20)

// Bus is safe for concurrent use.
type Bus struct {
	secrets *secret.Masker
	log     *slog.Logger
	// Dropped counts the events that a listener or the reactor lost.
	Dropped atomic.Int64
	// Listening, if set, is called before Listen returns a listener for Everywhere.
	Listening func()

	mu        sync.Mutex
	listeners map[*Listener]bool
}

// NewBus returns a bus with no listeners.
func NewBus(secrets *secret.Masker, log *slog.Logger) *Bus {
	return &Bus{secrets: secrets, log: log, listeners: map[*Listener]bool{}}
}

// Wanted reports whether anyone would hear of tag, so that a publisher can spare itself making the data.
func (b *Bus) Wanted(tag string) bool { return b.has(func(l *Listener) bool { return l.wants(tag) }) }

// WantedHere is Wanted without the other masters of a cluster.
func (b *Bus) WantedHere(tag string) bool {
	return b.has(func(l *Listener) bool { return l.scope != Outbound && l.wants(tag) })
}

// Listens reports whether any listener has that scope.
func (b *Bus) Listens(scope Scope) bool {
	return b.has(func(l *Listener) bool { return l.scope == scope })
}

func (b *Bus) has(such func(*Listener) bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for l := range b.listeners {
		if such(l) {
			return true
		}
	}
	return false
}

// Publish fires an event. data may hold wire.Packed parts, which must be masked already.
func (b *Bus) Publish(tag string, data *value.Dict) {
	if !b.Wanted(tag) {
		return
	}
	stamped := b.secrets.Value(data.Copy()).(*value.Dict)
	stamped.Set("_stamp", time.Now().UTC().Format("2006-01-02T15:04:05.000000"))
	packed, err := wire.Pack(stamped)
	if err != nil {
		b.log.Error("dropped an event", "tag", tag, "error", err)
		b.Dropped.Add(1)
		return
	}
	b.deliver(wire.Event{Tag: b.secrets.Text(tag), Data: packed}, false)
}

// Relay hands an event that another master of the cluster published to the listeners here.
func (b *Bus) Relay(event wire.Event) { b.deliver(event, true) }

func (b *Bus) deliver(event wire.Event, relayed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for l := range b.listeners {
		if relayed && l.scope != Everywhere || !l.wants(event.Tag) {
			continue
		}
		const overhead = 64
		if l.backlog += len(event.Tag) + len(event.Data) + overhead; l.backlog > maxBacklog {
			b.Dropped.Add(int64(len(l.queue) + 1))
			l.queue, l.cutOff = nil, true
			delete(b.listeners, l)
		} else {
			l.queue = append(l.queue, event)
		}
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
}

// Fire implements function.EventSink, for states that run on the master.
func (b *Bus) Fire(_ context.Context, tag string, data *value.Dict) error {
	b.Publish(tag, data)
	return nil
}

// Scope says whose events a listener hears.
type Scope int

// The scopes.
const (
	Everywhere Scope = iota
	// Local suits what must act once on each event, however many masters there are.
	Local
	// Outbound is Local for the listener that passes events on to the other masters.
	Outbound
)

// Listener is one reader of the bus.
type Listener struct {
	bus   *Bus
	scope Scope
	globs []string
	wake  chan struct{}

	// The bus's mutex guards these.
	queue   []wire.Event
	backlog int
	cutOff  bool
}

// Listen starts to queue the events whose tags match any of globs. Close the listener when done.
func (b *Bus) Listen(scope Scope, globs ...string) *Listener {
	l := &Listener{bus: b, scope: scope, globs: globs, wake: make(chan struct{}, 1)}
	b.mu.Lock()
	b.listeners[l] = true
	b.mu.Unlock()
	if scope == Everywhere && b.Listening != nil {
		b.Listening()
	}
	return l
}

func (l *Listener) wants(tag string) bool { return MatchesAny(l.globs, tag) }

// MatchesAny reports whether one of globs matches tag.
func MatchesAny(globs []string, tag string) bool {
	for _, glob := range globs {
		if glob == "*" || regex.Glob(glob, tag) {
			return true
		}
	}
	return false
}

// Next waits for events, and returns all that are queued.
func (l *Listener) Next(ctx context.Context) ([]wire.Event, error) {
	for {
		l.bus.mu.Lock()
		queue, cutOff := l.queue, l.cutOff
		l.queue, l.backlog = nil, 0
		l.bus.mu.Unlock()
		if cutOff {
			return nil, errTooSlow
		}
		if len(queue) > 0 {
			return queue, nil
		}
		select {
		case <-l.wake:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Each hands every event to handle, until that fails, ctx ends or the listener is cut off. It then closes the listener.
func (l *Listener) Each(ctx context.Context, handle func(wire.Event) error) error {
	defer l.Close()
	for {
		queue, err := l.Next(ctx)
		for i := 0; i < len(queue) && err == nil; i++ {
			err = handle(queue[i])
		}
		if err != nil {
			return err
		}
	}
}

// Serve is Each for one of the master's own parts, which listens again if it is cut off.
func (l *Listener) Serve(ctx context.Context, name string, handle func(wire.Event)) {
	for {
		err := l.Each(ctx, func(event wire.Event) error { handle(event); return nil })
		if ctx.Err() != nil {
			return
		}
		l.bus.log.Error(name+" lost events", "error", err)
		l = l.bus.Listen(l.scope, l.globs...)
	}
}

// Close stops the listener.
func (l *Listener) Close() {
	l.bus.mu.Lock()
	defer l.bus.mu.Unlock()
	delete(l.bus.listeners, l)
}

// Check refuses an event that is too large, or whose tag could pass for more than one line of a listener's output.
func Check(event wire.Event) error {
	const longest = 1024
	if event.Tag == "" || len(event.Tag) > longest || strings.ContainsFunc(event.Tag, unicode.IsControl) {
		return wire.Errorf(wire.CodeInvalid, "an event's tag must have 1 to %d bytes and no control characters", longest)
	}
	if len(event.Data) > wire.MaxEvent {
		return wire.Errorf(wire.CodeInvalid, "an event's data may take at most %d KiB", wire.MaxEvent>>10)
	}
	return nil
}

// CheckMinionTag refuses a tag by which a minion would speak for the master or for another minion.
func CheckMinionTag(minion wire.MinionID, tag string) error {
	parts := append(strings.SplitN(tag, "/", 6), "", "", "", "")
	allowed := wire.JID(tag).Validate() != nil
	if me := string(minion); parts[0] == "salt" {
		switch parts[1] {
		case "auth", "key", "batch", "run", "wheel", "presence", "netapi", "fileserver", "master", "cluster", "reactors", "drift":
			allowed = false
		case "job":
			allowed = parts[3] == "prog" && parts[4] == me
		case "minion":
			allowed = parts[2] == me && parts[3] != "start" && parts[3] != "replaced"
		case "beacon":
			allowed = parts[2] == me
		case "state_result":
			allowed = parts[3] == me
		}
	}
	if !allowed {
		return wire.Errorf(wire.CodeDenied, "the tag %s belongs to the master or to another minion", tag)
	}
	return nil
}
