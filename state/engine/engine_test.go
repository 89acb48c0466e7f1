package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"salt/state/engine"
	"salt/state/function"
	"salt/state/modules/test"
	"salt/state/proc"
	"salt/state/sls"
	"salt/state/value"
	"salt/state/yaml"
)

func newEnv(t testing.TB, states ...function.State) *function.Env {
	registry := function.NewRegistry(test.Module(), function.Module{Name: "probe", States: states})
	host := &function.Host{
		CacheDir: t.TempDir(), Functions: func() *function.Registry { return registry }, Environ: &proc.Environ{},
		GrainSource: function.FixedGrains{Grains: value.NewDict("list", value.NewList())}, Log: slog.New(slog.DiscardHandler),
	}
	return host.NewEnv(function.Job{JID: "1", Function: "state.apply"})
}

func run(t testing.TB, env *function.Env, data value.Value) map[string]*value.Dict {
	high, faults := (&sls.Gatherer{AutoOrder: true}).Local(sls.File{SLS: "demo", Value: data})
	plan, more := sls.Compile(high, engine.CompileOptions(env))
	report, err := engine.Run(t.Context(), env, plan, engine.Options{})
	if err != nil || len(faults)+len(more) > 0 {
		t.Fatal(err, faults, more)
	}
	byID := map[string]*value.Dict{}
	for tag := range report.Returns.All() {
		byID[report.Returns.Dict(tag).Text("__id__")] = report.Returns.Dict(tag)
	}
	return byID
}

func load(t testing.TB, text string) value.Value {
	data, err := yaml.Load(text)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func probe(name string, apply func(*function.Env) string) function.State {
	return function.DefineState(name, "", func(_ context.Context, env *function.Env, _ function.NoArgs) (function.Plan, error) {
		return function.Pending("pending", nil, func(context.Context) (function.Outcome, error) { return function.Done(apply(env), nil), nil }), nil
	})
}

func TestPanicFailsOneState(t *testing.T) {
	env := newEnv(t, probe("panics", func(*function.Env) string { panic("broken") }))
	got := run(t, env, load(t, "a: probe.panics\nb: {probe.panics: [parallel: true]}\nc: test.nop"))
	for id, want := range map[string]bool{"a": false, "b": false, "c": true} {
		if got[id].Get("result") != want || !want && !strings.Contains(got[id].Text("comment"), "broken") {
			t.Errorf("%s: %s", id, value.Repr(got[id]))
		}
	}
}

func TestOnlyARealTurnApplies(t *testing.T) {
	var applied atomic.Int32
	env := newEnv(t, probe("counts", func(*function.Env) string { applied.Add(1); return "" }))
	data := load(t, "a: {test.nop: [prereq: [b]]}\nb: {probe.counts: [parallel: true]}")
	for _, dry := range []bool{true, false} {
		env.Test = dry
		if run(t, env, data); applied.Load() != map[bool]int32{true: 0, false: 1}[dry] {
			t.Errorf("with test=%t the state was applied %d times", dry, applied.Load())
		}
	}
}

// Under the race detector this also shows that no two states share grains.
func TestStatesKeepTheirSettingsToThemselves(t *testing.T) {
	env := newEnv(t, probe("reports", func(env *function.Env) string {
		env.Grains().Get("list").(*value.List).Append(env.Step.ID)
		if env.Proc.Umask == nil {
			return env.Proc.User
		}
		return fmt.Sprintf("%s%o", env.Proc.User, *env.Proc.Umask)
	}))
	var text strings.Builder
	for n := range 60 {
		fmt.Fprintf(&text, "p%d: {probe.reports: [parallel: true, runas: u%[1]d, umask: '77', require: [p%d]]}\ns%[1]d: probe.reports\n", n+1, n/2)
	}
	got := run(t, env, load(t, "p0: test.nop\n"+text.String()))
	for n := 1; n <= 60; n++ {
		if own, other := got[fmt.Sprint("p", n)].Text("comment"), got[fmt.Sprint("s", n)].Text("comment"); own != fmt.Sprintf("u%d77", n) || other != "" {
			t.Errorf("state %d saw %q, and the next %q", n, own, other)
		}
	}
}

func TestAdmitRefusesThenQueues(t *testing.T) {
	env := newEnv(t)
	release, err := engine.Admit(t.Context(), env, engine.Admission{})
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range []engine.Admission{{}, {Queue: 1}} {
		if _, err := engine.Admit(t.Context(), env, a); !errors.As(err, new(*engine.BusyError)) {
			t.Fatalf("%+v: got %v, want a refusal", a, err)
		}
	}
	var released atomic.Bool
	admitted := make(chan bool)
	go func() {
		release, err := engine.Admit(t.Context(), env, engine.Admission{Queue: 2})
		if err == nil {
			release()
		}
		admitted <- err == nil && released.Load()
	}()
	for queued := 0; queued < 2; {
		tickets, err := engine.Running(t.Context(), env.Host)
		if queued = len(tickets); err != nil {
			t.Fatal(err)
		}
	}
	released.Store(true)
	if release(); !<-admitted {
		t.Error("the queued run failed, or began before the first ended")
	}
}

func BenchmarkFiveThousandStates(b *testing.B) {
	var text strings.Builder
	for n := 1; n < 5000; n++ {
		fmt.Fprintf(&text, "s%d: {test.nop: [name: /tmp/%[1]d, a: 1, b: 2, c: 3, context: {n: 1}, require: [test: s%d]]}\n", n, n/2)
	}
	env, data := newEnv(b), load(b, "s0: test.nop\n"+text.String())
	for b.Loop() {
		run(b, env, data)
	}
}
