package jobs

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"salt/modes/master/events"
	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/state/secret"
	"salt/transport/wire"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// recorder is Peers that note which jobs each minion is sent.
type recorder struct {
	mu   sync.Mutex
	jobs map[wire.MinionID][]wire.JID
	acks int
}

func (r *recorder) Probe(wire.JID, time.Duration, ...wire.MinionID) {}

func (r *recorder) Send(message *Message, minions ...wire.MinionID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// As another master would get it.
	if kind, job := MessageOf(message.Frame()).Content(); kind == wire.KindJob {
		for _, minion := range minions {
			r.jobs[minion] = append(r.jobs[minion], job.JID)
		}
	} else if kind == wire.KindAck {
		r.acks += len(minions)
	}
}

func (r *recorder) acknowledged() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.acks
}

func (r *recorder) sentTo(minion wire.MinionID) []wire.JID {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.jobs[minion])
}

func start(t *testing.T) (*Coordinator, *recorder) {
	store := must(storage.OpenEmbedded(t.TempDir(), t.TempDir(), slog.Default()))
	secrets, peers := &secret.Masker{}, &recorder{jobs: map[wire.MinionID][]wire.JID{}}
	c := New(Options{
		Store: store, Peers: peers, Bus: events.NewBus(secrets, slog.Default()), Log: slog.Default(),
		Secrets: secrets, SealKey: make([]byte, 32), Ended: func(wire.JID, rollout.Target) {},
	})
	ctx, stop := context.WithCancel(t.Context())
	go c.Run(ctx)
	t.Cleanup(func() {
		stop()
		<-c.stopped
		store.Close()
	})
	return c, peers
}

func storedJobs(t *testing.T, c *Coordinator) (n int) {
	must(0, c.Store.Newest(t.Context(), func(storage.Record) bool { n++; return true }))
	return n
}

func TestEveryJobGetsAnIDOfItsOwnAndARepeatNone(t *testing.T) {
	c, peers := start(t)
	ctx, first := t.Context(), wire.JIDAt(time.Now())
	c.Arrived("web1", nil)
	for range 2 {
		for _, own := range []struct {
			minion wire.MinionID
			jid    wire.JID
		}{{"web1", first}, {"web2", first}, {"web2", following(first)}} {
			must(0, c.Record(ctx, own.minion, wire.Return{JID: own.jid, Own: &wire.Job{}}))
		}
		var publishing sync.WaitGroup
		for _, key := range []string{"a", "b", "a", "b"} {
			publishing.Go(func() {
				request := Request{Job: wire.Job{JID: first}, Key: key, Targets: []wire.MinionID{"web1"}, Grace: time.Hour}
				jid, _, err := c.Start(ctx, request)
				if err != nil || must(c.Find(ctx, first, key)).Job.JID != jid {
					t.Errorf("%s got the id %s: %v", key, jid, err)
				}
			})
		}
		publishing.Wait()
	}
	if n, sent := storedJobs(t, c), peers.sentTo("web1"); n != 5 || len(sent) != 2 {
		t.Errorf("%d jobs are stored, and %v were sent", n, sent)
	}
	if must(c.Store.Load(ctx, first)).Origin != storage.Own {
		t.Error("a published job replaced a stored one")
	}
}

func TestAPeerWithoutASpoolIsNeverSentAJobTwice(t *testing.T) {
	spools := Guarantees{Spools: true}
	for name, test := range map[string]struct {
		before, after Guarantees
		sends         int
	}{
		"ours":        {spools, spools, 2},
		"unspooled":   {sends: 1},
		"converted":   {after: spools, sends: 1},
		"unconverted": {before: spools, sends: 1},
	} {
		t.Run(name, func(t *testing.T) {
			c, peers := start(t)
			ctx, jid, grace := t.Context(), c.NextID(), 300*time.Millisecond
			c.Attend("m", Arrival{Guarantees: test.before})
			must(0, c.Submit(ctx, Request{Job: wire.Job{JID: jid}, Targets: []wire.MinionID{"m"}, Grace: grace}))
			c.Left("m")
			c.Attend("m", Arrival{Guarantees: test.after})
			want := wire.StatusSilent
			if test.sends == 2 {
				want = wire.StatusReturned
				must(0, c.Return(ctx, "m", must(wire.Marshal(wire.Return{JID: jid}))))
			}
			must(0, c.Watch(ctx, wire.WatchQuery{JID: jid}, func(wire.Update) error { return nil }))
			status := must(c.Store.Load(ctx, jid)).Targets[0].Status
			if sent := peers.sentTo("m"); len(sent) != test.sends || status != want {
				t.Errorf("sent %v, and it ended as %v", sent, status)
			}
		})
	}
}
