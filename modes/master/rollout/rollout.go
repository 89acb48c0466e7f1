// Package rollout decides when each target of a job is sent, and when it is given up.
// It is pure: events and a clock go in, and moves come out for the caller to store and then act on.
//
// A target is sent at most once, and moves only from pending to sent, not connected
// or expired; from sent to returned, interrupted or silent; and from silent to
// returned or interrupted. One that has answered stays in flight while its gate holds.
// No more are in flight than the step allows, and all of them in one domain. All progress
// is derived from the targets, so New can pick up where any stored state left off.
package rollout

import (
	"cmp"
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

	Domain int  `msgpack:"d,omitempty"`
	Gate   Gate `msgpack:"g,omitempty"`
	// Boot is the machine's boot id when the job was sent, if a reboot is to be waited for.
	Boot string `msgpack:"b,omitempty"`
	// LastCheck is the job that holds the check's last answer.
	LastCheck wire.JID `msgpack:"c,omitempty"`
}

// Over reports whether the target has ended, and its gates too.
func (t Target) Over() bool { return t.Status.Ended() && !t.Gate.Holds() }

// Standing is the target's status in words, or its gate's where that says more.
func (t Target) Standing() string {
	words := map[Gate]string{
		Rebooting: "rebooting", Checking: "checking", Passed: "healthy",
		Unhealthy: "unhealthy", NotRebooted: "not rebooted", Unchecked: "unchecked",
	}
	return cmp.Or(words[t.Gate], t.Status.String())
}

// Peer is what a minion that is present has said of itself.
type Peer struct {
	Unspooled bool
	Boot      string
}

// Failed reports whether the target has ended in anything but success.
func (t Target) Failed() bool {
	if t.Gate != Ungated {
		return t.Gate.Failed()
	}
	return t.Status.Ended() && (t.Status != wire.StatusReturned || t.Retcode != 0)
}

// Control is what the operator and the budget have decided. It is stored.
type Control struct {
	Halted string `msgpack:"halted,omitempty"`
	// Forgiven is how many failures there were at the last resume; the budget counts only later ones.
	Forgiven int `msgpack:"forgiven,omitempty"`
	// Approved is set once the rollout was resumed after its first step.
	Approved bool `msgpack:"approved,omitempty"`
}

// Abandon ends the targets that have not ended, when nothing can be known of what became of them. It returns those.
func Abandon(targets []Target, now time.Time) (moves []Target) {
	for _, t := range targets {
		switch {
		case t.Over():
			continue
		case t.Gate.Holds():
			t.Gate = Unchecked
		default:
			t.Status = wire.StatusSilent
		}
		t.Ended = now
		moves = append(moves, t)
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
	case !t.Over():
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

	domain     int     // the first that has unfinished targets
	unfinished []int   // by domain
	ready      [][]int // by domain, pending targets that may be present, in the order of their turns

	away     map[int]time.Time // targets that have not answered and are away, and since when
	expected map[int]time.Time // until when a target that announced its absence is waited for
	checkAt  time.Time         // no target in away is due before this
	cooling  []time.Time       // when each freed slot opens again, in order
	gates    map[int]*waiting

	moves  []Target
	checks []wire.MinionID
}

// New returns the rollout of targets, which it keeps. Those that are not present count as away from now.
func New(policy Policy, control Control, targets []Target, present func(wire.MinionID) bool, now time.Time) *Rollout {
	domains := max(len(policy.Domains), 1)
	r := &Rollout{
		policy: policy, control: control, targets: targets, index: make(map[wire.MinionID]int, len(targets)),
		unfinished: make([]int, domains), ready: make([][]int, domains),
		away: map[int]time.Time{}, expected: map[int]time.Time{}, gates: map[int]*waiting{},
	}
	for i, t := range targets {
		r.index[t.Minion] = i
		r.tally(t, 1)
		switch {
		case t.Over():
			if opens := t.Ended.Add(policy.Wait); wasSent(t) && policy.Wait > 0 && opens.After(now) {
				r.cooling = append(r.cooling, opens)
			}
		case t.Gate.Holds() && present(t.Minion):
			r.gates[i] = &waiting{began: now}
		case t.Gate.Holds():
			r.gates[i] = &waiting{began: now.Add(policy.Grace)} // it may only be finding this master
		case !present(t.Minion):
			r.Left(t.Minion, now)
		case t.Status == wire.StatusPending:
			r.ready[t.Domain] = append(r.ready[t.Domain], i)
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
	if !t.Over() {
		r.unfinished[t.Domain] += n
	}
	if wasSent(t) {
		r.started += n
		if t.Failed() {
			r.broken += n
		}
	}
}

func (r *Rollout) move(i int, status wire.Status, retcode int, now time.Time) {
	r.change(i, now, func(t *Target) { t.Status, t.Retcode = status, retcode })
}

// change is the one way in which a target moves.
func (r *Rollout) change(i int, now time.Time, edit func(*Target)) {
	t := &r.targets[i]
	wasInFlight := wasSent(*t) && !t.Over()
	r.tally(*t, -1)
	edit(t)
	r.tally(*t, 1)

	if t.Status.Ended() {
		t.Ended = now
		delete(r.away, i)
	}
	delete(r.gates, i)
	if t.Gate.Holds() {
		r.gates[i] = &waiting{began: now}
	}
	if wasInFlight && t.Over() && r.policy.Wait > 0 {
		r.cooling = append(r.cooling, now.Add(r.policy.Wait))
	}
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

// Active lists the targets that have the job and have not answered.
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
		domain := r.targets[i].Domain
		r.ready[domain] = append(r.ready[domain], i)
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
	if r.Target(minion).Status == wire.StatusSent && !now.Before(r.expected[i]) && r.policy.Reboot == 0 {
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
	r.change(r.index[minion], now, func(t *Target) {
		t.Gate = r.gateAfter(*t, retcode, interrupted)
		t.Status, t.Retcode = status, retcode
	})
	return true
}

// Halt stops further targets from being sent, and reports whether the rollout was running, or waiting for approval.
func (r *Rollout) Halt(reason string) bool {
	declined := r.control.Halted == ReasonPaused && reason == ReasonStop
	if !declined && (r.control.Halted != "" || r.Settled()) {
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
	if r.control.Halted != ReasonPaused {
		r.control.Forgiven = r.broken
	}
	r.control.Halted, r.control.Approved = "", r.policy.Pause && r.firstStepSent()
	r.Excuse(now)
	return true
}

// Excuse starts the grace of every target that is away afresh, after a time in which it could not have been heard.
func (r *Rollout) Excuse(now time.Time) {
	for i := range r.away {
		r.away[i] = now
	}
	for _, w := range r.gates {
		w.began = now
	}
	r.checkAt = now
}

func (r *Rollout) due(i int) time.Time {
	due := r.away[i].Add(r.policy.Grace)
	if r.targets[i].Status == wire.StatusPending && !r.policy.OfflineUntil.IsZero() {
		return r.policy.OfflineUntil
	}
	if r.targets[i].Status == wire.StatusSent {
		due = r.away[i].Add(max(r.policy.Grace, r.policy.Reboot))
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
	again = r.advanceGates(now)
	if len(r.away) > 0 && !now.Before(r.checkAt) {
		r.checkAway(now)
	}
	for len(r.cooling) > 0 && !r.cooling[0].After(now) {
		r.cooling = r.cooling[1:]
	}
	r.pauseIfDue()
	r.sendReady(now)
	if len(r.away) > 0 {
		again = earlier(again, r.checkAt)
	}
	if len(r.cooling) > 0 {
		again = earlier(again, r.cooling[0])
	}
	moves, r.moves = r.moves, nil
	return moves, again
}

func (r *Rollout) sendReady(now time.Time) {
	for r.domain < len(r.unfinished)-1 && r.unfinished[r.domain] == 0 {
		r.domain++
	}
	room, ready := r.room(), r.ready[r.domain]
	if len(r.policy.Domains) > 0 {
		room = min(room, r.policy.Domains[r.domain].Window-r.counts.Active-len(r.cooling))
	}
	for ; room > 0 && len(ready) > 0; ready = ready[1:] {
		i := ready[0]
		if _, away := r.away[i]; away || r.targets[i].Status != wire.StatusPending {
			continue
		}
		r.change(i, now, func(t *Target) {
			t.Status, t.Unspooled = wire.StatusSent, r.Peers[t.Minion].Unspooled
			if r.policy.Reboot > 0 {
				t.Boot = r.Peers[t.Minion].Boot
			}
		})
		room--
	}
	r.ready[r.domain] = ready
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
