package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/need"
	"salt/state/regex"
	"salt/state/sls"
	"salt/state/value"
)

// task is one state at work. It may be on a goroutine of its own, so it reads only what never changes in its run.
type task struct {
	sls.Step
	decision
	listening, parallel bool
	run                 *run
	env                 *function.Env // the task's own
	state               *function.State
	turn                *Turn // nil without a journal
	result              result
}

func (t *task) perform(ctx context.Context) (r *result) {
	r = &t.result
	r.name, r.start = t.Get("name"), time.Now()
	defer func() {
		if cause := recover(); cause != nil {
			t.env.Log.Error(fmt.Sprintf("State '%s' panicked: %v\n%s", t.ID, cause, debug.Stack()))
			r.Outcome = function.Failed("An exception occurred in this state: %v", cause)
		}
		r.duration = time.Since(r.start)
		r.parallel = t.parallel && r.calls > 0 && !r.held
	}()
	if err := t.prepare(); err != nil {
		r.Outcome = function.Failed("%v", err)
		return r
	}
	if !t.listening {
		t.persist(ctx, t.state.Plan)
		r.Comment += t.note
	}
	if t.listening || t.watched && t.state.Watch != nil && !r.changed() && !r.held {
		t.persist(ctx, t.state.Watch)
	}
	return r
}

// prepare finds the state, and gives the task's Env the state's saltenv, user and umask.
func (t *task) prepare() error {
	called := t.Chunk
	if t.listening {
		declared := *t.Chunk
		declared.Function, called = value.Str(t.Get("sfun")), &declared
	}
	for _, pattern := range t.run.disabled {
		if regex.Glob(pattern, called.FullName()) {
			return fmt.Errorf(`The state function "%s" is currently disabled by "%s", to re-enable, run state.enable %[2]s.`, called.FullName(), pattern)
		}
	}
	var faults []string
	if t.state, faults = Verify(t.env.Registry, called); faults != nil {
		if at := t.Position(); at.File != "" {
			faults[0] += " (" + at.String() + ")"
		}
		return errors.New(strings.Join(faults, "\n") + "\n")
	}
	if t.listening && t.state.Watch == nil {
		return fmt.Errorf("%s: %s does nothing on listen or watch; use onchanges instead\n", notFound(t.FullName(), called), called.FullName())
	}
	if !t.Probe && !t.listening && !t.state.Signature().TakesAnyKeyword() {
		for _, stray := range Strays(t.state, t.Chunk) {
			t.env.Log.Warn(strings.TrimPrefix(stray.Position().String()+": ", ": ") + stray.Describe(t.FullName()))
		}
	}
	t.env.Test = t.env.Test || t.Probe
	t.env.Saltenv = cmp.Or(t.Saltenv, t.env.SaltenvOr(""))
	if !t.run.settings.LockSaltenv {
		t.env.Saltenv = cmp.Or(t.SourceSaltenv(), t.env.Saltenv)
	}
	t.env.Proc.User = cmp.Or(t.Text("runas"), t.env.Proc.User)
	mask, err := umask(t.Chunk)
	t.env.Proc.Umask = cmp.Or(mask, t.env.Proc.Umask)
	return err
}

// retry is the "retry" argument.
type retry struct {
	attempts, interval, splay value.Value
	until                     bool
}

func (t *task) retry() (retry, bool) {
	written := t.Get("retry")
	if written == nil || written == false || t.Probe {
		return retry{}, false
	}
	given, _ := written.(*value.Dict)
	number := func(key string, fallback int) value.Value {
		if n, ok := value.Float(given.Get(key)); ok && n >= 0 {
			return given.Get(key)
		} else if given.Has(key) {
			t.env.Log.Warn(fmt.Sprintf("%s: the retry %s of state '%s' must be a number; using %d", t.env.Step.Position, key, t.ID, fallback))
		}
		return fallback
	}
	return retry{number("attempts", 2), number("interval", 30), number("splay", 0), given.Get("until") != false}, true
}

// persist makes as many attempts as "retry" allows.
func (t *task) persist(ctx context.Context, plan function.Planner) {
	r := &t.result
	t.attempt(ctx, plan)
	policy, retries := t.retry()
	if !retries {
		return
	}
	if t.env.Test {
		r.Comment += fmt.Sprintf("  The state would be retried every %v seconds (with a splay of up to %v seconds) a maximum of %v times or until a result of %s is returned",
			policy.interval, policy.splay, policy.attempts, value.Str(policy.until))
		return
	}
	attempts, _ := value.Float(policy.attempts)
	interval, _ := value.Float(policy.interval)
	splay, _ := value.Float(policy.splay)
	var history strings.Builder
	for n := 1; float64(n) < attempts && r.Verdict.Value() != policy.until; n++ {
		if function.Sleep(ctx, time.Duration((interval+splay*rand.Float64())*float64(time.Second))) != nil {
			break
		}
		fmt.Fprintf(&history, "Attempt %d: Returned a result of \"%s\", with the following comment: \"%s\"\n", n, value.Str(r.Verdict.Value()), r.Comment)
		t.attempt(ctx, plan)
	}
	r.Comment = history.String() + r.Comment
}

// attempt tries the state once: its conditions, the state itself, then its check_cmd.
func (t *task) attempt(ctx context.Context, plan function.Planner) {
	r := &t.result
	r.calls++
	var reason string
	var err error
	if !t.turn.resuming() { // its own work may have changed what its conditions say
		reason, err = t.heldBack(ctx)
	}
	if r.held = reason != ""; r.held || err != nil {
		r.Outcome = function.Outcome{Comment: reason}
	} else {
		r.Outcome, err = t.call(ctx, plan)
	}
	if err == nil {
		err = t.verifyByCommand(ctx)
	}
	r.lacks = need.Of(err)
	if err != nil {
		r.Verdict, r.Comment = function.Failure, err.Error()
	}
	// A state that gives its comment as a list of lines must still be able to gain a prefix.
	if comment, replaced := r.Extra.Lookup("comment"); replaced {
		r.Comment, r.Extra = strings.Join(value.Texts(value.Listify(comment)), "\n"), r.Extra.Copy()
		r.Extra.Delete("comment")
	}
}

func (t *task) call(ctx context.Context, planner function.Planner) (function.Outcome, error) {
	if t.run.Mock {
		return function.Outcome{Comment: "Not called, mocked"}, nil
	}
	if allowed, err := t.meetsGlobalConditions(ctx); !allowed {
		return function.Outcome{Verdict: function.WouldChange, Comment: "Failed to meet global state conditions. State not called."}, err
	}
	arguments := Arguments(t.state, t.Chunk)
	if err := fillSlots(ctx, t.env, arguments); err != nil {
		return function.Outcome{}, err
	}
	t.result.name = arguments.Get("name")
	plan, err := planner(ctx, t.env, arguments)
	if err != nil || plan.Apply == nil || t.env.Test {
		return plan.Outcome, err
	}
	return plan.Apply(ctx)
}
