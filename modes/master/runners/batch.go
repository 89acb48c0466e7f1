package runners

import (
	"context"
	"errors"

	"salt/modes/master/jobs"
	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

func (m master) batchModule() function.Module {
	return function.Module{Name: "batch", Functions: []function.Function{
		function.Query("list_active", "Return the status of every batch that is running.", m.activeBatches),
		function.Query("status", "Return a batch's status, or None for an unknown id.", m.batchStatus),
		function.Define("stop", "Halt a batch. Returns False if it is unknown, finished or already halted.", m.stopBatch),
		function.Define("resume", "Go on with a halted batch that was not reverted, or else return False.",
			func(ctx context.Context, _ *function.Env, args jidArgs) (bool, error) {
				return m.jobs.Resume(ctx, args.JID)
			}),
	}}
}

type jidArgs struct {
	JID wire.JID `arg:"jid,required" doc:"The job's id."`
}

// load returns nil for a job that the store does not have.
func (m master) load(ctx context.Context, jid wire.JID) (*storage.Job, error) {
	stored, err := m.store.Load(ctx, jid)
	if errors.Is(err, storage.ErrNotFound) {
		return nil, nil
	}
	return stored, err
}

// openJobs passes over a damaged job, which must not hide the others.
func (m master) openJobs(ctx context.Context) (open []*storage.Job, err error) {
	jids, err := m.store.Open(ctx)
	for _, jid := range jids {
		stored, err := m.load(ctx, jid)
		if err != nil && !errors.Is(err, storage.ErrDamaged) {
			return nil, err
		}
		if stored != nil && stored.State.Open {
			open = append(open, stored)
		}
	}
	return open, err
}

func (m master) activeBatches(
	ctx context.Context, _ *function.Env, _ function.NoArgs,
) (statuses []*value.Dict, err error) {
	open, err := m.openJobs(ctx)
	for _, stored := range open {
		if !stored.Batch() {
			continue
		}
		status, err := m.jobs.Describe(ctx, stored)
		if err != nil {
			return nil, err
		}
		statuses = append(statuses, status)
	}
	return statuses, err
}

func (m master) batchStatus(ctx context.Context, _ *function.Env, args jidArgs) (value.Value, error) {
	stored, err := m.load(ctx, args.JID)
	if stored == nil || !stored.Batch() {
		return nil, err
	}
	return m.jobs.Describe(ctx, stored)
}

type stopArgs struct {
	jidArgs
	Kill bool `arg:"kill" doc:"Also end the jobs in flight, instead of letting them finish."`
}

func (m master) stopBatch(ctx context.Context, _ *function.Env, args stopArgs) (bool, error) {
	return m.jobs.Halt(ctx, args.JID, jobs.Halt{Reason: rollout.ReasonStop, Kill: args.Kill})
}
