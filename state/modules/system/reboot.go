package system

import (
	"context"
	"errors"
	"time"

	"salt/state/engine"
	"salt/state/function"
	"salt/state/machine"
	"salt/state/value"
)

// RebootState is the state that a run goes on after, in the next boot.
const RebootState = "system.reboot"

type rebootArgs struct {
	Name    string        `arg:"name" doc:"A name for the state."`
	Timeout time.Duration `arg:"timeout" default:"600" doc:"Seconds for the machine to go down, and for the master to wait until it is back."`
}

func planReboot(ctx context.Context, env *function.Env, a rebootArgs) (function.Plan, error) {
	turn := engine.TurnOf(ctx, env)
	if note := turn.Recall(); note != nil {
		if boot := note.Text("boot"); boot != "" && boot == machine.BootID() {
			return function.Refused("The daemon was restarted, but the machine was not."), nil
		}
		return function.Plan{Outcome: function.Done("The machine was rebooted.", value.NewDict("rebooted", true))}, nil
	}
	const comment = "The machine would be rebooted, and the run would go on afterwards."
	return function.Pending(comment, value.NewDict("rebooted", true),
		func(ctx context.Context) (_ function.Outcome, err error) {
			if turn == nil {
				return function.Outcome{}, errors.New("nothing here could take the run up after a reboot; " +
					"apply the state as a job of its own on a running minion, or call the function system.reboot last")
			}
			turn.Alone(func() { err = reboot(ctx, env, turn, a.Timeout) })
			return function.Outcome{}, err
		}), nil
}

// reboot returns only if the machine does not go down, or this process is being stopped.
func reboot(ctx context.Context, env *function.Env, turn *engine.Turn, patience time.Duration) error {
	if err := turn.Note(ctx, value.NewDict("boot", machine.BootID(), "seconds", patience.Seconds())); err != nil {
		return err
	}
	_, err := run(ctx, env, "shutdown", "-r", "now")
	if err != nil {
		patience = 3 * time.Second // the shutdown that it began may be what ended it
	}
	if stopped := function.Sleep(ctx, patience); stopped != nil || err != nil {
		return errors.Join(err, stopped)
	}
	return errors.New("the machine did not go down within the state's timeout")
}
