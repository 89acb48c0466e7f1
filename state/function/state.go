package function

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"salt/state/bind"
	"salt/state/value"
)

// Verdict is a state's "result".
type Verdict uint8

// The verdicts, which Salt shows as True, False and None.
const (
	Success Verdict = iota
	Failure
	WouldChange
)

// Value implements value.Valuer.
func (v Verdict) Value() value.Value {
	if v == WouldChange {
		return nil
	}
	return v == Success
}

// Outcome is what a state reports.
type Outcome struct {
	Verdict  Verdict
	Comment  string
	Changes  *value.Dict // nil for none
	Warnings []string
	Extra    *value.Dict // further keys of the state's return; these may replace "name" or "comment"
}

// Plan is a state's finding. If Apply is nil the Outcome is final. Otherwise the
// Outcome is what a dry run reports, and a real run reports what Apply returns.
// Making a plan must not change the machine; filling our own cache is no change.
type Plan struct {
	Outcome
	Apply func(context.Context) (Outcome, error)
}

// Unchanged is the plan of a state that already holds.
func Unchanged(format string, args ...any) Plan {
	return Plan{Outcome: Outcome{Comment: fmt.Sprintf(format, args...)}}
}

// Refused is the plan of a state that cannot be made to hold.
func Refused(format string, args ...any) Plan { return Plan{Outcome: Failed(format, args...)} }

// Pending is the plan of a state that has work to do; comment and changes are the dry run's.
func Pending(comment string, changes *value.Dict, apply func(context.Context) (Outcome, error)) Plan {
	return Plan{Outcome: Outcome{Verdict: WouldChange, Comment: comment, Changes: changes}, Apply: apply}
}

// Done is the outcome of work that succeeded.
func Done(comment string, changes *value.Dict) Outcome {
	return Outcome{Comment: comment, Changes: changes}
}

// Failed is the outcome of work that did not.
func Failed(format string, args ...any) Outcome {
	return Outcome{Verdict: Failure, Comment: fmt.Sprintf(format, args...)}
}

// Planner makes a plan from a state's arguments. It passes over those that it
// does not declare: the engine warns of them. An error, here or from Apply, fails
// the state with the error's text as its comment, keeping any Changes returned with it.
type Planner func(ctx context.Context, env *Env, arguments *value.Dict) (Plan, error)

// State is a state function.
type State struct {
	Declaration
	Plan Planner
	// Watch, if set, is Salt's mod_watch: it is planned when a watched or
	// listened-to state changed and this one made no change of its own.
	Watch Planner
}

// DefineState declares a state whose arguments are the struct A; package bind gives the tags.
// The engine passes a global argument, such as check_cmd, only to a state that declares it by name.
func DefineState[A any](name, doc string, plan func(context.Context, *Env, A) (Plan, error)) State {
	return State{Declaration: Declaration{Name: name, Doc: doc, arguments: reflect.TypeFor[A]()}, Plan: planner(plan)}
}

// DefineWatcher is DefineState for a state that also reacts to watch and listen.
func DefineWatcher[A any](name, doc string, plan, watch func(context.Context, *Env, A) (Plan, error)) State {
	s := DefineState(name, doc, plan)
	s.Watch = planner(watch)
	return s
}

func planner[A any](plan func(context.Context, *Env, A) (Plan, error)) Planner {
	var spare sync.Pool // of empty *A: binding needs one on the heap, and some are large
	return func(ctx context.Context, env *Env, arguments *value.Dict) (Plan, error) {
		bound, ok := spare.Get().(*A)
		if !ok {
			bound = new(A)
		}
		if err := bind.Settings(bound, arguments); err != nil {
			return Plan{}, err
		}
		var given A
		given, *bound = *bound, given
		spare.Put(bound)
		return plan(ctx, env, given)
	}
}

// Step tells a state where it stands in a run. All of it is read-only.
type Step struct {
	ID  string
	SLS string
	// Position prints as the file:line that declared the state. It is worked out only then.
	Position fmt.Stringer
	// Low returns the state's whole low chunk, global arguments included, in a new dict that shares their values.
	Low func() *value.Dict
	// Requires returns the low chunks that the state's require requisites name.
	Requires func() []*value.Dict
	// Triggers holds, while Watch is planned, the low chunks of the watched states that changed.
	Triggers []*value.Dict
	// Run is every low chunk of the run.
	Run func() []*value.Dict
}
