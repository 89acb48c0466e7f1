// Package runners holds the functions of salt-run. They run inside the master and
// read its store, so they tell the same to the CLI, the API and an orchestration.
package runners

import (
	"context"
	"errors"
	"strings"
	"time"

	"salt/modes/invoke"
	"salt/modes/master/access"
	"salt/modes/master/dispatch"
	"salt/modes/master/events"
	"salt/state/function"
	"salt/state/modules/sys"
	"salt/state/value"
	"salt/transport/wire"
)

// Modules returns the runners of a master.
func Modules(d *dispatch.Dispatcher) []function.Module {
	m := masterOf(d)
	return []function.Module{
		m.batchModule(), m.cacheModule(), m.fileserverModule(), gitPillarModule(), m.jobsModule(),
		m.manageModule(), m.mineModule(), m.testModule(), errorModule(),
		m.matchModule(), m.driftModule(),
		{Name: "config", Functions: []function.Function{
			function.Query("get", "Return a setting of the master's config, with passwords masked.", m.configGet),
		}},
		{Name: "doc", Functions: []function.Function{
			function.Query("runner", "Document the runners.", func(_ context.Context, _ *function.Env, args sys.Selection) (value.Value, error) {
				return sys.Functions(m.runners()).Docs(args.Patterns), nil
			}),
			function.Query("wheel", "Document the wheel functions.", func(_ context.Context, _ *function.Env, args sys.Selection) (value.Value, error) {
				return sys.Functions(m.wheel).Docs(args.Patterns), nil
			}),
			function.Query("execution", "Document the execution functions.", func(_ context.Context, env *function.Env, args sys.Selection) (value.Value, error) {
				return sys.Functions(env.Registry).Docs(args.Patterns), nil
			}),
		}},
		{Name: "event", Functions: []function.Function{function.Define("send", "Put an event on the bus.", m.sendEvent)}},
		{Name: "salt", Functions: []function.Function{
			function.Define("cmd", "Run an execution function on the master itself.", runHere),
			function.Define("execute", "Run a function on minions, and return their results.", m.execute),
		}},
		{Name: "state", Functions: []function.Function{
			function.Query("event", "Print events as they come, one a line: the tag, a tab and the data as JSON.", m.printEvents),
		}},
	}
}

type anyArgs struct {
	Args   []value.Value `arg:"*" doc:"Positional arguments."`
	Kwargs *value.Dict   `arg:"**" doc:"Keyword arguments."`
}

type configArgs struct {
	Key       string      `arg:"key,required" doc:"The setting; a path reaches inside it."`
	Default   value.Value `arg:"default" default:"" doc:"What to return if it is not set."`
	Delimiter string      `arg:"delimiter" default:":" doc:"What separates the parts of a path."`
}

func (m master) configGet(_ context.Context, _ *function.Env, args configArgs) (value.Value, error) {
	if setting, ok := value.Traverse(m.config.Shown(), args.Key, args.Delimiter); ok {
		return value.Clone(setting), nil
	}
	return args.Default, nil
}

type eventArgs struct {
	Tag  string      `arg:"tag,required" doc:"The event's tag."`
	Data *value.Dict `arg:"data" doc:"Its data."`
}

func (m master) sendEvent(_ context.Context, _ *function.Env, args eventArgs) (bool, error) {
	packed, err := wire.Pack(args.Data)
	if err := errors.Join(err, events.Check(wire.Event{Tag: args.Tag, Data: packed})); err != nil {
		return false, err
	}
	m.bus.Publish(args.Tag, args.Data)
	return true, nil
}

type printEventsArgs struct {
	Match   string `arg:"tagmatch" default:"*" doc:"A glob or a regular expression for the tags."`
	Count   int    `arg:"count" default:"-1" doc:"End after this many events."`
	Quiet   bool   `arg:"quiet" doc:"Print nothing."`
	SockDir string `arg:"sock_dir,unsupported"`
	Pretty  bool   `arg:"pretty" doc:"Indent the data, and sort its keys."`
	Node    string `arg:"node,unsupported" default:"master"`
}

func (m master) printEvents(ctx context.Context, _ *function.Env, args printEventsArgs) (string, error) {
	enough := errors.New("enough events")
	err := m.bus.Listen(events.Everywhere, "*").Each(ctx, func(event wire.Event) error {
		if !access.NameMatches(args.Match, event.Tag) {
			return nil
		}
		data, err := value.JSON(event.Data.Value(), value.JSONStyle{Multiline: args.Pretty, Indent: "    ", SortKeys: args.Pretty})
		if err != nil {
			data = "{}" // a minion's odd data must not end everyone's listener
		}
		if !args.Quiet {
			if err := dispatch.Print(ctx, event.Tag+"\t"+data+"\n"); err != nil {
				return err
			}
		}
		if args.Count--; args.Count == 0 {
			return enough
		}
		return nil
	})
	if errors.Is(err, enough) {
		err = nil
	}
	return "", err
}

type runHereArgs struct {
	Function string `arg:"fun,required" doc:"The execution function."`
	anyArgs
}

func runHere(ctx context.Context, env *function.Env, args runHereArgs) (function.Result, error) {
	args.Kwargs.Delete("with_pillar") // the master's pillar is always there
	env = env.Derive()
	env.Job.Function = args.Function
	result, err := env.Call(ctx, args.Function, args.Args, args.Kwargs)
	result.Outputter = "" // the result is not under a minion's id, as outputters expect
	return result, err
}

type executeArgs struct {
	Target    value.Value   `arg:"tgt,required" doc:"The minions."`
	Function  string        `arg:"fun,required" doc:"The function."`
	Args      []value.Value `arg:"arg" doc:"Its arguments."`
	Timeout   time.Duration `arg:"timeout" doc:"Seconds for which a minion may be out of touch."`
	Kind      string        `arg:"tgt_type" default:"glob" doc:"How to read tgt."`
	Returners string        `arg:"ret" doc:"Returners for the minions to use as well, with commas between."`
	JID       wire.JID      `arg:"jid" doc:"An id to propose for the job, which makes the call safe to repeat."`
	Kwargs    *value.Dict   `arg:"kwarg" doc:"Its keyword arguments."`
}

func (m master) collect(ctx context.Context, env *function.Env, args executeArgs) (*wire.Tally, error) {
	call, err := invoke.NewCall(args.Function, args.Args, args.Kwargs)
	target, targetErr := givenTarget(ctx, args.Kind, args.Target)
	if err := errors.Join(err, targetErr); err != nil {
		return &wire.Tally{}, err
	}
	job := wire.Job{
		JID: args.JID, Calls: []wire.Call{call}, Target: target, Orchestration: wire.JID(env.Job.OrchestrationJID),
		Returners: strings.Fields(strings.ReplaceAll(args.Returners, ",", " ")),
	}
	return m.Collect(ctx, env.Job.User, wire.Publication{Job: job, Timeout: args.Timeout})
}

func (m master) execute(ctx context.Context, env *function.Env, args executeArgs) (function.Result, error) {
	tally, err := m.collect(ctx, env, args)
	results, retcode := value.NewDict(), 0
	for _, result := range tally.Results {
		results.Set(string(result.Minion), result.Shown())
		retcode = max(retcode, min(result.Exit(), 1))
	}
	return function.Result{Value: results, Retcode: retcode}, err
}
