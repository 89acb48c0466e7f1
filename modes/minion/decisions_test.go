package minion

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"salt/modes/minion/spool"
	"salt/state/function"
	"salt/transport/wire"
)

func TestAJobWaitsOutAShortOutageOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := newUplink().wait(t.Context())
		if err == nil || !strings.Contains(err.Error(), "no master") || time.Since(began) != outagePatience {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
		killed, kill := context.WithCancelCause(t.Context())
		cause := interruption{why: "killed"}
		time.AfterFunc(time.Second, func() { kill(cause) })
		if _, err := newUplink().wait(killed); !errors.Is(err, cause) {
			t.Errorf("a killed job went on waiting: %v", err)
		}
	})
}

func TestOnlyALostLinkIsTriedAgainAndNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for failure, want := range map[error]int{nil: 1, errors.New("refused"): 1, wire.ErrBroken: 10} {
			tries := 0
			err := newUplink().persist(t.Context(), func() error { tries++; return failure })
			if !errors.Is(err, failure) || tries != want {
				t.Errorf("%v: %d tries, ending in %v", failure, tries, err)
			}
		}
	})
}

func TestUnaskedProgressIsTheLatestTwiceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := make(chan int, 10)
		tell := occasionally(func(p function.Progress) { sent <- p.Total })
		for n := range 10 {
			tell(function.Progress{Total: n})
			time.Sleep(110 * time.Millisecond)
		}
		time.Sleep(time.Minute)
		if first, second := <-sent, <-sent; first != 4 || second != 9 || len(sent) > 0 {
			t.Errorf("sent %d, %d and %d more", first, second, len(sent))
		}
	})
}

func tableHolding(t *testing.T, keys ...spool.Key) *table {
	s, _, err := spool.Open(t.TempDir(), 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	return newTable(&agent{}, s, keys, func() {})
}

func TestAJobIsNotStartedAgainWhileHeldNorSoonAfter(t *testing.T) {
	var keys []spool.Key
	for n := range remembered + 1 {
		keys = append(keys, spool.Key{Master: "a", JID: wire.JID(fmt.Sprintf("2026010100000%07d", n))})
	}
	jobs := tableHolding(t, keys...)
	if jobs.start(keys[0], wire.Job{}, true) != nil || len(jobs.known("a")) != len(keys) || len(jobs.known("b")) != 0 {
		t.Fatal("a held job was started, or told to the wrong master")
	}
	for _, key := range keys {
		jobs.acknowledge(key)
	}
	if jobs.start(keys[1], wire.Job{}, true) != nil || len(jobs.known("a")) != 0 || !slices.Equal(jobs.recent, keys[1:]) {
		t.Fatalf("%d are held, and %d remembered", len(jobs.held), len(jobs.recent))
	}
}

func TestAnyMasterGetsTheMinionsOwnReturnsButNotAnothers(t *testing.T) {
	const jid = "20260101000000000001"
	own, theirs := spool.Key{JID: jid}, spool.Key{Master: "b", JID: jid}
	jobs := tableHolding(t, own, theirs)
	if due := jobs.overdue("a", time.Now()); len(due) != 1 || due[own] == nil {
		t.Fatalf("master a would get %v", due)
	}
	jobs.acknowledge(spool.Key{Master: "a", JID: jid})
	if jobs.held[own] != nil || jobs.held[theirs] == nil {
		t.Fatalf("after a's acknowledgement: %v", jobs.held)
	}
}

func TestAJobThatComesDuringARestartIsLeftToBeSentAgain(t *testing.T) {
	jobs, idle := tableHolding(t), false
	jobs.closeWhenIdle(func() { idle = true })
	key := spool.Key{Master: "a", JID: "20260101000000000001"}
	if !idle || jobs.start(key, wire.Job{}, true) != nil || len(jobs.known("a")) != 0 || !jobs.reopen(func() {}) {
		t.Fatal("the job was taken, or its loss went unnoticed")
	}
}
