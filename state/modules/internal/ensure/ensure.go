// Package ensure holds what the modules for servers share: the plan that most of their states come to, which is one
// action worded in advance, and queries that do not stop a template for want of the server.
package ensure

import (
	"context"

	"salt/state/function"
	"salt/state/value"
)

// Change is one action and what a state says of it.
type Change struct {
	Would   string      // the dry run's comment
	Planned *value.Dict // the dry run's changes
	Done    string
	Changes *value.Dict
	Failed  string // the reason is added to it
}

// By returns the plan that makes the change through act.
func (c Change) By(act func(context.Context) error) function.Plan {
	return function.Pending(c.Would, c.Planned, func(ctx context.Context) (function.Outcome, error) {
		if err := act(ctx); err != nil {
			return function.Failed("%s: %v", c.Failed, err), nil
		}
		return function.Done(c.Done, c.Changes), nil
	})
}
