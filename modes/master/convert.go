package master

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"salt/modes/invoke"
	"salt/modes/master/rollout"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

type unconvertArgs struct {
	Target  value.Value   `arg:"tgt,required" doc:"The minions."`
	Kind    string        `arg:"tgt_type" default:"glob" doc:"How to read tgt."`
	Batch   string        `arg:"batch" default:"10%" doc:"How many to change at a time, or what share of them."`
	Timeout time.Duration `arg:"timeout" default:"120" doc:"Seconds for the new minion to answer, after which its host goes back."`
	Test    bool          `arg:"test" doc:"Only report what would be done."`
}

type convertArgs struct {
	unconvertArgs
	Force bool `arg:"force" doc:"Convert in spite of a different highstate or a missing function."`
}

func (s *Server) convertRunners() function.Module {
	return function.Module{Name: "manage", Functions: []function.Function{
		function.Define("convert", "Replace Python minions with ours, as a batch. A host whose new minion does not answer goes back.",
			func(ctx context.Context, env *function.Env, a convertArgs) (function.Result, error) {
				return s.changeMinions(ctx, env.Job.User, a, (*conversion).toOurs)
			}),
		function.Define("unconvert", "Put back the Python minions that manage.convert replaced, as a batch.",
			func(ctx context.Context, env *function.Env, a unconvertArgs) (function.Result, error) {
				return s.changeMinions(ctx, env.Job.User, convertArgs{unconvertArgs: a}, (*conversion).toPython)
			}),
	}}
}

func batchWidth(size string, total int) (int, error) {
	steps, err := rollout.ParseSteps(size, total)
	if err != nil || len(steps) > 1 {
		return 0, fmt.Errorf("batch '%.40s' is neither a count nor a share such as 10%%", size)
	}
	return steps[0], nil
}

// changeMinions begins no more once a host had to go back. One that is refused was not touched, so the rest go on.
func (s *Server) changeMinions(
	ctx context.Context, user string, a convertArgs, change func(*conversion, context.Context) (string, error),
) (function.Result, error) {
	if !s.Config.PythonMinions {
		return function.Result{}, errors.New("this needs python_minions: True in the master's config")
	}
	if a.Timeout < time.Second {
		return function.Result{}, errors.New("timeout must be at least 1 second")
	}
	target, err := invoke.NewTarget(a.Kind, a.Target)
	if err != nil {
		return function.Result{}, err
	}
	matched, missing, err := s.Roster.Resolve(ctx, target)
	ids := slices.Concat(matched, missing)
	width, badBatch := batchWidth(a.Batch, len(ids))
	if err := errors.Join(err, badBatch); err != nil {
		return function.Result{}, err
	}
	if len(ids) == 0 {
		return function.Result{}, wire.Errorf(wire.CodeNoMatch, "No minions matched the target.")
	}
	reports, turns := make([]*value.Dict, len(ids)), make(chan struct{}, min(width, len(ids)))
	var halted, failed atomic.Bool
	var hosts sync.WaitGroup
	for i, id := range ids {
		turns <- struct{}{}
		hosts.Go(func() {
			defer func() { <-turns }()
			c := &conversion{Server: s, args: a, user: user, id: id}
			comment, err := "", errors.New("it was not tried, since the batch has halted")
			if !halted.Load() && ctx.Err() == nil {
				comment, err = change(c, ctx)
			}
			if err != nil {
				comment = err.Error()
				failed.Store(true)
				halted.CompareAndSwap(false, c.begun)
			}
			reports[i] = value.NewDict("result", err == nil, "changed", err == nil && c.begun, "comment", comment)
			if len(c.differences) > 0 {
				reports[i].Set("differences", value.Strings(c.differences))
			}
		})
	}
	hosts.Wait()
	all := value.NewDict()
	for i, id := range ids {
		all.Set(string(id), reports[i])
	}
	if failed.Load() {
		return function.Result{Value: all, Retcode: 1}, nil
	}
	return function.Result{Value: all}, nil
}
