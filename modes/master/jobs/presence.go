package jobs

import (
	"time"

	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/transport/wire"
)

// Arrived is Attend for a minion that spools.
func (c *Coordinator) Arrived(minion wire.MinionID, known []wire.JID) {
	c.Attend(minion, Arrival{Guarantees: Guarantees{Spools: true}, Holds: known})
}

// Attend says that a minion is present.
func (c *Coordinator) Attend(minion wire.MinionID, arrival Arrival) {
	holds := make(map[wire.JID]bool, len(arrival.Holds))
	for _, jid := range arrival.Holds {
		holds[jid] = true
	}
	peer := rollout.Peer{Unspooled: !arrival.Spools, Boot: arrival.Boot}
	c.enqueue(func() {
		c.obeyAll(c.backlog.of(minion)...)
		c.present[minion] = peer
		if c.influx.surges(time.Now()) {
			c.excuse()
		}
		c.eachJobOf(minion, func(j *job) { c.rejoin(j, minion, holds[j.id()]) })
	})
}

// Excuse starts every grace afresh, in a time when a minion that is away could not have come back.
func (c *Coordinator) Excuse() { c.enqueue(c.excuse) }

func (c *Coordinator) excuse() {
	for _, j := range c.jobs {
		j.rollout.Excuse(time.Now())
		c.touch(j)
	}
}

// Left says that a minion is away.
func (c *Coordinator) Left(minion wire.MinionID) {
	c.enqueue(func() {
		c.obeyAll(c.backlog.of(minion)...)
		delete(c.present, minion)
		c.eachJobOf(minion, func(j *job) { j.rollout.Left(minion, time.Now()) })
	})
}

func (c *Coordinator) eachJobOf(minion wire.MinionID, change func(*job)) {
	for _, j := range c.jobs {
		if _, isTarget := j.rollout.Status(minion); isTarget && j.record.Origin == storage.Published {
			change(j)
			c.touch(j)
		}
	}
}

// rejoin takes a minion back into a job, and repeats what it may have missed if that is safe.
func (c *Coordinator) rejoin(j *job, minion wire.MinionID, holds bool) {
	target, unspooled := j.rollout.Target(minion), c.present[minion].Unspooled
	inFlight := target.Status == wire.StatusSent
	switch mayRepeat := !target.Unspooled && !unspooled; {
	case !inFlight || holds || mayRepeat:
		j.rollout.Arrived(minion, time.Now())
	case target.Unspooled != unspooled: // another program has taken the place of the one that got the job
		j.rollout.Left(minion, time.Now())
		return
	}
	switch {
	case !inFlight:
	case j.state.Killed:
		c.later(j, func() { c.post(wire.KindKill, j.id(), minion) })
		if !holds {
			c.interrupt(j, minion, "its batch was stopped with kill=True")
		}
	case !holds && !unspooled:
		c.later(j, func() { c.Peers.Send(j.message, minion) })
	}
}

// The longest that a minion can have itself waited for: by new jobs, and by those that it will take up again.
const (
	longestRestart = time.Minute
	longestReboot  = time.Hour
)

// Leaving says that a minion is about to go away, and means to come back.
func (c *Coordinator) Leaving(minion wire.MinionID, leave wire.Leave) {
	now := time.Now()
	c.enqueue(func() {
		if len(leave.Jobs) == 0 {
			c.expected[minion] = now.Add(min(leave.Within, longestRestart))
		}
		for _, jid := range leave.Jobs {
			if j := c.jobs[jid]; j != nil {
				j.rollout.Expect(minion, now.Add(min(leave.Within, longestReboot)))
			}
		}
	})
}

func (c *Coordinator) isExpected(minion wire.MinionID, now time.Time) bool {
	if now.Before(c.expected[minion]) {
		return true
	}
	delete(c.expected, minion)
	return false
}

// Lost answers a probe: the job gets no answer from these minions, though they seem present.
func (c *Coordinator) Lost(jid wire.JID, minions ...wire.MinionID) {
	c.enqueue(func() {
		if j := c.jobs[jid]; j != nil && c.outage == nil {
			for _, minion := range minions {
				c.obeyAll(c.backlog.of(minion)...)
				j.rollout.Lost(minion, time.Now())
			}
			c.touch(j)
		}
	})
}

// keepProbing asks after the targets in flight for as long as the job is driven. A link
// outlives a frozen minion by two heartbeats, which may be far more than the job's grace.
func (c *Coordinator) keepProbing(j *job) {
	const probesPerGrace, shortest = 6, 100 * time.Millisecond
	grace := j.record.Policy.Grace
	j.prober = time.AfterFunc(max(grace/probesPerGrace, shortest), func() {
		c.enqueue(func() {
			if c.jobs[j.id()] != j {
				return
			}
			if j.rollout.Counts().Active > 0 {
				// Peers answer through the inbox, which must not be waited for from here.
				go c.Peers.Probe(j.id(), grace, j.rollout.Active()...)
			}
			c.keepProbing(j)
		})
	})
}
