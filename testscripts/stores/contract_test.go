package stores

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"salt/modes/master/cluster"
	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/testscripts/conformance"
	"salt/testscripts/rig"
	"salt/transport/pki"
	"salt/transport/wire"
)

func TestMain(m *testing.M) { conformance.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %.300s, want %.300s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func embedded(t *testing.T) storage.Store {
	s := must(storage.OpenEmbedded(t.TempDir(), t.TempDir(), slog.Default()))
	t.Cleanup(func() { s.Close() })
	return s
}

func shared(t *testing.T, url, node string) *cluster.Store {
	s := must(cluster.Open(t.Context(), url, pki.PublicKey{1}))
	t.Cleanup(func() { s.Close() })
	if node != "" {
		check(t, (&cluster.Member{Store: s, Node: node}).Join(t.Context()))
	}
	return s
}

func TestContract(t *testing.T) {
	for name, open := range map[string]func(*testing.T) storage.Store{
		"embedded": embedded,
		"postgres": func(t *testing.T) storage.Store { return shared(t, rig.StartPostgres(t).URL(), "a") },
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t)
			for _, part := range []func(*testing.T, storage.Store){jobLife, pruning, records, groups, keys} {
				part(t, s)
			}
		})
	}
}

func answer(minion wire.MinionID, text string) storage.Answer {
	return storage.Answer{Minion: minion, Data: must(wire.Marshal(wire.Return{Value: wire.PackText(text)}))}
}

func newJob(second int, open bool) storage.Change {
	jid := wire.JIDAt(time.Unix(int64(second), 0))
	return storage.Change{
		JID: jid, Create: &storage.Record{Job: wire.Job{JID: jid, User: "ann"}}, State: &storage.State{Open: open},
		Targets: []rollout.Target{{Minion: "a"}, {Minion: "B"}, {Minion: "a", Status: wire.StatusSent}},
	}
}

func returnsOf(t *testing.T, s storage.Store, jid wire.JID) (texts []any) {
	check(t, s.Returns(t.Context(), jid, must(s.Load(t.Context(), jid)).Answered(), func(_ wire.MinionID, ret wire.Return) error {
		texts = append(texts, ret.Value.Value())
		return nil
	}))
	return texts
}

func jobLife(t *testing.T, s storage.Store) {
	ctx, job, large := t.Context(), newJob(1, true), strings.Repeat("x", storage.LargeReturn)
	if _, err := s.Load(ctx, job.JID); !errors.Is(err, storage.ErrNotFound) {
		t.Fatal(err)
	}
	check(t, s.Commit(ctx, []storage.Change{job}))
	same(t, must(s.Open(ctx)), []wire.JID{job.JID})
	same(t, must(s.Load(ctx, job.JID)).Targets, []rollout.Target{{Minion: "B"}, {Minion: "a", Status: wire.StatusSent}})
	same(t, must(s.Insert(ctx, newJob(1, false))), false)
	rival := newJob(1, false)
	rival.Create.Key = "another request"
	taken, _ := errors.AsType[*storage.TakenError](s.Commit(ctx, []storage.Change{newJob(2, true), rival}))
	same(t, taken, &storage.TakenError{JID: job.JID})
	check(t, s.Commit(ctx, []storage.Change{{JID: job.JID, Create: rival.Create, Delete: true}}))
	same(t, must(s.Open(ctx)), []wire.JID{job.JID})

	check(t, s.PutLarge(ctx, job.JID, answer("B", large)))
	end := []storage.Change{{
		JID: job.JID, State: &storage.State{Control: rollout.Control{Halted: "stop"}}, Answers: []storage.Answer{answer("a", "small"), {Minion: "B"}},
		Targets: []rollout.Target{{Minion: "a", Status: wire.StatusReturned}, {Minion: "B", Status: wire.StatusInterrupted}},
	}}
	check(t, s.Commit(ctx, end), s.Commit(ctx, end)) // a commit whose answer was lost is repeated
	same(t, len(must(s.Open(ctx))), 0)
	same(t, must(s.Load(ctx, job.JID)).State.Halted, "stop")
	same(t, returnsOf(t, s, job.JID), []any{large, "small"})
	if must(s.Size(ctx)) <= 0 {
		t.Fatal("the store has no size")
	}
}

func listed(t *testing.T, s storage.Store) (seconds []int) {
	check(t, s.Newest(t.Context(), func(record storage.Record) bool {
		seconds = append(seconds, int(record.Job.JID.Time().Unix()))
		return true
	}))
	return seconds
}

func pruning(t *testing.T, s storage.Store) {
	ctx := t.Context()
	var changes []storage.Change
	for second := 2; second <= 300; second++ {
		changes = append(changes, newJob(second, second == 5))
	}
	check(t, s.Commit(ctx, changes), s.Commit(ctx, []storage.Change{{JID: changes[0].JID, Delete: true}}))
	same(t, len(listed(t, s)), 299)
	check(t, s.Prune(ctx, time.Unix(298, 0), math.MaxInt64))
	same(t, listed(t, s), []int{300, 299, 298, 5})
	check(t, s.Prune(ctx, time.Unix(0, 0), 1))
	same(t, listed(t, s), []int{5})
}

func records(t *testing.T, s storage.Store) {
	ctx := t.Context()
	check(t, s.Put(ctx, storage.Grains, "a", []byte("1")), s.Put(ctx, storage.Grains, "a", []byte("2")), s.Put(ctx, storage.Mine, "a", []byte("3")),
		s.Put(ctx, storage.Grains, "b", []byte("4")), s.Put(ctx, storage.Grains, "b", nil))
	same(t, must(s.Get(ctx, storage.Grains, "b")), nil)
	var all []string
	check(t, s.Scan(ctx, storage.Grains, func(key string, data []byte) { all = append(all, key+"="+string(data)) }))
	same(t, all, []string{"a=2"})
}

func groups(t *testing.T, s storage.Store) {
	ctx, one := t.Context(), []byte("1")
	g := s.(storage.Groups)
	check(t, g.PutAll(ctx, storage.Pillar, map[string][]byte{"a": one, "a/x": one, "a/y": one, "a0": one, "ab/x": one}))
	check(t, g.PutAll(ctx, storage.Pillar, map[string][]byte{"a/x": nil, "a/z": one}))
	var under []string
	check(t, g.ScanPrefix(ctx, storage.Pillar, "a/", func(key string, _ []byte) { under = append(under, key) }))
	same(t, under, []string{"a/y", "a/z"})
}

func keys(t *testing.T, s storage.Store) {
	ctx := t.Context()
	var claiming sync.WaitGroup
	winners := make([]bool, 8)
	for i := range winners {
		claiming.Go(func() {
			key := pki.Generate().Public()
			if err := s.UpdateKey(ctx, "web", func(record *storage.KeyRecord) {
				if winners[i] = record.Standing == ""; winners[i] {
					record.Standing, record.Key = wire.Pending, key
				} else {
					record.Denied = key
				}
			}); err != nil {
				t.Error(err)
			}
		})
	}
	claiming.Wait()
	same(t, len(slices.DeleteFunc(winners, func(won bool) bool { return !won })), 1)
	counts := func() (n []int) {
		for _, standing := range storage.Standings() {
			n = append(n, len(must(s.KeyIDs(ctx, standing))))
		}
		return n
	}
	same(t, counts(), []int{0, 1, 0, 1})
	check(t, s.UpdateKey(ctx, "web", func(record *storage.KeyRecord) { record.Standing = wire.Accepted }))
	same(t, counts(), []int{1, 0, 0, 1})
	check(t, s.UpdateKey(ctx, "web", func(record *storage.KeyRecord) { *record = storage.KeyRecord{} }))
	same(t, counts(), []int{0, 0, 0, 0})
	if s.UpdateKey(ctx, "../web", func(*storage.KeyRecord) {}) == nil {
		t.Fatal("an id that is a path was accepted")
	}
}

func TestOnlyAcceptedKeysAreFoundByName(t *testing.T) {
	for _, keys := range []storage.Keys{embedded(t), shared(t, rig.StartPostgres(t).URL(), "")} {
		for id, standing := range map[wire.MinionID]wire.Standing{"a": wire.Accepted, "b": wire.Pending, "c": wire.Accepted, "d": wire.Accepted} {
			check(t, keys.UpdateKey(t.Context(), id, func(record *storage.KeyRecord) {
				record.Standing, record.Key = standing, pki.Generate().Public()
			}))
		}
		same(t, must(storage.AcceptedAmong(t.Context(), keys, []wire.MinionID{"a", "b", "d", "e"})), []wire.MinionID{"a", "d"})
	}
}

func TestImportCopiesEverything(t *testing.T) {
	from, to, key := embedded(t), shared(t, rig.StartPostgres(t).URL(), ""), pki.Generate().Public()
	jobLife(t, from)
	entry, news := storage.NoteNames(0)
	check(t, from.Commit(t.Context(), []storage.Change{{
		JID: newJob(1, true).JID, State: &storage.State{Notes: 1},
		Answers: []storage.Answer{answer(entry, "a plan"), answer(news, "its steps")},
	}}))
	records(t, from)
	check(t, from.UpdateKey(t.Context(), "web", func(record *storage.KeyRecord) { record.Standing, record.Key = wire.Accepted, key }))
	rsa := pki.RSAKeyOf(must(pki.CreateRSA(filepath.Join(t.TempDir(), "pki"), "old")))
	check(t, from.UpdateKey(t.Context(), "old", func(record *storage.KeyRecord) { record.Standing, record.RSA = wire.Accepted, rsa }))
	for range 2 {
		same(t, must(to.Import(t.Context(), from)), cluster.Copied{Keys: 1, Records: 2, Jobs: 1, OnlyRSA: 1})
	}
	jid := newJob(1, true).JID
	same(t, to.Name(), from.Name())
	same(t, must(to.Load(t.Context(), jid)), must(from.Load(t.Context(), jid)))
	same(t, returnsOf(t, to, jid), returnsOf(t, from, jid))
	check(t, to.Returns(t.Context(), jid, []wire.MinionID{entry}, func(_ wire.MinionID, note wire.Return) error {
		same(t, note.Value.Value(), "a plan")
		return nil
	}))
	same(t, must(to.Get(t.Context(), storage.Mine, "a")), []byte("3"))
	check(t, to.UpdateKey(t.Context(), "web", func(record *storage.KeyRecord) { same(t, record.Key, key) }))
}
