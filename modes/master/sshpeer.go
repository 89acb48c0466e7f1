package master

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"salt/modes/internal/overssh"
	"salt/modes/invoke"
	"salt/modes/master/jobs"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/link"
	"salt/transport/wire"
)

// sshPeer is the jobs.Peer of a roster's host. It connects for each job, and always answers for it, if only with why it could not.
type sshPeer struct {
	session *SSH
	host    *overssh.Host
	running sync.Map // by job id, what ends it

	mining    sync.Once
	mineFault error

	mu   sync.Mutex
	boot string
	// awaited is set once the job that is to restart the host has been sent.
	awaited bool
}

func (*sshPeer) Guarantees() jobs.Guarantees       { return jobs.Guarantees{} }
func (*sshPeer) Lost(wire.JID, time.Duration) bool { return false }
func (*sshPeer) Close()                            {}

func (p *sshPeer) arrive(boot string) {
	p.mu.Lock()
	p.boot = boot
	p.mu.Unlock()
	p.session.server.fleet.arrive(p.asPeer(), boot, nil)
}

func (p *sshPeer) asPeer() *peer {
	return &peer{Peer: p, id: p.host.ID, address: p.host.Address, session: time.Now().UnixNano()}
}

func (p *sshPeer) Send(message *jobs.Message) {
	kind, job := message.Content()
	if cancel, ok := p.running.Load(job.JID); ok && kind == wire.KindKill {
		cancel.(context.CancelFunc)()
	}
	if kind != wire.KindJob {
		return
	}
	s := p.session
	ctx, cancel := context.WithCancel(s.server.Lifetime)
	p.running.Store(job.JID, cancel)
	s.connections.Go(func() {
		defer p.running.Delete(job.JID)
		defer cancel()
		p.visit(ctx, s.turns, job, false, func(ret wire.Return) {
			ret.JID, ret.Own = job.JID, nil
			data, err := wire.Marshal(ret)
			s.server.complain("cannot take a return", cmp.Or(err, s.server.Jobs.Return(s.server.Lifetime, p.host.ID, data)))
		})
		p.awaitReboot(ctx)
	})
}

// visit runs one job on the host, and hands take its return before it waits for the connection to close.
// It returns the host's boot id if it is to report.
func (p *sshPeer) visit(ctx context.Context, turns chan struct{}, job wire.Job, report bool, take func(wire.Return)) (boot string) {
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		take(wire.Interruption(job.JID, "it was stopped before it began"))
		return ""
	}
	if len(job.Calls) == 1 && job.Calls[0].Function == RawShell {
		take(p.shell(ctx, job))
		return ""
	}
	ssh, err := p.session.client.Start(ctx, p.host)
	if err != nil {
		take(unreached(err))
		return ""
	}
	defer ssh.Close()
	ret, boot, err := p.converse(ctx, ssh, job, report)
	if err != nil {
		ret = wire.Interruption(job.JID, "the SSH connection was lost: "+ssh.Explain().Reason)
	}
	take(ret)
	return boot
}

func unreached(err error) wire.Return {
	ret := wire.Return{Value: wire.PackText(err.Error()), Retcode: 1}
	if failure, ok := errors.AsType[*overssh.Failure](err); ok {
		ret.Retcode = failure.Status
	}
	return ret
}

func (p *sshPeer) shell(ctx context.Context, job wire.Job) wire.Return {
	args, _ := invoke.Arguments(job.Calls[0], func(string) bool { return false })
	if len(args) != 1 {
		return unreached(errors.New("a raw job has one argument, the command"))
	}
	result, err := p.session.client.Shell(ctx, p.host, value.Str(args[0]))
	if err != nil {
		return unreached(err)
	}
	shown := value.NewDict("retcode", result.Exit, "stderr", result.Stderr, "stdout", result.Stdout)
	return invoke.Outcome{Result: function.Result{Value: p.session.server.Secrets.Value(shown), Retcode: result.Exit}}.Return(job.JID)
}

// config is the host's minion config: the master's settings for all hosts, then the roster's.
func (p *sshPeer) config() (wire.Packed, error) {
	h, opts := p.host, p.session.server.Config.Opts
	own := p.session.finder.Settings.MinionOpts.Clone()
	own.Update(h.MinionOpts)
	for key, layers := range map[string][]*value.Dict{
		"grains":         {opts.Dict("ssh_grains"), own.Dict("grains"), h.Grains},
		"mine_functions": {opts.Dict("mine_functions"), own.Dict("mine_functions"), h.MineFunctions},
	} {
		merged := value.NewDict()
		for _, layer := range layers {
			merged.Update(layer)
		}
		if merged.Len() > 0 {
			own.Set(key, merged)
		}
	}
	sorted := value.NewDict()
	for _, key := range own.SortedKeys() {
		sorted.Set(key, own.Get(key))
	}
	return wire.Pack(sorted)
}

func (p *sshPeer) converse(ctx context.Context, ssh *overssh.Session, job wire.Job, report bool) (ret wire.Return, boot string, err error) {
	errand := p.session.errand
	errand.ID, errand.Job, errand.Report = p.host.ID, job, report
	if errand.Config, err = p.config(); err != nil {
		return unreached(err), "", nil
	}
	l, err := link.Carried(ssh, ssh, false, wire.ErrandHeartbeat)
	if err != nil {
		return ret, "", err
	}
	ctx, cancel := context.WithCancel(ctx)
	var requests sync.WaitGroup
	defer requests.Wait()
	defer cancel()
	context.AfterFunc(ctx, l.Close)
	control, err := l.Next()
	if err == nil {
		requests.Go(func() { p.answerRequests(ctx, l) })
		err = wire.Send(control, wire.KindJob, errand)
	}
	for err == nil {
		var done bool
		if done, err = p.takeMessage(ctx, control, job.JID, &ret, &boot); done {
			break
		}
	}
	return ret, boot, err
}

func (p *sshPeer) takeMessage(ctx context.Context, control net.Conn, jid wire.JID, ret *wire.Return, boot *string) (done bool, err error) {
	kind, body, err := wire.Read(control, wire.MaxReturn+wire.MaxRequest)
	switch server := p.session.server; {
	case err != nil:
	case kind == wire.KindReturn:
		return true, wire.Adopt(body, ret)
	case kind == wire.KindReport:
		var report wire.Report
		if err = wire.Adopt(body, &report); err == nil {
			*boot = plainBoot(report.Boot)
			server.storeGrains(ctx, p.asPeer(), report.Grains)
		}
	case kind == wire.KindProgress && len(body) <= wire.MaxEvent:
		var news wire.Progress
		if err = wire.Unmarshal(body, &news); err == nil {
			news.JID, news.Minion = jid, p.host.ID
			server.Jobs.Progress(news)
		}
	}
	return false, err
}

func (p *sshPeer) answerRequests(ctx context.Context, l *link.Link) {
	from, slots := p.asPeer(), make(chan struct{}, link.MaxStreams)
	var streams sync.WaitGroup
	defer streams.Wait()
	for stream, err := l.Next(); err == nil; stream, err = l.Next() {
		select {
		case slots <- struct{}{}:
		case <-l.Done():
			return
		}
		streams.Go(func() {
			p.session.server.complain("a request from "+string(from.id)+" failed", p.session.handlers.Serve(ctx, from, stream))
			<-slots
		})
	}
}

// ask runs a function for the session's own sake, and has the host report its grains.
func (p *sshPeer) ask(ctx context.Context, turns chan struct{}, call wire.Call) (result value.Value, boot string, err error) {
	job := wire.Job{JID: p.session.server.Jobs.NextID(), Calls: []wire.Call{call}}
	boot = p.visit(ctx, turns, job, true, func(ret wire.Return) {
		if result = ret.Value.Value(); ret.Retcode != 0 {
			err = fmt.Errorf("%s: %s", p.host.ID, value.Str(result))
		}
	})
	return result, boot, err
}

func (p *sshPeer) report(ctx context.Context, turns chan struct{}) (boot string, err error) {
	_, boot, err = p.ask(ctx, turns, wire.Call{Function: "test.ping"})
	return boot, err
}

type miningKey struct{}

func (p *sshPeer) fillMine() error {
	p.mining.Do(func() {
		ctx := context.WithValue(p.session.server.Lifetime, miningKey{}, true)
		_, _, p.mineFault = p.ask(ctx, p.session.mineTurns, wire.Call{Function: "mine.update"})
	})
	return p.mineFault
}

// awaitReboot, in a batch that waits for one, asks the host for its boot id until that is a new one.
func (p *sshPeer) awaitReboot(ctx context.Context) {
	p.mu.Lock()
	before, first := p.boot, !p.awaited
	p.awaited = true
	p.mu.Unlock()
	for p.session.watchBoots && first && function.Sleep(ctx, time.Second) == nil {
		boot, err := p.report(ctx, p.session.mineTurns)
		if err == nil && boot != before {
			p.arrive(boot)
			return
		}
	}
}
