// Package link connects a minion to a master: one TCP connection, mutual TLS 1.3
// with Ed25519 keys, then yamux. A minion says nothing before it trusts the
// master's key, and yamux starts only once the master accepts the minion's.
// A resumed link spares the signatures alone: its secrets are fresh, and both keys are judged again.
// Each end gives up a link that has been silent for two heartbeats.
package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"salt/transport/pki"
	"salt/transport/wire"
)

const (
	// handshakePatience bounds everything up to the Welcome.
	handshakePatience = 20 * time.Second
	// longestQueue leaves a handshake time to end. Without it, a master that has fallen
	// behind a whole fleet would spend itself on minions that are about to give up.
	longestQueue = handshakePatience * 3 / 4
	// MaxStreams is how many calls a minion may have under way on one link.
	MaxStreams = 32

	minHeartbeat = 100 * time.Millisecond
	maxHeartbeat = 10 * time.Minute
)

// Endpoint is one side's identity, ready for handshakes.
type Endpoint struct {
	// Pace, if set, is called each time a handshake has read something to work on, and may hold it up.
	Pace   func()
	config *tls.Config
}

// NewEndpoint prepares an identity for use on links.
func NewEndpoint(identity *pki.Identity) (*Endpoint, error) {
	certificate, err := identity.Certificate()
	config := &tls.Config{
		Certificates: []tls.Certificate{certificate},
		MinVersion:   tls.VersionTLS13,
		ClientAuth:   tls.RequireAnyClientCert,
		// Of the post-quantum hybrids this is Go's quickest, which counts when a fleet reconnects.
		CurvePreferences: []tls.CurveID{tls.SecP256r1MLKEM768, tls.CurveP256},
		// Our writes are small already, and each further record would be a system call.
		DynamicRecordSizingDisabled: true,
		// There is no authority: TLS proves that the peer holds its key, and we judge the key itself.
		InsecureSkipVerify: true,
	}
	// So a ticket outlives a master's process, and is good at every master of a cluster.
	config.SetSessionTicketKeys([][32]byte{[32]byte(identity.Derive("link tickets"))})
	return &Endpoint{config: config}, err
}

// Link is an established connection.
type Link struct {
	Peer pki.PublicKey
	// Can is what the other end announced.
	Can     wire.Capabilities
	conn    *watchedConn
	session *yamux.Session
	slots   chan struct{}
}

// RefusedError reports a master that answered but did not accept the key.
type RefusedError struct{ wire.Welcome }

func (e *RefusedError) Error() string {
	switch e.Standing {
	case wire.Pending:
		return "the master has not accepted this minion's key yet; accept it there with salt-key -a"
	case wire.Rejected:
		return "the master has rejected this minion's key; delete it there with salt-key -d"
	case wire.Denied:
		return "the master knows this minion's id by another key; if this machine replaces that one, run salt-key -d there"
	}
	return "the master refused the connection: " + e.Reason
}

// Dial makes a link over conn, which it takes over. trust judges the master's key.
func (e *Endpoint) Dial(ctx context.Context, conn net.Conn, hello wire.Hello, trust func(pki.PublicKey) error) (*Link, wire.Welcome, error) {
	return e.DialVouched(ctx, conn, hello, func(key pki.PublicKey, _ pki.RSAKey) error { return trust(key) })
}

// DialVouched is Dial, whose trust is also given the RSA key that vouches for the master's, if any does.
func (e *Endpoint) DialVouched(
	ctx context.Context, conn net.Conn, hello wire.Hello, trust func(pki.PublicKey, pki.RSAKey) error,
) (*Link, wire.Welcome, error) {
	var welcome wire.Welcome
	hello.Version, hello.Oldest, hello.Can = wire.Version, wire.OldestVersion, wire.OwnCapabilities()
	l, err := e.establish(ctx, conn, tls.Client, yamux.Client, func(secured *tls.Conn, peer pki.PublicKey) (time.Duration, error) {
		if err := trust(peer, voucherOn(secured)); err != nil {
			return 0, err
		}
		if err := wire.Send(secured, wire.KindHello, hello); err != nil {
			return 0, err
		}
		if err := wire.Receive(secured, wire.MaxRequest, wire.KindWelcome, &welcome); err != nil {
			return 0, err
		}
		if welcome.Standing != wire.Accepted {
			return 0, &RefusedError{welcome}
		}
		return hello.Heartbeat, nil
	})
	if err == nil {
		l.slots, l.Can = make(chan struct{}, MaxStreams), welcome.Can
		go l.beat(clamp(hello.Heartbeat))
	}
	return l, welcome, err
}

// Accept makes a link over conn, which it takes over, if admit accepts the key for the id that it claims.
func (e *Endpoint) Accept(ctx context.Context, conn net.Conn, admit func(wire.Hello, pki.PublicKey) wire.Welcome) (*Link, wire.Hello, error) {
	var hello wire.Hello
	if queuedFor(conn) > longestQueue {
		conn.Close()
		return nil, hello, errors.New("it waited too long to be accepted, and will try again")
	}
	l, err := e.establish(ctx, conn, tls.Server, yamux.Server, func(secured *tls.Conn, peer pki.PublicKey) (time.Duration, error) {
		if err := wire.Receive(secured, wire.MaxHello, wire.KindHello, &hello); err != nil {
			return 0, err
		}
		hello.Voucher = string(voucherOn(secured))
		var welcome wire.Welcome
		if err := hello.ID.Validate(); err != nil {
			welcome.Reason = err.Error()
		} else if hello.Oldest > wire.Version || hello.Version < wire.OldestVersion {
			welcome.Reason = fmt.Sprintf("it speaks protocol versions %d to %d, and the minion %d to %d; upgrade the older",
				wire.OldestVersion, wire.Version, hello.Oldest, hello.Version)
		} else {
			welcome = admit(hello, peer)
		}
		welcome.Version = min(wire.Version, hello.Version)
		if welcome.Standing == wire.Accepted {
			welcome.Can = wire.OwnCapabilities()
		}
		err := wire.Send(secured, wire.KindWelcome, welcome)
		if welcome.Standing != wire.Accepted {
			err = &RefusedError{welcome}
		}
		return hello.Heartbeat, err
	})
	if err == nil {
		l.Can = hello.Can
	}
	return l, hello, err
}

func voucherOn(secured *tls.Conn) pki.RSAKey {
	return pki.VoucherOf(secured.ConnectionState().PeerCertificates[0])
}

func (e *Endpoint) establish(
	ctx context.Context, conn net.Conn,
	secure func(net.Conn, *tls.Config) *tls.Conn,
	multiplex func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error),
	greet func(*tls.Conn, pki.PublicKey) (heartbeat time.Duration, err error),
) (l *Link, err error) {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	defer func() {
		if err != nil {
			conn.Close()
		}
	}()
	_ = conn.SetDeadline(time.Now().Add(handshakePatience))
	watched := &watchedConn{Conn: conn, pace: e.Pace}
	secured := secure(watched, e.config)
	if err := secured.Handshake(); err != nil {
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	peer, err := pki.KeyOf(secured.ConnectionState().PeerCertificates[0])
	if err != nil {
		return nil, err
	}
	heartbeat, err := greet(secured, peer)
	if err != nil {
		return nil, err
	}
	watched.silence = 2 * clamp(heartbeat)
	_ = conn.SetDeadline(time.Time{})
	session, err := multiplex(&carrier{ReadWriter: secured, Closer: conn}, multiplexing())
	return &Link{Peer: peer, conn: watched, session: session}, err
}

func multiplexing() *yamux.Config {
	return &yamux.Config{
		AcceptBacklog:          MaxStreams,
		KeepAliveInterval:      time.Hour, // unused, but it must be set
		ConnectionWriteTimeout: 2 * maxHeartbeat,
		MaxStreamWindowSize:    256 << 10,
		StreamCloseTimeout:     30 * time.Second,
		LogOutput:              io.Discard,
	}
}

func clamp(heartbeat time.Duration) time.Duration {
	return min(max(heartbeat, minHeartbeat), maxHeartbeat)
}

// beat gives both ends something to hear, unless they have it anyway. It does not judge the answer: any data proves life.
func (l *Link) beat(interval time.Duration) {
	for quiet := time.Duration(0); ; {
		due := interval - rand.N(interval/4)
		select {
		case <-time.After(due - quiet):
		case <-l.Done():
			return
		}
		if quiet = l.conn.quiet(); quiet >= due {
			_, _ = l.session.Ping()
			quiet = 0
		}
	}
}

// Open starts a stream, waiting its turn if MaxStreams are open. It implements wire.Opener.
func (l *Link) Open(ctx context.Context) (net.Conn, error) {
	select {
	case l.slots <- struct{}{}:
	case <-l.Done():
		return nil, wire.ErrBroken
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	opened, err := l.session.OpenStream()
	if err != nil {
		<-l.slots
		return nil, errors.Join(wire.ErrBroken, err)
	}
	return &stream{Stream: opened, slots: l.slots}, nil
}

type stream struct {
	*yamux.Stream
	slots  chan struct{}
	closed atomic.Bool
}

func (s *stream) Close() error {
	if !s.closed.Swap(true) {
		<-s.slots
	}
	return s.Stream.Close()
}

// Next waits for the peer's next stream. It closes a link whose peer hoards streams.
func (l *Link) Next() (net.Conn, error) {
	if l.session.NumStreams() > 8*MaxStreams {
		l.Close()
		return nil, errors.New("the peer keeps too many streams open")
	}
	return l.session.Accept()
}

// Done is closed once the link is.
func (l *Link) Done() <-chan struct{} { return l.session.CloseChan() }

// Close ends the link and all its streams.
func (l *Link) Close() { l.session.Close() }

// Trim frees the buffer of a stream that Next returned. Without it, one that lasts keeps room for the most that ever waited in it.
func Trim(stream net.Conn) {
	if s, ok := stream.(*yamux.Stream); ok {
		s.Shrink()
	}
}
