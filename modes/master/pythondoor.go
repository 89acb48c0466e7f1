package master

import (
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"salt/modes/daemon"
	"salt/modes/master/internal/python"
	"salt/modes/master/jobs"
	"salt/transport/link"
	"salt/transport/pki"
	"salt/transport/wire"
	"salt/transport/zmtp"
)

// pythonParts are set only with python_minions.
type pythonParts struct {
	port       net.Listener
	signingKey *rsa.PrivateKey
	server     atomic.Pointer[python.Server]
}

func (p *pythonParts) forget(id wire.MinionID) {
	if server := p.server.Load(); server != nil {
		server.Forget(id)
	}
}

// listenForPython opens publish_port, if python_minions is set.
func (s *Server) listenForPython(network string) (err error) {
	if !s.Config.PythonMinions {
		return nil
	}
	if s.Config.Postgres != "" {
		return errors.New("python_minions does not work with cluster_postgres; convert the minions on one master first")
	}
	if s.Config.SignOwnKey {
		if s.python.signingKey, err = pki.LoadRSA(s.Config.PKIDir, s.Config.SigningKeyName); err != nil {
			return fmt.Errorf("master_sign_pubkey needs %s.pem in %s: %w", s.Config.SigningKeyName, s.Config.PKIDir, err)
		}
	}
	address := net.JoinHostPort(s.Config.Interface, strconv.Itoa(s.Config.PublishPort))
	if s.python.port, err = net.Listen(network, address); err != nil {
		return fmt.Errorf("%w; stop the Python master, or change publish_port", err)
	}
	s.closers = append(s.closers, func() { s.python.port.Close() })
	return nil
}

// pythonDoor lets Python minions in to what our own use. It is the python.Master.
type pythonDoor struct {
	*minionDoor
	server  *python.Server // nil without python_minions
	knocked sync.Once
	streams sync.WaitGroup
}

// openPythonDoor returns once it serves publish_port. wait must be called after ctx and the connections to ret_port have ended.
func (d *minionDoor) openPythonDoor(ctx context.Context) (door *pythonDoor, wait func()) {
	door = &pythonDoor{minionDoor: d}
	if !d.Config.PythonMinions {
		return door, func() {}
	}
	door.server = python.New(python.Options{
		Master: door, Config: d.Config, Key: d.rsa, SigningKey: d.python.signingKey,
		Settings: d.welcome.Settings.Dict(), Log: d.log,
		Strangers: min(daemon.OpenFileLimit()/2, mostPythonStrangers),
	})
	d.python.server.Store(door.server)
	var subscribers sync.WaitGroup
	subscribers.Go(func() {
		link.AcceptAll(ctx, d.python.port, func(conn net.Conn) {
			subscribers.Go(func() { door.server.ServeSubscriber(ctx, conn) })
		}, func(err error) { d.complain("cannot accept a Python minion", err) })
	})
	return door, func() {
		subscribers.Wait()
		door.server.Wait()
		door.streams.Wait()
	}
}

// mostPythonStrangers has room for both connections of each minion of a large fleet that comes back at once.
const mostPythonStrangers = 20_000

// begun is a connection whose first byte was read, and is read again.
type begun struct {
	*net.TCPConn
	first []byte
}

func (b *begun) Read(into []byte) (int, error) {
	if len(b.first) == 0 {
		return b.TCPConn.Read(into)
	}
	n := copy(into, b.first)
	b.first = b.first[n:]
	return n, nil
}

// sniff tells ZeroMQ from TLS by the first byte. A connection that gives none is closed, for the handshake to fail on.
func sniff(ctx context.Context, conn net.Conn) (_ net.Conn, isPython bool) {
	const patience = 20 * time.Second
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn, false
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	first := make([]byte, 1)
	if _, err := io.ReadFull(conn, first); err != nil {
		conn.Close()
		return conn, false
	}
	if first[0] == zmtp.FirstByte {
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true}) // that protocol has no heartbeat
	}
	return &begun{tcp, first}, first[0] == zmtp.FirstByte
}

// knock serves a ZeroMQ connection to ret_port.
func (d *pythonDoor) knock(ctx context.Context, conn net.Conn) {
	if d.server != nil {
		d.server.ServeRequests(ctx, conn)
		return
	}
	d.knocked.Do(func() {
		d.log.Warn("a Python minion tried to connect; set python_minions: True to serve it", "address", conn.RemoteAddr())
	})
	conn.Close()
}

// Admit implements python.Master. It is not known yet whether a daemon asks or a salt-call, so max_minions waits for Arrive.
func (d *pythonDoor) Admit(ctx context.Context, id wire.MinionID, key pki.RSAKey, address string) (wire.Standing, error) {
	welcome := d.admit(ctx, &peer{id: id, address: address}, wire.RoleCaller, pki.PublicKey{}, key)
	if welcome.Standing == "" {
		return "", errors.New(welcome.Reason)
	}
	return welcome.Standing, nil
}

// Accepted implements python.Master.
func (d *pythonDoor) Accepted(ctx context.Context, id wire.MinionID) pki.RSAKey {
	if record, err := d.ring.Lookup(ctx, id); err == nil && record.Standing == wire.Accepted {
		return record.RSA
	}
	return ""
}

// Attach implements python.Master. The key is checked last, so that a deletion cannot miss the connection.
func (d *pythonDoor) Attach(
	ctx context.Context, id wire.MinionID, key pki.RSAKey, address string, way jobs.Peer,
) (python.Seat, bool) {
	p := &peer{Peer: way, id: id, address: address, session: time.Now().UnixNano()}
	if !d.fleet.add(p) || d.Accepted(ctx, id) != key {
		d.fleet.remove(p)
		return nil, false
	}
	return pythonSeat{d, p}, true
}

// Return implements python.Master.
func (d *pythonDoor) Return(ctx context.Context, id wire.MinionID, ret wire.Return) error {
	data, err := wire.Marshal(ret)
	if err != nil {
		return err
	}
	d.idler.Worked()
	return d.Jobs.Return(ctx, id, data)
}

// NextID implements python.Master.
func (d *pythonDoor) NextID() wire.JID { return d.Jobs.NextID() }

type pythonSeat struct {
	door *pythonDoor
	peer *peer
}

func (s pythonSeat) Open(ctx context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	d := s.door
	d.requests.pass()
	d.streams.Go(func() { d.complain("a request from "+string(s.peer.id)+" failed", d.handlers.Serve(ctx, s.peer, far)) })
	return near, nil
}

func (s pythonSeat) Arrive(boot string) bool {
	d := s.door
	if d.Config.MaxMinions > 0 && !d.fleet.hasSeat(s.peer, d.Config.MaxMinions, true) {
		return false
	}
	d.fleet.arrive(s.peer, plainBoot(boot), nil)
	return true
}

func (s pythonSeat) Leave() { s.door.fleet.remove(s.peer) }
