package cluster

import (
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"salt/modes/master/jobs"
	"salt/transport/wire"
)

func TestANotificationWakesOnlyThoseWithMail(t *testing.T) {
	some := addressees(map[int64][]letter{1: nil, 12: nil})
	if !isFor(some, 1) || !isFor(some, 12) || isFor(some, 2) {
		t.Errorf("%q wakes the wrong masters", some)
	}
	// The first release sends no payload either.
	if all := addressees(map[int64][]letter{everyone: nil, 1: nil}); all != "" || !isFor(all, 7) {
		t.Errorf("%q is not for all", all)
	}
}

func TestOnlyAFleetsMailLingers(t *testing.T) {
	one := linger(map[int64][]letter{1: {{For: make([]connection, 1)}, {}}})
	fleet := linger(map[int64][]letter{1: {{For: make([]connection, 100_000)}}})
	if one != 0 || fleet <= 0 || fleet > beat/10 {
		t.Errorf("one minion's waits %v, and a fleet's %v", one, fleet)
	}
}

func TestAFullOutboxKeepsOnlyMoves(t *testing.T) {
	var o outbox
	o.add(1, letter{Frame: make([]byte, maxWaiting)})
	o.add(1, letter{Revoked: "web1"})
	o.add(everyone, letter{Moved: &connection{Minion: "web1"}})
	if letters, dropped := o.take(); !dropped || len(letters[1]) != 1 || len(letters[everyone]) != 1 {
		t.Errorf("dropped %v, kept %d and %d", dropped, len(letters[1]), len(letters[everyone]))
	}
	if letters, dropped := o.take(); dropped || letters != nil {
		t.Error("taking did not empty it")
	}
}

func member() *Member {
	m := &Member{Store: &Store{}, Log: slog.Default(), Jobs: jobs.New(jobs.Options{})}
	m.Store.token.Store(1)
	return m
}

func TestAMinionIsReachedThroughItsLatestSession(t *testing.T) {
	m := member()
	masters := func() []int64 {
		var tokens []int64
		for token := range m.route([]wire.MinionID{"web1"}) {
			tokens = append(tokens, token)
		}
		return tokens
	}
	for i, step := range []struct {
		master int64
		moved  connection
		want   []int64
	}{
		{2, connection{Session: 10, Address: "a"}, []int64{2}},
		{here, connection{Session: 20, Address: "a"}, []int64{here}},
		{3, connection{Session: 5, Address: "a"}, []int64{here}}, // late news of an older session
		{here, connection{}, []int64{2}},
		{2, connection{}, []int64{3}},
		{3, connection{}, nil},
	} {
		step.moved.Minion = "web1"
		m.presence.move(m, step.master, step.moved, nil)
		if _, present := m.Elsewhere("web1"); !slices.Equal(masters(), step.want) || present != (step.want != nil) {
			t.Fatalf("step %d: reached through %v, want %v", i, masters(), step.want)
		}
	}
}

func TestTheOldestMasterLeadsOnlyWhileItsLeaseIsSure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := member()
		m.masters, m.renewed = []int64{1, 2}, time.Now()
		if time.Sleep(lease - time.Millisecond); !m.Leads() {
			t.Error("the oldest does not lead")
		}
		if time.Sleep(time.Millisecond); m.Leads() {
			t.Error("it leads with a lease that may have run out")
		}
		if m.masters, m.renewed = []int64{0, 1}, time.Now(); m.Leads() {
			t.Error("a younger master leads")
		}
	})
}
