package minion

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"salt/modes/client"
	"salt/modes/config"
	"salt/modes/invoke"
	"salt/modes/master"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/link"
	"salt/transport/wire"
)

func (a *agent) publishModule() function.Module {
	return function.Module{Name: "publish", Functions: []function.Function{
		function.Define("publish", "Run a function on other minions, as the master's peer setting allows, and return their results.",
			a.publish(func(r wire.Result) value.Value { return r.Return.Value.Value() })),
		function.Define("full_data", "As publish.publish, with each minion's retcode and the job id.",
			a.publish(func(r wire.Result) value.Value {
				return value.NewDict("ret", r.Return.Value.Value(), "retcode", r.Return.Retcode, "jid", string(r.Return.JID))
			})),
		function.Define("runner", "Run a runner on the master, as its peer_run setting allows.", a.publishRunner),
	}}
}

var errNoMaster = errors.New("this needs a master, and the minion is masterless")

type publishArgs struct {
	Target   value.Value   `arg:"tgt,required" doc:"The minions to run it on."`
	Function string        `arg:"fun,required" doc:"The function."`
	Args     value.Value   `arg:"arg" doc:"Its arguments: a list, or text with commas between them."`
	Kind     string        `arg:"tgt_type,alias=expr_form" default:"glob" doc:"How to read tgt."`
	Returner string        `arg:"returner" doc:"A returner for the targets to use as well."`
	Timeout  time.Duration `arg:"timeout" default:"5" doc:"Seconds to wait for the results."`
	Via      string        `arg:"via_master,unsupported"`
}

func peerCall(name string, given value.Value) (wire.Call, error) {
	if text, ok := given.(string); ok {
		args, kwargs := invoke.Parse(strings.Split(text, ","), nil)
		return invoke.NewCall(name, args, kwargs)
	}
	return invoke.NewCall(name, value.Listify(given), nil)
}

func (a *agent) publish(shape func(wire.Result) value.Value) func(context.Context, *function.Env, publishArgs) (*value.Dict, error) {
	return func(ctx context.Context, _ *function.Env, args publishArgs) (*value.Dict, error) {
		if a.uplink == nil {
			return nil, errNoMaster
		}
		call, err := peerCall(args.Function, args.Args)
		if err != nil {
			return nil, err
		}
		job := wire.Job{Calls: []wire.Call{call}, Returners: strings.Fields(strings.ReplaceAll(args.Returner, ",", " "))}
		if job.Target, err = invoke.NewTarget(args.Kind, args.Target); err != nil {
			return nil, err
		}
		waiting, cancel := context.WithTimeout(ctx, args.Timeout)
		defer cancel()
		results := value.NewDict()
		err = wire.Publish.Stream(waiting, a.uplink, wire.Publication{Job: job, Timeout: args.Timeout}, func(update wire.Update) error {
			for _, result := range update.Results {
				if result.Status.Answered() {
					results.Set(string(result.Minion), shape(result))
				}
			}
			return nil
		})
		if waiting.Err() != nil || wire.CodeOf(err) == wire.CodeNoMatch {
			return results, context.Cause(ctx)
		}
		return results, a.logRefusal(args.Function, err)
	}
}

type publishRunnerArgs struct {
	Function string      `arg:"fun,required" doc:"The runner."`
	Args     value.Value `arg:"arg" doc:"Its arguments: a list, or text with commas between them."`
	Timeout  float64     `arg:"timeout" doc:"Not needed: the function returns when the runner does."`
}

func (a *agent) publishRunner(ctx context.Context, _ *function.Env, args publishRunnerArgs) (value.Value, error) {
	if a.uplink == nil {
		return nil, errNoMaster
	}
	call, err := peerCall(args.Function, args.Args)
	if err != nil {
		return nil, err
	}
	last, err := wire.RunOnMaster.Call(ctx, a.uplink, wire.MasterCall{Call: call})
	if err != nil || last.Return == nil {
		return value.NewDict(), a.logRefusal(args.Function, err)
	}
	return function.Result{Value: last.Return.Value.Value(), Retcode: last.Return.Retcode}, nil
}

// logRefusal turns a refusal into a line in the log, since Salt's callers expect an empty result.
func (a *agent) logRefusal(name string, err error) error {
	if wire.CodeOf(err) != wire.CodeDenied {
		return err
	}
	a.host.Log.Warn("the master refused a peer call", "fun", name, "error", err)
	return nil
}

// onLocalMaster reaches a master that shares the minion's machine and config folder, as this process's user.
func (a *agent) onLocalMaster(wheel bool) func(context.Context, *function.Env, invoke.MasterArgs) (function.Result, error) {
	return func(ctx context.Context, env *function.Env, args invoke.MasterArgs) (function.Result, error) {
		source := config.Source{Dir: a.config.Dir}
		if _, err := os.Stat(filepath.Join(source.Dir, "master")); err != nil {
			source.Dir = ""
		}
		settings, err := source.Master()
		call, callErr := args.Call(env, wheel)
		if err := errors.Join(err, callErr); err != nil {
			return function.Result{}, err
		}
		last, err := client.Client{Socket: settings.Socket()}.Run(ctx, call, nil)
		// With a master that is merely stopped, an answer that knew of no minion would be a wrong one.
		if errors.Is(err, link.ErrNotListening) && !wheel && master.NeverRan(settings) {
			jid, outcome, err := master.RunAlone(ctx, settings, env.Job.User, call)
			return args.Shape(call, jid, env.Job.User, outcome.Result), cmp.Or(err, outcome.Err)
		}
		if err != nil {
			return function.Result{}, err
		}
		result := function.Result{Value: last.Return.Value.Value(), Retcode: last.Return.Retcode}
		if last.Raised {
			return result, errors.New(strings.TrimPrefix(value.Str(result.Value), "ERROR: "))
		}
		return args.Shape(call, last.JID, last.User, result), nil
	}
}
