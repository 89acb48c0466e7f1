package runners

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"salt/modes/invoke"
	"salt/modes/master/internal/ledger"
	"salt/state/function"
	"salt/state/regex"
	"salt/state/value"
	"salt/transport/wire"
)

func (m master) driftModule() function.Module {
	return function.Module{Name: "drift", Functions: []function.Function{
		function.Define("check", "Run the highstate as a dry run, as a batch, and return drift.report for its targets.",
			m.checkDrift),
		function.Query("report", "Say how each minion stood at its last full highstate. Fails unless all are clean.",
			m.reportDrift),
	}}
}

type grouping string

func (g *grouping) Bind(v value.Value) error {
	if *g = grouping(value.Str(v)); *g != "minion" && *g != "state" {
		return fmt.Errorf("must be minion or state, not %s", value.Repr(v))
	}
	return nil
}

type driftArgs struct {
	Kind string   `arg:"tgt_type" default:"glob" doc:"How to read tgt."`
	By   grouping `arg:"by,keyword" default:"minion" doc:"With state, give one entry for each state that differs."`
}

type driftReportArgs struct {
	Target value.Value `arg:"tgt" default:"*" doc:"The minions."`
	driftArgs
}

type driftCheckArgs struct {
	Target value.Value `arg:"tgt,required" doc:"The minions."`
	driftArgs
	Batch   string        `arg:"batch,keyword" default:"100" doc:"How many run at once: a number, or a percentage."`
	Timeout time.Duration `arg:"timeout,keyword" doc:"Seconds for which a minion may be out of touch."`
}

func (m master) reportDrift(ctx context.Context, _ *function.Env, args driftReportArgs) (function.Result, error) {
	target, err := givenTarget(ctx, args.Kind, args.Target)
	if err != nil {
		return function.Result{}, err
	}
	minions, missing, err := m.roster.Resolve(ctx, target)
	if err != nil {
		return function.Result{}, err
	}
	if len(minions)+len(missing) == 0 {
		return function.Result{}, fmt.Errorf("no minions matched the target %s", value.Repr(args.Target))
	}
	report, err := m.ledger.Report(ctx, slices.Concat(minions, missing))
	return args.By.show(report), err
}

func (m master) checkDrift(ctx context.Context, env *function.Env, args driftCheckArgs) (function.Result, error) {
	target, err := givenTarget(ctx, args.Kind, args.Target)
	if err != nil {
		return function.Result{}, err
	}
	call, _ := invoke.NewCall("state.apply", nil, value.NewDict("test", true, "queue", true)) // it is plain data
	job := wire.Job{Calls: []wire.Call{call}, Target: target}
	job.Orchestration = wire.JID(cmp.Or(env.Job.OrchestrationJID, env.Job.JID))
	batch := &wire.Batch{Size: args.Batch}
	tally, err := m.Collect(ctx, env.Job.User, wire.Publication{Job: job, Batch: batch, Timeout: args.Timeout})
	if err != nil {
		return function.Result{}, err
	}
	_, missing, err := m.roster.Resolve(ctx, target)
	if err != nil {
		return function.Result{}, err
	}
	report, err := m.ledger.Report(ctx, slices.Concat(tally.Targets, missing))
	for id, record := range report {
		// An old verdict must not pass for this check's.
		if record.JID != tally.JID && record.Checked.Before(tally.JID.Time()) {
			fault := "The check gave no result: " + whyUnchecked(tally, id) + "."
			report[id] = ledger.Drift{Status: ledger.Unknown, Fault: fault}
		}
	}
	return args.By.show(report), err
}

func whyUnchecked(tally *wire.Tally, id wire.MinionID) string {
	if !slices.Contains(tally.Targets, id) {
		return "no such minion is accepted"
	}
	if status := tally.Status(id); status != wire.StatusReturned {
		return status.String()
	}
	return "see the job " + string(tally.JID)
}

func (g grouping) show(report ledger.Report) function.Result {
	result := function.Result{Value: value.From(map[wire.MinionID]ledger.Drift(report))}
	if report.Counts()[ledger.Clean] < len(report) {
		result.Retcode = 1
	}
	if g == "state" {
		causes := value.NewDict()
		for _, cause := range report.Causes() {
			entry := value.DictFrom(cause)
			entry.Delete("title")
			causes.Set(cause.Title, entry)
		}
		result.Value = causes
	}
	return result
}

// since is a moment, or how long ago that was.
type since struct{ moment }

func (s *since) Bind(v value.Value) error {
	text, unit := value.Str(v), time.Duration(1)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		text, unit = days+"h", 24
	}
	if ago, err := time.ParseDuration(text); err == nil {
		s.Time = time.Now().Add(-ago * unit)
		return nil
	}
	if s.moment.Bind(v) != nil {
		return fmt.Errorf("must be a time such as '2026-01-31 14:00', or an age such as 90m, 12h or 7d, not %s", value.Repr(v))
	}
	return nil
}

type changesArgs struct {
	Minion wire.MinionID `arg:"minion,required" doc:"The minion."`
	Path   string        `arg:"path" doc:"Only states for this file or name, which may be a glob or a folder."`
	Since  since         `arg:"since" doc:"Only from this time on, in UTC, or within this age, such as 12h or 7d."`
}

func (args changesArgs) admits(state ledger.State) bool {
	wanted := path.Clean(args.Path)
	matches := func(name string) bool {
		return name == wanted || strings.HasPrefix(name, strings.TrimSuffix(wanted, "/")+"/") || regex.Glob(args.Path, name)
	}
	if args.Path == "" || matches(state.Name) {
		return true
	}
	// A state that manages a folder lists its changes by file.
	for key := range state.Changes.Dict().All() {
		if name := value.Str(key); path.IsAbs(name) && matches(name) {
			return true
		}
	}
	return false
}

func (m master) changes(ctx context.Context, _ *function.Env, args changesArgs) (*value.List, error) {
	accepted, err := m.store.KeyIDs(ctx, wire.Accepted)
	if err == nil && !slices.Contains(accepted, args.Minion) {
		err = fmt.Errorf("%q is not an accepted minion; give one id, as salt-key lists them", args.Minion)
	}
	if err != nil {
		return nil, err
	}
	entries, err := m.ledger.Changes(ctx, args.Minion)
	listed := value.NewList()
	for _, entry := range slices.Backward(entries) {
		for _, state := range entry.States {
			if !entry.Time.Before(args.Since.Time) && args.admits(state) {
				change := value.NewDict("time", entry.Stamp(), "jid", string(entry.JID),
					"user", entry.User, "fun", entry.Function)
				change.Update(value.DictFrom(state))
				listed.Append(change)
			}
		}
	}
	return listed, err
}
