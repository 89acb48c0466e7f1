package minion

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"sync"

	"salt/modes/config"
	"salt/modes/daemon"
	"salt/modes/invoke"
	"salt/modes/minion/spool"
	"salt/state/engine"
	"salt/state/value"
	"salt/transport/link"
	"salt/transport/wire"
)

// ErrRestart is how Run ends when the process should execute itself afresh.
var ErrRestart = errors.New("the minion is restarting")

// Options vary a daemon.
type Options struct {
	Console io.Writer
	Idler   *daemon.Idler
	// Trial, if set, fails if executing the program afresh would lose the minion.
	Trial func(context.Context) error
	// Device, if set, makes this a proxy minion.
	Device *Device
	// Dial, if set, connects to a master in place of TCP.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Pace is never called.
	//
	// Deprecated: to slow a daemon down, give it a Dial whose connections wait.
	Pace func()
}

// Daemon is a running minion.
type Daemon struct {
	*agent
	jobs     *table
	dialer   *dialer // nil when masterless
	listener net.Listener
	release  func()

	automation automation

	turns     sync.Map // by master, the channel that the session in use has filled
	met       sync.Map // the masters that have been told of our start
	startUp   func()   // does its work once, at the first connection
	restartAt chan struct{}
	trial     func(context.Context) error // may be nil
}

// NewDaemon claims the minion's folders, and ends what a crash left of its jobs.
func NewDaemon(settings *config.Minion, options Options) (d *Daemon, err error) {
	a, err := newAgent(settings, options.Console)
	if err != nil {
		return nil, err
	}
	d = &Daemon{agent: a, restartAt: make(chan struct{}, 1), trial: options.Trial}
	release, err := daemon.Claim(&settings.Common, "minion")
	if d.release = release; err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			release()
		}
	}()
	for _, notice := range settings.Unsupported {
		a.host.Log.Warn(notice)
	}
	if a.uplink != nil {
		if d.dialer, err = a.newDialer(wire.RoleDaemon); err != nil {
			return nil, err
		}
		if options.Dial != nil {
			d.dialer.connect = options.Dial
		}
	}
	s, left, err := spool.Open(filepath.Join(settings.CacheDir, "spool"), settings.SpoolBytes)
	if err != nil {
		return nil, err
	}
	if err := engine.PrepareAdmission(a.host); err != nil {
		a.host.Log.Warn("state runs may be refused", "error", err)
	}
	d.jobs = newTable(a, s, left, options.Idler.Worked)
	if a.device = options.Device; a.device != nil {
		a.grains.GrainSource, a.host.Via = a.device.Grains, a.device.Via
	} else {
		a.host.Restart, a.host.TryRestart = d.Restart, d.tryRestart
	}
	a.install(append(daemonModules(d), d.automate()...)...)
	d.listener, err = settings.Socket().Listen(0o600)
	return d, err
}

// Run serves until ctx ends or a restart is due, then ends its jobs and releases its folders.
func (d *Daemon) Run(ctx context.Context) (err error) {
	defer d.release()
	d.refreshLentGrains(ctx)
	d.startCustomCode(ctx, d.config.LocalFiles())
	d.jobs.takeUp()
	// Links outlast ctx, so that interrupted jobs can still say so.
	links, closeLinks := context.WithCancel(context.WithoutCancel(ctx))
	chores, stopChores := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	d.startUp = sync.OnceFunc(func() {
		d.runStartupStates()
		tasks.Go(func() { d.keepMine(chores) })
	})
	tasks.Go(func() { d.answerCallers(chores) })
	tasks.Go(func() { d.runAutomation(chores) })
	if d.dialer == nil {
		d.startUp()
	}
	for _, addresses := range d.masterGroups() {
		tasks.Go(func() { d.dialer.maintain(links, addresses, func(s *session) { d.serve(links, s) }) })
	}
	err = d.awaitEnd(ctx)
	stopChores()
	d.jobs.shutDown()
	closeLinks()
	tasks.Wait()
	return err
}

// masterGroups returns one list of addresses for each link to keep: failover keeps one, a plain list one per master.
func (d *Daemon) masterGroups() (groups [][]string) {
	if d.dialer == nil {
		return nil
	}
	addresses := d.dialer.addresses()
	if d.config.MasterType == "failover" {
		return [][]string{addresses}
	}
	for _, address := range addresses {
		groups = append(groups, []string{address})
	}
	return groups
}

// startOwn runs a job of the minion's own; with report, a master records it. The channel closes when it ends.
func (d *Daemon) startOwn(job wire.Job, report bool) <-chan struct{} {
	return d.jobs.start(spool.Key{JID: job.JID}, job, report)
}

func (d *Daemon) runStartupStates() {
	var args []value.Value
	switch d.config.StartupStates {
	case "":
		return
	case "sls":
		args = []value.Value{value.Strings(d.config.StartupSLS)}
	case "top":
		args = []value.Value{d.config.StartupTop}
	case "highstate":
	default:
		d.host.Log.Error(fmt.Sprintf("startup_states is '%s'; use highstate, sls or top", d.config.StartupStates))
		return
	}
	if call, err := invoke.NewCall("state."+d.config.StartupStates, args, nil); err == nil {
		d.startOwn(d.ownJob(d.config.User, call), true)
	}
}

// answerCallers runs, for salt-call, the functions that concern the daemon itself.
func (d *Daemon) answerCallers(ctx context.Context) {
	table := wire.Handlers[struct{}]{}
	wire.Handle(table, wire.CallDaemon, func(ctx context.Context, _ struct{}, call wire.Call) (wire.Return, error) {
		job := d.ownJob(d.config.User, call)
		job.Executors = []string{"direct_call"}
		return d.execute(ctx, job, hooks{}).Return(job.JID), nil
	})
	var calls sync.WaitGroup
	defer calls.Wait()
	complain := func(err error) {
		if err != nil {
			d.host.Log.Error("cannot answer salt-call", "error", err)
		}
	}
	link.AcceptAll(ctx, d.listener, func(conn net.Conn) {
		if !link.FromOwner(conn) {
			conn.Close()
			return
		}
		calls.Go(func() { complain(table.Serve(ctx, struct{}{}, conn)) })
	}, complain)
}
