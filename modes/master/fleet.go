package master

import (
	"net/url"
	"sync"
	"sync/atomic"

	"salt/modes/master/events"
	"salt/modes/master/jobs"
	"salt/state/value"
	"salt/transport/wire"
)

// maxLinks is how many connections one key may have at once: its daemon's and its salt-calls'.
const maxLinks = 256

// peer is one accepted connection, of any kind.
type peer struct {
	jobs.Peer
	id      wire.MinionID
	address string
	session int64 // when it began, in nanoseconds
	seated  bool  // it has a seat under max_minions
	events  throttle
}

// fleet is the connections of this master.
type fleet struct {
	bus    *events.Bus
	member membership
	// cutOff counts the calls of Disconnect.
	cutOff atomic.Int64
	// ordering is held while the member is told who came or went, which may wait on work that needs mu.
	ordering sync.Mutex

	mu      sync.RWMutex
	room    int // for more links
	links   map[wire.MinionID]map[*peer]bool
	daemons map[wire.MinionID]*peer
	seats   map[wire.MinionID]int // by id, the daemons that were admitted and have not gone
}

// newFleet leaves some of the descriptors to handshakes, files and the command line, which must work when the fleet is too large.
func newFleet(bus *events.Bus, descriptors int) *fleet {
	return &fleet{
		bus: bus, room: descriptors - min(2*lobbySize, descriptors/2),
		links: map[wire.MinionID]map[*peer]bool{}, daemons: map[wire.MinionID]*peer{}, seats: map[wire.MinionID]int{},
	}
}

// hasSeat reports whether p's id could be seated among at most limit minions. With take, it is, until remove.
func (f *fleet) hasSeat(p *peer, limit int, take bool) bool {
	others, present := f.member.Elsewhere(p.id)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !present && f.seats[p.id] == 0 && len(f.seats)+others >= limit {
		return false
	}
	if take {
		f.seats[p.id]++
		p.seated = true
	}
	return true
}

func (f *fleet) unseatLocked(p *peer) {
	if !p.seated {
		return
	}
	p.seated = false
	f.seats[p.id]--
	if f.seats[p.id] == 0 {
		delete(f.seats, p.id)
	}
}

func (f *fleet) full() bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.room <= 0
}

// add reports whether the master, and the peer's key, may have one more connection. Either way, remove undoes it.
func (f *fleet) add(p *peer) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.links[p.id] == nil {
		f.links[p.id] = map[*peer]bool{}
	}
	f.links[p.id][p] = true
	f.room--
	return f.room >= 0 && len(f.links[p.id]) <= maxLinks
}

// plainBoot makes the boot id that a minion claims fit to be stored as text.
func plainBoot(claimed string) string { return url.QueryEscape(claimed[:min(len(claimed), 64)]) }

// arrive makes p the daemon of its id, in place of any other.
func (f *fleet) arrive(p *peer, boot string, holds []wire.JID) {
	f.ordering.Lock()
	defer f.ordering.Unlock()
	f.mu.Lock()
	old := f.daemons[p.id]
	f.daemons[p.id] = p
	f.mu.Unlock()
	if old != nil {
		f.replace(old, p.address)
	}
	f.member.Attend(p.id, p.session, p.address, jobs.Arrival{Guarantees: p.Guarantees(), Boot: boot, Holds: holds})
}

func (f *fleet) replace(old *peer, newAddress string) {
	go old.Close()
	f.bus.Publish("salt/minion/"+string(old.id)+"/replaced", value.NewDict("id", string(old.id), "old_address", old.address, "new_address", newAddress))
}

// Yield implements cluster.Local.
func (f *fleet) Yield(id wire.MinionID, session int64, address string) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if p := f.daemons[id]; p != nil && p.session < session {
		f.replace(p, address)
	}
}

// Deliver implements cluster.Local.
func (f *fleet) Deliver(frame wire.Frame, id wire.MinionID, session int64) {
	if p := f.Peer(id, session); p != nil {
		p.Send(jobs.MessageOf(frame))
	}
}

// Peer implements cluster.LocalPeers.
func (f *fleet) Peer(id wire.MinionID, session int64) jobs.Peer {
	if p := f.daemon(id); p != nil && p.session == session {
		return p.Peer
	}
	return nil
}

func (f *fleet) daemon(id wire.MinionID) *peer {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.daemons[id]
}

func (f *fleet) remove(p *peer) {
	f.ordering.Lock()
	defer f.ordering.Unlock()
	f.mu.Lock()
	f.unseatLocked(p)
	if f.links[p.id][p] {
		f.room++
	}
	if delete(f.links[p.id], p); len(f.links[p.id]) == 0 {
		delete(f.links, p.id)
	}
	wasDaemon := f.daemons[p.id] == p
	if wasDaemon {
		delete(f.daemons, p.id)
	}
	f.mu.Unlock()
	if wasDaemon {
		f.member.Left(p.id)
	}
}

// Disconnect closes every connection of id.
func (f *fleet) Disconnect(id wire.MinionID) {
	f.cutOff.Add(1)
	f.mu.RLock()
	var peers []*peer
	for p := range f.links[id] {
		peers = append(peers, p)
	}
	f.mu.RUnlock()
	for _, p := range peers {
		p.Close()
		f.remove(p)
	}
}

// linked lists the ids that have any connection.
func (f *fleet) linked() (ids []wire.MinionID) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for id := range f.links {
		ids = append(ids, id)
	}
	return ids
}

func (f *fleet) isLinked(id wire.MinionID) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.links[id] != nil
}

// present returns the address of each daemon.
func (f *fleet) present() map[wire.MinionID]string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	addresses := make(map[wire.MinionID]string, len(f.daemons))
	for id, p := range f.daemons {
		addresses[id] = p.address
	}
	return addresses
}
