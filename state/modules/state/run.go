package state

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"salt/state/bind"
	"salt/state/engine"
	"salt/state/function"
	"salt/state/render"
	"salt/state/sls"
	"salt/state/value"
)

// SLSArgs names SLS files.
type SLSArgs struct {
	Mods Names `arg:"mods,required" doc:"The SLS files: a list, or names with commas between. A name may be a glob."`
	Options
}

type highstateArgs struct {
	Options
	Whitelist Names `arg:"whitelist" doc:"Of the SLS files that the top file gives, run only these."`
}

type applyArgs struct {
	Mods Names `arg:"mods" doc:"The SLS files: a list, or names with commas between. Without any, the highstate."`
	highstateArgs
}

func apply(ctx context.Context, env *function.Env, a applyArgs) (function.Result, error) {
	if len(a.Mods) == 0 {
		return highstate(ctx, env, a.highstateArgs)
	}
	return runSLS(ctx, env, SLSArgs{a.Mods, a.Options})
}

func dryRun(ctx context.Context, env *function.Env, a applyArgs) (function.Result, error) {
	a.Test = new(true)
	return apply(ctx, env, a)
}

// Orchestrate is state.sls for the master: it neither waits for nor holds up any other run.
func Orchestrate(ctx context.Context, env *function.Env, a SLSArgs) (function.Result, error) {
	a.lockless = true
	return runSLS(ctx, env, a)
}

func runSLS(ctx context.Context, env *function.Env, a SLSArgs) (function.Result, error) {
	return a.act(ctx, env, func(s *session) (value.Value, error) {
		if reasons := disabledFiles(env, a.Mods); len(reasons) > 0 {
			return nil, &refusal{value.Strings(reasons), compileFailure}
		}
		if err := s.sync(ctx, a.SyncMods, []string{cmp.Or(s.Saltenv, "base")}); err != nil {
			return nil, err
		}
		high, err := s.gatherNamed(a.Mods)
		return s.compileAndRun(ctx, high, err)
	})
}

func highstate(ctx context.Context, env *function.Env, a highstateArgs) (function.Result, error) {
	if len(disabledFiles(env, Names{"highstate"})) > 0 {
		return function.Result{Retcode: compileFailure, Value: value.NewDict(
			"name", "Salt highstate run is disabled. To re-enable, run state.enable highstate", "result", "False", "comment", "Disabled",
		)}, nil
	}
	return a.act(ctx, env, func(s *session) (value.Value, error) { return s.runTop(ctx, a.Whitelist) })
}

func top(ctx context.Context, env *function.Env, a struct {
	File string `arg:"topfn,required" doc:"The top file's path on the file server."`
	highstateArgs
}) (function.Result, error) {
	return a.act(ctx, env, func(s *session) (value.Value, error) {
		s.tree.Settings.Top = a.File
		return s.runTop(ctx, a.Whitelist)
	})
}

func (s *session) runTop(ctx context.Context, whitelist Names) (value.Value, error) {
	selections, err := s.matching()
	if err != nil {
		return nil, err
	} else if len(selections) == 0 {
		return noStates("No Top file or master_tops data matches found. Please see master log for details."), nil
	}
	var saltenvs []string
	for i, selection := range selections {
		saltenvs = append(saltenvs, selection.Saltenv)
		selections[i].Names = slices.DeleteFunc(selection.Names, func(name string) bool {
			return len(whitelist) > 0 && !slices.Contains(whitelist, name)
		})
	}
	if s.env.Opts.Get("autoload_dynamic_modules") != false {
		if err := s.sync(ctx, Names{"all"}, saltenvs); err != nil {
			return nil, err
		}
	}
	high, faults := s.tree.Gatherer().Select(selections...)
	if len(faults) == 0 && high.Empty() {
		return noStates("No states found for this minion"), nil
	}
	return s.compileAndRun(ctx, high, refuse(faults))
}

func noStates(comment string) function.Result {
	return function.Result{Retcode: stateFailure, Value: value.NewDict("no_|-states_|-states_|-None", value.NewDict(
		"result", false, "comment", comment, "name", "No States", "changes", value.NewDict(), "__run_num__", 0,
	))}
}

func runID(ctx context.Context, env *function.Env, a struct {
	ID string `arg:"id_,required" doc:"The ID to run."`
	SLSArgs
}) (function.Result, error) {
	return a.act(ctx, env, func(s *session) (value.Value, error) {
		plan, err := s.compile(s.gatherNamed(a.Mods))
		if err != nil {
			return nil, err
		}
		if plan.Only(a.ID); len(plan.Steps) == 0 {
			return nil, fmt.Errorf("No matches for ID '%s' found in SLS '%s' within saltenv '%s'", a.ID, strings.Join(a.Mods, ","), cmp.Or(s.Saltenv, "base"))
		}
		return s.run(ctx, plan)
	})
}

func single(ctx context.Context, env *function.Env, a struct {
	Function  string      `arg:"fun,required" doc:"The state function, such as pkg.installed."`
	Name      value.Value `arg:"name,required" doc:"Its name argument."`
	Arguments *value.Dict `arg:"**" doc:"Its other arguments, and test, queue, concurrent, mock, saltenv, pillarenv or pillar."`
}) (function.Result, error) {
	module, name, dotted := strings.Cut(a.Function, ".")
	if !dotted {
		return function.Result{Value: "Invalid function passed", Retcode: compileFailure}, nil
	}
	state, own := env.Registry.State(a.Function), value.NewDict("saltenv", a.Arguments.Get("saltenv"))
	for _, key := range []string{"test", "queue", "concurrent", "mock", "pillarenv", "pillar", "pillar_enc", "state_events", "localconfig"} {
		if v, given := a.Arguments.Lookup(key); given {
			if own.Set(key, v); state == nil || !state.Signature().Declares(key) {
				a.Arguments.Delete(key)
			}
		}
	}
	var o Options
	if err := bind.Settings(&o, own); err != nil {
		return function.Result{}, &function.ArgumentError{Function: "state.single", Err: err}
	}
	a.Arguments.Update(value.NewDict("state", module, "fun", name, "name", a.Name))
	return o.runChunk(ctx, env, sls.Single(a.Arguments))
}

func (o Options) runChunk(ctx context.Context, env *function.Env, c *sls.Chunk) (function.Result, error) {
	// One state needs no SLS, and must be able to mend a machine whose pillar is broken.
	o.Force = true
	return o.act(ctx, env, func(s *session) (value.Value, error) {
		if _, faults := engine.Verify(s.env.Registry, c); faults != nil {
			return nil, &refusal{value.Strings(faults), compileFailure}
		}
		return s.run(ctx, &sls.Plan{Steps: []sls.Step{{Chunk: c}}})
	})
}

func low(ctx context.Context, env *function.Env, a struct {
	Data *value.Dict `arg:"data,required" doc:"The chunk: state, fun, name and the state's arguments."`
	Options
}) (function.Result, error) {
	missing := value.NewList()
	for _, key := range []string{"state", "fun", "name"} {
		if !a.Data.Has(key) {
			missing.Append(`Missing "` + key + `" data`)
		}
	}
	if len(missing.Items) > 0 {
		return function.Result{Value: missing, Retcode: compileFailure}, nil
	}
	result, err := a.runChunk(ctx, env, sls.Single(a.Data))
	if returns, _ := result.Value.(*value.Dict); returns.Len() == 1 {
		_, result.Value = returns.At(0)
	}
	result.Outputter = ""
	return result, err
}

func high(ctx context.Context, env *function.Env, a struct {
	Data *value.Dict `arg:"data,required" doc:"High data, as state.show_sls returns it."`
	Options
}) (function.Result, error) {
	return a.act(ctx, env, func(s *session) (value.Value, error) {
		high, faults := sls.Declare(sls.File{Value: a.Data, Saltenv: s.Saltenv})
		return s.compileAndRun(ctx, high, refuse(faults))
	})
}

func template(ctx context.Context, env *function.Env, a struct {
	Path string `arg:"tem,required" doc:"The file's path; .sls is added if it lacks that."`
	Options
}) (function.Result, error) {
	path := strings.TrimSuffix(a.Path, ".sls") + ".sls"
	return a.act(ctx, env, func(s *session) (value.Value, error) {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, &refusal{value.NewList(fmt.Sprintf("Specified SLS %s on local filesystem cannot be read: %v", path, err)), compileFailure}
		}
		return s.runText(ctx, render.Request{Name: path, Text: text, SLS: path})
	})
}

func templateText(ctx context.Context, env *function.Env, a struct {
	Text string `arg:"tem,required" doc:"The text of an SLS."`
	Options
}) (function.Result, error) {
	return a.act(ctx, env, func(s *session) (value.Value, error) {
		return s.runText(ctx, render.Request{Name: "<template-str>", Text: []byte(a.Text)})
	})
}

func (s *session) runText(ctx context.Context, request render.Request) (value.Value, error) {
	request.Saltenv = cmp.Or(s.Saltenv, "base")
	file, err := s.tree.RenderText(request)
	if err != nil {
		return nil, refuse(sls.Faults{sls.RenderFault("Rendering SLS '"+request.Name+"' failed", err)})
	}
	high, faults := s.tree.Gatherer().Local(file)
	return s.compileAndRun(ctx, high, refuse(faults))
}
