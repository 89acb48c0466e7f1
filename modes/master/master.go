// Package master wires a master together from its parts, and serves its two
// doors: the TCP port for minions and the Unix socket for local clients. Each
// kind of peer has its own table of handlers, and what is in none is refused.
package master

import (
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"salt/modes/config"
	"salt/modes/daemon"
	"salt/modes/logging"
	"salt/modes/master/access"
	"salt/modes/master/dispatch"
	"salt/modes/master/events"
	"salt/modes/master/internal/audit"
	"salt/modes/master/internal/backup"
	"salt/modes/master/internal/ledger"
	"salt/modes/master/jobs"
	"salt/modes/master/keys"
	"salt/modes/master/reactor"
	"salt/modes/master/roster"
	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/gitfs"
	"salt/state/grains"
	"salt/state/proc"
	"salt/state/secret"
	"salt/transport/link"
	"salt/transport/pki"
	"salt/transport/wire"
)

// Options vary a master.
type Options struct {
	Console io.Writer
	Idler   *daemon.Idler
}

// Server is a master.
type Server struct {
	*dispatch.Dispatcher

	// What the Dispatcher is made from, and so is needed before it exists.
	Config  *config.Master
	Host    *function.Host
	Access  *access.Authoriser
	Roster  *roster.Roster
	Jobs    *jobs.Coordinator
	Store   storage.Store
	Bus     *events.Bus
	Secrets *secret.Masker

	stop     context.CancelFunc // ends the Dispatcher's Lifetime
	log      *slog.Logger
	idler    *daemon.Idler
	identity *pki.Identity
	rsa      *rsa.PrivateKey // Python Salt's, if pki_dir has one or python_minions needs one
	endpoint *link.Endpoint
	welcome  wire.Welcome
	ring     *keys.Ring
	fleet    *fleet
	member   membership
	reactor  *reactor.Reactor
	metrics  *meters
	ledger   *ledger.Ledger
	pillars  pillars

	functions, runners atomic.Pointer[function.Registry]

	files *gitfs.Server

	port, socket net.Listener
	python       pythonParts
	eventSocket  net.Listener
	closers      []func()
}

// New claims the master's folders, opens its store and starts to listen. Nobody is answered until Run.
func New(ctx context.Context, settings *config.Master, options Options) (*Server, error) {
	s, err := newServer(ctx, settings, options, true)
	if err != nil {
		return nil, err
	}
	for _, notice := range slices.Concat(settings.Warnings, settings.Unsupported) {
		s.log.Warn(notice)
	}
	if err := s.listen(); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func newServer(ctx context.Context, settings *config.Master, options Options, waitForStore bool) (_ *Server, err error) {
	s := &Server{Config: settings, Secrets: &secret.Masker{}, idler: options.Idler}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	s.Secrets.Watch(settings.SecretKeys)
	if s.log, err = logging.New(&settings.Common, options.Console, s.Secrets); err != nil {
		return nil, err
	}
	if err := s.openStore(ctx, waitForStore); err != nil {
		return nil, err
	}
	return s, s.assemble()
}

func (s *Server) close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}

func (s *Server) openStore(ctx context.Context, wait bool) error {
	release, err := daemon.Claim(&s.Config.Common, "master")
	if err != nil {
		return err
	}
	s.closers = append(s.closers, release)
	backup.Sweep(s.Config.CacheDir)
	keyDir, err := s.loadKeys()
	if err != nil {
		return err
	}
	if s.Config.Postgres != "" {
		s.Store, err = s.openShared(ctx, wait)
	} else {
		s.Store, err = storage.OpenEmbedded(s.Config.CacheDir, keyDir, s.log)
	}
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() { s.Store.Close() })
	return nil
}

func (s *Server) assemble() (err error) {
	settings := s.Config
	s.Bus = events.NewBus(s.Secrets, s.log)
	s.Roster = &roster.Roster{Store: s.Store, Nodegroups: settings.Nodegroups, HashKey: s.identity.Derive("pillar snapshot")}
	s.fleet = newFleet(s.Bus, daemon.OpenFileLimit())
	s.metrics = newMeters(s)
	s.ledger = ledger.New(s.Store, s.Bus, s.log)
	if err := s.coordinate(); err != nil {
		return err
	}
	s.ring = &keys.Ring{Config: settings, Own: s.identity.Public(), Store: s.Store, Bus: s.Bus, Log: s.log, Revoked: s.revoke}
	if s.rsa != nil {
		s.ring.OwnRSA = pki.RSAKeyOf(s.rsa)
	}
	if s.Access, err = access.New(settings.Opts, s.Store, s.Roster.Filter); err != nil {
		return err
	}
	if err := s.buildHost(); err != nil {
		return err
	}
	lifetime, stop := context.WithCancel(context.Background())
	s.stop, s.closers = stop, append(s.closers, stop)
	s.Dispatcher = dispatch.New(lifetime, dispatch.Parts{
		Config: settings, Host: s.Host, Access: s.Access, Roster: s.Roster, Jobs: s.Jobs, Store: s.Store, Bus: s.Bus,
		Secrets: s.Secrets, Present: s.member.Present, Runners: s.runners.Load, Wheel: s.wheelModules, OverSSH: s.overSSH,
		Ledger: s.ledger, Audit: &audit.Log{Path: settings.AuditLog, Secrets: s.Secrets, SecretKeys: settings.SecretKeys, Log: s.log},
	})
	if s.reactor, err = reactor.New(s.Dispatcher); err != nil {
		return err
	}
	s.loadModules(context.Background())
	s.welcome = wire.Welcome{Standing: wire.Accepted, Master: s.Store.Name(), SecretKeys: settings.SecretKeys}
	if s.welcome.Settings, err = sharedSettings(settings.Opts); err != nil {
		return err
	}
	s.endpoint, err = link.NewEndpoint(s.identity)
	return err
}

// buildHost makes what the master's own templates, orchestrations and runners run on.
func (s *Server) buildHost() (err error) {
	settings := s.Config
	settings.Opts.Set("id", settings.OwnID())
	s.Host = &function.Host{
		ID: settings.Opts.Text("id"), CacheDir: settings.CacheDir, ConfDir: settings.Dir, Opts: settings.Opts, Functions: s.functions.Load,
		GrainSource: grains.New(settings.Opts, settings.Dir), Events: s.Bus, Environ: &proc.Environ{}, Log: s.log,
		OnSecret: s.Secrets.Add,
	}
	if s.files, err = gitfs.NewServer(s.Host); err != nil {
		return err
	}
	s.Host.FileSource = s.files
	return s.buildPillar()
}

func (s *Server) listen() (err error) {
	if s.socket, err = s.Config.Socket().Listen(0o666); err != nil {
		return err
	}
	s.closers = append(s.closers, func() { s.socket.Close() })
	if err := errors.Join(s.metrics.listen(), s.listenForEventReaders()); err != nil {
		return err
	}
	network := "tcp"
	if s.Config.Interface == "0.0.0.0" && s.Config.Opts.Get("ipv6") != true {
		network = "tcp4"
	}
	if err := s.listenForPython(network); err != nil {
		return err
	}
	address := net.JoinHostPort(s.Config.Interface, strconv.Itoa(s.Config.Port))
	if s.port, err = (&net.ListenConfig{KeepAlive: -1}).Listen(context.Background(), network, address); err != nil {
		return fmt.Errorf("%w; stop what is using that address, or change interface or ret_port", err)
	}
	return nil
}

// Run serves until ctx ends. It returns once everything that it started has ended and the store is closed.
func (s *Server) Run(ctx context.Context) error {
	defer s.close()
	// All work derives from Lifetime, so whatever is cancelled can tell whether the master is stopping.
	defer context.AfterFunc(ctx, s.stop)()
	ctx = s.Lifetime
	if err := s.member.Join(ctx); err != nil {
		return err
	}
	// The coordinator outlasts the rest, to store how the runners ended, and the lease outlasts the coordinator.
	defer untilReturn(ctx, s.member.Run)()
	defer untilReturn(ctx, s.ledger.Run)()
	defer untilReturn(ctx, s.Jobs.Run)()
	var tasks sync.WaitGroup

	// Listeners are attached before the doors open, so that they miss no event.
	for _, task := range []func(context.Context){
		s.reactor.Start(), s.returnEvents(), s.maintain, s.files.Keep, s.keepSchedule, s.announcePresence, s.metrics.serve, s.serveClients, s.serveMinions,
		s.runEngines, s.serveEventReaders,
	} {
		tasks.Go(func() { task(ctx) })
	}
	s.log.Info("the master is running", "address", s.port.Addr(), "fingerprint", s.identity.Public().Fingerprint())
	tasks.Wait()
	s.Background.Wait()
	return nil
}

// untilReturn starts work, which goes on past the end of ctx until stop ends it and waits.
func untilReturn(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// revoke cuts off a minion whose key is no longer accepted.
func (s *Server) revoke(ctx context.Context, id wire.MinionID) {
	s.fleet.Disconnect(id)
	s.python.forget(id)
	s.member.Revoke(id)
	s.Secrets.Hold(string(id))
	if err := errors.Join(s.Roster.Forget(ctx, id), s.ledger.Forget(ctx, id)); err != nil {
		s.log.Error("cannot delete a minion's data", "id", id, "error", err)
	}
}

func (s *Server) complain(what string, err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		s.log.Error(what, "error", err)
	}
}
