package invoke

import (
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

// MasterArgs are the arguments of saltutil.runner and saltutil.wheel, on a minion and on the master.
type MasterArgs struct {
	Name       string        `arg:"name,required" doc:"The function."`
	Args       []value.Value `arg:"arg" doc:"Its arguments."`
	Kwargs     *value.Dict   `arg:"kwarg" doc:"Its keyword arguments."`
	FullReturn bool          `arg:"full_return" doc:"Return the whole job record."`
	Extra      *value.Dict   `arg:"**" doc:"More keyword arguments for it."`
}

// Call returns the request for a job in env.
func (args MasterArgs) Call(env *function.Env, wheel bool) (wire.MasterCall, error) {
	kwargs := args.Kwargs.Copy()
	kwargs.Update(args.Extra)
	call, err := NewCall(args.Name, args.Args, kwargs)
	return wire.MasterCall{Call: call, Wheel: wheel, Orchestration: wire.JID(env.Job.OrchestrationJID)}, err
}

// Shape returns a result as Salt does: a wheel function's always comes in its job record.
func (args MasterArgs) Shape(call wire.MasterCall, jid wire.JID, user string, result function.Result) function.Result {
	if call.Wheel || args.FullReturn {
		result.Value = MasterRecord(call, jid, user, result)
	}
	return result
}

// MasterRecord is the job record of a runner or a wheel function.
func MasterRecord(call wire.MasterCall, jid wire.JID, user string, result function.Result) *value.Dict {
	prefix := "runner."
	if call.Wheel {
		prefix = "wheel."
	}
	args, kwargs := Arguments(call.Call, func(string) bool { return false })
	if kwargs.Len() > 0 {
		args = append(args, kwargs)
	}
	return value.NewDict("fun", prefix+call.Call.Function, "jid", string(jid), "user", user, "fun_args", value.NewList(args...),
		"return", result.Value, "success", result.Retcode == 0)
}
