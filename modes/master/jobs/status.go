package jobs

import (
	"context"
	"time"

	"salt/modes/invoke"
	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/state/value"
)

// BatchStatus is what batch.status returns. Times are seconds since 1970.
type BatchStatus struct {
	JID        string      `salt:"jid"`
	Function   value.Value `salt:"fun"`
	Target     value.Value `salt:"tgt"`
	TargetKind string      `salt:"tgt_type"`
	rollout.Counts
	Size         int     `salt:"batch_size"`
	Halted       bool    `salt:"halted"`
	Reason       *string `salt:"halted_reason"`
	Driver       string  `salt:"driver"`
	User         string  `salt:"user"`
	Created      float64 `salt:"created"`
	LastProgress float64 `salt:"last_progress"`
	// Age is the time since the batch was created.
	Age float64 `salt:"age_seconds"`
}

// StatusOf derives a batch's status from its targets.
func StatusOf(stored *storage.Job) BatchStatus {
	job := stored.Job
	created := job.JID.Time()
	latest := created
	for _, target := range stored.Targets {
		if target.Ended.After(latest) {
			latest = target.Ended
		}
	}
	status := BatchStatus{
		JID: string(job.JID), Function: invoke.Functions(job), Target: job.Target.Expression.Value(), TargetKind: job.Target.Kind,
		Counts: rollout.Count(stored.Targets), Size: window(stored.Record), Halted: stored.State.Halted != "",
		Driver: driver(stored.State), User: job.User,
		Created: float64(created.UnixMicro()) / 1e6, LastProgress: float64(latest.UnixMicro()) / 1e6, Age: time.Since(created).Seconds(),
	}
	if status.Halted {
		status.Reason = &stored.State.Halted
	}
	return status
}

// ActiveBatches counts the batches that this master is driving.
func (c *Coordinator) ActiveBatches() (n int) {
	for _, f := range c.feeds.Range {
		if f.(*feed).opening.Batch {
			n++
		}
	}
	return n
}

// Healthy fails while commits do.
func (c *Coordinator) Healthy(ctx context.Context) error {
	_, err := ask(ctx, c, func(reply func(struct{}, error)) { reply(struct{}{}, c.outage) })
	return err
}
