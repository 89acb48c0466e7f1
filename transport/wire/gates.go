package wire

import "time"

// Gates are what a batch asks of its targets beyond a successful return. They are stored.
type Gates struct {
	// Check runs on each minion after its job, until it passes or CheckTimeout ends.
	Check        *Call         `msgpack:"check,omitempty"`
	CheckTimeout time.Duration `msgpack:"check_timeout,omitempty"`
	// Revert runs on every minion that was sent the job, if the batch halts on failures.
	Revert *Call `msgpack:"revert,omitempty"`
	// Pause halts the batch after its first step.
	Pause bool `msgpack:"pause,omitempty"`
	// By is the grain whose values are done one after another.
	By string `msgpack:"by,omitempty"`
	// RebootTimeout, if set, says that the job restarts the machine, and how long that may take.
	RebootTimeout time.Duration `msgpack:"reboot_timeout,omitempty"`
}

// Calls lists the functions that the gates run. A nil Gates has none.
func (g *Gates) Calls() (calls []Call) {
	if g == nil {
		return nil
	}
	for _, call := range []*Call{g.Check, g.Revert} {
		if call != nil {
			calls = append(calls, *call)
		}
	}
	return calls
}

// PublishGated is Publish for a batch with Gates. A master that would pass over those refuses it.
const PublishGated Method[Publication, Update] = "job.rollout"

// Health is how a target's gates ended.
type Health struct {
	// Fault completes the sentence "The minion …". It is empty if they passed.
	Fault string `msgpack:"fault,omitempty"`
	// Last is the last answer of a check that did not pass, if there was one.
	Last *Return `msgpack:"last,omitempty"`
}

// Reverted is how a batch's revert ended.
type Reverted struct {
	JID    JID        `msgpack:"jid"`
	Failed []MinionID `msgpack:"failed,omitempty"`
}

// Step is news of one step of an orchestration.
type Step struct {
	// Turn tells the step from others with its ID.
	Turn     string `msgpack:"turn"`
	ID       string `msgpack:"id" salt:"id"`
	Function string `msgpack:"fun" salt:"fun"`
	// Status is pending, running, succeeded, changed, failed or skipped.
	Status string `msgpack:"status" salt:"status"`
}

// Latest returns the last news of each step, in the order in which they were first told of.
func Latest(news []Step) (steps []Step) {
	places := map[string]int{}
	for _, step := range news {
		if _, listed := places[step.Turn]; !listed {
			places[step.Turn], steps = len(steps), append(steps, step)
		}
		steps[places[step.Turn]] = step
	}
	return steps
}
