package stores

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"salt/modes/master/cluster"
	"salt/modes/master/events"
	"salt/modes/master/jobs"
	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/state/secret"
	"salt/testscripts/rig"
	"salt/transport/pki"
	"salt/transport/wire"
)

func TestMastersThatStartTogetherShareOneSchema(t *testing.T) {
	url, names := rig.StartPostgres(t).URL(), make([]string, 6)
	var starting sync.WaitGroup
	for i := range names {
		starting.Go(func() { names[i] = shared(t, url, "").Name() })
	}
	starting.Wait()
	same(t, len(slices.Compact(names)), 1)
	if _, err := cluster.Open(t.Context(), url, pki.PublicKey{2}); err == nil || !strings.Contains(err.Error(), "copy master.pem") {
		t.Fatalf("a master with another key: %v", err)
	}
}

func TestALostLeaseCanStoreNothing(t *testing.T) {
	url := rig.StartPostgres(t).URL()
	old := shared(t, url, "a")
	shared(t, url, "a")
	if err := old.Commit(t.Context(), []storage.Change{newJob(1, true)}); err == nil || !strings.Contains(err.Error(), "lost its lease") {
		t.Fatal(err)
	}
}

func TestALeaseIsRenewedWhileTheCoordinatorIsBusy(t *testing.T) {
	url := rig.StartPostgres(t).URL()
	bus := events.NewBus(&secret.Masker{}, slog.Default())
	member := &cluster.Member{Store: shared(t, url, ""), Node: "a", Bus: bus, Log: slog.Default(), Jobs: jobs.New(jobs.Options{})}
	check(t, member.Join(t.Context()))
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer member.Jobs.Run(ctx) // only now, to let go of those who wait for it
	defer cancel()
	running.Go(func() {
		for ctx.Err() == nil {
			member.Jobs.Left("anyone")
		}
	})
	running.Go(func() { member.Run(ctx) })
	database := must(pgx.Connect(ctx, url))
	defer database.Close(ctx)
	seen := map[time.Time]bool{}
	rig.Await(t, "the lease is renewed again and again", func() bool {
		var expires time.Time
		check(t, database.QueryRow(ctx, `SELECT expires FROM salt_masters`).Scan(&expires))
		seen[expires] = true
		return len(seen) > 4
	})
}

// interrupted crashes its database before the first Load and the first Returns, and starts it again once they have failed.
type interrupted struct {
	storage.Store
	database      *rig.Postgres
	load, returns sync.Once
}

func (s *interrupted) outage(once *sync.Once) (end func()) {
	end = func() {}
	once.Do(func() { s.database.Crash(); end = s.database.Start })
	return end
}

func (s *interrupted) Load(ctx context.Context, jid wire.JID) (*storage.Job, error) {
	defer s.outage(&s.load)()
	return s.Store.Load(ctx, jid)
}

func (s *interrupted) Returns(ctx context.Context, jid wire.JID, minions []wire.MinionID, receive func(wire.MinionID, wire.Return) error) error {
	defer s.outage(&s.returns)()
	return s.Store.Returns(ctx, jid, minions, receive)
}

func TestAWaitingCommandOutlastsAnOutage(t *testing.T) {
	database, job := rig.StartPostgres(t), newJob(1, false)
	store := &interrupted{Store: shared(t, database.URL(), "a"), database: database}
	job.Targets, job.Answers = []rollout.Target{{Minion: "a", Status: wire.StatusReturned}}, []storage.Answer{answer("a", "kept")}
	same(t, must(store.Insert(t.Context(), job)), true)
	var told []any
	check(t, jobs.New(jobs.Options{Store: store}).Watch(t.Context(), wire.WatchQuery{JID: job.JID, Driver: true}, func(update wire.Update) error {
		for _, result := range update.Results {
			told = append(told, result.Return.Value.Value())
		}
		return nil
	}))
	same(t, told, []any{"kept"})
}
