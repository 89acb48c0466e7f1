package invoke

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"salt/state/proc"
	"salt/state/value"
	"salt/transport/wire"
)

// GateArgs are a batch's gates as the command line, an orchestration and salt-api all give them.
type GateArgs struct {
	Check         value.Value   `arg:"batch_check" doc:"A function and its arguments, which must pass on each minion before its slot is free."`
	CheckTimeout  time.Duration `arg:"batch_check_timeout" doc:"Seconds for which the check is tried again; by default 60."`
	Revert        value.Value   `arg:"batch_revert" doc:"A function and its arguments, for all who got the job if the batch halts on failures."`
	Pause         bool          `arg:"batch_pause" doc:"Wait for batch.resume after the batch's first step."`
	By            value.Value   `arg:"batch_by" doc:"Finish the minions that share a value of this grain before the next value's."`
	Reboot        bool          `arg:"batch_reboot" doc:"Keep each slot until the machine has restarted."`
	RebootTimeout time.Duration `arg:"batch_reboot_timeout" doc:"Seconds that a restart may take; by default 600."`
}

// Gates returns nil if none is asked for. spell turns an argument's name into the one that the user knows.
func (a GateArgs) Gates(spell func(name string) string) (_ *wire.Gates, err error) {
	g := wire.Gates{Pause: a.Pause}
	if g.Check, err = gateCall(a.Check); err != nil {
		return nil, fmt.Errorf("%s %w", spell("batch_check"), err)
	}
	if g.Revert, err = gateCall(a.Revert); err != nil {
		return nil, fmt.Errorf("%s %w", spell("batch_revert"), err)
	}
	g.By, _ = a.By.(string)
	switch {
	case a.By != nil && g.By == "":
		return nil, fmt.Errorf("%s needs the name of a grain", spell("batch_by"))
	case a.CheckTimeout != 0 && g.Check == nil:
		return nil, fmt.Errorf("%s needs %s", spell("batch_check_timeout"), spell("batch_check"))
	case a.RebootTimeout != 0 && !a.Reboot:
		return nil, fmt.Errorf("%s needs %s", spell("batch_reboot_timeout"), spell("batch_reboot"))
	case a.CheckTimeout < 0 || a.RebootTimeout < 0:
		return nil, errors.New("a batch's timeouts must be above 0")
	}
	if g.Check != nil {
		g.CheckTimeout = cmp.Or(a.CheckTimeout, time.Minute)
	}
	if a.Reboot {
		g.RebootTimeout = cmp.Or(a.RebootTimeout, 10*time.Minute)
	}
	if g == (wire.Gates{}) {
		return nil, nil
	}
	return &g, nil
}

// Roll returns batch with the gates; nil if it has no size, which it needs for any.
func (a GateArgs) Roll(batch wire.Batch) (_ *wire.Batch, err error) {
	batch.Gates, err = a.Gates(func(name string) string { return name })
	switch {
	case err != nil:
		return nil, err
	case batch.Size != "":
		return &batch, nil
	case batch.Gates != nil:
		return nil, errors.New("batch_check and its kin need a batch; add batch: SIZE")
	}
	return nil, nil
}

// gateCall reads a line that is split and typed as a command line is, or a list of a function and its arguments.
func gateCall(given value.Value) (*wire.Call, error) {
	if given == nil {
		return nil, nil
	}
	var name string
	var args []value.Value
	var kwargs *value.Dict
	if line, isText := given.(string); isText {
		words, err := proc.Split(line)
		if err != nil {
			return nil, fmt.Errorf("cannot be split into words: %w", err)
		}
		if len(words) > 0 {
			name = words[0]
			args, kwargs = Parse(words[1:], nil)
		}
	} else if items, _ := value.Items(given); len(items) > 0 {
		name, _ = items[0].(string)
		args = items[1:]
	}
	if name == "" {
		return nil, errors.New("needs a function and its arguments, as in 'service.status nginx'")
	}
	call, err := NewCall(name, args, kwargs)
	return &call, err
}
