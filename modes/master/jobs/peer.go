package jobs

import (
	"bytes"
	"sync"
	"time"

	"salt/transport/wire"
)

// Guarantees are what a peer promises about the jobs that it is sent. The zero value promises nothing:
// such a peer is never sent a job twice, and a job that it loses ends as silent.
type Guarantees struct {
	// Spools says that it marks a job before running it, passes over one that it has
	// seen, and keeps each return until that is acknowledged.
	Spools bool
}

// Peer is the way to one minion that takes jobs, whatever carries them. No method waits.
type Peer interface {
	Guarantees() Guarantees
	// Send drops a message that means nothing to this kind of peer.
	Send(*Message)
	// Lost is asked several times in each patience while a job is in flight. It reports
	// whether the minion has given no sign of life, or of that job, for so long.
	Lost(jid wire.JID, patience time.Duration) bool
	Close()
}

// Peers reaches minions wherever they are connected. It never waits, and drops what is for one that is away.
type Peers interface {
	Send(message *Message, minions ...wire.MinionID)
	// Probe has the Coordinator told of each of the minions whose Peer says that the job is Lost.
	Probe(jid wire.JID, patience time.Duration, minions ...wire.MinionID)
}

// Arrival is what a minion says as it becomes present.
type Arrival struct {
	Guarantees
	// Boot changes each time its machine starts. It is empty if the minion does not tell.
	Boot string
	// Holds are the jobs of this store that it runs or has a return for.
	Holds []wire.JID
}

// Pace lets the messages of a job with many targets give way to all others.
type Pace uint8

const (
	// Prompt goes at once.
	Prompt Pace = iota
	// Gradual goes as fast as the master has time to spare.
	Gradual
	// Lazy may wait up to a second, for a lull or for another message to go with.
	Lazy
)

// Message is a job, or the acknowledgement or the killing of one. All who get it share it, so it must not be changed.
type Message struct {
	// Pace says how soon it must go. Whatever their paces, one minion gets its messages in order.
	Pace Pace

	frame  wire.Frame
	decode sync.Once
	kind   wire.Kind
	job    wire.Job
}

func newMessage(kind wire.Kind, job wire.Job, pace Pace) (*Message, error) {
	m := &Message{Pace: pace, kind: kind, job: job}
	m.decode.Do(func() {})
	var err error
	if kind == wire.KindJob {
		m.frame, err = wire.Encode(kind, job)
	} else {
		m.frame, err = wire.Encode(kind, job.JID)
	}
	return m, err
}

// MessageOf takes back what Frame returned, as masters pass it to each other.
func MessageOf(frame wire.Frame) *Message { return &Message{frame: frame} }

// Frame is the message as a link carries it, encoded once for all links.
func (m *Message) Frame() wire.Frame { return m.frame }

// Content returns wire.KindJob with the job, or KindAck or KindKill with a job that has only its id.
// The kind is 0 if the frame is damaged.
func (m *Message) Content() (wire.Kind, wire.Job) {
	m.decode.Do(func() {
		kind, body, err := wire.Read(bytes.NewReader(m.frame), wire.MaxAnswer)
		if err == nil && kind == wire.KindJob {
			err = wire.Adopt(body, &m.job)
		} else if err == nil {
			err = wire.Adopt(body, &m.job.JID)
		}
		if err == nil {
			m.kind = kind
		}
	})
	return m.kind, m.job
}

// framesOnly makes Peers of a Fleet, which cannot probe.
type framesOnly struct{ Fleet }

func (f framesOnly) Send(m *Message, minions ...wire.MinionID)     { f.Post(m.frame, minions...) }
func (framesOnly) Probe(wire.JID, time.Duration, ...wire.MinionID) {}

func (c *Coordinator) post(kind wire.Kind, jid wire.JID, minions ...wire.MinionID) {
	c.postAt(Prompt, kind, jid, minions...)
}

func (c *Coordinator) postAt(pace Pace, kind wire.Kind, jid wire.JID, minions ...wire.MinionID) {
	message, _ := newMessage(kind, wire.Job{JID: jid}, pace) // text always encodes
	c.Peers.Send(message, minions...)
}
