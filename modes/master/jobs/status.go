package jobs

import (
	"context"
	"time"

	"salt/modes/invoke"
	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/state/value"
	"salt/transport/wire"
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

// describeGates is empty for a batch without any.
func describeGates(gates *wire.Gates) *value.Dict {
	d := value.NewDict()
	if gates == nil {
		return d
	}
	words := func(call *wire.Call) value.Value {
		if call == nil {
			return nil
		}
		return value.NewList(append([]value.Value{call.Function}, value.Listify(call.Args.Value())...)...)
	}
	for name, setting := range value.NewDict(
		"batch_check", words(gates.Check), "batch_check_timeout", gates.CheckTimeout.Seconds(),
		"batch_revert", words(gates.Revert), "batch_pause", gates.Pause, "batch_by", gates.By,
		"batch_reboot", gates.RebootTimeout > 0, "batch_reboot_timeout", gates.RebootTimeout.Seconds(),
	).All() {
		if value.Truthy(setting) {
			d.Set(name, setting)
		}
	}
	return d
}

// Describe returns StatusOf, and for a batch with gates also those and where they stand.
func (c *Coordinator) Describe(ctx context.Context, stored *storage.Job) (*value.Dict, error) {
	d := value.DictFrom(StatusOf(stored))
	if stored.Gates == nil {
		return d, nil
	}
	d.Update(describeGates(stored.Gates))
	var rebooting, checking, unhealthy []wire.MinionID
	domain := len(stored.Policy.Domains)
	for _, target := range stored.Targets {
		switch {
		case target.Gate == rollout.Rebooting:
			rebooting = append(rebooting, target.Minion)
		case target.Gate == rollout.Checking:
			checking = append(checking, target.Minion)
		case target.Gate.Failed():
			unhealthy = append(unhealthy, target.Minion)
		}
		if !target.Over() {
			domain = min(domain, target.Domain)
		}
	}
	d.Update(value.NewDict(
		"rebooting", value.Strings(rebooting), "checking", value.Strings(checking),
		"unhealthy", value.Strings(unhealthy),
		"reverting", stored.State.Reverting(), "reverted", stored.State.Reverted,
	))
	if domain < len(stored.Policy.Domains) {
		d.Set("domain", stored.Policy.Domains[domain].Name)
	}
	report, err := c.RevertReport(ctx, stored)
	if stored.State.Revert != "" {
		d.Set("revert_jid", string(stored.State.Revert))
	}
	if report != nil {
		d.Set("revert_failed", value.Strings(report.Failed))
	}
	return d, err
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
