package state

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"salt/state/engine"
	"salt/state/files"
	"salt/state/function"
	"salt/state/sls"
	"salt/state/value"
)

// ShowSLS is state.show_sls, which the master also offers for orchestrations.
func ShowSLS(ctx context.Context, env *function.Env, a SLSArgs) (function.Result, error) {
	return a.view(ctx, env, func(s *session) (value.Value, error) { return highData(s.gatherNamed(a.Mods)) })
}

func showHighstate(ctx context.Context, env *function.Env, o Options) (function.Result, error) {
	return o.view(ctx, env, func(s *session) (value.Value, error) {
		high, err := s.gatherTop()
		if err != nil {
			return nil, err
		}
		return value.Clone(high.Value()), nil // as in Salt, what is declared is not judged
	})
}

// highData and lowData return copies, since a template may change them and later runs share the files' data.
func highData(high *sls.High, err error) (value.Value, error) {
	if err != nil {
		return nil, err
	}
	return value.Clone(high.Value()), refuse(high.WithoutFunction())
}

func showLowSLS(ctx context.Context, env *function.Env, a SLSArgs) (function.Result, error) {
	return a.view(ctx, env, func(s *session) (value.Value, error) {
		high, err := s.gatherNamed(a.Mods)
		if err != nil {
			return nil, err
		}
		o := engine.CompileOptions(s.env)
		o.AsWritten, o.Grouped = true, true
		plan, faults := sls.Compile(high, o)
		return lowData(plan, refuse(faults))
	})
}

func showLowstate(ctx context.Context, env *function.Env, o Options) (function.Result, error) {
	return o.view(ctx, env, func(s *session) (value.Value, error) { return lowData(s.compile(s.gatherTop())) })
}

func lowData(plan *sls.Plan, err error) (value.Value, error) {
	if err != nil {
		return nil, err
	}
	return value.Clone(value.From(engine.Lows(plan))), nil
}

func showStates(ctx context.Context, env *function.Env, o Options) (function.Result, error) {
	return o.view(ctx, env, func(s *session) (value.Value, error) {
		plan, err := s.compile(s.gatherTop())
		if err != nil {
			return nil, err
		}
		names := value.NewDict()
		for _, step := range plan.Steps {
			names.Set(step.SLS, true)
		}
		return names.Keys(), nil
	})
}

func showTop(ctx context.Context, env *function.Env, o Options) (function.Result, error) {
	return o.view(ctx, env, func(s *session) (value.Value, error) {
		selections, err := s.matching()
		matches := value.NewDict()
		for _, selection := range selections {
			matches.Set(selection.Saltenv, value.Strings(selection.Names))
		}
		return matches, err
	})
}

func showUsage(ctx context.Context, env *function.Env, o Options) (function.Result, error) {
	return o.view(ctx, env, func(s *session) (value.Value, error) {
		selections, err := s.matching()
		if err != nil {
			return nil, err
		}
		saltenvs, err := s.tree.Saltenvs()
		usage := value.NewDict()
		for _, saltenv := range saltenvs {
			names, err := s.tree.Names(saltenv)
			if err != nil {
				return nil, err
			}
			var used, unused []string
			for _, name := range names {
				if slices.ContainsFunc(selections, func(s sls.Selection) bool { return s.Saltenv == saltenv && slices.Contains(s.Names, name) }) {
					used = append(used, name)
				} else {
					unused = append(unused, name)
				}
			}
			usage.Set(saltenv, value.NewDict("used", value.Strings(used), "unused", value.Strings(unused),
				"count_all", len(names), "count_used", len(used), "count_unused", len(unused)))
		}
		return usage, err
	})
}

func slsExists(ctx context.Context, env *function.Env, a SLSArgs) (function.Result, error) {
	return a.view(ctx, env, func(s *session) (value.Value, error) {
		if _, err := highData(s.gatherNamed(a.Mods)); err == nil {
			return true, nil
		}
		// A file that cannot be read is not known to be absent.
		for _, name := range a.Mods {
			if _, _, err := s.env.Files.ReadSLS(ctx, cmp.Or(s.Saltenv, "base"), name); err != nil && !errors.Is(err, files.ErrNotFound) {
				return nil, err
			}
		}
		return false, nil
	})
}

func idExists(ctx context.Context, env *function.Env, a struct {
	IDs Names `arg:"ids,required" doc:"The IDs: a list, or with commas between."`
	SLSArgs
}) (function.Result, error) {
	return a.view(ctx, env, func(s *session) (value.Value, error) {
		high, err := s.gatherNamed(a.Mods)
		if err != nil {
			return nil, err
		}
		return !slices.ContainsFunc(a.IDs, func(id string) bool { return !high.Declares(id) }), nil
	})
}
