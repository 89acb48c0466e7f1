package runners

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"salt/modes/invoke"
	"salt/modes/master/events"
	"salt/modes/master/storage"
	"salt/state/function"
	"salt/state/value"
	"salt/transport/wire"
)

func (m master) jobsModule() function.Module {
	return function.Module{Name: "jobs", Functions: []function.Function{
		function.Query("active", "Describe the jobs that minions are running.", m.activeJobs),
		function.Query("master", "Describe the runners that are running.", m.activeRunners),
		function.Query("lookup_jid", "Return each minion's result of a job.", m.lookup),
		function.Query("list_job", "Describe a job, with its results.", m.listJob),
		function.Query("print_job", "As jobs.list_job, keyed by the job's id.", m.printJob),
		function.Query("list_jobs", "Describe the jobs in the cache.", m.listJobs),
		function.Query("list_jobs_filter", "Describe the latest jobs, oldest first.", m.latestJobs),
		function.Query("last_run", "Describe the latest job that matches, with its results; False if there is none.", m.lastRun),
		function.Query("exit_success", "Say for each minion whether a job succeeded there.", m.exitSuccess),
		function.Query("statuses", "Say where each target of a job stands, such as pending, sent, returned or silent.",
			m.statuses),
		function.Query("changes", "List what states changed on a minion, oldest first, with the job, the user and the diff.", m.changes),
		function.Query("steps", "List an orchestration's steps, each with its status.", m.steps),
		function.Query("watch", "Follow a job, a batch or an orchestration to its end, and return its results.",
			func(ctx context.Context, env *function.Env, args jidArgs) (*value.Dict, error) {
				if err := m.jobs.Watch(ctx, wire.WatchQuery{JID: args.JID}, func(wire.Update) error { return nil }); err != nil {
					return nil, err
				}
				return m.lookup(ctx, env, lookupArgs{jidArgs: args, Returned: true})
			}),
	}}
}

type sourceArgs struct {
	Source string `arg:"ext_source,unsupported"`
}

type progressArgs struct {
	Progress bool `arg:"display_progress" doc:"Not needed: the store answers at once."`
}

type activeArgs struct {
	progressArgs
	sourceArgs
}

type jobArgs struct {
	jidArgs
	sourceArgs
	progressArgs
}

func startTime(jid wire.JID) string {
	if jid.Validate() != nil {
		return ""
	}
	return jid.Time().Format("2006, Jan 02 15:04:05.000000")
}

func summary(job wire.Job) *value.Dict {
	d := value.NewDict("Function", invoke.Functions(job), "Arguments", invoke.FunctionArgs(job),
		"Target", job.Target.Expression.Value(), "Target-type", job.Target.Kind, "User", job.User)
	if metadata := job.Metadata.Value(); metadata != nil {
		d.Set("Metadata", metadata)
	}
	d.Set("StartTime", startTime(job.JID))
	return d
}

// results returns each answer as Salt's job cache gives it.
func (m master) results(ctx context.Context, stored *storage.Job) (*value.Dict, error) {
	results := value.NewDict()
	return results, m.store.Returns(ctx, stored.Job.JID, stored.Answered(),
		func(minion wire.MinionID, ret wire.Return) error {
			returned := ret.Value.Value()
			if stored.Origin == storage.Runner {
				returned = invoke.Record(stored.Job, minion, ret, returned)
			}
			result := value.NewDict("return", returned, "retcode", ret.Retcode, "success", ret.Retcode == 0)
			if ret.Outputter != "" {
				result.Set("out", ret.Outputter)
			}
			results.Set(string(minion), result)
			return nil
		})
}

func (m master) describe(ctx context.Context, jid wire.JID) (*value.Dict, error) {
	stored, err := m.load(ctx, jid)
	if stored == nil {
		return value.NewDict("Error", "Cannot contact returner or no job with this jid", "StartTime", startTime(jid), "Result", value.NewDict()), err
	}
	d, minions := summary(stored.Job), value.NewList()
	for _, target := range stored.Targets {
		minions.Append(string(target.Minion))
	}
	results, err := m.results(ctx, stored)
	d.Update(value.NewDict("Minions", minions, "Result", results))
	return d, err
}

func (m master) listJob(ctx context.Context, _ *function.Env, args jobArgs) (*value.Dict, error) {
	described, err := m.describe(ctx, args.JID)
	d := value.NewDict("jid", string(args.JID))
	d.Update(described)
	return d, err
}

func (m master) printJob(ctx context.Context, _ *function.Env, args jobArgs) (*value.Dict, error) {
	described, err := m.describe(ctx, args.JID)
	return value.NewDict(string(args.JID), described), err
}

type lookupArgs struct {
	jidArgs
	sourceArgs
	Returned bool `arg:"returned" default:"true" doc:"Include the minions that answered."`
	Missing  bool `arg:"missing" doc:"Include those that did not."`
	progressArgs
}

func (m master) lookup(ctx context.Context, _ *function.Env, args lookupArgs) (*value.Dict, error) {
	job, err := m.describe(ctx, args.JID)
	found, outputter := value.NewDict(), ""
	for _, minion := range value.Listify(job.Get("Minions")) {
		if result := job.Dict("Result").Dict(minion); result != nil && args.Returned {
			if found.Set(minion, result.Get("return")); outputter == "" {
				outputter = result.Text("out")
			}
		} else if result == nil && args.Missing {
			found.Set(minion, "Minion did not return")
		}
	}
	return withOutputter(found, outputter).(*value.Dict), err
}

func withOutputter(data value.Value, outputter string) value.Value {
	if outputter == "" {
		return data
	}
	return value.NewDict("outputter", outputter, "data", data)
}

func (m master) exitSuccess(ctx context.Context, _ *function.Env, args jobArgs) (*value.Dict, error) {
	stored, err := m.load(ctx, args.JID)
	succeeded := value.NewDict()
	for i := 0; stored != nil && i < len(stored.Targets); i++ {
		target := stored.Targets[i]
		succeeded.Set(string(target.Minion), target.Over() && !target.Failed())
	}
	return succeeded, err
}

func (m master) statuses(ctx context.Context, _ *function.Env, args jidArgs) (*value.Dict, error) {
	stored, err := m.store.Load(ctx, args.JID)
	if err != nil {
		return nil, err
	}
	statuses := value.NewDict()
	for _, target := range stored.Targets {
		statuses.Set(string(target.Minion), target.Standing())
	}
	return statuses, nil
}

func (m master) steps(ctx context.Context, _ *function.Env, args jidArgs) ([]wire.Step, error) {
	stored, err := m.store.Load(ctx, args.JID)
	if err != nil {
		return nil, err
	}
	news, err := m.jobs.Steps(ctx, args.JID, 0, stored.State.Notes)
	return wire.Latest(news), err
}

func (m master) activeJobs(ctx context.Context, _ *function.Env, _ activeArgs) (*value.Dict, error) {
	open, err := m.openJobs(ctx)
	active := value.NewDict()
	for _, stored := range open {
		running, returned := value.NewList(), value.NewList()
		for _, target := range stored.Targets {
			if target.Status == wire.StatusSent {
				running.Append(value.NewDict(string(target.Minion), nil)) // Salt gives a process id, and our jobs are not processes
			} else if target.Status.Answered() {
				returned.Append(string(target.Minion))
			}
		}
		if stored.Origin == storage.Published && len(running.Items) > 0 {
			d := summary(stored.Job)
			d.Update(value.NewDict("Running", running, "Returned", returned))
			active.Set(string(stored.Job.JID), d)
		}
	}
	return active, err
}

func (m master) activeRunners(ctx context.Context, _ *function.Env, _ function.NoArgs) (*value.List, error) {
	open, err := m.openJobs(ctx)
	running := value.NewList()
	for _, stored := range open {
		if stored.Origin == storage.Runner {
			running.Append(invoke.Describe(stored.Job))
		}
	}
	return running, err
}

// globs is a list, or one text with commas in it.
type globs []string

func (g *globs) Bind(v value.Value) error {
	for _, item := range value.Texts(value.Listify(v)) {
		*g = append(*g, strings.Split(strings.ReplaceAll(item, ", ", ","), ",")...)
	}
	return nil
}

func (g globs) admit(names value.Value) bool {
	return len(g) == 0 || slices.ContainsFunc(value.Texts(value.Listify(names)), func(name string) bool { return events.MatchesAny(g, name) })
}

// moment is a time in UTC, as job ids are.
type moment struct{ time.Time }

func (m *moment) Bind(v value.Value) (err error) {
	if v == nil {
		return nil
	}
	text := strings.NewReplacer(",", "", "T", " ", "Z", "").Replace(value.Str(v))
	for _, date := range []string{"2006-01-02", "2006 Jan 2", "2006/01/02", "Jan 2 2006", "2 Jan 2006", "20060102"} {
		for _, clock := range []string{"", " 15:04", " 15:04:05"} {
			if m.Time, err = time.Parse(date+clock, text); err == nil {
				return nil
			}
		}
	}
	return fmt.Errorf("must be a time such as '2026-01-31 14:00', not %s", value.Repr(v))
}

type searchArgs struct {
	sourceArgs
	Outputter string      `arg:"outputter" doc:"The outputter to show them with."`
	Metadata  *value.Dict `arg:"search_metadata,alias=metadata" doc:"Only jobs that have one of these items of metadata."`
	Functions globs       `arg:"search_function,alias=function" doc:"Only jobs whose function matches one of these globs."`
	Targets   globs       `arg:"search_target,alias=target" doc:"Only jobs whose target matches one of these globs."`
	Start     moment      `arg:"start_time" doc:"Only jobs from this time on, in UTC."`
	End       moment      `arg:"end_time" doc:"Only jobs up to this time, in UTC."`
	progressArgs
}

func (args searchArgs) admits(job wire.Job) bool {
	tagged := args.Metadata.Len() == 0
	for key, wanted := range args.Metadata.All() {
		have, ok := job.Metadata.Dict().Lookup(key)
		tagged = tagged || ok && value.Equal(have, wanted)
	}
	return tagged && args.Functions.admit(invoke.Functions(job)) && args.Targets.admit(job.Target.Expression.Value()) &&
		(args.End.IsZero() || !job.JID.Time().After(args.End.Time))
}

// search returns the latest limit jobs that match, oldest first; all of them if limit is negative.
func (m master) search(ctx context.Context, args searchArgs, limit int) (found []wire.Job, err error) {
	err = m.store.Newest(ctx, func(record storage.Record) bool {
		if len(found) == limit || record.Job.JID.Time().Before(args.Start.Time) {
			return false
		}
		if args.admits(record.Job) {
			found = append(found, record.Job)
		}
		return true
	})
	slices.Reverse(found)
	return found, err
}

func (m master) listJobs(ctx context.Context, _ *function.Env, args searchArgs) (value.Value, error) {
	found, err := m.search(ctx, args, -1)
	listed := value.NewDict()
	for _, job := range found {
		listed.Set(string(job.JID), summary(job))
	}
	return withOutputter(listed, args.Outputter), err
}

type latestArgs struct {
	Count   int  `arg:"count,required" doc:"How many."`
	FindJob bool `arg:"filter_find_job" default:"true" doc:"Not needed: nothing polls with saltutil.find_job."`
	searchArgs
}

func (m master) latestJobs(ctx context.Context, _ *function.Env, args latestArgs) (value.Value, error) {
	found, err := m.search(ctx, args.searchArgs, max(args.Count, 0))
	listed := value.NewList()
	for _, job := range found {
		d := summary(job)
		d.Set("JID", string(job.JID))
		listed.Append(d)
	}
	return withOutputter(listed, args.Outputter), err
}

func (m master) lastRun(ctx context.Context, env *function.Env, args searchArgs) (value.Value, error) {
	found, err := m.search(ctx, args, 1)
	if len(found) == 0 {
		return false, err
	}
	return m.printJob(ctx, env, jobArgs{jidArgs: jidArgs{found[0].JID}})
}
