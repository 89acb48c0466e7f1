package python

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	"salt/state/value"
	"salt/transport/wire"
	"salt/transport/zmtp"
)

const (
	// provingPatience is how long a subscriber has to show whose it is. ZeroMQ then dials again.
	provingPatience = time.Minute
	// mostQueued is how many jobs may wait for a minion that takes none in, as ZeroMQ's own limit.
	mostQueued = 1000
	// everyone is the topic that a minion with zmq_filtering listens to.
	everyone = "broadcast"
	bootFile = "/proc/sys/kernel/random/boot_id"
)

// subscriber is a connection to publish_port, and once it has proved itself the jobs.Peer of a Python minion.
type subscriber struct {
	*Server
	conn     net.Conn
	socket   *zmtp.Conn
	filtered bool
	account  *account
	lifetime context.Context // the master's
	// settled is closed once it takes jobs, or has gone.
	settled chan struct{}
	wake    chan struct{}
	// gone is guarded by the account's mutex.
	gone bool

	mu      sync.Mutex
	queue   []wire.Job
	watched map[wire.JID]*watch
}

// watch is what is known of a job in flight.
type watch struct{ seen, asked time.Time }

// ServeSubscriber sends jobs on a connection to publish_port until it or ctx ends, and closes it.
func (s *Server) ServeSubscriber(ctx context.Context, conn net.Conn) {
	known := s.receive(conn)
	defer known()
	defer conn.Close()
	defer s.survive()
	sub := &subscriber{
		Server: s, conn: conn, lifetime: ctx, settled: make(chan struct{}), wake: make(chan struct{}, 1),
		watched: map[wire.JID]*watch{},
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, sub.Close)
	if sub.greet() != nil {
		return
	}
	unproved := time.AfterFunc(provingPatience, cancel)
	defer unproved.Stop()
	s.tasks.Go(func() {
		defer cancel()
		for err := error(nil); err == nil; {
			_, err = sub.socket.Read(strangerLimit)
		}
	})
	if sub.account = sub.awaitAccount(ctx); sub.account == nil {
		return
	}
	defer sub.forgetQuestions()
	s.tasks.Go(func() {
		defer cancel()
		defer s.survive()
		sub.deliver(ctx)
	})
	if seat, ok := sub.join(ctx); ok {
		defer seat.Leave()
		unproved.Stop()
		known()
		<-ctx.Done()
	}
}

func (s *subscriber) greet() (err error) {
	_ = s.conn.SetDeadline(time.Now().Add(greetingPatience))
	if s.socket, err = zmtp.Greet(s.conn, zmtp.Publisher, zmtp.Subscriber, ""); err != nil {
		return err
	}
	subscription, err := s.socket.Read(strangerLimit)
	if err != nil {
		return err
	}
	s.filtered = len(subscription[0]) > 1
	return errors.Join(s.conn.SetDeadline(time.Time{}), wire.MinionID(s.socket.Identity).Validate())
}

// awaitAccount has a minion whose key is not accepted sign in, by sending it what it cannot open. So it shows in salt-key.
func (s *subscriber) awaitAccount(ctx context.Context) *account {
	id := wire.MinionID(s.socket.Identity)
	s.Server.mu.RLock()
	stale := s.accounts[id]
	s.Server.mu.RUnlock()
	if a, err := s.accountOf(id, s.Master.Accepted(ctx, id)); err == nil {
		return a
	}
	if s.write(newSecret(), value.NewDict()) != nil {
		return nil
	}
	for {
		s.Server.mu.RLock()
		a, signedIn := s.accounts[id], s.signedIn
		s.Server.mu.RUnlock()
		if a != nil && a != stale {
			return a
		}
		select {
		case <-signedIn:
		case <-time.After(5 * time.Second): // a key file may have been put back by hand
			if a, err := s.accountOf(id, s.Master.Accepted(ctx, id)); err == nil {
				return a
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// join asks for the grains, as our own minions report theirs. The answer proves that this connection reaches the minion.
func (s *subscriber) join(ctx context.Context) (Seat, bool) {
	defer close(s.settled)
	a := s.account
	a.mu.Lock()
	a.newest = s
	a.mu.Unlock()
	answered := make(chan value.Value, 1)
	s.ask(func(answer value.Value) { answered <- answer }, call("grains.items"), call("file.read", bootFile))
	var report value.Value
	select {
	case report = <-answered:
	case <-ctx.Done():
		return nil, false
	}
	seat, ok := s.Master.Attach(ctx, a.id, a.key, s.conn.RemoteAddr().String(), s)
	if !ok {
		return nil, false
	}
	// Either fails only as the connection ends. The pillar is for targets: a minion that ran before the master asks for none.
	if grains, ok := part(report, 0, "grains.items").(*value.Dict); ok {
		_, _ = wire.PutGrains.Call(ctx, seat, packed(grains))
		if !a.hasPillar.Swap(true) {
			_, _ = wire.GetPillar.Call(ctx, seat, wire.PillarQuery{Grains: packed(grains), Keep: true})
		}
	}
	boot := strings.TrimSpace(raw(part(report, 1, "file.read")))
	if strings.ContainsAny(boot, " \n") { // the words of an error, on a system that has no such file
		boot = ""
	}
	if !seat.Arrive(boot) {
		seat.Leave()
		return nil, false
	}
	return seat, true
}

func call(name string, args ...value.Value) wire.Call {
	return wire.Call{Function: name, Args: packed(value.NewList(args...))}
}

// part picks one function's result from several, which are in a list if the minion has multifunc_ordered.
func part(results value.Value, place int, name string) value.Value {
	if items, ok := value.Items(results); ok && place < len(items) {
		return items[place]
	}
	byName, _ := results.(*value.Dict)
	return byName.Get(name)
}

// Close implements jobs.Peer.
func (s *subscriber) Close() { s.conn.Close() }
