// Package views answers the web console, a page at a time, however large the fleet.
//
// A view changes nothing and asks no minion. It has no rules of its own: it shows the minions that
// its reader may address and the reader's own jobs, and anything more only if the runner or
// wheel function that tells the same is allowed, and its client is in netapi_enable_clients.
package views

import (
	"context"
	"slices"
	"sync"
	"time"

	"salt/modes/master/access"
	"salt/modes/master/dispatch"
	"salt/state/bind"
	"salt/state/value"
	"salt/transport/wire"
)

// Server is safe for concurrent use.
type Server struct {
	master   *dispatch.Dispatcher
	clients  []string
	outcomes outcomeCache

	mu sync.Mutex
	// recorded holds the readings that the audit log has had since a time.
	recorded      map[reading]bool
	recordedSince time.Time
}

type reading struct{ user, via, address, view, args string }

// New returns the views of a master.
func New(master *dispatch.Dispatcher) *Server {
	return &Server{master: master, clients: value.Texts(value.Listify(master.Config.Opts.Get("netapi_enable_clients")))}
}

// reader is a Server for one principal.
type reader struct {
	*Server
	who access.Principal
}

// Answer serves wire.View.
func (s *Server) Answer(ctx context.Context, who access.Principal, q wire.ViewQuery, send func(wire.Packed) error) error {
	page, err := reader{s, who}.view(ctx, q.View, q.Args.Dict())
	if err != nil || s.isNews(reading{who.Name, who.Via(), who.Address, q.View, string(q.Args)}) {
		s.master.Record(who, string(wire.View), wire.Job{}, value.NewDict("view", q.View, "arg", q.Args.Value()), err)
	}
	if err != nil {
		return err
	}
	packed, err := wire.Pack(s.master.Secrets.Value(page))
	if err != nil {
		return err
	}
	return send(packed)
}

// isNews keeps a page that refreshes itself from filling the audit log.
func (s *Server) isNews(r reading) bool {
	const memory, mostRemembered, longestRemembered = 10 * time.Minute, 4096, 4096
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.recordedSince) > memory || len(s.recorded) >= mostRemembered {
		s.recorded, s.recordedSince = map[reading]bool{}, time.Now()
	}
	news := !s.recorded[r]
	if len(r.args) <= longestRemembered {
		s.recorded[r] = true
	}
	return news
}

func (r reader) view(ctx context.Context, name string, args *value.Dict) (value.Value, error) {
	if err := r.who.MayTarget("use the console"); err != nil {
		return nil, err
	}
	switch name {
	case "me":
		return value.From(r.me()), nil
	case "fleet":
		return answer(ctx, args, r.fleet)
	case "minion":
		return answer(ctx, args, r.minion)
	case "preview":
		return answer(ctx, args, r.preview)
	case "jobs":
		return answer(ctx, args, r.jobs)
	case "job":
		return answer(ctx, args, r.job)
	case "outcomes":
		return answer(ctx, args, r.results)
	case "keys":
		return answer(ctx, args, r.keys)
	}
	return nil, wire.Errorf(wire.CodeNotFound, "there is no view %.40q", name)
}

func answer[A, P any](ctx context.Context, given *value.Dict, view func(context.Context, A) (P, error)) (value.Value, error) {
	var args A
	if err := bind.Settings(&args, given); err != nil {
		return nil, wire.Errorf(wire.CodeInvalid, "%v", err)
	}
	page, err := view(ctx, args)
	return value.From(page), err
}

func (r reader) mayRun(client, name string) error {
	if !slices.Contains(r.clients, client) {
		return wire.Errorf(wire.CodeDenied, "This needs the client '%s' in the master's netapi_enable_clients.", client)
	}
	return r.who.MayRun(client == "wheel", wire.Call{Function: name})
}

func (r reader) can(client, name string) bool { return r.mayRun(client, name) == nil }

// abilities are what the console offers.
type abilities struct {
	Minions    bool `salt:"minions"`
	Run        bool `salt:"run"`
	Drift      bool `salt:"drift"`
	CheckDrift bool `salt:"check_drift"`
	Stop       bool `salt:"stop"`
	Resume     bool `salt:"resume"`
	Keys       bool `salt:"keys"`
	Accept     bool `salt:"accept"`
	Reject     bool `salt:"reject"`
}

type identity struct {
	User string    `salt:"user"`
	Can  abilities `salt:"can"`
	// Functions are the names to suggest.
	Functions []string `salt:"functions"`
}

func (r reader) me() identity {
	me := identity{User: r.who.Name, Can: abilities{
		Minions: r.who.AddressesMinions(), Run: r.who.AddressesMinions() && slices.Contains(r.clients, "local_async"),
		Drift: r.can("runner", "drift.report"), CheckDrift: r.can("runner_async", "drift.check"),
		Stop: r.can("runner", "batch.stop"), Resume: r.can("runner", "batch.resume"),
		Keys: r.can("wheel", "key.finger"), Accept: r.can("wheel", "key.accept"), Reject: r.can("wheel", "key.reject"),
	}}
	known := slices.Clone(r.master.Host.Functions().FunctionNames())
	me.Functions = slices.DeleteFunc(known, func(name string) bool { return !r.who.Names(name) })
	return me
}

// paging chooses a part of a list.
type paging struct {
	Offset int `arg:"offset"`
}

// place says which part that was.
type place struct {
	Offset int `salt:"offset"`
	Size   int `salt:"size"`
	Total  int `salt:"total"`
}

// cut gives the last page for an offset beyond it, since lists shrink while they are read.
func cut[T any](all []T, p paging, size int) ([]T, place) {
	offset := max(min(p.Offset, (len(all)-1)/size*size), 0)
	return all[offset:min(offset+size, len(all))], place{offset, size, len(all)}
}

func first[T any](all []T, n int) []T { return all[:min(n, len(all))] }
