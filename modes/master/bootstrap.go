package master

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"salt/modes/invoke"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/pki"
	"salt/transport/wire"
)

type bootstrapArgs struct {
	Target  value.Value   `arg:"tgt,required,alias=hosts" doc:"The hosts of the roster."`
	Kind    string        `arg:"tgt_type" default:"glob" doc:"How to read tgt."`
	Roster  string        `arg:"roster" doc:"The kind of roster; by default the config's."`
	Master  []string      `arg:"master" doc:"The address at which the hosts reach this master, or a cluster's several. By default its interface, or else the address that they see it connect from."`
	Timeout time.Duration `arg:"timeout" default:"60" doc:"Seconds to wait for each new minion to connect."`
}

func (s *Server) bootstrapRunners() function.Module {
	return function.Module{Name: "manage", Functions: []function.Function{
		function.Define("bootstrap", "Install the minion on roster hosts as a service, and accept each one's key over its SSH connection.", s.bootstrap),
	}}
}

func (s *Server) bootstrap(ctx context.Context, env *function.Env, a bootstrapArgs) (function.Result, error) {
	target, err := invoke.NewTarget(a.Kind, a.Target)
	if err != nil {
		return function.Result{}, err
	}
	if own, err := netip.ParseAddr(s.Config.Interface); len(a.Master) == 0 && err == nil && !own.IsUnspecified() {
		a.Master = []string{s.Config.Interface}
	}
	session, err := s.openSSH(a.Roster)
	if err != nil {
		return function.Result{}, err
	}
	defer session.Close()
	targets, err := session.enrol(ctx, s.Access.Master(env.Job.User), target)
	if err != nil {
		return function.Result{}, err
	}
	changes, faults := make([]*value.List, len(targets)), make([]error, len(targets))
	var hosts sync.WaitGroup
	for i, id := range targets {
		changes[i] = value.NewList()
		hosts.Go(func() { faults[i] = s.bootstrapOne(ctx, env.Job.User, session.peers[id], a, changes[i]) })
	}
	hosts.Wait()
	all, retcode := value.NewDict(), 0
	for i, id := range targets {
		comment := "The minion is connected."
		if faults[i] != nil {
			comment, retcode = faults[i].Error(), 1
		}
		all.Set(string(id), value.NewDict("result", faults[i] == nil, "changes", changes[i], "comment", comment))
	}
	return function.Result{Value: all, Retcode: retcode}, nil
}

// bootstrapOne accepts the key before the service starts, so that it never waits among strangers'.
func (s *Server) bootstrapOne(ctx context.Context, user string, p *sshPeer, a bootstrapArgs, changes *value.List) error {
	id := p.host.ID
	run := func(name string, kwargs ...value.Value) (result value.Value, err error) {
		call, err := invoke.NewCall(name, nil, value.NewDict(kwargs...))
		if err == nil {
			result, _, err = p.ask(ctx, p.session.turns, call)
		}
		return result, err
	}
	if err := id.CheckPlain(); err != nil {
		return err
	}
	result, err := run("bootstrap.install", "master", value.Strings(a.Master), "port", s.Config.Port, "finger", s.identity.Public().Fingerprint())
	if err != nil {
		return err
	}
	installed, _ := result.(*value.Dict)
	changes.Items = value.Listify(installed.Get("changes"))
	key, err := pki.ParsePublicKey([]byte(installed.Text("key")))
	if err != nil {
		return err
	}
	accepted, err := s.ring.Vouch(ctx, user, id, key)
	if err != nil {
		return err
	}
	result, err = run("bootstrap.start", "restart", len(changes.Items) > 0)
	if accepted {
		changes.Append("key.accept")
	}
	if err != nil {
		return err
	}
	changes.Items = append(changes.Items, value.Listify(result)...)
	return s.awaitAnswer(ctx, user, id, a.Timeout)
}

func (s *Server) awaitAnswer(ctx context.Context, user string, id wire.MinionID, patience time.Duration) error {
	target, err := invoke.NewTarget("list", value.NewList(string(id)))
	if err != nil {
		return err
	}
	tally, err := s.Collect(ctx, user, wire.Publication{
		Job: wire.Job{Calls: []wire.Call{{Function: "test.ping"}}, Target: target}, WaitOffline: patience,
	})
	if err == nil && tally.Status(id) == wire.StatusReturned {
		return nil
	}
	return cmp.Or(err, fmt.Errorf("the minion is installed, but has not connected within %v; see its log, or give master=ADDRESS", patience))
}
