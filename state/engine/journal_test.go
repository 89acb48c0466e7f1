package engine_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"salt/state/engine"
	"salt/state/function"
	"salt/state/sls"
	"salt/state/value"
)

// site is what outlives a process: the journal, the jobs that steps started, and what steps did in the process itself.
type site struct {
	mu      sync.Mutex
	entries []*value.Dict
	tickets int
	jobs    map[int]string // the step that each ticket started
	acts    map[string]int
	mended  bool
}

type stepArgs struct {
	Name  string `arg:"name"`
	Fails bool   `arg:"fails"`
}

func (s *site) outcome(a stepArgs) function.Outcome {
	if a.Fails && !s.mended {
		return function.Failed("as told")
	}
	return function.Done("done", value.NewDict("of", a.Name))
}

func (s *site) states() []function.State {
	local := func(_ context.Context, _ *function.Env, a stepArgs) (function.Plan, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.acts[a.Name]++
		return function.Plan{Outcome: s.outcome(a)}, nil
	}
	remote := func(ctx context.Context, env *function.Env, a stepArgs) (function.Plan, error) {
		turn := engine.TurnOf(ctx, env)
		note := turn.Recall()
		if note == nil {
			s.mu.Lock()
			s.tickets++
			note = value.NewDict("ticket", s.tickets)
			s.mu.Unlock()
			if err := turn.Note(ctx, note); err != nil {
				return function.Plan{}, err
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if ticket := note.Get("ticket").(int); s.jobs[ticket] == "" {
			s.jobs[ticket] = a.Name
			s.acts[a.Name]++
		}
		return function.Plan{Outcome: s.outcome(a)}, nil
	}
	return []function.State{function.DefineState("local", "", local), function.DefineState("remote", "", remote)}
}

// live runs one process, which dies at its nth write; that one is kept or not. It reports whether it died.
func (s *site) live(t *rapid.T, env *function.Env, first *sls.Plan, n int, kept bool) (_ engine.Report, died bool) {
	ctx, die := context.WithCancel(context.Background())
	defer die()
	journal := &engine.Journal{Repeatable: func(c *sls.Chunk) bool { return c.Function == "remote" }}
	journal.Write = func(_ context.Context, entry engine.Entry) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		n--
		if n > 0 || n == 0 && kept {
			s.entries = append(s.entries, entry.Data.Clone())
		}
		if n <= 0 {
			die()
		}
		return ctx.Err()
	}
	loadErr := journal.Load(s.entries)
	plan, err := journal.Plan()
	if err != nil || loadErr != nil {
		t.Fatal(err, loadErr)
	}
	if plan == nil {
		plan = first
	}
	report, err := engine.Run(ctx, env, plan, engine.Options{Journal: journal})
	if err != nil && ctx.Err() == nil {
		t.Fatal(err)
	}
	return report, ctx.Err() != nil
}

func drawTree(t *rapid.T) string {
	var tree strings.Builder
	for i := range rapid.IntRange(1, 7).Draw(t, "steps") {
		fmt.Fprintf(&tree, "s%d: {probe.%s: [fails: %v, parallel: %v", i,
			rapid.SampledFrom([]string{"local", "remote", "remote"}).Draw(t, "kind"),
			rapid.IntRange(0, 4).Draw(t, "fails") == 0, rapid.Bool().Draw(t, "parallel"))
		if i > 0 && rapid.Bool().Draw(t, "depends") {
			kind := rapid.SampledFrom([]string{"require", "onchanges", "onfail"}).Draw(t, "requisite")
			fmt.Fprintf(&tree, ", %s: [s%d]", kind, rapid.IntRange(0, i-1).Draw(t, "on"))
		}
		tree.WriteString("]}\n")
	}
	return tree.String()
}

// endings leaves out what differs from run to run.
func endings(report engine.Report) (byID map[string]string, interrupted bool) {
	byID = map[string]string{}
	for tag := range report.Returns.All() {
		state := report.Returns.Dict(tag)
		byID[state.Text("__id__")] = state.Text("result") + " " + state.Text("comment") + " " + state.Text("changes")
		interrupted = interrupted || strings.Contains(state.Text("comment"), "interrupted")
	}
	return byID, interrupted
}

func TestARunThatKeepsDyingEndsAndRepeatsNothing(t *testing.T) {
	const never = 1 << 20
	s := &site{}
	env := newEnv(t, s.states()...)
	reset := func() { s.entries, s.jobs, s.acts, s.mended = nil, map[int]string{}, map[string]int{}, false }
	rapid.Check(t, func(r *rapid.T) {
		high, _ := (&sls.Gatherer{AutoOrder: true}).Local(sls.File{SLS: "demo", Value: load(t, drawTree(r))})
		plan, _ := sls.Compile(high, engine.CompileOptions(env))
		reset()
		report, _ := s.live(r, env, plan, never, true)
		calm, _ := endings(report)

		reset()
		for _, n := range append(rapid.SliceOfN(rapid.IntRange(1, 8), 1, 8).Draw(r, "deaths"), never) {
			var died bool
			if report, died = s.live(r, env, plan, n, rapid.Bool().Draw(r, "kept")); !died {
				break
			}
		}
		got, interrupted := endings(report)
		if len(got) != len(calm) || !interrupted && fmt.Sprint(got) != fmt.Sprint(calm) {
			r.Fatalf("it ended as %v, and without deaths as %v", got, calm)
		}
		for step, times := range s.acts {
			if times > 1 {
				r.Fatalf("%s was done %d times", step, times)
			}
		}

		s.entries, _ = engine.WithoutFailures(s.entries)
		s.acts, s.mended = map[string]int{}, true
		if report, _ = s.live(r, env, nil, never, true); report.Failed {
			r.Fatalf("taken up, it ended as %s", value.Repr(report.Returns))
		}
		for step := range s.acts {
			if strings.HasPrefix(got[step], "True done") {
				r.Fatalf("%s had succeeded, and was done again", step)
			}
		}
	})
}
