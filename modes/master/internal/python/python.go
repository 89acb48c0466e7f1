// Package python serves Python Salt's minions over its ZeroMQ protocol, versions 2 and 3. It only translates:
// each request is put to the handlers that our own minions use, and each minion is a jobs.Peer.
//
// A stranger can ask to sign in, and nothing else. Where Salt gives the whole fleet one key, here each minion has
// its own. So a request is from whoever's key opens it, whatever id it claims, and a job can be read only by its
// target. A subscriber counts as a minion only once it has answered a job that was sent to it alone.
package python

import (
	"container/list"
	"context"
	"crypto/aes"
	"crypto/rsa"
	"io"
	"log/slog"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"salt/modes/config"
	"salt/modes/master/jobs"
	"salt/state/value"
	"salt/transport/pki"
	"salt/transport/wire"
)

// Master is what the protocol needs of the rest of the master.
type Master interface {
	// Admit judges a key that a stranger presents. It fails if the master takes no more minions.
	Admit(ctx context.Context, id wire.MinionID, key pki.RSAKey, address string) (wire.Standing, error)
	// Accepted returns the RSA key that is accepted for id, if any.
	Accepted(ctx context.Context, id wire.MinionID) pki.RSAKey
	// Attach counts a connection as id's, if key is still accepted and there is room. Deleting the key closes peer.
	Attach(ctx context.Context, id wire.MinionID, key pki.RSAKey, address string, peer jobs.Peer) (Seat, bool)
	// Return takes the answer to a published job.
	Return(ctx context.Context, id wire.MinionID, ret wire.Return) error
	// Started announces a minion's start, with any grains that it chose.
	Started(id wire.MinionID, grains *value.Dict)
	NextID() wire.JID
}

// Seat is one connection's place on the master. Its streams lead to the handlers of minions' requests.
type Seat interface {
	wire.Opener
	// Arrive makes the connection the one that takes its minion's jobs, unless max_minions forbids it.
	Arrive(boot string) bool
	Leave()
}

// Options are the parts of a Server.
type Options struct {
	Master Master
	Config *config.Master
	Key    *rsa.PrivateKey
	// SigningKey, if set, signs the public half of Key, for minions that have verify_master_pubkey_sign.
	SigningKey *rsa.PrivateKey
	// Settings are those of the master's that shape a state run.
	Settings *value.Dict
	// Strangers is how many connections may be open that have not shown a minion's key.
	Strangers int
	Log       *slog.Logger
}

// Server answers the connections of both ports.
type Server struct {
	Options
	commands map[string]command
	// signing bounds the work on the master's private key, which a stranger can ask for.
	signing  chan struct{}
	large    chan struct{}
	tasks    sync.WaitGroup
	warnedAt atomic.Int64 // in minutes

	mu        sync.RWMutex
	accounts  map[wire.MinionID]*account
	hosts     map[string]bool // from which an accepted key has signed in
	strangers list.List       // of io.Closer, oldest first
	// signedIn is closed and replaced whenever an account is made.
	signedIn chan struct{}
}

// New returns a Server that knows no minion yet.
func New(options Options) *Server {
	return &Server{
		Options: options, commands: commands(),
		signing: make(chan struct{}, runtime.GOMAXPROCS(0)), large: make(chan struct{}, largeAtOnce),
		accounts: map[wire.MinionID]*account{}, hosts: map[string]bool{}, signedIn: make(chan struct{}),
	}
}

// Wait returns once the work that connections left behind has ended. Their contexts must have ended first.
func (s *Server) Wait() { s.tasks.Wait() }

// account is what is kept about an accepted minion between its connections.
type account struct {
	id     wire.MinionID
	key    pki.RSAKey
	public *rsa.PublicKey
	// hasPillar says that its pillar was compiled since the master started.
	hasPillar atomic.Bool
	serial    atomic.Int64

	mu        sync.Mutex
	secret    *secret
	questions map[wire.JID]question
	published map[wire.JID]*peerJob
	// newest is the subscriber that last claimed this id.
	newest *subscriber
	// starting is set while the event of its start is held back.
	starting bool
}

// accountOf returns the account of an accepted key, in place of any that the id had under another.
func (s *Server) accountOf(id wire.MinionID, key pki.RSAKey) (*account, error) {
	public, err := key.Parse()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.accounts[id]; a == nil || a.key != key {
		s.accounts[id] = &account{
			id: id, key: key, public: public, secret: newSecret(),
			questions: map[wire.JID]question{}, published: map[wire.JID]*peerJob{},
		}
		close(s.signedIn)
		s.signedIn = make(chan struct{})
	}
	return s.accounts[id], nil
}

// Forget drops the account of a minion whose key is no longer accepted.
func (s *Server) Forget(id wire.MinionID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.accounts, id)
}

// current returns the minion's key, replaced if it has outlived lifetime. A minion signs in again when it meets a new one.
func (a *account) current(lifetime time.Duration) *secret {
	a.mu.Lock()
	defer a.mu.Unlock()
	if lifetime > 0 && time.Since(a.secret.made) > lifetime {
		a.secret = newSecret()
	}
	return a.secret
}

// sender finds whose key a message may be under. Version 2 does not say, so all are tried if likely is wrong.
func (s *Server) sender(sealed []byte, claimed wire.MinionID, likely *account) *account {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if claimed != "" {
		return s.accounts[claimed]
	}
	var scratch [aes.BlockSize]byte
	if likely != nil && likely.current(0).mayOpen(sealed, &scratch) {
		return likely
	}
	for _, a := range s.accounts {
		if a.current(0).mayOpen(sealed, &scratch) {
			return a
		}
	}
	return nil
}

// receive counts conn among the strangers until known is called. The oldest makes room, and ZeroMQ will dial again.
// They have no time limit, since a minion keeps a connection open for days before it has anything to say on it.
func (s *Server) receive(conn net.Conn) (known func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.strangers.Len() >= s.Strangers {
		s.strangers.Remove(s.strangers.Front()).(io.Closer).Close()
	}
	place := s.strangers.PushBack(conn)
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.strangers.Remove(place)
	})
}

// inTurn does work on the master's private key.
func (s *Server) inTurn(work func() (value.Bytes, error)) (value.Bytes, error) {
	s.signing <- struct{}{}
	defer func() { <-s.signing }()
	return work()
}

// signed packs a payload, and returns it with the master's signature.
func (s *Server) signed(with algorithms, payload *value.Dict) (packed, signature value.Bytes, err error) {
	data, err := wire.Pack(payload)
	if err != nil {
		return "", "", err
	}
	signature, err = s.inTurn(func() (value.Bytes, error) { return with.sign(s.Key, data) })
	return value.Bytes(data), signature, err
}
