package views

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"salt/modes/invoke"
	"salt/modes/master/rollout"
	"salt/modes/master/storage"
	"salt/state/value"
	"salt/transport/wire"
)

const (
	jobsOnPage    = 20
	targetsOnPage = 100
)

// jobRow sums a job up.
type jobRow struct {
	JID      wire.JID `salt:"jid"`
	Kind     string   `salt:"kind"`
	Function string   `salt:"function"`
	Args     string   `salt:"args"`
	Target   string   `salt:"target"`
	User     string   `salt:"user"`
	// Status is running, paused, halted, reverting, reverted, failed or succeeded.
	Status string         `salt:"status"`
	Halted string         `salt:"halted"`
	Counts rollout.Counts `salt:"counts"`
}

func kindOf(record storage.Record) string {
	switch {
	case record.Origin == storage.Own:
		return "own"
	case record.Origin == storage.Runner && strings.HasPrefix(value.Str(invoke.Functions(record.Job)), "runner.state."):
		return "orchestration"
	case record.Origin == storage.Runner:
		return "runner"
	case record.Batch():
		return "batch"
	}
	return "job"
}

func statusOf(state storage.State, counts rollout.Counts) string {
	switch {
	case state.Reverted:
		return "reverted"
	case state.Reverting():
		return "reverting"
	case state.Halted == rollout.ReasonPaused:
		return "paused"
	case state.Halted != "":
		return "halted"
	case state.Open:
		return "running"
	case counts.Failed > 0:
		return "failed"
	}
	return "succeeded"
}

func (r reader) rowOf(stored *storage.Job) jobRow {
	job, counts := stored.Job, rollout.Count(stored.Targets)
	var words []string
	for _, call := range job.Calls {
		args, kwargs := invoke.Arguments(call, func(string) bool { return false })
		words = append(words, value.Texts(args)...)
		for key, given := range kwargs.All() {
			if !strings.HasPrefix(value.Str(key), "__") {
				words = append(words, value.Str(key)+"="+value.Str(given))
			}
		}
	}
	return jobRow{
		JID: job.JID, Kind: kindOf(stored.Record), Function: brief(invoke.Functions(job)), User: cmp.Or(job.Schedule, job.User),
		Args: brief(r.master.Secrets.Text(strings.Join(words, " "))), Target: brief(job.Target.Expression.Value()),
		Status: statusOf(stored.State, counts), Halted: stored.State.Halted, Counts: counts,
	}
}

// owns is true of a job that the reader published. A minion names the user of its own jobs itself.
func (r reader) owns(record storage.Record) bool {
	return record.Job.User == r.who.Name && record.Origin != storage.Own && record.Job.Peer == ""
}

type jobsArgs struct {
	// Show is a kind of job, or active. Without it, what minions ran by themselves and the tries of gates are left out.
	Show   string   `arg:"show"`
	Search string   `arg:"search"`
	Before wire.JID `arg:"before"`
	// Parent asks for the jobs of an orchestration's steps.
	Parent wire.JID `arg:"parent"`
}

type jobsPage struct {
	Jobs []jobRow `salt:"jobs"`
	// Next is the Before of the next page, if there is one.
	Next wire.JID `salt:"next"`
}

func (a jobsArgs) admits(record storage.Record) bool {
	job, kind := record.Job, kindOf(record)
	switch {
	case a.Before != "" && job.JID >= a.Before, a.Parent != "" && job.Orchestration != a.Parent:
		return false
	case a.Show == "" && (kind == "own" || job.Metadata.Dict().Text("role") == "check" && job.Metadata.Dict().Has("batch")):
		return false
	case a.Show != "" && a.Show != "active" && a.Show != kind:
		return false
	}
	words := []string{value.Str(invoke.Functions(job)), value.Str(job.Target.Expression.Value()), job.User, string(job.JID)}
	return strings.Contains(strings.Join(words, " "), a.Search)
}

func (r reader) jobs(ctx context.Context, args jobsArgs) (page jobsPage, err error) {
	var open, chosen []wire.JID
	if args.Show == "active" {
		if open, err = r.master.Store.Open(ctx); len(open) == 0 {
			return page, err
		}
	}
	earliest, seesAll := args.Parent, r.can("runner", "jobs.list_jobs")
	if len(open) > 0 {
		earliest = slices.Min(open)
	}
	err = r.master.Store.Newest(ctx, func(record storage.Record) bool {
		if (seesAll || r.owns(record)) && args.admits(record) && (open == nil || slices.Contains(open, record.Job.JID)) {
			chosen = append(chosen, record.Job.JID)
		}
		return len(chosen) <= jobsOnPage && record.Job.JID > earliest && ctx.Err() == nil
	})
	if len(chosen) > jobsOnPage {
		page.Next = chosen[jobsOnPage-1]
	}
	for _, jid := range first(chosen, jobsOnPage) {
		stored, err := r.master.Store.Load(ctx, jid)
		if errors.Is(err, storage.ErrNotFound) || errors.Is(err, storage.ErrDamaged) {
			continue
		}
		if err != nil {
			return page, err
		}
		page.Jobs = append(page.Jobs, r.rowOf(stored))
	}
	return page, err
}

type jobArgs struct {
	JID wire.JID `arg:"jid,required"`
	// Show is a target's standing, and Outcome the key of a group of results.
	Show    string `arg:"show"`
	Outcome string `arg:"outcome"`
	paging
}

func (r reader) load(ctx context.Context, jid wire.JID) (*storage.Job, error) {
	if jid.Validate() != nil {
		return nil, wire.Errorf(wire.CodeNotFound, "%.40q is not a job id.", jid)
	}
	stored, err := r.master.Store.Load(ctx, jid)
	if errors.Is(err, storage.ErrNotFound) {
		return nil, wire.Errorf(wire.CodeNotFound, "The job %s is not in the job cache.", jid)
	}
	if err != nil || r.owns(stored.Record) {
		return stored, err
	}
	return stored, r.mayRun("runner", "jobs.list_job")
}

type targetRow struct {
	ID       wire.MinionID `salt:"id"`
	Standing string        `salt:"standing"`
}

type jobPage struct {
	jobRow
	Parent wire.JID `salt:"parent"`
	// Batch is batch.status, without its lists of minions.
	Batch     value.Value    `salt:"batch"`
	Steps     []wire.Step    `salt:"steps"`
	Standings map[string]int `salt:"standings"`
	Place     place          `salt:"place"`
	Targets   []targetRow    `salt:"targets"`
}

// standingOf tells a return that failed from one that did not.
func standingOf(target rollout.Target) string {
	switch {
	case target.Gate != rollout.Ungated:
		return target.Standing()
	case target.Status != wire.StatusReturned:
		return target.Status.String()
	case target.Failed():
		return "failed"
	}
	return "succeeded"
}

func (r reader) job(ctx context.Context, args jobArgs) (page jobPage, err error) {
	stored, err := r.load(ctx, args.JID)
	if err != nil {
		return page, err
	}
	page = jobPage{jobRow: r.rowOf(stored), Parent: stored.Job.Orchestration, Standings: map[string]int{}}
	if stored.Batch() {
		status, err := r.master.Jobs.Describe(ctx, stored)
		if err != nil {
			return page, err
		}
		for _, key := range []string{"rebooting", "checking", "unhealthy", "revert_failed", "tgt", "age_seconds"} {
			status.Delete(key)
		}
		page.Batch = status
	}
	if stored.State.Notes > 0 {
		news, err := r.master.Jobs.Steps(ctx, args.JID, 0, stored.State.Notes)
		if page.Steps = wire.Latest(news); err != nil {
			return page, err
		}
	}
	var digests map[wire.MinionID]digest
	if args.Outcome != "" {
		if digests, err = r.outcomes.of(ctx, r.master.Store, stored); err != nil {
			return page, err
		}
	}
	var failed, others []targetRow
	for _, target := range stored.Targets {
		row := targetRow{target.Minion, standingOf(target)}
		page.Standings[row.Standing]++
		switch {
		case args.Show != "" && args.Show != row.Standing:
		case args.Outcome != "" && args.Outcome != groupKey(target, digests):
		case target.Failed():
			failed = append(failed, row)
		default:
			others = append(others, row)
		}
	}
	page.Targets, page.Place = cut(append(failed, others...), args.paging, targetsOnPage)
	return page, nil
}
