// Package rollout decides when each target of a job is sent, and when it is given up.
// It is pure: events and a clock go in, and moves come out for the caller to store and then act on.
//
// A target is sent at most once, and moves only from pending to sent, not connected
// or expired; from sent to returned, interrupted or silent; and from silent to
// returned or interrupted. No more are in flight than the step allows. All progress
// is derived from the targets' statuses, so New can pick up where any stored state left off.
package rollout

import (
	"slices"
	"time"

	"salt/transport/wire"
)

// Target is one minion's part in a job. It is stored.
type Target struct {
	Minion  wire.MinionID `msgpack:"-"`
	Status  wire.Status   `msgpack:"s,omitempty"`
	Retcode int           `msgpack:"r,omitempty"`
	Ended   time.Time     `msgpack:"t,omitempty"`
	// Unspooled says that it was sent to a minion that could not tell a repeat of the job from a new one.
	Unspooled bool `msgpack:"u,omitempty"`
}

// Peer is what a minion that is present has said of itself.
type Peer struct {
	Unspooled bool
	Boot      string
}

// Failed reports whether the target has ended in anything but success.
func (t Target) Failed() bool {
	return t.Status.Ended() && (t.Status != wire.StatusReturned || t.Retcode != 0)
}

// Control is what the operator and the budget have decided. It is stored.
type Control struct {
	Halted string `msgpack:"halted,omitempty"`
	// Forgiven is how many failures there were at the last resume; the budget counts only later ones.
	Forgiven int `msgpack:"forgiven,omitempty"`
}

// Abandon ends the targets that have not ended, when nothing can be known of what became of them. It returns those.
func Abandon(targets []Target, now time.Time) (moves []Target) {
	for _, t := range targets {
		if !t.Status.Ended() {
			t.Status, t.Ended = wire.StatusSilent, now
			moves = append(moves, t)
		}
	}
	return moves
}

// Counts partition the targets.
type Counts struct {
	Total     int `salt:"total"`
	Completed int `salt:"completed"`
	Active    int `salt:"active"`
	Pending   int `salt:"pending"`
	Failed    int `salt:"failed"`
}

// Count sorts targets into Counts.
func Count(targets []Target) (c Counts) {
	for _, t := range targets {
		c.add(t, 1)
	}
	return c
}

func (c *Counts) add(t Target, n int) {
	c.Total += n
	switch {
	case t.Status == wire.StatusPending:
		c.Pending += n
	case t.Status == wire.StatusSent:
		c.Active += n
	case t.Failed():
		c.Failed += n
	default:
		c.Completed += n
	}
}

// Rollout is one job's state.
type Rollout struct {
	// Peers is who is present, where that is known. The rollout only reads it.
	Peers map[wire.MinionID]Peer

	policy  Policy
	control Control
	targets []Target
	index   map[wire.MinionID]int

	counts  Counts
	started int // targets that were ever sent
	broken  int // of those, how many failed

	ready    []int             // pending targets that may be present, in the order of their turns
	away     map[int]time.Time // unfinished targets that are away, and since when
	expected map[int]time.Time // until when a target that announced its absence is waited for
	checkAt  time.Time         // no target in away is due before this
	cooling  []time.Time       // when each freed slot opens again, in order
	moves    []Target
}

// New returns the rollout of targets, which it keeps. Those that are not present count as away from now.
func New(policy Policy, control Control, targets []Target, present func(wire.MinionID) bool, now time.Time) *Rollout {
	r := &Rollout{
		policy: policy, control: control, targets: targets, index: make(map[wire.MinionID]int, len(targets)),
		away: map[int]time.Time{}, expected: map[int]time.Time{},
	}
	for i, t := range targets {
		r.index[t.Minion] = i
		r.tally(t, 1)
		switch {
		case t.Status.Ended():
			if opens := t.Ended.Add(policy.Wait); wasSent(t) && policy.Wait > 0 && opens.After(now) {
				r.cooling = append(r.cooling, opens)
			}
		case !present(t.Minion):
			r.Left(t.Minion, now)
		case t.Status == wire.StatusPending:
			r.ready = append(r.ready, i)
		}
	}
	slices.SortFunc(r.cooling, time.Time.Compare)
	return r
}

func wasSent(t Target) bool {
	return t.Status == wire.StatusSent || t.Status == wire.StatusSilent || t.Status.Answered()
}

func (r *Rollout) tally(t Target, n int) {
	r.counts.add(t, n)
	if wasSent(t) {
		r.started += n
		if t.Failed() {
			r.broken += n
		}
	}
}

func (r *Rollout) move(i int, status wire.Status, retcode int, now time.Time) {
	t := &r.targets[i]
	r.tally(*t, -1)
	if t.Status == wire.StatusSent && r.policy.Wait > 0 {
		r.cooling = append(r.cooling, now.Add(r.policy.Wait))
	}
	if t.Status, t.Retcode = status, retcode; status.Ended() {
		t.Ended = now
		delete(r.away, i)
	}
	r.tally(*t, 1)
	r.moves = append(r.moves, *t)
	if budget := r.policy.Budget; budget != nil && r.control.Halted == "" && r.broken-r.control.Forgiven > *budget {
		r.control.Halted = r.policy.BudgetReason
	}
}

// Status returns a minion's status, and whether it is a target.
func (r *Rollout) Status(minion wire.MinionID) (wire.Status, bool) {
	i, ok := r.index[minion]
	if !ok {
		return 0, false
	}
	return r.targets[i].Status, true
}

// Target returns a minion's part; the zero value if it has none.
func (r *Rollout) Target(minion wire.MinionID) Target {
	if i, ok := r.index[minion]; ok {
		return r.targets[i]
	}
	return Target{}
}

// Counts returns the present counts.
func (r *Rollout) Counts() Counts { return r.counts }

// Control returns the present control.
func (r *Rollout) Control() Control { return r.control }

// Active lists the targets in flight.
func (r *Rollout) Active() (minions []wire.MinionID) {
	for _, t := range r.targets {
		if t.Status == wire.StatusSent {
			minions = append(minions, t.Minion)
		}
	}
	return minions
}

// Settled reports whether nothing more will happen without a resume or a late return.
func (r *Rollout) Settled() bool {
	return r.counts.Active == 0 && (r.counts.Pending == 0 || r.control.Halted != "")
}

// Arrived says that a minion is present.
func (r *Rollout) Arrived(minion wire.MinionID, now time.Time) {
	i, ok := r.index[minion]
	if _, wasAway := r.away[i]; !ok || !wasAway {
		return
	}
	// A job must not run late merely because nobody looked at the clock first.
	if pending := r.targets[i].Status == wire.StatusPending; !r.giveUp(i, now) && pending {
		r.ready = append(r.ready, i)
	}
	delete(r.away, i)
}

// Left says that a minion is away.
func (r *Rollout) Left(minion wire.MinionID, now time.Time) {
	i, ok := r.index[minion]
	if _, already := r.away[i]; ok && !already && !r.targets[i].Status.Ended() {
		r.away[i] = now
		if due := r.due(i); len(r.away) == 1 || due.Before(r.checkAt) {
			r.checkAt = due
		}
	}
}

// Expect says that a minion in flight will be away for a while, and must not be given up before until.
func (r *Rollout) Expect(minion wire.MinionID, until time.Time) {
	if r.Target(minion).Status == wire.StatusSent {
		r.expected[r.index[minion]] = until
	}
}

// Lost gives up a minion in flight that seems present, but has been out of touch for the whole grace.
func (r *Rollout) Lost(minion wire.MinionID, now time.Time) {
	i := r.index[minion]
	if r.Target(minion).Status == wire.StatusSent && !now.Before(r.expected[i]) {
		r.move(i, wire.StatusSilent, 0, now)
	}
}

// Answered takes a minion's return, and reports whether it was awaited. Only the first counts.
func (r *Rollout) Answered(minion wire.MinionID, retcode int, interrupted bool, now time.Time) bool {
	if status, _ := r.Status(minion); status != wire.StatusSent && status != wire.StatusSilent {
		return false
	}
	status := wire.StatusReturned
	if interrupted {
		status = wire.StatusInterrupted
	}
	r.move(r.index[minion], status, retcode, now)
	return true
}

// Halt stops further targets from being sent, and reports whether the rollout was running.
func (r *Rollout) Halt(reason string) bool {
	if r.control.Halted != "" || r.Settled() {
		return false
	}
	r.control.Halted = reason
	return true
}

// Resume goes on after a halt, with a fresh budget, and reports whether there was one.
func (r *Rollout) Resume(now time.Time) bool {
	if r.control.Halted == "" {
		return false
	}
	r.control = Control{Forgiven: r.broken}
	r.Excuse(now)
	return true
}

// Excuse starts the grace of every target that is away afresh, after a time in which it could not have been heard.
func (r *Rollout) Excuse(now time.Time) {
	for i := range r.away {
		r.away[i] = now
	}
	r.checkAt = now
}

func (r *Rollout) due(i int) time.Time {
	due := r.away[i].Add(r.policy.Grace)
	if r.targets[i].Status == wire.StatusPending && !r.policy.OfflineUntil.IsZero() {
		return r.policy.OfflineUntil
	}
	if r.expected[i].After(due) {
		return r.expected[i]
	}
	return due
}

// giveUp ends a target that has been away too long, and reports whether it did.
func (r *Rollout) giveUp(i int, now time.Time) bool {
	switch pending := r.targets[i].Status == wire.StatusPending; {
	case now.Before(r.due(i)) || pending && r.control.Halted != "":
		return false
	case !pending:
		r.move(i, wire.StatusSilent, 0, now)
	case r.policy.OfflineUntil.IsZero():
		r.move(i, wire.StatusNotConnected, 0, now)
	default:
		r.move(i, wire.StatusExpired, 0, now)
	}
	return true
}

// Advance gives up and sends what is due. It returns every move since the last
// call, and when to call again even if nothing happens; the zero time for never.
func (r *Rollout) Advance(now time.Time) (moves []Target, again time.Time) {
	if len(r.away) > 0 && !now.Before(r.checkAt) {
		r.checkAway(now)
	}
	for len(r.cooling) > 0 && !r.cooling[0].After(now) {
		r.cooling = r.cooling[1:]
	}
	for room := r.room(); room > 0 && len(r.ready) > 0; r.ready = r.ready[1:] {
		i := r.ready[0]
		if _, away := r.away[i]; !away && r.targets[i].Status == wire.StatusPending {
			r.targets[i].Unspooled = r.Peers[r.targets[i].Minion].Unspooled
			r.move(i, wire.StatusSent, 0, now)
			room--
		}
	}
	if len(r.away) > 0 {
		again = r.checkAt
	}
	if len(r.cooling) > 0 && (again.IsZero() || r.cooling[0].Before(again)) {
		again = r.cooling[0]
	}
	moves, r.moves = r.moves, nil
	return moves, again
}

func (r *Rollout) checkAway(now time.Time) {
	// Those in flight go first: their failure may halt the rollout, which then leaves the pending ones as they are.
	for _, status := range []wire.Status{wire.StatusSent, wire.StatusPending} {
		for i, t := range r.targets {
			if _, away := r.away[i]; away && t.Status == status {
				r.giveUp(i, now)
			}
		}
	}
	r.checkAt = now.Add(24 * time.Hour)
	for i := range r.away {
		if due := r.due(i); due.After(now) && due.Before(r.checkAt) {
			r.checkAt = due
		}
	}
}

// room is how many more targets may be sent now.
func (r *Rollout) room() int {
	if r.control.Halted != "" {
		return 0
	}
	busy, before := r.counts.Active+len(r.cooling), 0
	for i, size := range r.policy.Steps {
		last := i == len(r.policy.Steps)-1
		switch {
		case r.started == before && busy > 0:
			return 0
		case last:
			return size - busy
		case r.started < before+size:
			return before + size - r.started
		}
		before += size
	}
	return len(r.targets)
}
