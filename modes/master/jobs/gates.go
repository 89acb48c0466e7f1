package jobs

import (
	"context"
	"slices"
	"strings"
	"time"

	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/state/value"
	"salt/transport/wire"
)

// A check and a revert are jobs of their own, so any kind of minion can run them and any master
// can store their returns.

// sideJob describes one of those.
func (j *job) sideJob(jid wire.JID, role string, call wire.Call, minions []wire.MinionID) Request {
	target, _ := wire.Pack(value.Strings(minions)) // texts always pack
	about, _ := wire.Pack(value.NewDict("batch", string(j.id()), "role", role))
	return Request{
		Job: wire.Job{
			JID: jid, Calls: []wire.Call{call}, Target: wire.Target{Kind: "list", Expression: target},
			User: j.record.Job.User, Orchestration: j.record.Job.Orchestration, Metadata: about,
		},
		Targets: minions, Grace: j.record.Policy.Grace,
	}
}

// whileDriven changes j in Run's goroutine, unless it has been let go of by then.
func (c *Coordinator) whileDriven(j *job, change func()) {
	c.enqueue(func() {
		if c.jobs[j.id()] == j {
			change()
			c.touch(j)
		}
	})
}

// actOnGates starts and ends what a stored step calls for.
func (c *Coordinator) actOnGates(j *job, s step) {
	for _, target := range s.ended {
		if try, hung := j.tries[target.Minion]; hung {
			delete(j.tries, target.Minion)
			c.post(wire.KindKill, try, target.Minion)
		}
	}
	if len(s.checks) > 0 {
		go c.check(j, s.checks)
	}
	if s.now.Reverting() && !j.reverting {
		j.reverting = true
		go c.revert(j, c.revertOf(j, s.now.Revert))
	}
}

// check tries the check once on each of minions.
func (c *Coordinator) check(j *job, minions []wire.MinionID) {
	jid, _, err := c.Start(j.ctx, j.sideJob(c.NextID(), "check", *j.gates.Check, minions))
	judged := map[wire.MinionID]bool{}
	judge := func(minion wire.MinionID, verdict rollout.Verdict, answer wire.JID) {
		if judged[minion] {
			return
		}
		judged[minion] = true
		c.whileDriven(j, func() {
			delete(j.tries, minion)
			j.rollout.Checked(minion, verdict, answer, time.Now())
		})
	}
	if err == nil {
		c.whileDriven(j, func() {
			for _, minion := range minions {
				j.tries[minion] = jid
			}
		})
		// A failure leaves the rest to be tried again, as below.
		_ = c.Watch(j.ctx, wire.WatchQuery{JID: jid}, func(update wire.Update) error {
			for _, result := range update.Results {
				if result.Status.Answered() {
					judge(result.Minion, verdictOf(result, j.gates.Check.Function), jid)
				} else {
					judge(result.Minion, rollout.NotYet, "")
				}
			}
			return nil
		})
	}
	for _, minion := range minions {
		judge(minion, rollout.NotYet, "")
	}
}

func verdictOf(result wire.Result, function string) rollout.Verdict {
	answer := result.Shown()
	if result.Exit() == 0 && answer != false {
		return rollout.Healthy
	}
	// Every kind of minion says so in Salt's words.
	if text, _ := answer.(string); strings.HasPrefix(text, "'"+function+"' is not available.") {
		return rollout.Hopeless
	}
	return rollout.NotYet
}

// revertOf goes through the targets that were sent the job, in the same domains and windows, whatever fails.
func (c *Coordinator) revertOf(j *job, proposed wire.JID) Request {
	policy := j.record.Policy
	var minions []wire.MinionID
	domains := make([]Domain, len(policy.Domains))
	for _, target := range j.rollout.Reached() {
		minions = append(minions, target.Minion)
		if len(domains) > 0 {
			domains[target.Domain].Minions = append(domains[target.Domain].Minions, target.Minion)
		}
	}
	request := j.sideJob(proposed, "revert", *j.gates.Revert, minions)
	request.Domains, request.Key, request.Patient = domains, c.Key([]byte(j.id()), []byte("revert")), true
	request.given = &rollout.Policy{
		Steps: []int{window(j.record)}, Domains: policy.Domains, Wait: policy.Wait,
		Grace: max(policy.Grace, policy.Reboot),
	}
	return request
}

// revert is safe to begin again on another master, since the id that it proposes was stored first.
func (c *Coordinator) revert(j *job, request Request) {
	jid, _, err := c.Start(j.ctx, request)
	for err != nil && pause(j.ctx) {
		jid, _, err = c.Start(j.ctx, request)
	}
	// If the revert's record is lost, so is all word of it, and the report says that.
	_ = c.Watch(j.ctx, wire.WatchQuery{JID: jid}, func(wire.Update) error { return nil })
	report, err := c.revertReport(j.ctx, jid, request.Targets)
	for err != nil && pause(j.ctx) {
		report, err = c.revertReport(j.ctx, jid, request.Targets)
	}
	if j.ctx.Err() == nil {
		c.whileDriven(j, func() { j.state.Revert, j.state.Reverted, j.revertFailed = jid, true, report.Failed })
	}
}

// RevertReport says how the revert of a batch ended; nil if it has not.
func (c *Coordinator) RevertReport(ctx context.Context, stored *storage.Job) (*wire.Reverted, error) {
	if !stored.State.Reverted {
		return nil, nil
	}
	return c.revertReport(ctx, stored.State.Revert, stored.Answered())
}

// revertReport counts all of reached as failed if the revert's job cannot be read.
func (c *Coordinator) revertReport(ctx context.Context, jid wire.JID, reached []wire.MinionID) (*wire.Reverted, error) {
	stored, err := c.Store.Load(ctx, jid)
	if useless(err) {
		return &wire.Reverted{JID: jid, Failed: slices.Clone(reached)}, nil
	}
	if err != nil {
		return nil, err
	}
	report := &wire.Reverted{JID: jid}
	for _, target := range stored.Targets {
		if !target.Over() || target.Failed() {
			report.Failed = append(report.Failed, target.Minion)
		}
	}
	return report, nil
}

// healthOf returns nil for a target that had no gate.
func (c *Coordinator) healthOf(ctx context.Context, target rollout.Target) *wire.Health {
	if target.Gate == rollout.Ungated {
		return nil
	}
	health := &wire.Health{Fault: target.Gate.Fault()}
	if target.Gate == rollout.Unhealthy && target.LastCheck != "" {
		// Without the answer, the fault still stands.
		_ = c.Store.Returns(ctx, target.LastCheck, []wire.MinionID{target.Minion},
			func(_ wire.MinionID, ret wire.Return) error {
				health.Last = &ret
				return nil
			})
	}
	return health
}

// checkBootIDs refuses a batch that waits for reboots, if a target could never show one.
func (c *Coordinator) checkBootIDs(targets []wire.MinionID) error {
	for _, minion := range targets {
		if peer, present := c.present[minion]; present && peer.Boot == "" {
			return wire.Errorf(wire.CodeInvalid,
				"%s does not tell its boot id, so its reboot cannot be waited for; upgrade it", minion)
		}
	}
	return nil
}
