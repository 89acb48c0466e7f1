package cluster

import (
	"time"

	"salt/modes/master/jobs"
	"salt/transport/wire"
)

// LocalPeers is what a Local may offer besides: its jobs.Peers, each by its session.
type LocalPeers interface {
	// Peer returns nil unless the minion is still connected in that session.
	Peer(minion wire.MinionID, session int64) jobs.Peer
}

// probe asks another master after a job's minions. With Lost, it is the answer.
type probe struct {
	JID      wire.JID        `msgpack:"jid"`
	Patience time.Duration   `msgpack:"patience,omitempty"`
	For      []connection    `msgpack:"for,omitempty"`
	Lost     []wire.MinionID `msgpack:"lost,omitempty"`
}

type leaving struct {
	Minion wire.MinionID `msgpack:"minion"`
	Leave  wire.Leave    `msgpack:"leave"`
}

// route groups minions by the master of their latest session. Any other is about to end, or its master has died.
func (m *Member) route(minions []wire.MinionID) map[int64][]connection {
	byMaster := map[int64][]connection{}
	m.presence.mu.RLock()
	defer m.presence.mu.RUnlock()
	for _, minion := range minions {
		if master, c := latest(m.presence.where[minion]); c.Address != "" {
			byMaster[master] = append(byMaster[master], connection{Minion: minion, Session: c.Session})
		}
	}
	return byMaster
}

// Post implements jobs.Fleet.
func (m *Member) Post(frame wire.Frame, minions ...wire.MinionID) {
	m.Send(jobs.MessageOf(frame), minions...)
}

// Send implements jobs.Peers.
func (m *Member) Send(message *jobs.Message, minions ...wire.MinionID) {
	for master, connections := range m.route(minions) {
		if master == here {
			m.deliver(message, connections)
		} else {
			m.outbox.add(master, letter{Frame: message.Frame(), For: connections, Pace: message.Pace})
		}
	}
}

func (m *Member) deliver(message *jobs.Message, connections []connection) {
	for _, c := range connections {
		if peer := m.peer(c); peer != nil {
			peer.Send(message)
		} else {
			m.Local.Deliver(message.Frame(), c.Minion, c.Session)
		}
	}
}

func (m *Member) peer(c connection) jobs.Peer {
	if peers, ok := m.Local.(LocalPeers); ok {
		return peers.Peer(c.Minion, c.Session)
	}
	return nil
}

// Probe implements jobs.Peers.
func (m *Member) Probe(jid wire.JID, patience time.Duration, minions ...wire.MinionID) {
	for master, connections := range m.route(minions) {
		asked := probe{JID: jid, Patience: patience, For: connections}
		if master == here {
			m.takeProbe(here, asked)
		} else {
			m.outbox.add(master, letter{Probe: &asked})
		}
	}
}

func (m *Member) takeProbe(from int64, p probe) {
	for _, c := range p.For {
		if peer := m.peer(c); peer != nil && peer.Lost(p.JID, p.Patience) {
			p.Lost = append(p.Lost, c.Minion)
		}
	}
	switch {
	case len(p.Lost) == 0:
	case from == here || len(p.For) == 0:
		m.Jobs.Lost(p.JID, p.Lost...)
	default:
		m.outbox.add(from, letter{Probe: &probe{JID: p.JID, Lost: p.Lost}})
	}
}
