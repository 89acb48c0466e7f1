package rollout

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"salt/transport/wire"
)

func TestMain(m *testing.M) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000")
	os.Exit(m.Run())
}

// message is a job on its way to a minion, or a return or an acknowledgement.
type message struct {
	kind   wire.Kind
	minion *minion
}

// minion follows the delivery protocol: it marks a job before running it, and holds the return until acknowledged.
type minion struct {
	id                              wire.MinionID
	connected, running, held, acked bool
	interrupted                     bool
	retcode, runs                   int
	boots                           int
	healthy, checking               bool
	passedOn                        string // the boot in which its check passed
}

// world is a master that stores before it sends, its minions, and a network that loses, repeats and reorders.
type world struct {
	*rapid.T
	policy  Policy
	now     time.Time
	rollout *Rollout
	control Control
	stored  []Target
	minions []*minion
	network []message
	peers   map[wire.MinionID]Peer
	// approved is set once a resume has followed the first step, and reverted once the revert was due.
	approved, reverted bool
}

func (w *world) restart() {
	w.rollout = New(w.policy, w.control, slices.Clone(w.stored), func(id wire.MinionID) bool { return w.minions[w.index(id)].connected }, w.now)
	w.rollout.Peers = w.peers
	for _, m := range w.minions {
		m.checking = false
	}
}

func (m *minion) boot() string { return fmt.Sprint("boot ", m.boots) }

// resume is refused once a revert has begun, as by the coordinator.
func (w *world) resume() {
	started := len(w.rollout.Reached())
	if !w.reverted && w.rollout.Resume(w.now) {
		w.approved = w.approved || len(w.policy.Steps) > 0 && started >= w.policy.Steps[0]
	}
}

func (w *world) answerCheck(m *minion) {
	if !m.checking {
		return
	}
	verdict := NotYet
	if m.connected && m.healthy {
		verdict, m.passedOn = Healthy, m.boot()
	}
	m.checking = false
	w.rollout.Checked(m.id, verdict, "", w.now)
}

func (w *world) checkGate(was, now Target, m *minion) {
	allowed := map[Gate][]Gate{
		Ungated:   {Ungated, Rebooting, Checking, Unchecked},
		Rebooting: {Checking, Passed, NotRebooted},
		Checking:  {Passed, Unhealthy},
	}
	if !slices.Contains(allowed[was.Gate], now.Gate) {
		w.Fatalf("%s went from gate %v to %v", m.id, was.Gate, now.Gate)
	}
	gated := w.policy.Check > 0 || w.policy.Reboot > 0
	if gated && now.Over() && !now.Failed() && (now.Gate != Passed ||
		w.policy.Check > 0 && m.passedOn == "" ||
		w.policy.Reboot > 0 && (m.boot() == now.Boot || m.passedOn == now.Boot)) {
		w.Fatalf("%+v counts as a success as %+v", m, now)
	}
}

func (w *world) index(id wire.MinionID) int {
	return slices.IndexFunc(w.stored, func(t Target) bool { return t.Minion == id })
}

func (w *world) advance() {
	moves, _ := w.rollout.Advance(w.now)
	allowed := map[wire.Status][]wire.Status{
		wire.StatusPending: {wire.StatusSent, wire.StatusNotConnected, wire.StatusExpired},
		wire.StatusSent:    {wire.StatusReturned, wire.StatusInterrupted, wire.StatusSilent},
		wire.StatusSilent:  {wire.StatusReturned, wire.StatusInterrupted},
	}
	for _, move := range moves {
		i := w.index(move.Minion)
		w.checkGate(w.stored[i], move, w.minions[i])
		if !w.stored[i].Gate.Holds() && !slices.Contains(allowed[w.stored[i].Status], move.Status) {
			w.Fatalf("%s moved from %v to %v", move.Minion, w.stored[i].Status, move.Status)
		}
		if w.stored[i] = move; move.Status == wire.StatusSent {
			w.checkSend(w.minions[i])
			w.network = append(w.network, message{wire.KindJob, w.minions[i]})
		}
	}
	for _, id := range w.rollout.Checks() {
		m := w.minions[w.index(id)]
		if m.checking || w.stored[w.index(id)].Gate != Checking {
			w.Fatalf("a check was started on %+v", m)
		}
		m.checking = true
	}
	if w.rollout.RevertDue() {
		w.reverted = true
		if counts := Count(w.stored); counts.Active > 0 || counts.Failed == 0 {
			w.Fatalf("a revert is due at %+v", counts)
		}
	}
	if w.control = w.rollout.Control(); Count(w.stored) != w.rollout.Counts() {
		w.Fatalf("the counts %+v are not those of the store, %+v", w.rollout.Counts(), Count(w.stored))
	}
}

func (w *world) checkSend(m *minion) {
	started, active := 0, Count(w.stored).Active
	for _, t := range w.stored {
		if wasSent(t) {
			started++
		}
	}
	domain := w.stored[w.index(m.id)].Domain
	if slices.ContainsFunc(w.stored, func(t Target) bool { return t.Domain < domain && !t.Over() }) ||
		len(w.policy.Domains) > 0 && active > w.policy.Domains[domain].Window {
		w.Fatalf("sent to %s out of its domain's turn or window: %+v", m.id, w.stored)
	}
	if w.reverted || w.policy.Pause && !w.approved && started > w.policy.Steps[0] {
		w.Fatalf("sent to %s without approval, or after the revert", m.id)
	}
	before, size := 0, len(w.stored)
	for i, step := range w.policy.Steps {
		if size = step; started <= before+step || i == len(w.policy.Steps)-1 {
			break
		}
		before += step
	}
	if active > size || active > started-before || !m.connected || w.rollout.Control().Halted != "" {
		w.Fatalf("sent to %+v as number %d with %d active, under %+v and %+v", m, started, active, w.policy, w.rollout.Control())
	}
}

func (w *world) deliver(msg message) {
	switch m := msg.minion; {
	case !m.connected:
	case msg.kind == wire.KindJob && !m.running && !m.held && !m.acked:
		m.running = true
		m.runs++
	case msg.kind == wire.KindReturn:
		w.rollout.Answered(m.id, m.retcode, m.interrupted, w.now)
		w.advance()
		w.network = append(w.network, message{wire.KindAck, m})
	case msg.kind == wire.KindAck && m.held:
		if !w.stored[w.index(m.id)].Status.Answered() {
			w.Fatalf("the return of %s was acknowledged but not stored", m.id)
		}
		m.held, m.acked = false, true
	}
}

func (w *world) finish(m *minion, interrupted bool) {
	if m.running {
		m.running, m.held, m.interrupted = false, true, interrupted
		w.network = append(w.network, message{wire.KindReturn, m})
	}
}

// disconnect loses what was on the link.
func (w *world) disconnect(m *minion) {
	m.connected = false
	delete(w.peers, m.id)
	w.network = slices.DeleteFunc(w.network, func(msg message) bool { return msg.minion == m })
	w.rollout.Left(m.id, w.now)
}

func (w *world) connect(m *minion) {
	m.connected, w.peers[m.id] = true, Peer{Boot: m.boot()}
	w.rollout.Arrived(m.id, w.now)
	if status, _ := w.rollout.Status(m.id); m.held {
		w.network = append(w.network, message{wire.KindReturn, m})
	} else if status == wire.StatusSent && !m.running {
		w.network = append(w.network, message{wire.KindJob, m})
	}
}

func newWorld(t *rapid.T) *world {
	w := &world{T: t, now: time.Unix(1e9, 0), policy: Policy{
		Steps: rapid.SliceOfN(rapid.IntRange(1, 4), 0, 3).Draw(t, "steps"), Grace: 15 * time.Second,
		Wait: time.Duration(rapid.IntRange(0, 2).Draw(t, "wait")) * time.Second, Budget: rapid.Ptr(rapid.IntRange(0, 3), true).Draw(t, "budget"), BudgetReason: ReasonMaxFail,
	}}
	if rapid.Bool().Draw(t, "wait offline") {
		w.policy.OfflineUntil = w.now.Add(time.Minute)
	}
	w.peers = map[wire.MinionID]Peer{}
	seconds := func(name string) time.Duration {
		return time.Duration(rapid.SampledFrom([]int{0, 0, 5, 40}).Draw(t, name)) * time.Second
	}
	w.policy.Check, w.policy.Reboot = seconds("check"), seconds("reboot")
	w.policy.Revert = rapid.Bool().Draw(t, "revert")
	w.policy.Pause = len(w.policy.Steps) > 1 && rapid.Bool().Draw(t, "pause")
	for _, window := range rapid.SliceOfN(rapid.IntRange(1, 3), 0, 3).Draw(t, "domains") {
		w.policy.Domains = append(w.policy.Domains, Domain{Window: window})
	}
	for i := range rapid.IntRange(1, 9).Draw(t, "minions") {
		m := &minion{id: wire.MinionID(fmt.Sprint("m", i)), connected: rapid.Bool().Draw(t, "connected"), retcode: rapid.IntRange(0, 1).Draw(t, "retcode")}
		if m.connected {
			w.peers[m.id] = Peer{Boot: m.boot()}
		}
		domain := rapid.IntRange(0, max(len(w.policy.Domains)-1, 0)).Draw(t, "domain")
		w.minions, w.stored = append(w.minions, m), append(w.stored, Target{Minion: m.id, Domain: domain})
	}
	w.restart()
	return w
}

func TestEveryTargetEndsAndNoneRunsTwice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		someone := func(t *rapid.T) *minion { return w.minions[rapid.IntRange(0, len(w.minions)-1).Draw(t, "minion")] }
		t.Repeat(map[string]func(*rapid.T){
			"": func(*rapid.T) { w.advance() },
			"deliver any message, perhaps again": func(t *rapid.T) {
				if len(w.network) > 0 {
					i := rapid.IntRange(0, len(w.network)-1).Draw(t, "message")
					if w.deliver(w.network[i]); rapid.Bool().Draw(t, "once") {
						w.network = slices.Delete(w.network, i, i+1)
					}
				}
			},
			"finish":       func(t *rapid.T) { w.finish(someone(t), false) },
			"disconnect":   func(t *rapid.T) { w.disconnect(someone(t)) },
			"connect":      func(t *rapid.T) { w.connect(someone(t)) },
			"crash minion": func(t *rapid.T) { m := someone(t); w.finish(m, true); w.disconnect(m) },
			"wait": func(t *rapid.T) {
				w.now = w.now.Add(time.Duration(rapid.IntRange(1, 20).Draw(t, "seconds")) * time.Second)
			},
			"halt":   func(*rapid.T) { w.rollout.Halt(ReasonStop) },
			"resume": func(*rapid.T) { w.resume() },
			"check": func(t *rapid.T) {
				m := someone(t)
				m.healthy = rapid.Bool().Draw(t, "healthy")
				w.answerCheck(m)
			},
			"freeze": func(t *rapid.T) { w.rollout.Lost(someone(t).id, w.now) },
			"reboot": func(t *rapid.T) {
				m := someone(t)
				w.finish(m, true)
				w.disconnect(m)
				m.boots++
				w.connect(m)
			},
			"crash master": func(*rapid.T) {
				for _, m := range w.minions {
					w.disconnect(m)
				}
				w.restart()
			},
		})
		// From here on the network delivers, and those that are away stay away.
		for range 8 * len(w.minions) {
			w.resume()
			for w.advance(); len(w.network) > 0; w.network = w.network[1:] {
				w.deliver(w.network[0])
			}
			for _, m := range w.minions {
				w.finish(m, false)
				w.answerCheck(m)
			}
			w.now = w.now.Add(time.Minute)
		}
		for i, m := range w.minions {
			unreached := w.reverted && w.stored[i].Status == wire.StatusPending
			if status := w.stored[i].Status; !w.stored[i].Over() && !unreached || m.runs > 1 ||
				m.runs == 1 && (!wasSent(w.stored[i]) || m.connected && !status.Answered()) {
				t.Fatalf("%+v ended as %v", m, status)
			}
		}
	})
}

func TestBudgetHaltsOnlyWhenExceeded(t *testing.T) {
	now := time.Unix(1e9, 0)
	targets := []Target{{Minion: "away", Status: wire.StatusNotConnected}, {Minion: "a"}, {Minion: "b"}, {Minion: "c"}}
	r := New(Policy{Steps: []int{1}, Budget: new(1), BudgetReason: ReasonMaxFail}, Control{}, targets, func(wire.MinionID) bool { return true }, now)
	for i, id := range []wire.MinionID{"a", "b"} {
		r.Advance(now)
		if !r.Answered(id, 1, false, now) || (r.Control().Halted != "") != (i == 1) {
			t.Fatalf("after %s failed: %+v", id, r.Control())
		}
	}
}

func TestParseSteps(t *testing.T) {
	for text, want := range map[string][]int{
		"5": {5}, "50%": {1}, "%100": {3}, "0.5%": {1}, "1, 2,100%": {1, 2, 3},
		"0": nil, "0%": nil, "-1": nil, "101%": nil, "1.5": nil, "": nil, "1,,2": nil, "x": nil, "NaN%": nil, "5%%": nil,
	} {
		if got, err := ParseSteps(text, 3); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestAGateKeepsItsSlotThroughARebootAndARestartOfTheMaster(t *testing.T) {
	now, policy := time.Unix(1e9, 0), Policy{Steps: []int{1}, Grace: time.Second, Reboot: time.Hour, Check: time.Minute}
	peers := map[wire.MinionID]Peer{"a": {Boot: "1"}, "b": {Boot: "1"}}
	everyone := func(wire.MinionID) bool { return true }
	targets := []Target{{Minion: "a"}, {Minion: "b"}}
	r := New(policy, Control{}, targets, everyone, now)
	expect := func(want string) {
		t.Helper()
		r.Peers, now = peers, now.Add(10*time.Second)
		r.Advance(now)
		if got := fmt.Sprint(targets[0].Standing(), " ", targets[1].Standing(), " ", r.Checks()); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	expect("sent pending []")
	r.Left("a", now)
	expect("sent pending []")
	r.Answered("a", 1, true, now)
	expect("rebooting pending []")
	r, peers["a"] = New(policy, r.Control(), targets, everyone, now), Peer{Boot: "2"}
	expect("checking pending [a]")
	r.Checked("a", NotYet, "", now)
	expect("checking pending [a]")
	r.Checked("a", Healthy, "", now)
	expect("healthy sent []")
}
