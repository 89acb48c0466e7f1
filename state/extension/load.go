package extension

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"salt/state/bind"
	"salt/state/function"
	"salt/state/value"
)

// loadLimit is how long one module may take to load, or one file's grains to be gathered.
const loadLimit = 20 * time.Second

func withLoadLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, loadLimit, fmt.Errorf("it took more than the limit of %v to load", loadLimit))
}

type qualified struct {
	kind Kind
	name string
}

type definition struct {
	file     *file
	function string // as the file knows it
}

// set is the modules of one load. It does not change once that has returned.
type set struct {
	defined map[qualified]definition
	runners func() *function.Registry
}

// Load returns this machine's custom execution modules and states. One that cannot be loaded
// is logged, and comes back with only a Fault. env is what their __virtual__ functions see.
func Load(ctx context.Context, env *function.Env) []function.Module {
	s := &set{defined: map[qualified]definition{}}
	return s.load(ctx, env, Modules, States)
}

// LoadRunners is Load for runners, which call those of registry.
func LoadRunners(ctx context.Context, env *function.Env, registry func() *function.Registry) []function.Module {
	s := &set{defined: map[qualified]definition{}, runners: registry}
	return s.load(ctx, env, Runners)
}

func (s *set) load(ctx context.Context, env *function.Env, kinds ...Kind) (modules []function.Module) {
	env = env.Derive()
	env.Memo = &function.Memo{}
	defer env.Memo.Release()
	env.Begin(ctx)
	for _, kind := range kinds {
		files, err := scan(env.Host, kind)
		if err != nil {
			env.Log.Error(err.Error())
		}
		// A __virtual__ often asks for a function of another module, which may come later.
		for progressed := true; len(files) > 0 && progressed; {
			var declined []*file
			var excuses []function.Module
			for _, f := range files {
				if module, retry := s.describe(ctx, env, f); retry {
					declined, excuses = append(declined, f), append(excuses, module)
				} else {
					modules, env.Registry = append(modules, module), env.Registry.With(module)
				}
			}
			if progressed, files = len(declined) < len(files), declined; !progressed {
				modules = append(modules, excuses...)
			}
		}
	}
	return modules
}

// described is a module's answer to "describe".
type described struct {
	Name      string      `arg:"name"`
	Declined  *string     `arg:"declined"`
	Functions *value.Dict `arg:"functions"`
}

// documented is one function of it. An executable may give only the text.
type documented struct {
	Doc       string `arg:"doc"`
	Attribute string `arg:"attribute"`
	Params    *[]struct {
		Name     string `arg:"name,required"`
		Default  string `arg:"default"`
		Required bool   `arg:"required"`
	} `arg:"params"`
}

func (d documented) declare(name string) function.Declaration {
	params := []bind.Param{{Name: "*"}, {Name: "**"}}
	if d.Params != nil {
		params = nil
		for _, p := range *d.Params {
			params = append(params, bind.Param{Name: p.Name, Default: p.Default, Required: p.Required})
		}
	}
	return function.Declare(name, d.Doc, bind.NewSignature(params))
}

// describe loads one file. declined is set if it was sound, but its __virtual__ said no.
func (s *set) describe(ctx context.Context, env *function.Env, f *file) (module function.Module, declined bool) {
	ctx, cancel := withLoadLimit(ctx)
	defer cancel()
	var about described
	answer, err := s.ask(ctx, env, f, value.NewDict("do", "describe"))
	if err == nil {
		if err = bind.Convert(&about, answer.Get("return")); err != nil {
			err = fmt.Errorf("%s: its description %w", f.shown, err)
		}
	}
	if err == nil && about.Declined != nil {
		return function.Module{Name: f.likelyName(), Fault: fmt.Sprintf("'%s' __virtual__ returned False: %s", f.name, *about.Declined)}, true
	}
	if module.Name = cmp.Or(about.Name, f.name); err == nil {
		err = s.define(&module, f, about.Functions)
	}
	if err != nil {
		env.Log.Error("A custom module was not loaded: " + err.Error())
		return function.Module{Name: f.likelyName(), Fault: "Its module was not loaded: " + err.Error()}, false
	}
	return module, false
}

func (s *set) define(module *function.Module, f *file, functions *value.Dict) error {
	var watch function.Planner
	for key, about := range functions.All() {
		name, d := value.Str(key), documented{Doc: value.Str(about)}
		if details, ok := about.(*value.Dict); ok {
			d.Doc = ""
			if err := bind.Settings(&d, details); err != nil {
				return fmt.Errorf("%s: in its description of %s: %w", f.shown, name, err)
			}
		}
		found, declaration := definition{f, cmp.Or(d.Attribute, name)}, d.declare(name)
		if !f.borrowed {
			s.defined[qualified{f.kind, module.Name + "." + name}] = found
		}
		switch {
		case f.kind != States:
			module.Functions = append(module.Functions, s.function(module.Name+"."+name, declaration, found))
		case name == "mod_watch":
			watch = s.planner(declaration.Signature(), found)
		case !slices.Contains([]string{"mod_init", "mod_aggregate", "mod_beacon"}, name):
			module.States = append(module.States, function.State{Declaration: declaration, Plan: s.planner(declaration.Signature(), found)})
		}
	}
	for i := range module.States {
		module.States[i].Watch = watch
	}
	return nil
}

func (s *set) function(fullName string, d function.Declaration, found definition) function.Function {
	return function.Foreign(d, func(ctx context.Context, env *function.Env, args []value.Value, kwargs *value.Dict) (function.Result, error) {
		result, err := s.call(ctx, env, found.file, found.function, args, kwargs)
		if fault, ok := errors.AsType[*Error](err); ok && fault.wrongArguments {
			err = &function.ArgumentError{Function: fullName, Err: err}
		}
		return result, err
	})
}

// planner adapts a state that plans and applies in one call. In a dry run that call is the plan, and it is told to change nothing.
func (s *set) planner(signature *bind.Signature, found definition) function.Planner {
	return func(ctx context.Context, env *function.Env, arguments *value.Dict) (function.Plan, error) {
		kwargs := value.NewDict()
		if env.Step != nil {
			kwargs = env.Step.Low()
		}
		if kwargs.Update(arguments); found.function == "mod_watch" && !kwargs.Has("sfun") {
			kwargs.Set("sfun", kwargs.Get("fun"))
		}
		for _, key := range kwargs.Keys() {
			if !signature.TakesAnyKeyword() && !signature.Declares(value.Str(key)) {
				kwargs.Delete(key)
			}
		}
		run := func(ctx context.Context) (function.Outcome, error) {
			result, err := s.call(ctx, env, found.file, found.function, nil, kwargs)
			if err != nil {
				return function.Outcome{}, fmt.Errorf("An exception occurred in this state: %w", err)
			}
			return outcomeOf(result.Value, found.file)
		}
		if !env.Test {
			return function.Pending("", nil, run), nil
		}
		outcome, err := run(ctx)
		return function.Plan{Outcome: outcome}, err
	}
}

func outcomeOf(returned value.Value, f *file) (function.Outcome, error) {
	report, _ := returned.(*value.Dict)
	if !report.Has("result") || report.Dict("changes") == nil || !report.Has("comment") {
		return function.Outcome{}, fmt.Errorf("%s: a state must return a dict of name, result, comment and changes (a dict), not %.200s", f.shown, value.Repr(returned))
	}
	outcome := function.Outcome{
		Comment: report.Text("comment"), Changes: report.Dict("changes"), Extra: report,
		Warnings: value.Texts(value.Listify(report.Get("warnings"))),
	}
	if result := report.Get("result"); result == nil {
		outcome.Verdict = function.WouldChange
	} else if !value.Truthy(result) {
		outcome.Verdict = function.Failure
	}
	for _, key := range []string{"result", "changes", "warnings"} {
		report.Delete(key)
	}
	if _, isList := report.Get("comment").(*value.List); !isList {
		report.Delete("comment")
	}
	return outcome, nil
}

// GatherGrains runs this machine's custom grains, or returns nil if it has none. A file that fails is logged and passed over.
func GatherGrains(ctx context.Context, env *function.Env) *value.Dict {
	files, err := scan(env.Host, Grains)
	if err != nil {
		env.Log.Error(err.Error())
	} else if len(files) == 0 {
		return nil
	}
	env = env.Derive()
	env.Memo = &function.Memo{}
	defer env.Memo.Release()
	grains := value.NewDict()
	for _, f := range files {
		ctx, cancel := withLoadLimit(ctx)
		answer, err := (*set)(nil).ask(ctx, env, f, value.NewDict("do", "grains", "earlier", grains))
		if cancel(); err != nil {
			env.Log.Error("Custom grains were not gathered: " + err.Error())
		} else if value.Truthy(env.Opts.Get("grains_deep_merge")) {
			value.Merge(grains, answer.Dict("return"), false)
		} else {
			grains.Update(answer.Dict("return"))
		}
	}
	return grains
}

// ErrNoPillar reports that no custom pillar has the name asked for.
var ErrNoPillar = errors.New("there is no such custom pillar")

// Pillar runs the ext_pillar function of a custom pillar, for env's minion. Under env.Inert it runs nothing.
func Pillar(ctx context.Context, env *function.Env, name string, sofar *value.Dict, args []value.Value, kwargs *value.Dict) (*value.Dict, error) {
	plugin, err := Own(env.Host, Pillars, name)
	if plugin == nil {
		return nil, cmp.Or(err, ErrNoPillar)
	}
	return plugin.Pillar(ctx, env, sofar, args, kwargs)
}

// Pillar is the function Pillar for any such plugin.
func (p *Plugin) Pillar(ctx context.Context, env *function.Env, sofar *value.Dict, args []value.Value, kwargs *value.Dict) (*value.Dict, error) {
	if env.Inert {
		return nil, nil
	}
	returned, err := p.Call(ctx, env, "ext_pillar", append([]value.Value{env.ID, sofar}, args...), kwargs)
	if errors.Is(err, ErrNoModule) {
		return nil, ErrNoPillar
	}
	data, ok := returned.(*value.Dict)
	if !ok && value.Truthy(returned) {
		err = fmt.Errorf("%s: ext_pillar must return a dict, not a %s", p.file.shown, value.TypeName(returned))
	}
	return data, err
}
