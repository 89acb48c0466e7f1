package rollout

import (
	"maps"
	"slices"
	"time"

	"salt/transport/wire"
)

// Gate is where a target that has answered stands with its batch's reboot and check.
type Gate uint8

// The gates. Their numbers are stored. From Passed on they are final, and all after it are failures.
const (
	Ungated Gate = iota
	Rebooting
	Checking
	Passed
	Unhealthy
	NotRebooted
	// Unchecked is a target that answered after it was given up, or whose batch was killed.
	Unchecked
)

// Holds reports whether the target keeps its slot.
func (g Gate) Holds() bool { return g == Rebooting || g == Checking }

// Failed reports whether the gate has ended in a failure.
func (g Gate) Failed() bool { return g > Passed }

// Fault completes the sentence "The minion …" for a gate that Failed.
func (g Gate) Fault() string {
	return map[Gate]string{
		Unhealthy:   "failed its check",
		NotRebooted: "did not come back from a reboot in time",
		Unchecked:   "was not checked, as the batch had given it up",
	}[g]
}

// Verdict is the end of one try of a check.
type Verdict uint8

// The verdicts.
const (
	NotYet Verdict = iota
	Healthy
	// Hopeless is a check that no later try could pass.
	Hopeless
)

// waiting is a gate that holds. Its clock starts afresh with each master, since the last one's
// outage is not the minion's fault.
type waiting struct {
	began, next time.Time
	trying      bool
}

// The time between tries is a quarter of what has passed, within these bounds.
const (
	shortestRetry = 250 * time.Millisecond
	longestRetry  = 5 * time.Second
)

// gateAfter returns the gate that an answer leads to.
func (r *Rollout) gateAfter(t Target, retcode int, interrupted bool) Gate {
	succeeded := retcode == 0 && !interrupted
	// A machine that goes down ends the job, or the job's command by a signal.
	wentDown := r.policy.Reboot > 0 && (interrupted || retcode < 0)
	switch {
	case r.policy.Check == 0 && r.policy.Reboot == 0, !succeeded && !wentDown:
		return Ungated
	case t.Status == wire.StatusSilent:
		return Unchecked
	case r.policy.Reboot > 0:
		return Rebooting
	}
	return Checking
}

func (r *Rollout) setGate(i int, gate Gate, now time.Time) {
	r.change(i, now, func(t *Target) { t.Gate = gate })
}

// advanceGates ends or moves on those that are due, and returns when the next one is.
func (r *Rollout) advanceGates(now time.Time) (again time.Time) {
	for _, i := range slices.Sorted(maps.Keys(r.gates)) {
		t := &r.targets[i]
		peer, present := r.Peers[t.Minion]
		// A minion that told no boot id with the job cannot show that it has restarted.
		if t.Gate == Rebooting && present && t.Boot != "" && peer.Boot != "" && peer.Boot != t.Boot {
			if r.policy.Check == 0 {
				r.setGate(i, Passed, now)
				continue
			}
			r.setGate(i, Checking, now)
		}
		w, limit, failure := r.gates[i], r.policy.Check, Unhealthy
		if t.Gate == Rebooting {
			limit, failure = r.policy.Reboot, NotRebooted
		}
		deadline := w.began.Add(limit)
		if !now.Before(deadline) {
			r.setGate(i, failure, now)
			continue
		}
		again = earlier(again, deadline)
		switch {
		case t.Gate != Checking || w.trying || !present:
		case now.Before(w.next):
			again = earlier(again, w.next)
		default:
			w.trying = true
			r.checks = append(r.checks, t.Minion)
		}
	}
	return again
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Checks returns the minions on which to try the check now. Each gets no other until it is Checked.
func (r *Rollout) Checks() (minions []wire.MinionID) {
	minions, r.checks = r.checks, nil
	return minions
}

// Checked takes the end of a try. If the minion answered, answer is the job that holds what it said.
func (r *Rollout) Checked(minion wire.MinionID, verdict Verdict, answer wire.JID, now time.Time) {
	i := r.index[minion]
	if r.Target(minion).Gate != Checking || !r.gates[i].trying {
		return
	}
	if answer != "" {
		r.targets[i].LastCheck = answer
	}
	switch w := r.gates[i]; verdict {
	case Healthy:
		r.setGate(i, Passed, now)
	case Hopeless:
		r.setGate(i, Unhealthy, now)
	case NotYet:
		w.trying, w.next = false, now.Add(min(max(now.Sub(w.began)/4, shortestRetry), longestRetry))
	}
}

// DropGates ends every gate that holds, for a batch that is killed.
func (r *Rollout) DropGates(now time.Time) {
	for _, i := range slices.Sorted(maps.Keys(r.gates)) {
		r.setGate(i, Unchecked, now)
	}
}

// RevertDue reports whether the batch has halted on failures, has a revert, and has nothing in flight.
func (r *Rollout) RevertDue() bool {
	return r.policy.Revert && r.control.Halted != "" && r.control.Halted == r.policy.BudgetReason &&
		r.counts.Active == 0
}

// Reached lists the targets that were ever sent the job.
func (r *Rollout) Reached() []Target {
	return slices.DeleteFunc(slices.Clone(r.targets), func(t Target) bool { return !wasSent(t) })
}

// pauseIfDue halts after the first step, once.
func (r *Rollout) pauseIfDue() {
	if r.policy.Pause && !r.control.Approved && r.control.Halted == "" &&
		r.firstStepSent() && r.counts.Active == 0 && r.counts.Pending > 0 {
		r.control.Halted = ReasonPaused
	}
}

func (r *Rollout) firstStepSent() bool {
	return len(r.policy.Steps) > 0 && r.started >= r.policy.Steps[0]
}
