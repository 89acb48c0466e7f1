package jobs

import (
	"maps"
	"slices"
	"time"

	"salt/modes/invoke"
	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/state/value"
	"salt/transport/wire"
)

// announce fires the events of a step.
func (c *Coordinator) announce(j *job, s step) {
	if s.created != nil {
		minions := value.NewList()
		for _, target := range s.created {
			minions.Append(string(target.Minion))
		}
		c.Bus.Publish(string(j.id()), value.NewDict("minions", minions))
		data := invoke.Describe(j.record.Job)
		data.Update(value.NewDict("minions", minions, "missing", value.Strings(j.record.Missing)))
		c.Bus.Publish("salt/job/"+string(j.id())+"/new", data)
		c.announceBatch(j, s, "new", "batch_size", window(j.record), "driver", driver(s.now))
	}
	for _, minion := range slices.Sorted(maps.Keys(s.answers)) {
		c.announceReturn(j.record.Job, s.answers[minion], c.Cluster != nil && c.Cluster.Overheard())
	}
	for _, target := range s.ended {
		if target.Gate != rollout.Ungated {
			c.announceBatch(j, s, "gate",
				"id", string(target.Minion), "status", target.Standing(), "success", !target.Failed())
		}
	}
	if s.now.Reverted && !s.before.Reverted {
		c.announceBatch(j, s, "reverted",
			"revert_jid", string(s.now.Revert), "revert_failed", value.Strings(j.revertFailed))
	}
	halted, wasHalted := s.now.Halted != "", s.before.Halted != ""
	if len(s.ended) > 0 && (!halted || !wasHalted) && (s.before.Open || s.created != nil) {
		c.announceBatch(j, s, "progress")
	}
	if halted && s.now.Halted != s.before.Halted {
		c.announceBatch(j, s, "halted", "reason", s.now.Halted, "abandoned_active", s.counts.Active, "abandoned_pending", s.counts.Pending)
	} else if !halted && !s.now.Open && (s.before.Open || wasHalted || s.created != nil) {
		c.announceBatch(j, s, "complete", "total_minions", s.counts.Total, "duration", time.Since(j.id().Time()).Seconds())
	}
}

func (c *Coordinator) announceReturn(job wire.Job, answer Answer, wantedElsewhere bool) {
	if c.Answered != nil {
		c.Answered(job, answer.Minion)
	}
	if tag := "salt/job/" + string(job.JID) + "/ret/" + string(answer.Minion); wantedElsewhere || c.Bus.WantedHere(tag) {
		data := invoke.Record(job, answer.Minion, wire.Return{Retcode: answer.Retcode, Outputter: answer.Outputter}, answer.shown())
		data.Set("cmd", "_return")
		c.Bus.Publish(tag, data)
	}
}

func (c *Coordinator) announceBatch(j *job, s step, kind string, more ...value.Value) {
	if tag := "salt/batch/" + string(j.id()) + "/" + kind; j.record.Batch() && c.Bus.Wanted(tag) {
		data := invoke.Describe(j.record.Job)
		data.Delete("arg")
		data.Update(value.DictFrom(s.counts))
		data.Update(describeGates(j.record.Gates))
		data.Update(value.NewDict(more...))
		c.Bus.Publish(tag, data)
	}
}

func window(record storage.Record) int {
	if steps := record.Policy.Steps; len(steps) > 0 {
		return steps[len(steps)-1]
	}
	return 0
}

func driver(state storage.State) string {
	if state.Watched {
		return "cli"
	}
	return "master"
}
