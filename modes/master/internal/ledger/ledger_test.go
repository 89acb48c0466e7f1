package ledger

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"salt/modes/invoke"
	"salt/modes/master/events"
	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/state/secret"
	"salt/state/value"
	"salt/transport/wire"
)

func result(id string, verdict, changes value.Value) *value.Dict {
	return value.NewDict("file_|-"+id+"_|-/"+id+"_|-managed", value.NewDict("result", verdict, "changes", changes, "__id__", id))
}

func TestTheShortCutAgreesWithTheLongWay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		run := value.NewDict()
		for i := range rapid.IntRange(0, 3).Draw(t, "states") {
			verdict := rapid.SampledFrom([]value.Value{true, true, true, false, nil, "True", 1}).Draw(t, "result")
			changes := rapid.SampledFrom([]value.Value{value.NewDict(), value.NewDict(), nil, value.NewDict("a", 1), "x"}).
				Draw(t, "changes")
			run.Update(result(fmt.Sprint(i), verdict, changes))
		}
		returned := rapid.SampledFrom([]value.Value{
			run, run, run, nil, "text", value.NewList("a fault"), value.NewDict("other", run), value.NewDict(1, 2),
		}).Draw(t, "return")
		packed, _ := wire.Pack(returned)
		states, total, ok := NotableIn(packed)
		want, wantTotal, wantOK := Notable(packed.Value())
		if !reflect.DeepEqual(states, want) || total != wantTotal || ok != wantOK {
			t.Fatalf("got %v %d %v, want %v %d %v", states, total, ok, want, wantTotal, wantOK)
		}
	})
}

type fixture struct {
	*Ledger
	t     *testing.T
	store *storage.Embedded
	ids   wire.JIDSource
}

func newFixture(t *testing.T) *fixture {
	log := slog.New(slog.DiscardHandler)
	store, err := storage.OpenScratch(t.TempDir(), log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return &fixture{Ledger: New(store, events.NewBus(&secret.Masker{}, log), log), t: t, store: store}
}

// returns stores what the minion "a" returned to a command line.
func (f *fixture) returns(line string, returned value.Value) wire.JID {
	words := strings.Fields(line)
	call, _ := invoke.NewCall(words[0], value.Strings(words[1:]).Items, nil)
	job := wire.Job{JID: f.ids.Next(), Calls: []wire.Call{call}}
	packed, _ := wire.Pack(returned)
	data, _ := wire.Marshal(wire.Return{JID: job.JID, Value: packed})
	if _, err := f.store.Insert(context.Background(), storage.Change{
		JID: job.JID, Create: &storage.Record{Job: job}, State: &storage.State{},
		Targets: []rollout.Target{{Minion: "a", Status: wire.StatusReturned}},
		Answers: []storage.Answer{{Minion: "a", Data: data}},
	}); err != nil {
		f.t.Fatal(err)
	}
	f.Note(job, "a")
	return job.JID
}

func TestWhatEachRunLeaves(t *testing.T) {
	diff := value.NewDict("diff", "+x")
	busy := value.NewList(`The function "state.apply" is running as PID 1 and was started at noon with jid 1`)
	for _, c := range []struct {
		line     string
		returned value.Value
		status   Status
		entries  int
	}{
		{"state.apply", result("x", true, diff), Clean, 1},
		{"state.apply", result("x", false, diff), Failed, 1},
		{"state.apply", result("x", nil, diff), Drifted, 0}, // the minion's config has test: True
		{"state.highstate True", result("x", true, diff), Drifted, 0},
		{"state.apply web", result("x", true, diff), Unknown, 1},
		{"state.apply mock=True", result("x", true, diff), Unknown, 0},
		{"state.test saltenv=next", result("x", nil, diff), Unknown, 0},
		{"state.apply", value.NewList("Rendering SLS failed"), Failed, 0},
		{"state.apply", busy, Unknown, 0},
		{"state.apply", value.NewDict("result", "False", "comment", "Disabled"), Unknown, 0},
		{"state.show_highstate", result("x", true, diff), Unknown, 0},
	} {
		f := newFixture(t)
		f.returns(c.line, c.returned)
		report, _ := f.Report(t.Context(), []wire.MinionID{"a"})
		if entries, _ := f.Changes(t.Context(), "a"); report["a"].Status != c.status || len(entries) != c.entries {
			t.Errorf("%s returning %s left %s and %d entries", c.line, value.Repr(c.returned), report["a"].Status, len(entries))
		}
	}
}

func TestHistoryIsBoundedAndGoesWithItsMinion(t *testing.T) {
	for size, kept := range map[int]int{1: mostRuns, 1 << 17: historyBytes/longestText - 1} {
		f := newFixture(t)
		var last wire.JID
		for range kept + 5 {
			last = f.returns("state.apply", result("x", true, value.NewDict("diff", strings.Repeat("x", size))))
		}
		if entries, err := f.Changes(t.Context(), "a"); err != nil || len(entries) != kept || entries[0].JID != last {
			t.Fatalf("with diffs of %d bytes, %d entries are kept: %v", size, len(entries), err)
		}
		err := f.Forget(t.Context(), "a")
		report, _ := f.Report(t.Context(), []wire.MinionID{"a"})
		if entries, _ := f.Changes(t.Context(), "a"); err != nil || len(entries) > 0 || report["a"].Status != Unknown {
			t.Errorf("after Forget: %v, %d entries, %v", err, len(entries), report)
		}
	}
}
