package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"

	"salt/state/engine"
	"salt/state/function"
	"salt/state/sls"
	"salt/state/source"
	"salt/state/tree"
	"salt/state/value"
)

// Salt's retcodes for a state run.
const (
	compileFailure = 1
	stateFailure   = 2
	pillarFailure  = 5
)

// Names is a list, or one text with commas in it.
type Names []string

// Bind implements bind.Binder.
func (n *Names) Bind(v value.Value) error {
	if items, isList := value.Items(v); isList || v == nil {
		*n = value.Texts(items)
		return nil
	}
	for name := range strings.SplitSeq(value.Str(v), ",") {
		if name = strings.TrimSpace(name); name != "" {
			*n = append(*n, name)
		}
	}
	return nil
}

// Options are the arguments that every function which compiles states takes.
type Options struct {
	Test             *bool       `arg:"test" doc:"Change nothing, and report what would change. The default is the config's test."`
	Queue            value.Value `arg:"queue,keyword" doc:"Wait for other runs; a number waits only if there are fewer than that. The default is the config's state_queue."`
	Concurrent       bool        `arg:"concurrent,keyword" doc:"Run beside another run."`
	Saltenv          string      `arg:"saltenv,keyword" doc:"The saltenv to take files from."`
	Pillarenv        string      `arg:"pillarenv,keyword" doc:"The pillar environment."`
	Pillar           *value.Dict `arg:"pillar,keyword" doc:"Pillar data to lay over the minion's."`
	Exclude          value.Value `arg:"exclude,keyword" doc:"SLS names to leave out, or a list of {id: ID} and {sls: NAME}."`
	Mock             bool        `arg:"mock,keyword" doc:"Order the states, and call none of them."`
	Force            bool        `arg:"force,keyword" doc:"Go on although the pillar has errors."`
	Terse            value.Value `arg:"terse,keyword" doc:"If True, return only the states that changed or did not succeed."`
	Events           *bool       `arg:"state_events,keyword" doc:"Fire an event as each state ends."`
	SyncMods         Names       `arg:"sync_mods,keyword" doc:"Kinds of custom module to sync first, or all."`
	OrchestrationJID string      `arg:"orchestration_jid,keyword" doc:"The orchestration that this run is a step of."`
	PillarEnc        value.Value `arg:"pillar_enc,keyword,unsupported"`
	LocalConfig      value.Value `arg:"localconfig,keyword,unsupported"`
	Cache            value.Value `arg:"cache,keyword,unsupported"`
	CacheName        value.Value `arg:"cache_name,keyword,unsupported"`
	Ignored          *value.Dict `arg:"**" doc:"Other keywords are passed over, with a warning."`

	// lockless is set for an orchestration, of which any number may run.
	lockless bool
	journal  *engine.Journal
}

// session is one call's view of the tree, with its own pillar.
type session struct {
	Options
	env     *function.Env
	tree    *tree.Tree
	request function.PillarRequest
}

// refusal is an error that Salt returns as a list of messages, with a retcode.
type refusal struct {
	messages value.Value
	retcode  int
}

func (r *refusal) Error() string { return strings.Join(value.Texts(value.Listify(r.messages)), "\n") }

func refuse(faults sls.Faults) error {
	if len(faults) == 0 {
		return nil
	}
	return &refusal{faults.Value(), compileFailure}
}

// nesting counts the calls of this module that one job has open, as when a state or a template makes one.
type nesting struct{ calls, runs atomic.Int32 }

// realRuns counts the runs of one job that were neither dry nor mocked.
type realRuns struct{ atomic.Int32 }

const maxNesting = 50

// view gives work a session, and turns its refusal into a return.
func (o Options) view(ctx context.Context, env *function.Env, work func(*session) (value.Value, error)) (function.Result, error) {
	open := function.Instance[nesting](env.Memo)
	defer open.calls.Add(-1)
	if open.calls.Add(1) > maxNesting {
		return function.Result{}, fmt.Errorf("state functions call one another more than %d deep", maxNesting)
	}
	s, err := o.open(ctx, env)
	if err != nil {
		return refused(err)
	}
	returned, err := work(s)
	if err != nil {
		return refused(err)
	} else if result, ok := returned.(function.Result); ok {
		return result, nil
	}
	return function.Result{Value: returned}, nil
}

func refused(err error) (function.Result, error) {
	if r, ok := errors.AsType[*refusal](err); ok {
		return function.Result{Value: r.messages, Retcode: r.retcode}, nil
	} else if busy, ok := errors.AsType[*engine.BusyError](err); ok {
		return function.Result{Value: describe(busy.Others), Retcode: compileFailure}, nil
	}
	return function.Result{}, err
}

// act is view for work that runs states: it takes the machine's turn first.
func (o Options) act(ctx context.Context, env *function.Env, work func(*session) (value.Value, error)) (result function.Result, err error) {
	defer func() { result.Outputter = "highstate" }()
	open := function.Instance[nesting](env.Memo)
	defer open.runs.Add(-1)
	// A run that a state starts is part of the run that has the turn.
	if open.runs.Add(1) == 1 {
		if work, err = o.takeOffer(ctx, env, work); err != nil {
			return function.Result{}, err
		}
		defer func() {
			// A run that is stopped may go on by its journal. Pauses that stay otherwise do no harm.
			if o.journal == nil || ctx.Err() == nil {
				_ = engine.Resume(env.Host, env.Job.JID, engine.EveryState)
			}
		}()
		if !o.lockless {
			release, err := engine.Admit(ctx, env, o.admission(env))
			if err != nil {
				return refused(err)
			}
			defer release()
		}
	}
	return o.view(ctx, env, work)
}

func (o Options) admission(env *function.Env) engine.Admission {
	queue := o.Queue
	if queue == nil {
		queue = env.Opts.Get("state_queue")
	}
	a := engine.Admission{Concurrent: o.Concurrent, Background: o.Ignored.Has(engine.BackgroundKeyword)}
	if limit, isNumber := queue.(int); isNumber && limit > 0 {
		a.Queue = limit
	} else if queue == true {
		a.Queue = math.MaxInt
	}
	return a
}

func (o Options) open(ctx context.Context, job *function.Env) (*session, error) {
	for key := range o.Ignored.All() {
		switch name := value.Str(key); {
		case o.Test == nil && (name == "Test" || name == "TEST"):
			o.Test = new(value.Truthy(o.Ignored.Get(key)))
		case !strings.HasPrefix(name, "__"):
			job.Log.Warn(fmt.Sprintf("'%s' is not an argument of %s, and has no effect.%s", name, job.Job.Function,
				source.Suggestion(name, []string{"test", "queue", "concurrent", "saltenv", "pillarenv", "pillar", "exclude", "mock"})))
		}
	}
	configured := job.Opts.Text("saltenv")
	if value.Truthy(job.Opts.Get("lock_saltenv")) && o.Saltenv != "" && o.Saltenv != configured {
		return nil, errors.New("lock_saltenv is enabled, saltenv cannot be changed")
	}
	s := &session{Options: o, request: function.PillarRequest{Saltenv: o.Saltenv, Pillarenv: o.Pillarenv, Override: o.Pillar, Inert: job.Inert}}
	if o.Pillarenv == "" && value.Truthy(job.Opts.Get("pillarenv_from_saltenv")) {
		s.request.Pillarenv = o.Saltenv
	}
	s.Saltenv = cmp.Or(o.Saltenv, configured)
	pillar, err := job.PillarSource.Compile(ctx, s.request)
	if err != nil {
		return nil, err
	}
	if faults := value.Listify(pillar.Get("_errors")); len(faults) > 0 && !o.Force {
		return nil, &refusal{value.NewList(append([]value.Value{"Pillar failed to render with the following messages:"}, faults...)...), pillarFailure}
	}
	s.env = job.WithPillar(pillar)
	s.env.Step, s.env.Saltenv = nil, s.Saltenv
	s.env.Job.OrchestrationJID = cmp.Or(o.OrchestrationJID, job.Job.OrchestrationJID)
	testGrain, _ := job.Grain("test")
	// A run that a dry run starts is dry too, whatever it asks for.
	s.env.Test = job.Test || *cmp.Or(o.Test, new(value.Truthy(job.Opts.Get("test")) || testGrain == true || pillar.Get("test") == true))
	s.tree, err = tree.Open(ctx, s.env)
	return s, err
}

// sync fetches custom modules from the file server, if this host can load any.
func (s *session) sync(ctx context.Context, kinds Names, saltenvs []string) error {
	before := s.env.Functions()
	for _, kind := range kinds {
		if kind == "True" {
			kind = "all"
		}
		if name := "saltutil.sync_" + kind; s.env.Registry.HasFunction(name) {
			if _, err := s.env.Call(ctx, name, nil, value.NewDict("saltenv", value.Strings(saltenvs))); err != nil {
				return err
			}
		} else if kind != "all" {
			s.env.Log.Warn(fmt.Sprintf("sync_mods names '%s', which is no kind of custom module that is supported", kind))
		}
	}
	if s.env.Functions() == before {
		return nil
	}
	// The pillar may depend on the grains that were just synced.
	pillar, err := s.env.PillarSource.Compile(ctx, s.request)
	if s.env.Registry = s.env.Functions(); err == nil && !pillar.Has("_errors") {
		s.env.SetPillar(pillar)
	}
	return err
}

func (s *session) gatherNamed(mods Names) (*sls.High, error) {
	high, faults := s.tree.Gatherer().Select(sls.Selection{Saltenv: cmp.Or(s.Saltenv, "base"), Names: mods})
	return high, refuse(faults)
}

// matching returns what the top file gives to this minion.
func (s *session) matching() ([]sls.Selection, error) {
	targets, faults := s.tree.Top(s.Saltenv)
	if len(faults) > 0 {
		return nil, refuse(faults)
	}
	selections, faults := s.tree.Matching(targets)
	if len(faults) > 0 {
		return nil, refuse(faults)
	}
	return s.tree.WithTops(selections, s.Saltenv)
}

func (s *session) gatherTop() (*sls.High, error) {
	selections, err := s.matching()
	if err != nil {
		return nil, err
	}
	high, faults := s.tree.Gatherer().Select(selections...)
	return high, refuse(faults)
}

// compile takes what a gather function returns.
func (s *session) compile(high *sls.High, err error) (*sls.Plan, error) {
	if err != nil {
		return nil, err
	}
	if text, ok := s.Exclude.(string); ok {
		var names Names
		_ = names.Bind(text) // it takes any text
		high.Exclude(value.Strings(names).Items)
	} else {
		high.Exclude(value.Listify(s.Exclude))
	}
	options := engine.CompileOptions(s.env)
	options.Grouped = true
	plan, faults := sls.Compile(high, options)
	return plan, refuse(faults)
}

// run runs a plan, and returns a function.Result.
func (s *session) run(ctx context.Context, plan *sls.Plan) (function.Result, error) {
	if !s.env.Test && !s.Mock {
		function.Instance[realRuns](s.env.Memo).Add(1)
	}
	settings := s.tree.Settings
	report, err := engine.Run(ctx, s.env, plan, engine.Options{
		Mock: s.Mock, Failhard: settings.Failhard, Events: *cmp.Or(s.Events, &settings.Events), Pillar: s.request,
		Journal: s.journal,
	})
	result := function.Result{Value: report.Returns}
	if report.Failed {
		result.Retcode = stateFailure
	}
	if s.Terse == true || s.env.Opts.Get("state_data") == "terse" {
		notable := value.NewDict()
		for tag, returned := range report.Returns.All() {
			if state := returned.(*value.Dict); state.Get("result") != true || value.Truthy(state.Get("changes")) {
				notable.Set(tag, state)
			}
		}
		result.Value = notable
	}
	return result, err
}

func (s *session) compileAndRun(ctx context.Context, high *sls.High, err error) (value.Value, error) {
	plan, err := s.compile(high, err)
	if err != nil {
		return nil, err
	}
	return s.run(ctx, plan)
}
