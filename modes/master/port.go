package master

import (
	"context"
	"errors"
	"math"
	"net"
	"sync"
	"time"

	"salt/modes/master/roster"
	"salt/modes/master/storage"
	"salt/state/value"
	"salt/transport/link"
	"salt/transport/pki"
	"salt/transport/wire"
)

// UseListener replaces the TCP port with a listener whose connections cost no descriptors. Call it before Run.
func (s *Server) UseListener(listener net.Listener) {
	s.port.Close()
	s.port, s.fleet.room = listener, math.MaxInt32
}

// serveMinions answers the TCP port.
func (s *Server) serveMinions(ctx context.Context) {
	door := minionDoor{
		Server: s, handlers: s.minionHandlers(), lobby: newLobby(),
		large: make(chan struct{}, largeAtOnce), requests: make(turnstile, turnstileWidth),
	}
	s.endpoint.Pace = make(turnstile, turnstileWidth).pass
	python, awaitPython := door.openPythonDoor(ctx)
	defer awaitPython()
	var connections sync.WaitGroup
	defer connections.Wait()
	link.AcceptAll(ctx, s.port, func(conn net.Conn) {
		leave := door.lobby.enter(conn)
		connections.Go(func() {
			conn, isPython := sniff(ctx, conn)
			if isPython {
				leave()
				python.knock(ctx, conn)
				return
			}
			l, ok := door.handshake(ctx, conn)
			leave()
			if ok {
				// A fresh goroutine, because the handshake has grown this one's stack.
				connections.Go(func() { door.serve(ctx, l) })
			}
		})
	}, func(err error) { s.complain("cannot accept a minion", err) })
}

const (
	// largeAtOnce bounds the memory that large returns take on their way to the store.
	largeAtOnce = 2
	// smallReturn is the size up to which a return's buffer is worth keeping for the next.
	smallReturn = 512
	// largePatience is how long a large return may take to arrive, per MiB.
	largePatience = 5 * time.Second

	tooFewDescriptors = "the master has as many connections as its limit on open files allows; raise LimitNOFILE, or ulimit -n"
)

type minionDoor struct {
	*Server
	handlers wire.Handlers[*peer]
	lobby    *lobby
	large    chan struct{}
	requests turnstile
	courier  courier
	warnFull sync.Once
}

// admit decides whether the minion that p claims to be may join. Once it has, fleet.remove must follow.
func (d *minionDoor) admit(ctx context.Context, p *peer, role wire.Role, key pki.PublicKey, rsa pki.RSAKey) wire.Welcome {
	if d.fleet.full() {
		d.warnFull.Do(func() { d.log.Error("turning minions away: " + tooFewDescriptors) })
		return wire.Welcome{Reason: tooFewDescriptors}
	}
	noSeat := wire.Welcome{Reason: "it has max_minions connected already"}
	needsSeat := d.Config.MaxMinions > 0 && role == wire.RoleDaemon
	if needsSeat && !d.fleet.hasSeat(p, d.Config.MaxMinions, false) {
		return noSeat
	}
	standing, err := d.ring.AdmitEither(ctx, p.id, key, rsa, p.address)
	switch {
	case wire.CodeOf(err) == wire.CodeInvalid:
		return wire.Welcome{Reason: err.Error()}
	case err != nil:
		d.log.Error("cannot check a minion's key", "id", p.id, "error", err)
		return wire.Welcome{Reason: "it cannot check keys at present; see its log"}
	case standing != wire.Accepted:
		return wire.Welcome{Standing: standing}
	// Only now is the seat taken, so that strangers cannot keep minions out.
	case needsSeat && !d.fleet.hasSeat(p, d.Config.MaxMinions, true):
		return noSeat
	}
	return d.welcome
}

// linked is a peer that came through the port.
type linked struct {
	*peer
	link *linkPeer
	role wire.Role
}

func (d *minionDoor) handshake(ctx context.Context, conn net.Conn) (_ linked, ok bool) {
	p, cutOff := &peer{address: conn.RemoteAddr().String()}, d.fleet.cutOff.Load()
	l, hello, err := d.endpoint.Accept(ctx, conn, func(hello wire.Hello, key pki.PublicKey) wire.Welcome {
		p.id = hello.ID
		return d.admit(ctx, p, hello.Role, key, pki.RSAKey(hello.Voucher))
	})
	if err != nil {
		d.log.Debug("turned a connection away", "address", p.address, "error", err)
		if p.seated {
			d.fleet.remove(p)
		}
		return linked{}, false
	}
	carrier := &linkPeer{Link: l, courier: &d.courier}
	p.Peer, p.session = carrier, time.Now().UnixNano()
	// A deletion finds this connection from now on, but one since the key was checked has missed it.
	if !d.fleet.add(p) || d.fleet.cutOff.Load() != cutOff && !d.stillAccepted(ctx, p.id, l.Peer, pki.RSAKey(hello.Voucher)) {
		p.Close()
		d.fleet.remove(p)
		return linked{}, false
	}
	return linked{p, carrier, hello.Role}, true
}

func (d *minionDoor) stillAccepted(ctx context.Context, id wire.MinionID, key pki.PublicKey, rsa pki.RSAKey) bool {
	record, err := d.ring.Lookup(ctx, id)
	return err == nil && record.Standing == wire.Accepted && record.Holds(key, rsa)
}

// serve answers a connection's streams until it closes. A daemon's first is its control stream.
func (d *minionDoor) serve(ctx context.Context, l linked) {
	p := l.peer
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, p.Close)
	var streams sync.WaitGroup
	defer d.fleet.remove(p)
	defer streams.Wait()
	defer cancel()
	slots := make(chan struct{}, link.MaxStreams)
	for control := l.role == wire.RoleDaemon; ; control = false {
		stream, err := l.link.Next()
		if err != nil {
			return
		}
		if control {
			streams.Go(func() {
				err := d.control(ctx, l, stream)
				d.log.Debug("a minion's connection ended", "id", p.id, "error", err)
				p.Close()
				d.fleet.remove(p)
			})
			continue
		}
		select {
		case slots <- struct{}{}:
		case <-l.link.Done():
			return
		}
		d.requests.pass()
		streams.Go(func() {
			d.complain("a request from "+string(p.id)+" failed", d.handlers.Serve(ctx, p, stream))
			<-slots
		})
	}
}

// control takes a daemon's report, and then its returns.
func (d *minionDoor) control(ctx context.Context, l linked, stream net.Conn) error {
	l.link.outbox = l.link.Outbox(stream)
	err := d.takeReport(ctx, l.peer, stream)
	for err == nil {
		var header wire.Header
		if header, err = wire.ReadHeader(stream, wire.MaxReturn+wire.MaxRequest); err == nil {
			err = d.takeMessage(ctx, l.peer, header, stream)
		}
	}
	return err
}

func (d *minionDoor) takeReport(ctx context.Context, p *peer, stream net.Conn) error {
	var report wire.Report
	if err := wire.Receive(stream, wire.MaxRequest, wire.KindReport, &report); err != nil {
		return err
	}
	link.Trim(stream)
	d.storeGrains(ctx, p, report.Grains)
	d.fleet.arrive(p, plainBoot(report.Boot), report.Jobs)
	d.idler.Worked()
	if report.Started {
		var chosen *value.Dict
		if len(report.StartGrains) > 0 {
			chosen = value.NewDict()
			grains := roster.OwnGrains(p.id, report.Grains)
			for _, name := range report.StartGrains {
				if grain, ok := grains.Lookup(name); ok {
					chosen.Set(name, grain)
				}
			}
		}
		d.Started(p.id, chosen)
	}
	return nil
}

// Started fires a minion's start event, with the grains that it chose if it did.
func (d *minionDoor) Started(id wire.MinionID, grains *value.Dict) {
	tag := "salt/minion/" + string(id) + "/start"
	data := minionEvent(id, tag, "Minion "+string(id)+" started at "+time.Now().Format(time.ANSIC))
	if grains != nil {
		data.Set("grains", grains)
	}
	d.Bus.Publish(tag, data)
}

func (d *minionDoor) takeMessage(ctx context.Context, p *peer, header wire.Header, stream net.Conn) error {
	if header.Size >= storage.LargeReturn {
		select {
		case d.large <- struct{}{}:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		defer func() { <-d.large }()
		_ = stream.SetReadDeadline(time.Now().Add(time.Minute + time.Duration(header.Size>>20)*largePatience))
		defer func() { _ = stream.SetReadDeadline(time.Time{}) }()
	}
	body, err := header.Body(stream)
	if err != nil {
		return err
	}
	if header.Kind != wire.KindReturn || header.Size > smallReturn {
		link.Trim(stream)
	}
	switch header.Kind {
	case wire.KindReturn:
		d.idler.Worked()
		return d.Jobs.Return(ctx, p.id, body)
	case wire.KindProgress:
		var news wire.Progress
		if err := wire.Unmarshal(body, &news); err != nil || len(body) > wire.MaxEvent {
			return errors.Join(err, errors.New("malformed progress"))
		}
		news.Minion = p.id
		d.Jobs.Progress(news)
	}
	return nil
}
