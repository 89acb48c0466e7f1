package supervisord

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/proc"
	"salt/state/value"
)

type stateArgs struct {
	Name string `arg:"name,required" doc:"A program, or a group as 'name:'."`
	control
}

type runningArgs struct {
	stateArgs
	Restart *bool `arg:"restart" doc:"Restart it every time; False keeps a watch from doing so."`
	Update  bool  `arg:"update" doc:"First act on what has changed in Supervisor's config."`
}

func (p process) isUp() bool   { return p.State == "RUNNING" || p.State == "STARTING" }
func (p process) isDown() bool { return !p.isUp() }

// isLive also holds for a program that Supervisor keeps trying to start.
func (p process) isLive() bool { return p.isUp() || p.State == "BACKOFF" }

func (a *stateArgs) look(ctx context.Context, env *function.Env) ([]process, error) {
	if err := proc.Operand("The name", a.Name); err != nil {
		return nil, err
	}
	a.Name = strings.TrimSuffix(a.Name, "*")
	return a.processes(ctx, env, a.Name)
}

func (a *stateArgs) subject() string {
	if strings.HasSuffix(a.Name, ":") {
		return "group: " + a.Name
	}
	return "service: " + a.Name
}

func planRestarted(ctx context.Context, env *function.Env, a runningArgs) (function.Plan, error) {
	a.Restart = cmp.Or(a.Restart, new(true))
	return planRunning(ctx, env, a)
}

func planRunning(ctx context.Context, env *function.Env, a runningArgs) (function.Plan, error) {
	found, err := a.look(ctx, env)
	if err != nil {
		return function.Plan{}, err
	}
	s := starting{runningArgs: a, env: env, missing: len(found) == 0, restart: a.Restart != nil && *a.Restart}
	if a.Update {
		changed, err := a.must(ctx, env, "reread")
		if err != nil {
			return function.Plan{}, err
		}
		s.stale = !strings.HasPrefix(changed, "No config updates")
	}
	comment := "Service " + a.Name
	switch {
	case s.missing:
		comment += " will be added and started"
	case slices.ContainsFunc(found, process.isDown):
		comment += " will be started"
	case s.restart:
		comment += " will be restarted"
	case s.stale:
		comment = "Supervisor will be updated"
	case env.Test:
		return function.Unchanged("%s is already running", comment), nil
	default:
		return function.Unchanged("Not starting already running %s", a.subject()), nil
	}
	return function.Pending(comment, nil, s.apply), nil
}

// starting is the work of one supervisord.running.
type starting struct {
	runningArgs
	env                     *function.Env
	missing, stale, restart bool
	deeds                   []string
}

func (s *starting) do(ctx context.Context, deed string, arguments ...string) (string, error) {
	s.deeds = append(s.deeds, deed)
	return s.must(ctx, s.env, arguments...)
}

// load has Supervisor take up its config, and reports whether that started the program afresh.
func (s *starting) load(ctx context.Context) (fresh bool, err error) {
	group := groupOf(s.Name)
	if s.stale {
		said, err := s.do(ctx, "Updating supervisor", "update")
		return s.missing || strings.Contains("\n"+said, "\n"+group+": updated"), err
	}
	if !s.missing {
		return false, nil
	}
	if _, err = s.must(ctx, s.env, "reread"); err == nil {
		_, err = s.do(ctx, "Adding service: "+s.Name, "add", group)
	}
	return true, err
}

// settled returns the processes once none is still starting. Supervisor's own startsecs bounds that.
func (s *starting) settled(ctx context.Context) ([]process, error) {
	for {
		found, err := s.look(ctx, s.env)
		if err != nil || !slices.ContainsFunc(found, func(p process) bool { return p.State == "STARTING" }) {
			return found, err
		}
		if err := function.Sleep(ctx, 200*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func (s *starting) start(ctx context.Context) error {
	fresh, err := s.load(ctx)
	if err != nil {
		return err
	}
	found, err := s.settled(ctx)
	down := []string{"restart"} // start refuses a program between two tries
	for _, p := range found {
		if p.isDown() {
			down = append(down, p.name)
		}
	}
	switch {
	case err != nil:
	case len(found) == 0:
		err = fmt.Errorf("Supervisor has no %s; a group's name ends in a colon", s.subject())
	case s.restart && !fresh && len(down) <= len(found):
		_, err = s.do(ctx, "Restarting "+s.subject(), "restart", s.Name)
	case len(down) > 1:
		s.deeds = append(s.deeds, "Starting "+s.subject())
		_, err = s.run(ctx, s.env, down...) // it complains of stopping what is stopped, so the status decides
	}
	if err != nil {
		return err
	}
	found, err = s.settled(ctx)
	if i := slices.IndexFunc(found, process.isDown); i >= 0 {
		return fmt.Errorf("%s did not start: %s %s", found[i].name, found[i].State, found[i].Reason)
	}
	return err
}

func (s *starting) apply(ctx context.Context) (function.Outcome, error) {
	if err := s.start(ctx); err != nil || len(s.deeds) == 0 {
		return function.Done("Not starting already running "+s.subject(), nil), err
	}
	return function.Done(s.deeds[len(s.deeds)-1], value.NewDict(s.Name, strings.Join(s.deeds, " "))), nil
}

func planDead(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
	found, err := a.look(ctx, env)
	if err != nil || len(found) == 0 {
		return function.Unchanged("Service %s doesn't exist", a.Name), err
	}
	if !slices.ContainsFunc(found, process.isLive) {
		return function.Unchanged("Service %s is not running", a.Name), nil
	}
	comment := "Service " + a.Name + " is set to be stopped"
	return function.Pending(comment, nil, func(ctx context.Context) (function.Outcome, error) {
		if _, err := a.must(ctx, env, "stop", a.Name); err != nil {
			return function.Outcome{}, err
		}
		comment := "Stopping service: " + a.Name
		return function.Done(comment, value.NewDict(a.Name, comment)), nil
	}), nil
}
