package minion

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"salt/modes/invoke"
	"salt/state/function"
	"salt/state/proc"
	"salt/transport/wire"
)

// DelegateFlag is the salt-call flag with which a minion that has a sudo_user hands one call over.
// The call comes on standard input, so its arguments show in no process list, and the return goes to standard output.
const DelegateFlag = "delegated"

func (a *agent) sudo(ctx context.Context, env *function.Env, call wire.Call) invoke.Outcome {
	program, err := os.Executable()
	if err != nil {
		return invoke.Failure(call.Function, err)
	}
	request, err := wire.Marshal(wire.Job{JID: wire.JID(env.Job.JID), Calls: []wire.Call{call}, User: env.Job.User})
	if err != nil {
		return invoke.Failure(call.Function, err)
	}
	result, err := env.Proc.Check(ctx, proc.Command{
		Argv:  []string{"sudo", "-n", "-u", a.config.SudoUser, "--", program, "call", "-c", a.config.Dir, "--" + DelegateFlag},
		Stdin: bytes.NewReader(request),
	})
	var ret wire.Return
	if err == nil {
		err = wire.Receive(strings.NewReader(result.Stdout), wire.MaxAnswer, wire.KindReturn, &ret)
	}
	if err != nil {
		return invoke.Failure(call.Function, fmt.Errorf("running as sudo_user %s: %w", a.config.SudoUser, err))
	}
	return invoke.Outcome{Result: function.Result{Value: ret.Value.Value(), Retcode: ret.Retcode, Outputter: ret.Outputter}}
}

// ServeDelegated is the other end of sudo.
func (c *Caller) ServeDelegated(ctx context.Context, in io.Reader, out io.Writer) error {
	request, err := io.ReadAll(io.LimitReader(in, wire.MaxRequest))
	if err != nil {
		return err
	}
	var job wire.Job
	if err := wire.Unmarshal(request, &job); err != nil {
		return err
	}
	job.Executors = []string{"direct_call"}
	return wire.Send(out, wire.KindReturn, c.execute(ctx, job, hooks{}).Return(job.JID))
}
