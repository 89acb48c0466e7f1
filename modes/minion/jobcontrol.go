package minion

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"

	"salt/modes/invoke"
	"salt/state/function"
	"salt/state/proc"
	"salt/state/regex"
	"salt/state/value"
	"salt/transport/wire"
)

// daemonModules returns the functions that concern a running minion. For salt-call, d is nil.
func daemonModules(d *Daemon) []function.Module {
	c := jobControl{d}
	return []function.Module{
		{Name: "saltutil", Functions: []function.Function{
			function.Query("running", "Describe the jobs that are running.", c.running),
			function.Query("is_running", "Describe the running jobs whose function matches a glob.", c.isRunning),
			function.Query("find_job", "Describe one running job, or return an empty dict.", c.findJob),
			function.Define("signal_job", "Send a signal to a job's processes. HUP, INT, QUIT, KILL and TERM also end the job.", c.signalJob),
			function.Define("term_job", "End a job, sending its processes TERM.", c.endJob(syscall.SIGTERM)),
			function.Define("kill_job", "End a job, sending its processes KILL.", c.endJob(syscall.SIGKILL)),
			function.Define("term_all_jobs", "End every other job with TERM.", c.endAll(syscall.SIGTERM)),
			function.Define("kill_all_jobs", "End every other job with KILL.", c.endAll(syscall.SIGKILL)),
		}},
		{Name: "minion", Functions: []function.Function{
			function.Define("restart", "Execute the minion's binary afresh, once its running jobs have returned.", restart),
			function.Query("list", "List the keys of a master on this machine, by their standing.", listMasterKeys),
		}},
	}
}

type jobControl struct{ daemon *Daemon }

type jidArgs struct {
	JID wire.JID `arg:"jid,required" doc:"The job's id."`
}

// others returns the running jobs, but for the one that asks.
func (c jobControl) others(env *function.Env) (jobs []*running) {
	if c.daemon == nil {
		return nil
	}
	for _, r := range c.daemon.jobs.jobs() {
		if string(r.job.JID) != env.Job.JID {
			jobs = append(jobs, r)
		}
	}
	return jobs
}

func (r *running) describe() *value.Dict {
	d := invoke.Describe(r.job)
	d.Set("pid", os.Getpid())
	d.Set("ret", "")
	return d
}

func (c jobControl) running(ctx context.Context, env *function.Env, _ function.NoArgs) (*value.List, error) {
	return c.isRunning(ctx, env, isRunningArgs{Glob: "*"})
}

type isRunningArgs struct {
	Glob string `arg:"fun,required" doc:"A glob for the function's name."`
}

func (c jobControl) isRunning(_ context.Context, env *function.Env, args isRunningArgs) (*value.List, error) {
	found := value.NewList()
	for _, r := range c.others(env) {
		if regex.Glob(args.Glob, value.Str(invoke.Functions(r.job))) {
			found.Append(r.describe())
		}
	}
	return found, nil
}

func (c jobControl) findJob(_ context.Context, env *function.Env, args jidArgs) (*value.Dict, error) {
	for _, r := range c.others(env) {
		if r.job.JID == args.JID {
			return r.describe(), nil
		}
	}
	return nil, nil
}

type signalArgs struct {
	jidArgs
	Signal int `arg:"sig,required" doc:"The signal's number."`
}

func (c jobControl) signalJob(_ context.Context, env *function.Env, args signalArgs) (string, error) {
	for _, r := range c.others(env) {
		if r.job.JID == args.JID {
			return r.signal(syscall.Signal(args.Signal)), nil
		}
	}
	return "", nil
}

func (c jobControl) endJob(signal syscall.Signal) func(context.Context, *function.Env, jidArgs) (string, error) {
	return func(ctx context.Context, env *function.Env, args jidArgs) (string, error) {
		return c.signalJob(ctx, env, signalArgs{args, int(signal)})
	}
}

func (c jobControl) endAll(signal syscall.Signal) func(context.Context, *function.Env, function.NoArgs) ([]string, error) {
	return func(_ context.Context, env *function.Env, _ function.NoArgs) (sent []string, _ error) {
		for _, r := range c.others(env) {
			sent = append(sent, r.signal(signal))
		}
		return sent, nil
	}
}

func (r *running) signal(signal syscall.Signal) string {
	switch signal {
	case syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGKILL, syscall.SIGTERM:
		r.cancel(interruption{fmt.Sprintf("it was sent signal %d", signal), signal})
		// The next command may count on the job being gone.
		select {
		case <-r.done:
		case <-time.After(time.Second):
		}
	default:
		for group := range r.groups.Range {
			proc.SignalGroup(group.(int), signal)
		}
	}
	return fmt.Sprintf("Signal %d sent to job %s at pid %d", signal, r.job.JID, os.Getpid())
}
