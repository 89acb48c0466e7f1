package state

import (
	"context"
	"sync/atomic"

	"salt/state/engine"
	"salt/state/function"
	"salt/state/value"
)

type offer struct {
	journal atomic.Pointer[engine.Journal]
}

// Offer gives a journal to the first run that env's job starts. If it holds a plan,
// that run renders nothing, and goes on with the plan once the machine is free.
func Offer(env *function.Env, journal *engine.Journal) {
	function.Instance[offer](env.Memo).journal.Store(journal)
}

// work is what a function of this module does with its session.
type work func(*session) (value.Value, error)

// takeOffer returns the work that is to be done in place of asked.
func (o *Options) takeOffer(ctx context.Context, env *function.Env, asked work) (work, error) {
	o.journal = function.Instance[offer](env.Memo).journal.Swap(nil)
	plan, err := o.journal.Plan()
	if plan == nil {
		return asked, err
	}
	o.Queue = true
	return func(s *session) (value.Value, error) { return s.run(ctx, plan) }, nil
}
