package runners

import (
	"context"

	"salt/modes/config"
	"salt/modes/invoke"
	"salt/modes/master/dispatch"
	"salt/modes/master/events"
	"salt/modes/master/internal/ledger"
	"salt/modes/master/jobs"
	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

// master is what the runners need of a master.
type master struct {
	starter
	jobs    jobControl
	store   jobCache
	roster  minionData
	ledger  *ledger.Ledger
	config  *config.Master
	bus     *events.Bus
	present func() map[wire.MinionID]string
	runners func() *function.Registry
	wheel   *function.Registry
}

type starter interface {
	Collect(ctx context.Context, user string, p wire.Publication) (*wire.Tally, error)
	RunFor(ctx context.Context, user string, call wire.MasterCall) (wire.JID, invoke.Outcome)
}

type jobControl interface {
	Watch(ctx context.Context, query wire.WatchQuery, send func(wire.Update) error) error
	Halt(ctx context.Context, jid wire.JID, halt jobs.Halt) (bool, error)
	Describe(ctx context.Context, stored *storage.Job) (*value.Dict, error)
	Steps(ctx context.Context, jid wire.JID, from, to int) ([]wire.Step, error)
	Resume(ctx context.Context, jid wire.JID) (bool, error)
}

// jobCache is the part of the store that only reads.
type jobCache interface {
	Load(ctx context.Context, jid wire.JID) (*storage.Job, error)
	Open(ctx context.Context) ([]wire.JID, error)
	Newest(ctx context.Context, yield func(storage.Record) bool) error
	Returns(ctx context.Context, jid wire.JID, of []wire.MinionID, receive func(wire.MinionID, wire.Return) error) error
	KeyIDs(ctx context.Context, standing wire.Standing) ([]wire.MinionID, error)
}

type minionData interface {
	Resolve(ctx context.Context, target wire.Target) (matched, missing []wire.MinionID, err error)
	Data(ctx context.Context, table storage.Table, id wire.MinionID) (*value.Dict, error)
	Clear(ctx context.Context, id wire.MinionID, tables ...storage.Table) error
	Mine(ctx context.Context, id wire.MinionID) ([]wire.MineEntry, error)
	ChangeMine(ctx context.Context, id wire.MinionID, change wire.MineChange) error
	ReadMine(ctx context.Context, reader wire.MinionID, query wire.MineQuery) ([]wire.MineResult, error)
}

// masterOf takes a nil d for runners that are only declared.
func masterOf(d *dispatch.Dispatcher) master {
	if d == nil {
		return master{}
	}
	return master{
		starter: d, jobs: d.Jobs, store: d.Store, roster: d.Roster, config: d.Config, bus: d.Bus,
		present: d.Present, runners: d.Runners, wheel: d.Wheel, ledger: d.Ledger,
	}
}

// givenTarget packs a target that a runner's caller gave.
func givenTarget(ctx context.Context, kind string, expression value.Value) (wire.Target, error) {
	packed, err := invoke.NewTarget(kind, expression)
	if err != nil {
		return packed, err
	}
	return dispatch.AsCaller(ctx, packed)
}
